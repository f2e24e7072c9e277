package scan_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
	"go.uber.org/goleak"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/internal/scan"
	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/store"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var errInjected = errors.New("injected failure")

// watched counts what a scan does to a store, and fails call number failAt.
type watched struct {
	store.Store
	remote                    bool
	calls, open, loads, bytes atomic.Int64
	failAt                    int64
}

func (w *watched) Traits() store.Traits { return store.Traits{Remote: w.remote} }

func (w *watched) call() error {
	if w.calls.Add(1) == w.failAt {
		return errInjected
	}
	return nil
}

func (w *watched) Open(ctx context.Context, name string, size int64) (store.File, error) {
	if err := w.call(); err != nil {
		return nil, err
	}
	w.open.Add(1)
	return watchedFile{must(w.Store.Open(context.WithoutCancel(ctx), name, size)), w}, nil
}

type watchedFile struct {
	store.File
	*watched
}

func (f watchedFile) Close() error {
	f.open.Add(-1)
	return f.File.Close()
}

func (f watchedFile) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.call(); err != nil {
		return 0, err
	}
	f.bytes.Add(int64(len(p)))
	return f.File.ReadAt(p, offset)
}

func (f watchedFile) Load(...store.Range) (func(), error) {
	if err := f.call(); err != nil {
		return nil, err
	}
	f.loads.Add(1)
	f.open.Add(1)
	return func() { f.open.Add(-1) }, nil
}

type fixture struct {
	store  store.Store
	schema *schema.Schema
	files  []fileview.File
	rows   []testrows.Row // with meta columns
}

// newFixture writes files whose instants count from 100, with sorted, even keys.
func newFixture(t *testing.T, seed uint64, groupRows int, fileRows ...int) fixture {
	rng := testrows.Rand(seed)
	columns := testrows.Schema(rng, 2, testrows.Field("id", arrow.BinaryTypes.String),
		testrows.Field("pad", arrow.BinaryTypes.String))
	x := fixture{store: store.NewMemory(nil), schema: must(schema.FromArrow("t", columns))}
	for i, n := range fileRows {
		f := fileview.NewFile(fileview.Group{Partition: "p", ID: fmt.Sprint(i)}, fmt.Sprint(100+i), "")
		rows := testrows.Rows(rng, columns, n)
		for k, row := range rows {
			row[0] = key(2 * (len(x.rows) + k))
			row[1] = strings.Repeat(row[0].(string), groupRows/10)
		}
		rows = testrows.WithMeta(f, rows)
		for k := 0; k < n; k += 3 {
			rows[k][0] = "099"
		}
		data := must(testrows.Parquet(x.schema.WithMeta(), rows, groupRows, testrows.KeyIndex(rows)))
		must(0, x.store.Put(t.Context(), f.Path(), data))
		f.Size = int64(len(data))
		x.files, x.rows = append(x.files, f), append(x.rows, rows...)
	}
	return x
}

func key(n int) string { return fmt.Sprintf("key%07d", n) }

// start checks at the end of the test that the scan gave everything back.
func (x fixture) start(
	ctx context.Context, t *testing.T, w *watched, want *arrow.Schema, o scan.Options,
) array.RecordReader {
	mem := arrowmemory.NewCheckedAllocator(arrowmemory.DefaultAllocator)
	w.Store, o.Allocator = x.store, mem
	if o.Budget == nil {
		o.Budget = memory.NewBudget(1 << 30)
	}
	t.Cleanup(func() {
		mem.AssertSize(t, 0)
		if w.open.Load() != 0 || o.Budget.Usage().Scan != 0 {
			t.Errorf("%d files or ranges and %d bytes are still held", w.open.Load(), o.Budget.Usage().Scan)
		}
	})
	return must(scan.New(ctx, w, fileview.Slices(x.files), want, o))
}

func wantRows(t *testing.T, r array.RecordReader, want []testrows.Row) {
	t.Helper()
	got, err := testrows.ReadAll(r)
	if diff := testrows.Diff(got, want); err != nil || diff != "" {
		t.Fatal(err, diff)
	}
}

func TestSettingsDoNotChangeTheRows(t *testing.T) {
	for seed, x := range []fixture{newFixture(t, 0, 10), newFixture(t, 1, 30, 200, 0, 1, 500, 90, 0),
		newFixture(t, 2, 1500, 3100, 10)} {
		for i, budget := range []int64{1, 16 << 20, 64 << 20, 1 << 30} {
			for _, remote := range []bool{false, true} {
				w := &watched{remote: remote}
				wantRows(t, x.start(t.Context(), t, w, x.schema.WithMeta(),
					scan.Options{Budget: memory.NewBudget(budget), Workers: 1 + (seed+i)%4}), x.rows)
				if loaded := w.loads.Load() > 0; loaded != (remote && len(x.files) > 0) {
					t.Errorf("remote %t, but %d loads", remote, w.loads.Load())
				}
			}
		}
	}
}

