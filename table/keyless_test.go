package table_test

import (
	"errors"
	"regexp"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/table"
	"github.com/weirlake/weir/where"
)

func (f *fixture) append(opts *table.WriteOptions, rows ...row) *table.Result {
	f.t.Helper()
	half := len(rows) / 2
	streams := []array.RecordReader{f.reader(events, rows[:half]...), f.reader(events, rows[half:]...)}
	result, err := f.Insert(f.t.Context(), streams, opts)
	must(f.t, err)
	return result
}

func TestKeylessTableKeepsEqualRowsInFewFiles(t *testing.T) {
	for _, perPartition := range []bool{false, true} {
		config := table.Config{Keyless: true, PartitionBy: []string{"v"}, KeysPerPartition: perPartition}
		f := create(t, events, config, table.Options{})
		var all []row
		for i := range 5 {
			rows := []row{event("a", i, "x"), event("a", i, "x"), {nil, int64(i), "y"}}
			wantCounts(t, f.append(nil, rows...), counts{inserted: 3})
			all = append(all, rows...)
		}
		f.want(all...)
		files := map[any]bool{}
		for _, r := range f.scan(&table.ScanOptions{Columns: []string{"_hoodie_record_key", "_hoodie_file_name"}}) {
			if !regexp.MustCompile(`^\d{17}_\d+_\d+$`).MatchString(r[0].(string)) {
				t.Errorf("a key is %q", r[0])
			}
			files[r[1].(string)[:36]] = true
		}
		if len(files) > 2 {
			t.Errorf("two partitions have %d file groups", len(files))
		}

		result, err := f.DeleteWhere(t.Context(), where.Gt("ts", 0), nil)
		must(t, err)
		wantCounts(t, result, counts{deleted: 12})
		_, err = f.UpdateWhere(t.Context(), where.Eq("id", "a"), map[string]any{"id": "b"}, nil)
		must(t, err)
		f.want(event("b", 0, "x"), event("b", 0, "x"), all[2])

		_, err = f.OverwritePartitions(t.Context(), []array.RecordReader{f.reader(events, all[0], all[0])}, nil)
		must(t, err)
		f.want(all[:3]...)
	}
}

func TestKeylessAppendIsTriedAgain(t *testing.T) {
	f := create(t, events, table.Config{Keyless: true}, table.Options{})
	f.append(nil, event("a", 1, "first"))
	rival, raced := f.rival(f.options.Store), false
	race := func(p table.Progress) {
		if p.Stage == "locate" && !raced {
			raced = true
			rival.append(nil, event("a", 1, "rival"))
		}
	}
	if result := f.append(&table.WriteOptions{Progress: race}, event("a", 1, "ours")); result.Attempts != 2 {
		t.Errorf("%d attempts", result.Attempts)
	}
	f.want(event("a", 1, "first"), event("a", 1, "rival"), event("a", 1, "ours"))
}

func TestKeylessTableRefusesWritesByKey(t *testing.T) {
	f := create(t, events, table.Config{Keyless: true}, table.Options{})
	_, upsertErr := f.Upsert(t.Context(), f.reader(events, event("a", 1, "x")), nil)
	_, deleteErr := f.Delete(t.Context(), f.reader(events, event("a", 1, "x")), nil)
	flagged := schemaOf(append(events.Fields(), field("_hoodie_is_deleted", arrow.FixedWidthTypes.Boolean))...)
	_, flagErr := f.Insert(t.Context(), []array.RecordReader{f.reader(flagged, row{"a", int64(1), "x", true})}, nil)
	for _, err := range []error{upsertErr, deleteErr, flagErr} {
		if !errors.Is(err, table.ErrBadInput) {
			t.Errorf("got %v", err)
		}
	}
	f.want()
}
