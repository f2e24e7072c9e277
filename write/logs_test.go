package write_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/table"
)

var (
	seeds = flag.Uint64("seeds", 8, "number of random histories")
	must  = storetest.Must
	text  = arrow.BinaryTypes.String

	columns = []arrow.Field{
		testrows.Field("id", text), testrows.Field("ts", arrow.PrimitiveTypes.Int64), testrows.Field("zone", text),
		testrows.Field("a", text), testrows.Field("b", testrows.ListOf(text)),
		testrows.Field("_hoodie_is_deleted", arrow.FixedWidthTypes.Boolean),
	}
)

type row = testrows.Row

func change(id, ts int, zone any) row {
	// The keys are scattered, so that their pages' ranges say nothing.
	return row{fmt.Sprintf("%08x", uint32(id)*0x9e3779b1), int64(ts), zone, fmt.Sprint("a", id, "-", ts), nil, nil}
}

func changes(lo, hi, ts int) (rows []row) {
	for id := lo; id < hi; id++ {
		rows = append(rows, change(id, ts, "north"))
	}
	return rows
}

type fixture struct {
	*table.Table
	t       *testing.T
	options table.Options
	// steps numbers the instants of the writes.
	steps map[string]int
}

func create(t *testing.T, config table.Config, o table.Options) *fixture {
	config.Key = []string{"id"}
	o.TempDir, o.ManualUpkeep = t.TempDir(), true
	if o.Store == nil {
		o.Store = store.NewMemory(nil)
	}
	if o.Budget == nil {
		o.Budget = memory.NewBudget(1 << 30)
	}
	created, err := table.Create(t.Context(), "", arrow.NewSchema(columns[:5], nil), config, &o)
	must(t, err)
	offHeap := memory.Allocated()
	t.Cleanup(func() {
		must(t, created.Close())
		if u := o.Budget.Usage(); u.Tasks|u.Input|u.Index|u.Scan|u.Cache != 0 || memory.Allocated() != offHeap {
			t.Errorf("still charged: %+v; %d bytes still allocated", u, memory.Allocated()-offHeap)
		}
	})
	return &fixture{Table: created, t: t, options: o, steps: map[string]int{}}
}

func mergeOnRead() table.Config {
	return table.Config{Type: table.MergeOnRead, OrderBy: []string{"ts"}}
}

// reader returns some columns of rows.
func reader(rows []row, picked ...int) array.RecordReader {
	var fields []arrow.Field
	cut := make([]row, len(rows))
	for _, column := range picked {
		fields = append(fields, columns[column])
		for i := range rows {
			cut[i] = append(cut[i], rows[i][column])
		}
	}
	return testrows.Reader(arrowmemory.DefaultAllocator, arrow.NewSchema(fields, nil), cut, 100)
}

func (f *fixture) upsert(rows ...row) *table.Result {
	f.t.Helper()
	result, err := f.Upsert(f.t.Context(), reader(rows, 0, 1, 2, 3, 4, 5), nil)
	must(f.t, err)
	return result
}

func (f *fixture) delete(rows ...row) {
	f.t.Helper()
	_, err := f.Delete(f.t.Context(), reader(rows, 0), nil)
	must(f.t, err)
}

// rows returns the table's, each after the number of the step that wrote it.
func (f *fixture) rows() []row {
	f.t.Helper()
	scanned, err := f.Scan(f.t.Context(), &table.ScanOptions{Meta: true})
	must(f.t, err)
	rows, err := testrows.ReadAll(scanned)
	must(f.t, err)
	for i, r := range rows {
		rows[i] = append(row{int64(f.steps[r[0].(string)]), r[2], r[3]}, r[5:]...)
	}
	return rows
}

// files counts the base files and the logs that were ever written.
func (f *fixture) files() (bases, logs int) {
	entries, err := f.options.Store.Walk(f.t.Context(), "")
	must(f.t, err)
	for _, e := range entries {
		switch {
		case strings.HasPrefix(e.Name, ".hoodie"):
		case strings.Contains(e.Name, ".log."):
			logs++
		case strings.HasSuffix(e.Name, ".parquet"):
			bases++
		}
	}
	return bases, logs
}

func (f *fixture) wantFiles(bases, logs int) {
	f.t.Helper()
	gotBases, gotLogs := f.files()
	if gotBases != bases || gotLogs != logs {
		f.t.Fatalf("%d base files and %d logs, want %d and %d", gotBases, gotLogs, bases, logs)
	}
}

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

// randomWrite returns a write of a few rows, mostly among the first keys, so that
// they meet earlier changes in the logs.
func randomWrite(rng *rand.Rand, step int, perPartition bool) func(*fixture) (*table.Result, error) {
	rows := make([]row, pick(rng, 1, 4, 12, 150))
	moves, deletes, keys := pick(rng, 0, 0, 0.3), pick(rng, 0, 0.3), pick(rng, 30, 30, 700)
	for i := range rows {
		r := change(rng.IntN(keys), step-rng.IntN(4), "north")
		r[3], r[4] = pick(rng, r[3], nil), pick[any](rng, nil, []any{fmt.Sprint(step)})
		if rng.Float64() < moves {
			r[2] = "south"
		}
		if rng.Float64() < deletes {
			r[5] = true
			r[1] = pick(rng, r[1], nil)
		}
		rows[i] = r
	}
	kind := rng.IntN(10)
	return func(f *fixture) (*table.Result, error) {
		ctx := f.t.Context()
		switch {
		case kind == 0:
			return f.Delete(ctx, reader(rows, 0, 2), nil)
		case kind == 1:
			return f.Upsert(ctx, reader(rows, 0, 1, 2, 3, 4, 5), &table.WriteOptions{Partial: true})
		case kind == 2:
			return f.Upsert(ctx, reader(rows, 0, 1, 2, 4, 5), nil)
		case kind == 3 && !perPartition:
			return f.Upsert(ctx, reader(rows, 0, 1, 3, 5), nil)
		}
		return f.Upsert(ctx, reader(rows, 0, 1, 2, 3, 4, 5), nil)
	}
}

