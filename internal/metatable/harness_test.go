package metatable_test

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/metatable"
	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/table"
)

var (
	ctx  = context.Background()
	must = storetest.Must

	// Every table of Spark's in testdata starts with these columns, and is partitioned by zone.
	events = arrow.NewSchema([]arrow.Field{
		testrows.Field("id", arrow.BinaryTypes.String), testrows.Field("ts", arrow.PrimitiveTypes.Int64),
		testrows.Field("zone", arrow.BinaryTypes.String), testrows.Field("v", arrow.BinaryTypes.String),
	}, nil)
	zones = []string{"north", "south", "east", "west"}

	seconds atomic.Int64
)

// now is after Spark's instants in any zone, and moves a second with each call.
func now() time.Time {
	return time.Date(2027, time.June, 1, 0, 0, int(seconds.Add(1)), 0, time.UTC)
}

// indexedWithLogs is the table with a record index, made a merge-on-read one.
const indexedWithLogs = "record_index_with_logs"

// sparkTable copies a table that interop/metadata_tables.py made into memory.
func sparkTable(t testing.TB, name string) store.Store {
	if name == indexedWithLogs {
		f := open(t, sparkTable(t, "record_index"))
		must(t, f.Alter(ctx, table.Alteration{Type: table.MergeOnRead}))
		return f.store
	}
	archive, err := zip.OpenReader(path.Join("testdata", name+".zip"))
	must(t, err)
	s := store.NewMemory(now)
	for _, f := range archive.File {
		if !f.FileInfo().IsDir() {
			data, err := fs.ReadFile(archive, f.Name)
			must(t, errors.Join(err, s.Put(ctx, f.Name, data)))
		}
	}
	must(t, archive.Close())
	return s
}

func names(t testing.TB, s store.Store, dir string) (names []string) {
	entries, err := s.Walk(ctx, dir)
	must(t, err)
	for _, e := range entries {
		names = append(names, path.Join(dir, e.Name))
	}
	return names
}

func matching(t testing.TB, s store.Store, part string) []string {
	unlike := func(name string) bool { return !strings.Contains(name, part) }
	return slices.DeleteFunc(names(t, s, metatable.Dir), unlike)
}

func clone(t testing.TB, from store.Store) store.Store {
	to := store.NewMemory(now)
	for _, name := range names(t, from, "") {
		data, err := from.Get(ctx, name)
		must(t, errors.Join(err, to.Put(ctx, name, data)))
	}
	return to
}

type fixture struct {
	*table.Table
	t     testing.TB
	store store.Store
	log   bytes.Buffer
}

func open(t testing.TB, s store.Store) *fixture {
	f := &fixture{t: t, store: s}
	budget := memory.NewBudget(64 << 20)
	var err error
	f.Table, err = table.Open(ctx, "", &table.Options{
		Store: s, Now: now, Budget: budget, ManualUpkeep: true, Retention: &table.Retention{Commits: 2},
		Logger: slog.New(slog.NewTextHandler(&f.log, nil)),
	})
	must(t, err)
	t.Cleanup(func() {
		must(t, f.Close())
		if u := budget.Usage(); u.Tasks|u.Index != 0 {
			t.Errorf("still charged: %+v", u)
		}
	})
	return f
}

func event(n, ts int) testrows.Row {
	return testrows.Row{fmt.Sprint("key", n), int64(ts), zones[n%len(zones)], fmt.Sprint(n, " at ", ts)}
}

func eventsOf(from, to, ts int) (rows []testrows.Row) {
	for n := from; n < to; n++ {
		rows = append(rows, event(n, ts))
	}
	return rows
}

func reader(rows []testrows.Row) array.RecordReader {
	return testrows.Reader(arrowmemory.DefaultAllocator, events, rows, 1000)
}

func (f *fixture) upsert(rows ...testrows.Row) string {
	f.t.Helper()
	result, err := f.Upsert(ctx, reader(rows), nil)
	must(f.t, err)
	return result.Instant
}

func (f *fixture) upkeep() error {
	_, rollbackErr := f.Rollback(ctx)
	_, cleanErr := f.Clean(ctx, nil)
	_, archiveErr := f.Archive(ctx)
	return errors.Join(rollbackErr, cleanErr, archiveErr)
}

func (f *fixture) indexes() string {
	p, err := props.Load(ctx, f.store)
	must(f.t, err)
	return strings.Join(p.MetadataPartitions(), ",")
}

func (f *fixture) wantIndexes(want string) {
	f.t.Helper()
	must(f.t, f.Verify(ctx))
	if got := f.indexes(); got != want {
		f.t.Fatalf("the indexes are %s, want %s\n%s", got, want, &f.log)
	}
}

// patch replaces text in the metadata table's files whose names hold a part.
func (f *fixture) patch(part, old, replacement string) {
	f.t.Helper()
	changed := map[string][]byte{}
	for _, name := range matching(f.t, f.store, part) {
		data, err := f.store.Get(ctx, name)
		must(f.t, err)
		if bytes.Contains(data, []byte(old)) {
			changed[name] = bytes.ReplaceAll(data, []byte(old), []byte(replacement))
		}
	}
	if len(changed) == 0 {
		f.t.Fatalf("no file like %s has %q", part, old)
	}
	for _, name := range slices.Sorted(maps.Keys(changed)) {
		must(f.t, f.store.Put(ctx, name, changed[name]))
	}
}

func wantError(t testing.TB, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("want an error with %q, got %v", part, err)
	}
}
