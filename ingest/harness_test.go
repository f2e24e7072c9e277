package ingest

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
	"go.uber.org/goleak"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/table"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var must = storetest.Must

var (
	idField    = testrows.Field("id", arrow.BinaryTypes.String)
	keysOnly   = arrow.NewSchema([]arrow.Field{idField}, nil)
	withValues = arrow.NewSchema([]arrow.Field{idField, {Name: "n", Type: arrow.PrimitiveTypes.Int64}}, nil)
)

// fixture is a table of ids and numbers, on a store that can be made to fail.
type fixture struct {
	*testing.T
	storage store.Store
	faulty  *storetest.Store
	table   *table.Table
	budget  *memory.Budget
	mem     *arrowmemory.CheckedAllocator
}

func newFixture(t *testing.T, budgetBytes int64, orderBy ...string) *fixture {
	f := &fixture{
		T: t, storage: store.NewMemory(nil), budget: memory.NewBudget(budgetBytes),
		mem: arrowmemory.NewCheckedAllocator(arrowmemory.DefaultAllocator),
	}
	f.faulty = storetest.Wrap(f.storage, storetest.Options{})
	options := &table.Options{Store: f.faulty, Budget: f.budget, TempDir: t.TempDir(), ManualUpkeep: true}
	config := table.Config{Name: "t", Key: []string{"id"}, OrderBy: orderBy}
	var err error
	f.table, err = table.Create(t.Context(), "", withValues, config, options)
	must(t, err)
	t.Cleanup(func() {
		must(t, f.table.Close())
		f.mem.AssertSize(t, 0)
		if held := f.budget.Usage().Input; held != 0 {
			t.Errorf("%d bytes of input are still charged", held)
		}
	})
	return f
}

// rival opens the table as another process would, without the faults.
func (f *fixture) rival() *table.Table {
	t, err := table.Open(f.Context(), "", &table.Options{Store: f.storage, ManualUpkeep: true})
	must(f.T, err)
	f.Cleanup(func() { must(f.T, t.Close()) })
	return t
}

// start returns a writer that commits only when it is full or flushed, unless options say otherwise.
func (f *fixture) start(t *table.Table, options Options) *Writer {
	if options.FlushInterval == 0 {
		options.FlushInterval = time.Hour
	}
	w, err := NewWriter(f.Context(), t, &options)
	must(f.T, err)
	f.Cleanup(func() {
		_ = w.Close(f.Context()) // tests check the outcome that they expect
	})
	return w
}

func (f *fixture) try(
	ctx context.Context, w *Writer, s *arrow.Schema, c Change, rows ...testrows.Row,
) (Receipt, error) {
	c.Rows = testrows.Batch(f.mem, s, rows)
	defer c.Rows.Release()
	return w.Write(ctx, c)
}

func (f *fixture) write(w *Writer, c Change, rows ...testrows.Row) Receipt {
	f.Helper()
	receipt, err := f.try(f.Context(), w, withValues, c, rows...)
	must(f.T, err)
	return receipt
}

func (f *fixture) wantRows(want ...testrows.Row) {
	f.Helper()
	reader, err := f.rival().Scan(f.Context(), nil)
	must(f.T, err)
	defer reader.Release()
	got, err := testrows.ReadAll(reader)
	must(f.T, err)
	if diff := testrows.DiffSets(got, want); diff != "" {
		f.Fatal(diff)
	}
}

func row(id any, n int) testrows.Row { return testrows.Row{id, int64(n)} }

func wantUncommitted(t *testing.T, err error, rows int64, cause error) []*table.RowError {
	t.Helper()
	report, ok := errors.AsType[*UncommittedError](err)
	if !ok || report.Rows != rows || !errors.Is(err, cause) {
		t.Fatalf("got %v, want %d rows not committed because of %q", err, rows, cause)
	}
	return report.BadRows
}

// The store's made-up faults stand for an outage here.
func init() {
	storetest.ErrInjected = fmt.Errorf("%w: %w", storetest.ErrInjected, store.ErrUnavailable)
}
