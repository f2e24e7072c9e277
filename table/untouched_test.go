package table_test

import (
	"errors"
	"maps"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/table"
)

// objectsOf returns all that a store holds, by name.
func objectsOf(t *testing.T, st store.Store) map[string]string {
	t.Helper()
	entries, err := st.Walk(t.Context(), "")
	must(t, err)
	objects := map[string]string{}
	for _, entry := range entries {
		data, err := st.Get(t.Context(), entry.Name)
		must(t, err)
		objects[entry.Name] = string(data)
	}
	return objects
}

func eventStreams(t *testing.T, rows ...row) []array.RecordReader {
	reader := testrows.Reader(arrowmemory.DefaultAllocator, events, rows, 1000)
	t.Cleanup(reader.Release)
	return []array.RecordReader{reader}
}

func writeEvents(t *testing.T, st store.Store, job func(*table.Table) (*table.Result, error)) (*table.Result, error) {
	return table.Write(t.Context(), "", events, byID, &table.Options{Store: st}, job)
}

// A writer that dies leaves work for the next one: a first commit to make, or a
// decided commit to publish. Calls that only look must leave that work alone.
func TestInfoAndDryRunsWriteNothingAfterAnyCrash(t *testing.T) {
	ctx, dry := t.Context(), &table.WriteOptions{DryRun: true, Checkpoint: table.BatchNumber("source", 1)}
	opened := 0
	for n := 0; ; n++ {
		st := store.NewMemory(nil)
		dying := storetest.Wrap(st, storetest.Options{Hook: storetest.FailAt(n, storetest.CrashAfter)})
		_, _ = writeEvents(t, dying, func(tbl *table.Table) (*table.Result, error) {
			options := &table.WriteOptions{Checkpoint: dry.Checkpoint}
			return tbl.UpsertStreams(ctx, eventStreams(t, event("a", 1, "x")), options)
		})
		if !dying.Crashed() {
			break
		}
		before := objectsOf(t, st)
		tbl, err := table.Open(ctx, "", &table.Options{Store: st})
		if errors.Is(err, table.ErrNotFound) {
			continue
		}
		must(t, err)
		opened++
		_, err = tbl.Info(ctx)
		must(t, err)
		_, err = tbl.UpsertStreams(ctx, eventStreams(t, event("b", 1, "y")), dry)
		must(t, err)
		_, err = tbl.Insert(ctx, eventStreams(t, event("b", 1, "y")), dry)
		must(t, err)
		_, err = tbl.Compact(ctx, dry)
		must(t, err)
		must(t, tbl.Close())
		if !maps.Equal(objectsOf(t, st), before) {
			t.Fatalf("after a crash at call %d, looking at the table changed it", n)
		}
	}
	if opened == 0 {
		t.Fatal("no crash left a table")
	}
}

func TestAFailedInsertLeavesNoTable(t *testing.T) {
	st := store.NewMemory(nil)
	insert := func(rows ...row) (*table.Result, error) {
		return writeEvents(t, st, func(tbl *table.Table) (*table.Result, error) {
			return tbl.Insert(t.Context(), eventStreams(t, rows...), nil)
		})
	}
	_, err := insert(event("a", 1, "x"), row{nil, int64(1), "y"})
	storetest.WantError(t, err, table.ErrBadInput)
	if left := objectsOf(t, st); len(left) > 0 {
		t.Fatalf("the failed insert left %d objects", len(left))
	}

	result, err := insert(event("a", 1, "x"), event("b", 1, "y"))
	must(t, err)
	wantCounts(t, result, counts{inserted: 2})
}

func TestCompactPlansInADryRun(t *testing.T) {
	f := create(t, events, byID, table.Options{})
	for _, id := range []string{"a", "b", "c"} {
		_, err := f.Insert(t.Context(), eventStreams(t, event(id, 1, "x")), nil)
		must(t, err)
	}
	planned, err := f.Compact(t.Context(), &table.WriteOptions{DryRun: true})
	must(t, err)
	done, err := f.Compact(t.Context(), nil)
	must(t, err)
	if len(planned.Plan) != done.Files || planned.Plan[0].Bytes == 0 || planned.Replaced != 3 {
		t.Fatalf("planned %+v, and then did %+v", planned, done)
	}
}

func TestConfigFollowsTheStoredSettings(t *testing.T) {
	cfg := byID
	cfg.Version = 8
	f := create(t, events, cfg, table.Options{})
	p, err := props.Load(t.Context(), f.options.Store)
	must(t, err)
	p.Set("hoodie.table.version", "9")
	must(t, props.Replace(t.Context(), f.options.Store, p))

	f.want()
	if got := f.Config().Version; got != 9 {
		t.Fatalf("Config has version %d after an upgrade to 9", got)
	}
}

func TestWriteMeetsATableThatARivalHasJustCreated(t *testing.T) {
	for name, rival := range map[string]struct {
		config table.Config
		want   error
	}{
		"alike":       {byID, nil},
		"another key": {table.Config{Key: []string{"v"}}, table.ErrSchemaChanged},
	} {
		t.Run(name, func(t *testing.T) {
			options := table.Options{Store: store.NewMemory(nil)}
			var f *fixture
			_, err := writeEvents(t, options.Store, func(tbl *table.Table) (*table.Result, error) {
				f = create(t, events, rival.config, options)
				f.upsert(event("a", 1, "theirs"))
				return tbl.UpsertStreams(t.Context(), eventStreams(t, event("a", 2, "ours")), nil)
			})
			switch {
			case !errors.Is(err, rival.want):
				t.Fatalf("got %v, want %v", err, rival.want)
			case err == nil:
				f.want(event("a", 2, "ours"))
			default:
				f.want(event("a", 1, "theirs"))
			}
		})
	}
}

func TestOpenOrCreateWithoutASchemaOnlyOpens(t *testing.T) {
	options := table.Options{Store: store.NewMemory(nil)}
	_, err := table.OpenOrCreate(t.Context(), "", nil, byID, &options)
	storetest.WantError(t, err, table.ErrNotFound)

	create(t, events, byID, options)
	_, err = table.OpenOrCreate(t.Context(), "", nil, table.Config{Key: []string{"v"}}, &options)
	wantErrorNaming(t, err, "key is [id]")
}
