package sqlsource

import (
	"bytes"
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/errs"
)

const (
	batchBytes = 1 << 20
	// valueBytes is charged for each value, so that nulls fill a batch too.
	valueBytes = 4
)

// A batch gathers rows. Unlike Arrow's builders it keeps its buffers and emits
// exact copies, so that a write's budget counts all that its input holds.
type batch struct {
	schema      *arrow.Schema
	fields      []*field
	columns     []*column
	rows, bytes int
	emit        emitFunc
}

func newBatch(fields []*field) *batch {
	b := &batch{schema: schemaOf(fields), fields: fields}
	for _, f := range fields {
		b.columns = append(b.columns, newColumn(f.kind))
	}
	return b
}

// endRow follows the values of a row, which took up size bytes.
func (b *batch) endRow(size int) error {
	b.rows++
	b.bytes += size + valueBytes*len(b.columns)
	if b.bytes < batchBytes {
		return nil
	}
	return b.flush()
}

func (b *batch) flush() error {
	if b.rows == 0 {
		return nil
	}
	arrays := make([]arrow.Array, len(b.columns))
	for i, c := range b.columns {
		arrays[i] = array.MakeFromData(c.take())
	}
	rows := b.rows
	b.rows, b.bytes = 0, 0
	return b.emit(array.NewRecordBatch(b.schema, arrays, int64(rows)))
}

func (b *batch) badValue(column int, err error) error {
	return errs.BadInput("column %q: %w: in a query, cast the column to text or replace the value",
		b.fields[column].header, err)
}

// A column holds values in Arrow's layout.
type column struct {
	kind        arrow.DataType
	width       int // of a null in data
	rows, nulls int
	valid, data []byte
	offsets     []int32 // of strings and lists
	elements    *column
}

func newColumn(kind arrow.DataType) *column {
	c := &column{kind: kind}
	switch kind := kind.(type) {
	case *arrow.NullType:
	case *arrow.ListType:
		c.offsets = []int32{0}
		c.elements = newColumn(kind.Elem())
	case arrow.FixedWidthDataType:
		c.width = kind.BitWidth() / 8
	default:
		c.offsets = []int32{0}
	}
	return c
}

func appendBit(bitmap []byte, i int, set bool) []byte {
	if i%8 == 0 {
		bitmap = append(bitmap, 0)
	}
	if set {
		bitmap[i/8] |= 1 << (i % 8)
	}
	return bitmap
}

// endValue follows each value's data.
func (c *column) endValue(valid bool) {
	c.valid = appendBit(c.valid, c.rows, valid)
	c.rows++
	if c.elements != nil {
		c.offsets = append(c.offsets, int32(c.elements.rows))
	} else if c.offsets != nil {
		c.offsets = append(c.offsets, int32(len(c.data)))
	}
}

func (c *column) addNull() {
	if c.kind.ID() == arrow.BOOL {
		c.putBool(false)
	}
	c.data = append(c.data, make([]byte, c.width)...)
	c.nulls++
	c.endValue(false)
}

func (c *column) putBool(v bool) { c.data = appendBit(c.data, c.rows, v) }
func (c *column) put32(v uint32) { c.data = binary.NativeEndian.AppendUint32(c.data, v) }
func (c *column) put64(v uint64) { c.data = binary.NativeEndian.AppendUint64(c.data, v) }

// take empties the column into an array.
func (c *column) take() arrow.ArrayData {
	copied := func(b []byte) *memory.Buffer { return memory.NewBufferBytes(bytes.Clone(b)) }
	buffers := []*memory.Buffer{nil}
	if c.nulls > 0 && c.kind.ID() != arrow.NULL {
		buffers[0] = copied(c.valid)
	}
	if c.offsets != nil {
		buffers = append(buffers, copied(arrow.GetBytes(c.offsets)))
		c.offsets = c.offsets[:1]
	}
	var children []arrow.ArrayData
	if c.elements != nil {
		children = append(children, c.elements.take())
	} else if c.kind.ID() != arrow.NULL {
		buffers = append(buffers, copied(c.data))
	}
	data := array.NewData(c.kind, c.rows, buffers, children, c.nulls, 0)
	c.rows, c.nulls = 0, 0
	c.valid, c.data = c.valid[:0], c.data[:0]
	return data
}
