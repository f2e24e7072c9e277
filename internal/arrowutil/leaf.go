package arrowutil

import (
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// Column is a column of a batch or a field of a struct in it. It lives as long
// as the batch.
type Column struct {
	// Values has one slot a row. Ask Column.IsNull first: a slot below a null
	// struct can hold anything.
	Values arrow.Array
	// nullable are the arrays on the path that have a null.
	nullable []arrow.Array
}

// Leaf finds a column by its dotted path.
func Leaf(b arrow.RecordBatch, path string) (Column, error) {
	var c Column
	for name := range strings.SplitSeq(path, ".") {
		c.Values = member(b, c.Values, name)
		if c.Values == nil {
			return Column{}, fmt.Errorf("column %q is missing", path)
		}
		if countNulls(c.Values.Data()) > 0 {
			c.nullable = append(c.nullable, c.Values)
		}
	}
	return c, nil
}

func member(b arrow.RecordBatch, parent arrow.Array, name string) arrow.Array {
	if parent == nil {
		if found := b.Schema().FieldIndices(name); len(found) > 0 {
			return b.Column(found[0])
		}
	} else if s, ok := parent.(*array.Struct); ok {
		if i, ok := s.DataType().(*arrow.StructType).FieldIdx(name); ok {
			return s.Field(i)
		}
	}
	return nil
}

// HasNulls reports whether IsNull holds for any row.
func (c Column) HasNulls() bool { return len(c.nullable) > 0 }

// IsNull reports whether the value or a struct around it is null.
func (c Column) IsNull(row int) bool {
	for _, a := range c.nullable {
		if a.IsNull(row) {
			return true
		}
	}
	return false
}

// HasValues reports whether a stored batch has anything but nulls at a dotted
// path, which may lead through the "element" of lists and the "value" of maps.
func HasValues(b arrow.RecordBatch, path string) bool {
	var values arrow.Array
	for name := range strings.SplitSeq(path, ".") {
		switch parent := values.(type) {
		case *array.Map:
			values = parent.Items()
		case *array.List:
			values = parent.ListValues()
		default:
			values = member(b, parent, name)
		}
		if values == nil {
			return false
		}
	}
	return countNulls(values.Data()) < values.Len()
}