func TestLogsGiveTheRowsAndCommitTimesOfCopyOnWrite(t *testing.T) {
	logged := 0
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			rng := testrows.Rand(seed)
			config := table.Config{
				OrderBy:     pick(rng, nil, []string{"ts"}, []string{"ts"}),
				PartitionBy: pick(rng, nil, []string{"zone"}), KeysPerPartition: rng.IntN(4) == 0,
			}
			options := table.Options{
				FileBytes: pick(rng, 16<<10, 0), RowGroupBytes: pick(rng, 4<<10, 0), PageBytes: 256,
			}
			copied := create(t, config, options)
			config.Type, options.Budget = table.MergeOnRead, memory.NewBudget(pick[int64](rng, 1, 1<<30))
			options.Store = storetest.Wrap(store.NewMemory(nil), storetest.Options{Remote: rng.IntN(2) == 0})
			merged := create(t, config, options)
			copied.upsert(changes(0, 600, 0)...)
			merged.upsert(changes(0, 600, 0)...)
			for step := 1; step <= 20; step++ {
				write := randomWrite(rng, step, config.KeysPerPartition)
				var counts [2][4]int64
				for i, f := range []*fixture{copied, merged} {
					r, err := write(f)
					must(t, err)
					f.steps[r.Instant], counts[i] = step, [4]int64{r.Inserted, r.Updated, r.Deleted, r.Late}
				}
				if rng.IntN(8) == 0 {
					_, err := merged.Compact(t.Context(), nil)
					must(t, err)
				}
				if diff := testrows.DiffSets(merged.rows(), copied.rows()); diff != "" || counts[0] != counts[1] {
					t.Fatalf("step %d: counts %v; %s", step, counts, diff)
				}
			}
			must(t, merged.Verify(t.Context()))
			_, logs := merged.files()
			logged += logs
		})
	}
	if logged < 3*int(*seeds) && !t.Failed() {
		t.Errorf("only %d logs were written", logged)
	}
}

func TestAGroupGetsALogOrABaseFileByCost(t *testing.T) {
	f := create(t, mergeOnRead(), table.Options{FileBytes: 1 << 20})
	f.upsert(changes(0, 8000, 1)...)
	f.upsert(changes(0, 500, 2)...)
	f.wantFiles(1, 1)
	f.upsert(changes(0, 500, 1)...) // losers
	f.wantFiles(1, 1)
	f.upsert(changes(400, 2000, 3)...)
	f.wantFiles(2, 1)
	for id := 8000; id < 8010; id++ { // one small group takes them all, beside a log
		f.upsert(change(id, 4, "north"), change(0, 4, "north"))
	}
	f.wantFiles(12, 11)
	info, err := f.Info(t.Context())
	must(t, err)
	if len(f.rows()) != 8010 || info.Files-info.Logs != 2 {
		t.Fatalf("%d rows in %d files", len(f.rows()), info.Files)
	}
}

func TestFewRowsThatGrowLargeGetABaseFile(t *testing.T) {
	f := create(t, mergeOnRead(), table.Options{FileBytes: 1 << 20, RowGroupBytes: 128 << 10})
	f.upsert(changes(0, 8000, 1)...)
	grown := changes(0, 20, 2)
	for _, r := range grown {
		r[3] = strings.Repeat("x", 1000)
	}
	f.upsert(grown...)
	f.wantFiles(2, 0)
}

func TestAKeyReturnsToItsGroupUnlessReadersWouldPreferItsDeletedRow(t *testing.T) {
	f := create(t, mergeOnRead(), table.Options{})
	f.upsert(changes(0, 100, 10)...)
	f.delete(changes(0, 2, 0)...)
	f.upsert(change(0, 10, "north"))
	f.wantFiles(1, 2)
	f.upsert(change(1, 9, "north"))
	f.wantFiles(2, 2)
	rows := f.rows()
	returned := slices.ContainsFunc(rows, func(r row) bool { return r[6] == "a1-9" })
	if len(rows) != 100 || !returned {
		t.Fatalf("%d rows; the older row is there: %v", len(rows), returned)
	}
}

func TestDeletingMissingKeysDropsEveryCopyAndSparesAnUnchangedGroup(t *testing.T) {
	f := create(t, mergeOnRead(), table.Options{})
	rows := reader(append(changes(0, 50, 1), change(49, 1, "north")), 0, 1)
	_, err := f.Insert(t.Context(), []array.RecordReader{rows}, nil)
	must(t, err)
	for range 2 {
		_, err = f.Upsert(t.Context(), reader(changes(0, 49, 1), 0, 1), &table.WriteOptions{DeleteMissing: true})
		must(t, err)
		f.wantFiles(2, 0)
	}
	if len(f.rows()) != 49 {
		t.Fatalf("%d rows", len(f.rows()))
	}
}

func TestARepeatedKeyIsMendedInABaseFile(t *testing.T) {
	f := create(t, mergeOnRead(), table.Options{})
	rows := reader(append(changes(0, 50, 1), change(7, 1, "north")), 0, 1)
	_, err := f.Insert(t.Context(), []array.RecordReader{rows}, nil)
	must(t, err)
	f.upsert(change(7, 2, "north"))
	f.wantFiles(2, 0)
	if len(f.rows()) != 50 {
		t.Fatalf("%d rows", len(f.rows()))
	}
}
