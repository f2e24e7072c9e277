package table_test

import (
	"bytes"
	"errors"
	"fmt"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/table"
)

func TestAlterRenamesDropsAndRetypes(t *testing.T) {
	s := eventsWith(field("secret", text), field("n", text),
		field("s", arrow.StructOf(field("x", text), field("y", text))))
	f := create(t, s, byID, table.Options{
		Compression: "none", PageBytes: 2 << 10, RowGroupBytes: 50 << 10, FileBytes: 200 << 10,
	})
	var rows, want []row
	for i, r := range serialEvents(0, 3000, 1) {
		rows = append(rows, append(r[:3:3], "hidden", fmt.Sprint(i), []any{r[2], "hidden"}))
		want = append(want, append(r[:3:3], i, []any{r[2]}))
	}
	loaded := f.upsert(rows...)
	before := f.baseFiles()
	must(t, f.Alter(t.Context(), table.Alteration{
		Rename: map[string]string{"v": "n", "n": "v", "s.x": "east"},
		Drop:   []string{"secret", "s.y"},
		Retype: map[string]arrow.DataType{"n": int64s},
	}))
	f.wantColumns("[id ts n v s]")
	f.want(want...)
	for name, data := range f.baseFiles() {
		if before[name] == nil && bytes.Contains(data, []byte("hidden")) {
			t.Fatalf("%s holds a dropped value", name)
		}
	}
	if diff := testrows.DiffSets(f.scan(&table.ScanOptions{AsOf: loaded.Instant}), rows); diff != "" {
		t.Fatal(diff)
	}
	if changed := f.scan(&table.ScanOptions{Since: loaded.Instant}); len(changed) > 0 {
		t.Fatalf("%d rows have a new commit time", len(changed))
	}

	// The new files can be edited, and the dropped name starts afresh.
	for i := range want {
		want[i] = append(want[i], nil)
	}
	want[7] = append(want[7][:2:2], "x", -1, []any{"x"}, 5)
	must(t, f.send(schemaOf(append(f.Schema().Fields(), field("secret", int32s))...), want[7]))
	f.want(want...)
}

func TestAValueThatDoesNotConvertChangesNothing(t *testing.T) {
	f := create(t, idAnd(text), rowPerFile, table.Options{})
	rows := []row{{"a", "1"}, {"b", "007"}}
	f.upsert(rows...)
	err := f.Alter(t.Context(), table.Alteration{Retype: map[string]arrow.DataType{"v": int64s}})
	wantErrorNaming(t, err, `"v"`, `"007"`, "id=b")
	if !errors.Is(err, table.ErrBadInput) {
		t.Fatal(err)
	}
	err = f.Alter(t.Context(), table.Alteration{Drop: []string{"v"}, OrderBy: []string{"v"}})
	wantErrorNaming(t, err, "at once")
	f.want(rows...)
}

func TestAlterChangesAnEmptyTable(t *testing.T) {
	f := create(t, events, byID, table.Options{})
	must(t, f.Alter(t.Context(), table.Alteration{Rename: map[string]string{"v": "w"}}))
	f.rival(f.options.Store).wantColumns("[id ts w]")
}

func TestAWriteThatBeganBeforeAnAlterationIsRefused(t *testing.T) {
	f := create(t, events, byID, table.Options{})
	f.upsert(event("a", 1, "x"))
	rival, altered := f.rival(f.options.Store), false
	_, err := f.Upsert(t.Context(), f.reader(events, event("b", 1, "y")), &table.WriteOptions{
		Progress: func(p table.Progress) {
			if p.Stage == "merge" && !altered {
				altered = true
				must(t, rival.Alter(t.Context(), table.Alteration{Drop: []string{"v"}}))
			}
		},
	})
	if !errors.Is(err, table.ErrSchemaChanged) {
		t.Fatal(err)
	}
	f.want(row{"a", 1})
}
