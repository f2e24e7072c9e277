package table_test

import (
	"cmp"
	"context"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
	"go.uber.org/goleak"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/table"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type row = testrows.Row

var (
	must   = storetest.Must
	field  = testrows.Field
	text   = arrow.BinaryTypes.String
	int32s = arrow.PrimitiveTypes.Int32
	int64s = arrow.PrimitiveTypes.Int64

	// events is the schema of most tests, and byID its config.
	events = schemaOf(field("id", text), field("ts", int64s), field("v", text))
	byID   = table.Config{Key: []string{"id"}, OrderBy: []string{"ts"}}
)

func schemaOf(fields ...arrow.Field) *arrow.Schema { return arrow.NewSchema(fields, nil) }

func event(id string, ts int, v string) row { return row{id, int64(ts), v} }

// fixture is a table that is verified, and checked for leaks, when its test ends.
type fixture struct {
	*table.Table
	t       *testing.T
	options table.Options
	arrow   *arrowmemory.CheckedAllocator
}

func create(t *testing.T, s *arrow.Schema, cfg table.Config, o table.Options) *fixture {
	t.Helper()
	f := &fixture{t: t, arrow: arrowmemory.NewCheckedAllocator(arrowmemory.DefaultAllocator)}
	o.Allocator, o.TempDir = f.arrow, cmp.Or(o.TempDir, t.TempDir())
	if o.Store == nil {
		o.Store = store.NewMemory(o.Now)
	}
	if o.Budget == nil {
		o.Budget = memory.NewBudget(1 << 30)
	}
	var err error
	f.options = o
	f.Table, err = table.Create(t.Context(), "", s, cfg, &o)
	must(t, err)
	offHeap := memory.Allocated()
	t.Cleanup(func() {
		must(t, f.Verify(context.Background()))
		must(t, f.Close())
		f.arrow.AssertSize(t, 0)
		if u := o.Budget.Usage(); u.Tasks|u.Input|u.Index|u.Scan|u.Cache|u.Codec != 0 || memory.Allocated() != offHeap {
			t.Errorf("still charged: %+v; %d bytes still allocated", u, memory.Allocated()-offHeap)
		}
	})
	return f
}

// rival opens the table again, as another process would.
func (f *fixture) rival(st store.Store) *fixture {
	rival := *f
	rival.options.Store = st
	var err error
	rival.Table, err = table.Open(f.t.Context(), "", &rival.options)
	must(f.t, err)
	f.t.Cleanup(func() { must(f.t, rival.Close()) })
	return &rival
}

func (f *fixture) reader(s *arrow.Schema, rows ...row) array.RecordReader {
	reader := testrows.Reader(f.arrow, s, rows, 1000)
	f.t.Cleanup(reader.Release)
	return reader
}

func (f *fixture) upsert(rows ...row) *table.Result {
	f.t.Helper()
	result, err := f.Upsert(f.t.Context(), f.reader(f.Schema(), rows...), nil)
	must(f.t, err)
	return result
}

func (f *fixture) delete(s *arrow.Schema, rows ...row) *table.Result {
	f.t.Helper()
	result, err := f.Delete(f.t.Context(), f.reader(s, rows...), nil)
	must(f.t, err)
	return result
}

func (f *fixture) scan(opts *table.ScanOptions) []row {
	f.t.Helper()
	reader, err := f.Scan(f.t.Context(), opts)
	must(f.t, err)
	rows, err := testrows.ReadAll(reader)
	must(f.t, err)
	return rows
}

func (f *fixture) want(rows ...row) {
	f.t.Helper()
	if diff := testrows.DiffSets(f.scan(nil), rows); diff != "" {
		f.t.Fatal(diff)
	}
}

// baseFiles returns every version of every base file, by name.
func (f *fixture) baseFiles() map[string][]byte {
	entries, err := f.options.Store.Walk(f.t.Context(), "")
	must(f.t, err)
	files := map[string][]byte{}
	for _, e := range entries {
		if strings.HasSuffix(e.Name, ".parquet") && !strings.HasPrefix(e.Name, ".hoodie") {
			files[e.Name], err = f.options.Store.Get(f.t.Context(), e.Name)
			must(f.t, err)
		}
	}
	return files
}

func wantErrorNaming(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("want an error naming %q, got %v", part, err)
		}
	}
}

type counts struct{ inserted, updated, deleted, late int64 }

func wantCounts(t *testing.T, r *table.Result, want counts) {
	t.Helper()
	if got := (counts{r.Inserted, r.Updated, r.Deleted, r.Late}); got != want {
		t.Fatalf("counts are %+v, want %+v", got, want)
	}
}
