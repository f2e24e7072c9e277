package table_test

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/table"
)

func TestNewAndWiderColumnsLeaveOtherChunksCopied(t *testing.T) {
	narrow := schemaOf(append(events.Fields(), field("n", int32s), field("s", arrow.StructOf(field("x", text))))...)
	wide := schemaOf(append(events.Fields(), field("n", int64s), field("s", arrow.StructOf(field("x", text), field("y", int32s))), field("added", text))...)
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
	if f.want(want...); result.BytesCopied < 10*result.BytesEncoded {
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
