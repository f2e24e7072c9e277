package testrows

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// FromBatch copies the rows out of a batch of canonical types.
func FromBatch(b arrow.RecordBatch) []Row {
	rows := make([]Row, b.NumRows())
	for i := range rows {
		rows[i] = make(Row, b.NumCols())
		for c, column := range b.Columns() {
			rows[i][c] = valueAt(column, i)
		}
	}
	return rows
}

// ReadAll drains and releases a reader of canonical types.
func ReadAll(r array.RecordReader) ([]Row, error) {
	defer r.Release()
	var rows []Row
	for r.Next() {
		rows = append(rows, FromBatch(r.RecordBatch())...)
	}
	return rows, r.Err()
}

func valueAt(a arrow.Array, i int) any {
	if a.IsNull(i) {
		return nil
	}
	switch a := a.(type) {
	case *array.String:
		return strings.Clone(a.Value(i))
	case *array.Binary:
		return append([]byte{}, a.Value(i)...)
	case *array.Float32:
		return a.Value(i)
	case *array.Float64:
		return a.Value(i)
	case *array.Date32:
		return a.Value(i)
	case *array.Timestamp:
		return a.Value(i)
	case *array.Decimal128:
		return a.Value(i)
	case *array.Struct:
		fields := make([]any, a.NumField())
		for f := range fields {
			fields[f] = valueAt(a.Field(f), i)
		}
		return fields
	case array.ListLike:
		first, end := a.ValueOffsets(i)
		list := make([]any, end-first)
		for k := range list {
			list[k] = valueAt(a.ListValues(), int(first)+k)
		}
		return list
	}
	return a.GetOneForMarshal(i)
}

// Text is equal for two rows, or two values, exactly when they hold the same:
// NaN equals NaN, and -0 is not 0.
func Text(value any) string { return string(appendText(nil, value)) }

func appendText(dst []byte, value any) []byte {
	switch v := value.(type) {
	case nil:
		return append(dst, "null"...)
	case string:
		return fmt.Appendf(dst, "%q", v)
	case []byte:
		return fmt.Appendf(dst, "b%q", v)
	case []any:
		dst = append(dst, '[')
		for i, item := range v {
			if i > 0 {
				dst = append(dst, ' ')
			}
			dst = appendText(dst, item)
		}
		return append(dst, ']')
	}
	return fmt.Append(dst, value)
}

// Texts returns the Text of each row.
func Texts(rows []Row) []string {
	texts := make([]string, len(rows))
	for i, row := range rows {
		texts[i] = Text(row)
	}
	return texts
}

// Diff describes the first difference between two lists of rows, or returns "".
func Diff(got, want []Row) string { return diff(Texts(got), Texts(want)) }

// DiffSets is Diff for rows in any order.
func DiffSets(got, want []Row) string {
	return diff(slices.Sorted(slices.Values(Texts(got))), slices.Sorted(slices.Values(Texts(want))))
}

func diff(got, want []string) string {
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			return fmt.Sprintf("row %d (got %d rows, want %d):\n got %.2000s\nwant %.2000s",
				i, len(got), len(want), got[i], want[i])
		}
	}
	if len(got) != len(want) {
		return fmt.Sprintf("got %d rows, want %d", len(got), len(want))
	}
	return ""
}