func TestAScanEndsWhileOthersHoldTheBudget(t *testing.T) {
	x, budget := newFixture(t, 1, 1500, 3000, 100), memory.NewBudget(1<<30)
	budget.Hold(memory.Input, 1<<30)
	defer must(budget.Reserve(t.Context(), 1<<30))()
	wantRows(t, x.start(t.Context(), t, new(watched), x.schema.WithMeta(), scan.Options{Budget: budget, Workers: 8}),
		x.rows)
	if over := budget.Usage().Peak - 2<<30; over > 12<<20 {
		t.Errorf("the scan overdrew %d bytes", over)
	}
}

func TestEarlyEndsLeaveNothing(t *testing.T) {
	x := newFixture(t, 1, 20, 100, 100, 100)
	for batches := range 16 {
		ctx, cancel := context.WithCancel(t.Context())
		r := x.start(ctx, t, &watched{remote: batches%4 < 2}, x.schema.Arrow(), scan.Options{Workers: 3})
		for range batches {
			r.Next()
		}
		if batches%2 == 0 {
			cancel()
			if r.Next() || !errors.Is(r.Err(), context.Canceled) {
				t.Errorf("after %d batches and a cancel: %v", batches, r.Err())
			}
		}
		r.Release()
		goleak.VerifyNone(t)
		cancel()
	}
}

func TestEveryFailureIsReportedAfterAPrefixOfTheRows(t *testing.T) {
	x := newFixture(t, 1, 20, 40, 30)
	for n := int64(1); ; n++ {
		w := &watched{remote: true, failAt: n}
		got, err := testrows.ReadAll(x.start(t.Context(), t, w, x.schema.WithMeta(), scan.Options{}))
		if w.calls.Load() < n {
			return
		}
		diff := testrows.Diff(got, x.rows[:len(got)])
		if !errors.Is(err, errInjected) || !strings.Contains(err.Error(), "p/") || diff != "" {
			t.Fatal(n, err, diff)
		}
	}
}

func TestFiltersKeepTheRightRowsAndReadLittle(t *testing.T) {
	x, full := newFixture(t, 1, 200, 1000, 1000, 1000), new(watched)
	want := must(schema.Project(x.schema.Arrow(), []string{"id", "pad"}))
	must(testrows.ReadAll(x.start(t.Context(), t, full, want, scan.Options{})))
	for name, c := range map[string]struct {
		scan.Options
		percent int64 // of a full scan's bytes
	}{
		"two keys":    {scan.Options{Keys: []string{key(5000), key(2), key(2), "zzz"}}, 20},
		"absent keys": {scan.Options{Keys: []string{key(3), key(2403), key(4805)}}, 5},
		"no keys":     {scan.Options{Keys: []string{}}, 0},
		"last commit": {scan.Options{Commits: commits("102")}, 40},
		"two commits": {scan.Options{Commits: commits("101", "099")}, 110},
		"both":        {scan.Options{Commits: commits("100"), Keys: []string{key(0), key(2), key(2002)}}, 20},
	} {
		var rows []testrows.Row
		for _, r := range x.rows {
			if (c.Keys == nil || slices.Contains(c.Keys, r[2].(string))) &&
				(c.Commits == nil || c.Commits.Includes(r[0].(string))) {
				rows = append(rows, r[5:7])
			}
		}
		w := new(watched)
		wantRows(t, x.start(t.Context(), t, w, want, c.Options), rows)
		if percent := 100 * w.bytes.Load() / full.bytes.Load(); percent > c.percent {
			t.Errorf("%s read %d%% of the bytes", name, percent)
		}
	}
}

func commits(instants ...string) *scan.Commits {
	return &scan.Commits{From: slices.Min(instants), Includes: func(instant string) bool {
		return slices.Contains(instants, instant)
	}}
}

func TestAnyOrderGivesEveryRowOnce(t *testing.T) {
	x := newFixture(t, 2, 1500, 3100, 10, 3000)
	for _, budget := range []int64{1, 32 << 20, 48 << 20, 64 << 20} {
		got, err := testrows.ReadAll(x.start(t.Context(), t, new(watched), x.schema.WithMeta(),
			scan.Options{Budget: memory.NewBudget(budget), Workers: 4, AnyOrder: true}))
		if diff := testrows.DiffSets(got, x.rows); err != nil || diff != "" {
			t.Fatal(budget, err, diff)
		}
	}
}
