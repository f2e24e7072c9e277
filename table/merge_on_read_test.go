package table_test

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/table"
	"github.com/weirlake/weir/where"
)

var (
	zonedEvents = schemaOf(field("id", text), field("ts", int64s), field("zone", text), field("n", int32s))
	withLogs    = table.Config{
		Key: []string{"id"}, OrderBy: []string{"ts"}, PartitionBy: []string{"zone"}, Type: table.MergeOnRead,
	}
)

func zonedEvent(id, ts int, zone string) row {
	return row{fmt.Sprint("k", id), int64(ts), zone, int32(ts)}
}

// loadZones stores 2,000 rows: the even ids in zone a, and the odd ones in b.
func (f *fixture) loadZones() {
	var rows []row
	for id := range 2000 {
		rows = append(rows, zonedEvent(id, 10, []string{"a", "b"}[id%2]))
	}
	f.upsert(rows...)
}

func (f *fixture) info() *table.Info {
	f.t.Helper()
	info, err := f.Info(f.t.Context())
	must(f.t, err)
	return info
}

func TestEveryOperationGivesTheRowsOfCopyOnWrite(t *testing.T) {
	ctx := t.Context()
	streams := func(f *fixture, rows ...row) []array.RecordReader {
		return []array.RecordReader{f.reader(zonedEvents, rows...)}
	}
	alter := func(change table.Alteration) func(*fixture) error {
		return func(f *fixture) error { return f.Alter(ctx, change) }
	}
	failure := func(_ *table.Result, err error) error { return err }
	for name, operation := range map[string]func(*fixture) error{
		"return below the deleted value": func(f *fixture) error {
			return failure(f.UpsertStreams(ctx, streams(f, zonedEvent(2, 1, "a")), nil))
		},
		"move back": func(f *fixture) error {
			return failure(f.UpsertStreams(ctx, streams(f, zonedEvent(4, 30, "a")), nil))
		},
		"delete where": func(f *fixture) error { return failure(f.DeleteWhere(ctx, where.Eq("n", 20), nil)) },
		"update where": func(f *fixture) error {
			return failure(f.UpdateWhere(ctx, where.Eq("n", 20), map[string]any{"n": 7}, nil))
		},
		"delete missing": func(f *fixture) error {
			rows := streams(f, zonedEvent(0, 20, "a"), zonedEvent(2, 20, "a"))
			return failure(f.UpsertStreams(ctx, rows, &table.WriteOptions{DeleteMissing: true}))
		},
		"overwrite": func(f *fixture) error {
			return failure(f.Overwrite(ctx, streams(f, zonedEvent(0, 1, "a")), nil))
		},
		"overwrite partitions": func(f *fixture) error {
			return failure(f.OverwritePartitions(ctx, streams(f, zonedEvent(1, 30, "a")), nil))
		},
		"drop": func(f *fixture) error { return failure(f.DropPartitions(ctx, []string{"zone=a"}, nil)) },
		"widen and add": func(f *fixture) error {
			wide := schemaOf(append(zonedEvents.Fields()[:3], field("n", int64s), field("x", text))...)
			return failure(f.Upsert(ctx, f.reader(wide, row{"k6", int64(30), "a", int64(1 << 40), "x"}), nil))
		},
		"compact":         func(f *fixture) error { return failure(f.Compact(ctx, nil)) },
		"rename":          alter(table.Alteration{Rename: map[string]string{"n": "number"}}),
		"change the rule": alter(table.Alteration{OrderBy: []string{"n"}}),
		"convert":         alter(table.Alteration{Type: table.CopyOnWrite}),
		"narrow and widen the key scope": func(f *fixture) error {
			err := f.Alter(ctx, table.Alteration{KeysPerPartition: new(true)})
			return errors.Join(err, f.Alter(ctx, table.Alteration{KeysPerPartition: new(false)}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			plain := withLogs
			plain.Type = table.CopyOnWrite
			model := create(t, zonedEvents, plain, table.Options{})
			f := create(t, zonedEvents, withLogs, table.Options{ManualUpkeep: true})
			for _, f := range []*fixture{model, f} {
				f.loadZones()
				f.upsert(zonedEvent(0, 20, "a"), zonedEvent(1, 20, "b"), zonedEvent(4, 20, "b"), zonedEvent(6, 1, "a"))
				f.delete(schemaOf(field("id", text)), row{"k2"})
			}
			if f.info().Logs == 0 {
				t.Fatal("the set-up left no logs")
			}
			must(t, errors.Join(operation(model), operation(f)))
			f.want(model.scan(nil)...)
			if got, want := f.info().Rows, model.info().Rows; got != want {
				t.Errorf("Info counts %d rows, want %d", got, want)
			}
		})
	}
}

func TestCompactFoldsLogsInAndChangesNoRow(t *testing.T) {
	f := create(t, zonedEvents, withLogs, table.Options{})
	f.loadZones()
	logged := f.upsert(zonedEvent(0, 20, "a"), zonedEvent(1, 20, "b"))
	rows := f.scan(nil)
	planned, err := f.Compact(t.Context(), &table.WriteOptions{DryRun: true})
	must(t, err)
	if info := f.info(); logged.Logs != 2 || info.Logs != 2 || info.OldestLog.IsZero() || len(planned.Plan) != 2 {
		t.Fatalf("the upsert gave %+v, the dry run %+v, and Info %+v", logged, planned, info)
	}
	result, err := f.Compact(t.Context(), nil)
	must(t, err)
	if result.LogsCompacted != 2 || result.Files != 2 || result.Instant == "" || f.info().Logs != 0 {
		t.Errorf("the compaction gave %+v", result)
	}
	f.want(rows...)
	if changed := f.scan(&table.ScanOptions{Since: logged.Instant}); len(changed) > 0 {
		t.Errorf("the compaction counts as a change of %v", changed)
	}
}

func TestAnInsertPutsNoKeyInASecondBaseFile(t *testing.T) {
	f := create(t, zonedEvents, withLogs, table.Options{})
	f.loadZones()
	f.upsert(zonedEvent(1, 20, "b"))
	f.delete(schemaOf(field("id", text)), row{"k2"})
	result, err := f.Insert(t.Context(), []array.RecordReader{f.reader(zonedEvents, zonedEvent(2, 1, "a"))}, nil)
	must(t, err)
	if info := f.info(); result.LogsCompacted != 1 || info.Logs != 1 || info.Rows != 2000 {
		t.Errorf("%d logs were compacted and %d stay, want the delete and the update", result.LogsCompacted, info.Logs)
	}
}

func TestWritersAndCompactionsRunTogether(t *testing.T) {
	f := create(t, zonedEvents, withLogs, table.Options{})
	f.loadZones()
	const rounds = 40
	var writers sync.WaitGroup
	for id, zone := range []string{"a", "b"} {
		writer := f.rival(f.options.Store)
		writers.Go(func() {
			for n := range rounds {
				rows := writer.reader(zonedEvents, zonedEvent(2*n+id, 20, zone))
				if _, err := writer.Upsert(t.Context(), rows, nil); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	if updated := f.scan(&table.ScanOptions{Where: where.Eq("ts", 20)}); len(updated) != 2*rounds {
		t.Errorf("%d rows are updated, want %d", len(updated), 2*rounds)
	}
	instants, err := f.Timeline(t.Context(), true)
	must(t, err)
	compacts := func(in table.Instant) bool { return in.Action == "commit" || in.Action == "compaction" }
	if !slices.ContainsFunc(instants, compacts) {
		t.Error("no compaction ran")
	}
}

func TestMergeOnReadIsRefusedWhereItWouldMislead(t *testing.T) {
	ctx := t.Context()
	for part, change := range map[string]func(*table.Config){
		"Iceberg":       func(c *table.Config) { c.Iceberg = true },
		"version 6":     func(c *table.Config) { c.Version = 6 },
		"merge-on-read": func(c *table.Config) { c.Type = "mor" },
	} {
		cfg := withLogs
		change(&cfg)
		_, err := table.Create(ctx, t.TempDir(), zonedEvents, cfg, nil)
		wantErrorNaming(t, err, part)
	}

	onDisk := func() table.Options {
		s, err := store.Open(ctx, t.TempDir())
		must(t, err)
		t.Cleanup(func() { must(t, s.Close()) })
		return table.Options{Store: s}
	}
	err := create(t, zonedEvents, withLogs, onDisk()).Alter(ctx, table.Alteration{Iceberg: new(true)})
	storetest.WantError(t, err, table.ErrUnsupported)
	mirrored := create(t, zonedEvents, table.Config{Key: []string{"id"}, Iceberg: true}, onDisk())
	storetest.WantError(t, mirrored.Alter(ctx, table.Alteration{Type: table.MergeOnRead}), table.ErrUnsupported)
	must(t, mirrored.Alter(ctx, table.Alteration{Type: table.MergeOnRead, Iceberg: new(false)}))
}
