package sqlsource

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weirlake/weir/table"
)

var byVersion = Options{Table: "t", Watermark: "version"}

func TestWatermarkTakesOnlyChanges(t *testing.T) {
	onEachEngine(t, func(f *fixture) {
		f.exec("CREATE TABLE t (id int PRIMARY KEY, version bigint, v text)")
		f.imports(byVersion, 0, 0)
		f.exec("INSERT INTO t SELECT i, 9007199254740992 + i, 'a' FROM " + series(3))
		f.imports(byVersion, 3, 0)
		f.imports(byVersion, 0, 0)
		f.exec("UPDATE t SET version = 9007199254740997 WHERE id = 1")
		f.imports(byVersion, 0, 1)
		f.exec("UPDATE t SET v = 'tie' WHERE id = 1")
		f.imports(byVersion, 0, 1)
		f.exec("INSERT INTO t VALUES (4, NULL, 'null')")
		f.exec("UPDATE t SET v = 'again' WHERE id = 1")
		f.imports(byVersion, 1, 1)
		f.imports(byVersion, 0, 0)
		f.exec("ALTER TABLE t ADD COLUMN added int DEFAULT 7")
		f.imports(byVersion, 0, 4)
	})
}

func TestWatermarkAgainstModel(t *testing.T) {
	onEachEngine(t, func(f *fixture) {
		f.exec("CREATE TABLE t (id int PRIMARY KEY, version timestamp, v int)")
		random, model, second := rand.New(rand.NewPCG(1, 2)), map[int]int{}, 0
		for step := range 60 {
			second += random.IntN(3) / 2 // most changes tie
			id, version := random.IntN(12), fmt.Sprintf("'2024-01-01 00:00:%02d'", second)
			if random.IntN(10) == 0 {
				version = "NULL"
			}
			model[id] = step
			f.exec(fmt.Sprintf("INSERT INTO t VALUES (%d, %s, %d) "+
				"ON CONFLICT (id) DO UPDATE SET version = excluded.version, v = excluded.v", id, version, step))
			if random.IntN(2) == 0 {
				continue
			}
			_, err := f.try(byVersion)
			must(f.T, err)
			var want []string
			for id, v := range model {
				want = append(want, fmt.Sprint(id, "|", v))
			}
			slices.Sort(want)
			rows, err := f.target.Scan(f.Context(), &table.ScanOptions{Columns: []string{"id", "v"}})
			must(f.T, err)
			got := lines(f.T, rows)
			rows.Release()
			if !slices.Equal(got, want) {
				f.Fatalf("step %d: got %v, want %v", step, got, want)
			}
		}
	})
}

func TestEachDatabaseHasItsOwnCheckpoint(t *testing.T) {
	for name, open := range engines {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, open(t))
			f.exec("CREATE TABLE t (id int PRIMARY KEY, version int); INSERT INTO t VALUES (1, 100)")
			f.imports(byVersion, 1, 0)
			f.db = open(t)
			f.exec("CREATE TABLE t (id int PRIMARY KEY, version int); INSERT INTO t VALUES (2, 1)")
			f.imports(byVersion, 1, 0)
		})
	}
}

func TestOvertakenRunCommitsNothing(t *testing.T) {
	onEachEngine(t, func(f *fixture) {
		f.exec("CREATE TABLE t (id int PRIMARY KEY, version int); INSERT INTO t VALUES (1, 1)")
		slow := f.open(byVersion)
		f.exec("UPDATE t SET version = 2")
		f.imports(byVersion, 1, 0)
		if _, err := f.write(slow); !errors.Is(err, table.ErrCheckpointMoved) {
			f.Fatalf("got %v", err)
		}
		f.holds("1|2")
	})
}
