package table_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/table"
)

func TestEightTablesShareOneSmallBudget(t *testing.T) {
	budget := memory.NewBudget(2 << 20)
	var writers sync.WaitGroup
	var tables []*fixture
	for range 8 {
		tables = append(tables, create(t, events, byID, table.Options{Budget: budget, FileBytes: 64 << 10}))
	}
	for _, f := range tables {
		inputs := []array.RecordReader{
			f.reader(events, serialEvents(0, 6000, 1)...), f.reader(events, serialEvents(3000, 9000, 2)...),
		}
		writers.Go(func() {
			for _, rows := range inputs {
				if _, err := f.Upsert(t.Context(), rows, nil); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	for _, f := range tables {
		f.want(append(serialEvents(0, 3000, 1), serialEvents(3000, 9000, 2)...)...)
	}
	if budget.Usage().Waited == 0 {
		t.Error("no task waited, so the budget was not contended")
	}
	if cached := budget.Usage().Cache; cached == 0 || cached > budget.Total()/8 {
		t.Errorf("the tables cache %d bytes", cached)
	}
	for _, f := range tables {
		must(t, f.Close())
	}
}

func TestAScanFeedsAnUpsertOnTheSameBudget(t *testing.T) {
	o := table.Options{Budget: memory.NewBudget(1 << 20), RowGroupBytes: 32 << 10}
	from, to := create(t, events, byID, o), create(t, events, byID, o)
	from.upsert(serialEvents(0, 20000, 1)...)
	rows, err := from.Scan(t.Context(), nil)
	must(t, err)
	defer rows.Release()
	_, err = to.Upsert(t.Context(), rows, nil)
	must(t, err)
	to.want(serialEvents(0, 20000, 1)...)
}

func TestSpilledInputIsOneCommitAndLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "weir-spill-123"), []byte("left by a killed process"), 0o600))
	f := create(t, events, byID, table.Options{
		Budget: memory.NewBudget(1 << 20), TempDir: dir, RowGroupBytes: 200 << 10,
	})
	f.upsert(serialEvents(0, 30000, 1)...)
	rows := slices.Concat(serialEvents(10000, 40000, 3), serialEvents(0, 20000, 2))
	testrows.Rand(1).Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	result := f.upsert(rows...)
	wantCounts(t, result, counts{inserted: 10000, updated: 30000})
	f.want(append(serialEvents(0, 10000, 2), serialEvents(10000, 40000, 3)...)...)
	if left, err := os.ReadDir(dir); result.BytesSpilled == 0 || len(left) != 0 || err != nil {
		t.Fatalf("spilled %d bytes and left %v (%v)", result.BytesSpilled, left, err)
	}
}

func TestAFailedSpillNamesTheDirectory(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "missing")
	f := create(t, events, byID, table.Options{Budget: memory.NewBudget(1), TempDir: dir})
	_, err := f.Upsert(t.Context(), f.reader(events, event("a", 1, "x")), nil)
	wantErrorNaming(t, err, dir, "raise the budget")
	f.want()
}

func TestInsertWritesAsRowsArriveAndNeverSpills(t *testing.T) {
	st := storetest.Wrap(store.NewMemory(nil), storetest.Options{})
	f := create(t, events, byID, table.Options{Budget: memory.NewBudget(1 << 20), Store: st})
	var streams []array.RecordReader
	for i := range 3 {
		streams = append(streams, &endingReader{RecordReader: f.reader(events,
			serialEvents(30000*i, 30000*(i+1), 1)...), atEnd: func() error {
			if st.Stats().ByOp[storetest.Commit] == 0 {
				return fmt.Errorf("no file was written before stream %d ended", i)
			}
			return nil
		}})
	}
	result, err := f.Insert(t.Context(), streams, nil)
	must(t, err)
	wantCounts(t, result, counts{inserted: 90000})
	if result.BytesSpilled != 0 {
		t.Fatalf("spilled %d bytes", result.BytesSpilled)
	}
	f.want(serialEvents(0, 90000, 1)...)
}

func TestStreamsAreReadAtOnce(t *testing.T) {
	f := create(t, events, table.Config{Key: []string{"id"}}, table.Options{MinTasks: 2, MaxTasks: 2})
	secondEnded := make(chan error)
	_, err := f.UpsertStreams(t.Context(), []array.RecordReader{
		&endingReader{
			RecordReader: f.reader(events, event("a", 1, "first")), atEnd: func() error { return <-secondEnded },
		},
		&endingReader{RecordReader: f.reader(events, event("a", 1, "second")),
			atEnd: func() error { close(secondEnded); return nil }},
	}, nil)
	must(t, err)
	f.want(event("a", 1, "second"))
}

func TestThousandsOfPartitionsAndColumnsAndHugeValues(t *testing.T) {
	small := func() table.Options { return table.Options{Budget: memory.NewBudget(16 << 20), Compression: "snappy"} }
	t.Run("partitions", func(t *testing.T) {
		f := create(t, events, table.Config{Key: []string{"id"}, PartitionBy: []string{"v"}}, small())
		rows := serialEvents(0, 2000, 1)
		if files := f.upsert(rows...).Files; files != len(rows) {
			t.Fatalf("%d files", files)
		}
		f.want(rows...)
	})
	t.Run("columns", func(t *testing.T) {
		fields, old, updated := events.Fields(), event("a", 1, "x"), event("a", 2, "y")
		for i := range 2000 {
			fields, old, updated = append(fields, field(fmt.Sprint("c", i), arrow.PrimitiveTypes.Int32)),
				append(old, int32(i)), append(updated, nil)
		}
		f := create(t, schemaOf(fields...), byID, small())
		f.upsert(old)
		f.upsert(updated)
		f.want(updated)
	})
	t.Run("values", func(t *testing.T) {
		f := create(t, events, byID, small())
		rows := serialEvents(0, 100, 1)
		f.upsert(rows...)
		rows[50] = event("000050", 2, strings.Repeat("huge", 10<<20))
		f.upsert(rows[50])
		rows[51] = event("000051", 2, "beside it")
		f.upsert(rows[51])
		f.want(rows...)
	})
}

func TestLargeRowsAmongSmallOnesArePlannedByTheirOwnSize(t *testing.T) {
	const target = 256 << 10
	s := schemaOf(append(events.Fields(), field("kind", text))...)
	f := create(t, s, table.Config{
		Key: []string{"id"}, PartitionBy: []string{"kind"},
	}, table.Options{FileBytes: target, Compression: "none"})
	rows := serialEvents(0, 4000, 1)
	for i := range rows {
		rows[i] = append(rows[i], "small")
		if i%100 == 0 {
			rows[i][2], rows[i][3] = strings.Repeat(rows[i][2].(string), 4000), "large"
		}
	}
	f.upsert(rows...)
	small := 0
	for name, data := range f.baseFiles() {
		if strings.HasPrefix(name, "kind=small") {
			small++
		}
		if len(data) > 2*target {
			t.Errorf("%s has %d bytes", name, len(data))
		}
	}
	f.want(rows...)
	if small != 1 {
		t.Errorf("the small rows are in %d files", small)
	}
}
