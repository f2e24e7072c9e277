package table_test

import (
	"errors"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/weirlake/weir/table"
)

func eventsWith(more ...arrow.Field) *arrow.Schema {
	return schemaOf(append(events.Fields(), more...)...)
}

func TestNewAndWiderColumnsLeaveOtherChunksCopied(t *testing.T) {
	narrow := eventsWith(field("n", int32s), field("s", arrow.StructOf(field("x", text))))
	wide := eventsWith(field("n", int64s), field("s", arrow.StructOf(field("x", text), field("y", int32s))),
		field("added", text))
	var rows, want []row
	for i, r := range serialEvents(0, 6000, 1) {
		rows = append(rows, append(r[:3:3], int32(i), []any{r[2]}))
		want = append(want, append(r[:3:3], int64(i), []any{r[2], nil}, nil))
	}
	f := create(t, narrow, byID, table.Options{PageBytes: 2 << 10, RowGroupBytes: 100 << 10})
	f.upsert(rows...)
	want[9] = append(event("000009", 2, "v"), int64(1)<<40, []any{"x", int32(1)}, "new")
	result, err := f.Upsert(t.Context(), f.reader(wide, want[9]), nil)
	must(t, err)
	f.want(want...)
	if result.BytesCopied < 10*result.BytesEncoded {
		t.Fatalf("copied %d bytes and encoded %d", result.BytesCopied, result.BytesEncoded)
	}
	_, err = f.Upsert(t.Context(), f.reader(narrow, rows[0]), nil)
	wantErrorNaming(t, err, "y")
}

func TestPartitionsByDayHoldUpdatedAndInsertedRows(t *testing.T) {
	s := schemaOf(field("id", text), field("at", arrow.FixedWidthTypes.Timestamp_us))
	f := create(t, s, table.Config{Key: []string{"id"}, PartitionBy: []string{"day(at)"}}, table.Options{})
	const day = arrow.Timestamp(86_400_000_000)
	for _, rows := range [][]row{{{"a", day}}, {{"a", 2 * day}, {"b", 3*day - 1}}} {
		_, err := f.Upsert(t.Context(), f.reader(s, rows...), nil)
		must(t, err)
	}
	f.want(row{"a", 2 * day, "1970-01-03"}, row{"b", 3*day - 1, "1970-01-03"})
}

// rowPerFile gives each row of these tests a file of its own, which a write to another row leaves alone.
var rowPerFile = table.Config{Key: []string{"id"}, PartitionBy: []string{"id"}}

func idAnd(t arrow.DataType) *arrow.Schema { return schemaOf(field("id", text), field("v", t)) }

func TestOldFilesAreRewrittenForATypeThatTheyCannotBeReadIn(t *testing.T) {
	n := decimal128.FromI64
	decimal := func(precision, scale int32) arrow.DataType {
		return &arrow.Decimal128Type{Precision: precision, Scale: scale}
	}
	for name, c := range map[string]struct {
		first, second      arrow.DataType
		old, fresh, oldNow any
		files              int
	}{
		"no type yet":   {arrow.Null, int64s, nil, 9, nil, 2},
		"text at last":  {arrow.Null, text, nil, "x", nil, 1},
		"typed nulls":   {arrow.PrimitiveTypes.Float64, arrow.StructOf(field("x", text)), nil, []any{"x"}, nil, 2},
		"empty lists":   {arrow.ListOf(arrow.Null), arrow.ListOf(int32s), []any{}, []any{1}, []any{}, 2},
		"larger scale":  {decimal(3, 1), decimal(4, 3), n(15), n(7125), n(1500), 2},
		"whole floats":  {int64s, arrow.PrimitiveTypes.Float64, 1, 6.0, 1, 1},
		"nulls of text": {int64s, text, 1, nil, 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			f := create(t, idAnd(c.first), rowPerFile, table.Options{})
			must(t, f.send(idAnd(c.first), row{"a", c.old}))
			result, err := f.Upsert(t.Context(), f.reader(idAnd(c.second), row{"b", c.fresh}), nil)
			must(t, err)
			f.want(row{"a", c.oldNow}, row{"b", c.fresh})
			if result.Files != c.files {
				t.Fatalf("wrote %d files, want %d", result.Files, c.files)
			}
		})
	}
}

func TestAColumnWithValuesKeepsItsKind(t *testing.T) {
	f := create(t, idAnd(int64s), rowPerFile, table.Options{})
	f.upsert(row{"a", nil}, row{"b", 1})
	floats := idAnd(arrow.PrimitiveTypes.Float64)
	err := f.send(floats, row{"c", 0.5})
	if !errors.Is(err, table.ErrNeedsRetype) || !errors.Is(err, table.ErrBadInput) {
		t.Fatal(err)
	}
	_, err = f.Upsert(t.Context(), f.reader(floats, row{"c", 0.5}), &table.WriteOptions{Retype: true})
	must(t, err)
	f.want(row{"a", nil}, row{"b", 1.0}, row{"c", 0.5})
}

func TestALackingColumnKeepsItsValues(t *testing.T) {
	f := create(t, eventsWith(field("Extra Note", text)), byID, table.Options{})
	f.upsert(row{"a", 1, "x", "kept"}, row{"b", 1, "x", "kept"}, row{"gone", 1, "x", "y"})
	must(t, f.send(events, row{"a", 2, nil}, event("new", 1, "y")))

	whole := f.reader(f.Schema(), row{"c", 1, "x", "fresh"})
	_, err := f.UpsertStreams(t.Context(), []array.RecordReader{whole, f.reader(events, event("c", 2, "y"))}, nil)
	must(t, err)

	keeping := eventsWith(field("Extra Note", text), field(table.KeepColumn, arrow.ListOf(text)))
	must(t, f.send(keeping, row{"b", 2, "y", nil, []any{"Extra Note"}}))

	deletes := schemaOf(field("id", text), field("ts", int64s),
		field("_hoodie_is_deleted", arrow.FixedWidthTypes.Boolean))
	must(t, f.send(deletes, row{"gone", 9, true}))
	wantErrorNaming(t, f.send(eventsWith(field("remark", text)), row{"a", 3, "x", "y"}), "rename", "remark")
	f.want(row{"a", 2, nil, "kept"}, row{"b", 2, "y", "kept"}, row{"c", 2, "y", "fresh"}, row{"new", 1, "y", nil})
}

func TestNanosecondsAreCutButNotInAKey(t *testing.T) {
	s := schemaOf(field("id", arrow.FixedWidthTypes.Timestamp_ns), field("at", arrow.FixedWidthTypes.Timestamp_ns))
	f := create(t, s, table.Config{Key: []string{"id"}}, table.Options{})
	must(t, f.send(s, row{1000, 2999}))
	wantErrorNaming(t, f.send(s, row{1001, 0}), `"id"`, "row 0")
	f.want(row{1, 2})
}

func TestAJobTakesRawNamesAndRewritesOldFiles(t *testing.T) {
	f := create(t, idAnd(arrow.Null), rowPerFile, table.Options{})
	must(t, f.send(idAnd(arrow.Null), row{"a", nil}))
	respelled := schemaOf(field("ID", text), field("V ", int64s))
	result, err := f.engine(1, respelled, []row{{"b", int64(9)}}).distribute(nil, nil)
	must(t, err)
	f.want(row{"a", nil}, row{"b", 9})
	f.wantFiles(result.Instant, 2)
}
