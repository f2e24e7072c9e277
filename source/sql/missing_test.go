package sqlsource

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/weirlake/weir/table"
)

var mirroring = Options{Table: "t", Watermark: "version", DeleteMissing: true}

func TestDeleteMissingMakesTheTableEqualTheSource(t *testing.T) {
	for _, watermark := range []string{"", "version"} {
		onEachEngine(t, func(f *fixture) {
			f.exec("CREATE TABLE t (id int PRIMARY KEY, version int); INSERT INTO t VALUES (0, 0)")
			random, model := rand.New(rand.NewPCG(5, 6)), map[int]int{0: 0}
			for step := 1; step < 40; step++ {
				id := 1 + random.IntN(6)
				f.exec(fmt.Sprint("DELETE FROM t WHERE id = ", id))
				delete(model, id)
				if random.IntN(2) == 0 {
					f.exec(fmt.Sprintf("INSERT INTO t VALUES (%d, %d)", id, step))
					model[id] = step
				}
				if random.IntN(3) == 0 {
					continue
				}
				_, err := f.try(Options{Table: "t", Watermark: watermark, DeleteMissing: true})
				must(f.T, err)
				var want []string
				for id, version := range model {
					want = append(want, fmt.Sprint(id, "|", version))
				}
				slices.Sort(want)
				f.holds(want...)
			}
		})
	}
}

func TestWithAWatermarkDeletesAreFoundByKeysAlone(t *testing.T) {
	onEachEngine(t, func(f *fixture) {
		f.exec("CREATE TABLE t (id int PRIMARY KEY, version int); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)")
		f.imports(mirroring, 3, 0)
		f.exec("CREATE TABLE other (id int)") // moves PostgreSQL's transaction ids on
		f.imports(mirroring, 0, 0)

		f.exec("DELETE FROM t WHERE id = 1")
		source := f.open(mirroring)
		keys := source.WriteOptions(f.Context()).Unchanged[0].Schema()
		if source.Rows() != 0 || keys.NumFields() != 1 {
			f.Errorf("it reads %d whole rows, and of the others %s", source.Rows(), keys)
		}
		_, err := f.write(source)
		must(f.T, err)
		f.holds("2|2", "3|3")

		f.exec("DELETE FROM t")
		if _, err := f.try(mirroring); !errors.Is(err, table.ErrBadInput) {
			f.Errorf("an empty source gave %v", err)
		}
		f.holds("2|2", "3|3")
	})
}

func TestRowsThatAReloadBringsBackAreImportedAgain(t *testing.T) {
	for _, newRow := range []bool{false, true} {
		onEachEngine(t, func(f *fixture) {
			f.exec("CREATE TABLE t (id int PRIMARY KEY, version int); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)")
			f.imports(mirroring, 3, 0)
			f.exec("DELETE FROM t WHERE id < 3")
			_, err := f.try(mirroring)
			must(f.T, err)
			f.holds("3|3")

			want := []string{"1|1", "2|2", "3|3"}
			f.exec("INSERT INTO t VALUES (1, 1), (2, 2)")
			if newRow {
				f.exec("INSERT INTO t VALUES (4, 4)")
				want = append(want, "4|4")
			}
			_, err = f.try(mirroring)
			must(f.T, err)
			f.holds(want...)
			if rows := f.open(mirroring).Rows(); rows > 0 {
				f.Errorf("the run after that reads %d whole rows", rows)
			}
		})
	}
}

func TestASlowRunDeletesNoRowOfALaterOne(t *testing.T) {
	onEachEngine(t, func(f *fixture) {
		f.exec("CREATE TABLE t (id int PRIMARY KEY, version int); INSERT INTO t VALUES (1, 1)")
		f.imports(mirroring, 1, 0)
		slow := f.open(mirroring)
		f.exec("INSERT INTO t VALUES (2, 2)")
		f.imports(mirroring, 1, 0)
		if _, err := f.write(slow); !errors.Is(err, table.ErrCheckpointMoved) {
			f.Errorf("got %v", err)
		}
		f.holds("1|1", "2|2")
	})
}

func TestARowThatChangesItsPartitionLeavesNoCopy(t *testing.T) {
	onEachEngine(t, func(f *fixture) {
		f.exec(`CREATE TABLE t (id int PRIMARY KEY, version int, "Sold on" date);
			INSERT INTO t VALUES (1, 1, '2024-01-01'), (2, 2, '2024-01-01')`)
		cfg := table.Config{Key: []string{"id"}, PartitionBy: []string{"month(Sold on)"}, KeysPerPartition: true}
		var err error
		f.target, err = table.Create(f.Context(), filepath.Join(f.TempDir(), "t"), f.open(mirroring).Schema(), cfg, nil)
		must(f.T, err)
		f.imports(mirroring, 2, 0)
		f.exec(`UPDATE t SET version = 3, "Sold on" = '2024-02-01' WHERE id = 1`)
		f.imports(mirroring, 1, 0)
		f.holds("1|3|2024-02-01|2024-02", "2|2|2024-01-01|2024-01")
	})
}
