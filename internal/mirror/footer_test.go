package mirror

import (
	"bytes"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/store"
)

// entryOf stores a file with two values in each row group, and describes it for a table of one column.
func entryOf(t *testing.T, stored arrow.Field, values string, inTable arrow.Field) (dataFile, error) {
	t.Helper()
	stored.Nullable = true
	column, _, err := array.FromJSON(memory.DefaultAllocator, stored.Type, strings.NewReader(values))
	storetest.Must(t, err)
	defer column.Release()
	rows := array.NewTableFromSlice(arrow.NewSchema([]arrow.Field{stored}, nil), [][]arrow.Array{{column}})
	defer rows.Release()
	var data bytes.Buffer
	storetest.Must(t, pqarrow.WriteTable(rows, &data, 2, nil, pqarrow.DefaultWriterProps()))

	s := store.NewMemory(nil)
	file := fileview.NewFile(group(0), "1", "")
	file.Size = int64(data.Len())
	storetest.Must(t, s.Put(t.Context(), file.Path(), data.Bytes()))
	c, err := columnsOf(arrow.NewSchema([]arrow.Field{inTable}, nil), nil)
	storetest.Must(t, err)
	w, err := readFooter(t.Context(), s, file, c)
	return c.describe(w, file.Path()), err
}

func TestBoundsFromAFooter(t *testing.T) {
	text, small := arrow.BinaryTypes.String, arrow.PrimitiveTypes.Int32
	cents := &arrow.Decimal128Type{Precision: 9, Scale: 2}
	high := strings.Repeat("\x00", 7)
	const none = "none"
	for _, c := range []struct {
		stored, inTable arrow.DataType
		values, want    string
	}{
		{text, text, `["b", "c", "", "z", "d", "e"]`, "..z"},
		{text, text, `[null, null, "", "", "d", null]`, "..d"},
		{cents, cents, `["0.01", "0.02", "-0.01", null]`, "\xff..\x02"},
		{small, arrow.PrimitiveTypes.Int64, `[2, 1]`, "\x01" + high + "..\x02" + high},
		{small, text, `[1, 2]`, none},
		{small, arrow.PrimitiveTypes.Float64, `[1, 2]`, none},
		{arrow.PrimitiveTypes.Int64, arrow.PrimitiveTypes.Float64, `[1, 2]`, none},
		{cents, &arrow.Decimal128Type{Precision: 12, Scale: 4}, `["1.00"]`, none},
	} {
		file, err := entryOf(t, arrow.Field{Name: "n", Type: c.stored}, c.values, withID(6, "n", c.inTable))
		storetest.Must(t, err)
		got := none
		if len(file.Lower) > 0 {
			got = string(file.Lower[0].Value) + ".." + string(file.Upper[0].Value)
		}
		if got != c.want {
			t.Errorf("%s %s as %s has the bounds %q", c.stored, c.values, c.inTable, got)
		}
	}
}

func TestAFileThatWouldReadAsNullsIsRefused(t *testing.T) {
	stored := withID(6, "n", arrow.PrimitiveTypes.Int32)
	_, err := entryOf(t, stored, `[1]`, withID(7, "n", arrow.BinaryTypes.String))
	if err == nil || !strings.Contains(err.Error(), `changed the type of column "n"`) {
		t.Errorf("a retyped column gave %v", err)
	}
	_, err = entryOf(t, stored, `[1]`, withID(7, "other", arrow.BinaryTypes.String))
	storetest.Must(t, err)
}
