package structs

import (
	"errors"
	"math"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// column gathers Go values into one Arrow array, on the Go heap. Unlike arrow-go's
// builders it can take rows back, which a row that fails halfway needs.
type column interface {
	add(value unsafe.Pointer) error
	addNull()
	// truncate drops all rows from the given one on, also one that is half added.
	truncate(rows int)
	bytes() int
	// take returns the array and starts a new one, with room for as much again.
	take() arrow.ArrayData
}

var errTooLarge = errors.New("the column has over 2 GiB in one batch: send fewer rows at a time")

// nulls lists the null rows of a column, so that other rows cost nothing.
type nulls []int

func (n *nulls) truncate(rows int) {
	for len(*n) > 0 && (*n)[len(*n)-1] >= rows {
		*n = (*n)[:len(*n)-1]
	}
}

// newData makes an array with these nulls, and forgets them.
func (n *nulls) newData(t arrow.DataType, rows int, values [][]byte, children ...arrow.ArrayData) arrow.ArrayData {
	buffers := make([]*memory.Buffer, 1, 1+len(values))
	if len(*n) > 0 {
		valid := make([]byte, bitutil.BytesForBits(int64(rows)))
		bitutil.SetBitsTo(valid, 0, int64(rows), true)
		for _, row := range *n {
			bitutil.ClearBit(valid, row)
		}
		buffers[0] = memory.NewBufferBytes(valid)
	}
	for _, buffer := range values {
		buffers = append(buffers, memory.NewBufferBytes(buffer))
	}
	data := array.NewData(t, rows, buffers, children, len(*n), 0)
	*n = (*n)[:0]
	return data
}

// handOver returns a slice's bytes, and puts an empty slice of like size in its place.
func handOver[V any](values *[]V) []byte {
	full := *values
	*values = make([]V, 0, min(len(full)+len(full)/16, 2*batchBytes/sizeOf[V]()))
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(full))), len(full)*sizeOf[V]())
}

func sizeOf[V any]() int {
	var value V
	return int(unsafe.Sizeof(value))
}

// fixedColumn holds values that Go and Arrow lay out alike.
type fixedColumn[V any] struct {
	typ    arrow.DataType
	values []V
	nulls  nulls
}

func (c *fixedColumn[V]) add(value unsafe.Pointer) error {
	c.values = append(c.values, *(*V)(value))
	return nil
}

func (c *fixedColumn[V]) addNull() {
	var zero V
	c.nulls = append(c.nulls, len(c.values))
	c.values = append(c.values, zero)
}

func (c *fixedColumn[V]) truncate(rows int) {
	c.values = c.values[:rows]
	c.nulls.truncate(rows)
}

func (c *fixedColumn[V]) bytes() int { return len(c.values) * sizeOf[V]() }

func (c *fixedColumn[V]) take() arrow.ArrayData {
	rows := len(c.values)
	return c.nulls.newData(c.typ, rows, [][]byte{handOver(&c.values)})
}

// convertedColumn holds values of a fixed size that are computed from the Go ones.
type convertedColumn[V any] struct {
	fixedColumn[V]
	convert func(unsafe.Pointer) (V, error)
}

func newConvertedColumn[V any](t arrow.DataType, convert func(unsafe.Pointer) (V, error)) column {
	return &convertedColumn[V]{fixedColumn[V]{typ: t}, convert}
}

func (c *convertedColumn[V]) add(value unsafe.Pointer) error {
	converted, err := c.convert(value)
	c.values = append(c.values, converted)
	return err
}

type boolColumn struct{ fixedColumn[bool] }

func (c *boolColumn) take() arrow.ArrayData {
	rows := len(c.values)
	bits := make([]byte, bitutil.BytesForBits(int64(rows)))
	for row, set := range c.values {
		bitutil.SetBitTo(bits, row, set)
	}
	c.values = c.values[:0]
	return c.nulls.newData(arrow.FixedWidthTypes.Boolean, rows, [][]byte{bits})
}

// offsets says where each row's bytes or elements end, and which rows are null.
type offsets struct {
	ends  []int32 // after a leading 0
	nulls nulls
}

func newOffsets() offsets { return offsets{ends: []int32{0}} }

func (o *offsets) last() int { return int(o.ends[len(o.ends)-1]) }

func (o *offsets) endRow(at int) error {
	o.ends = append(o.ends, int32(at))
	if at > math.MaxInt32 {
		return errTooLarge
	}
	return nil
}

func (o *offsets) addNull() {
	o.nulls = append(o.nulls, len(o.ends)-1)
	o.ends = append(o.ends, int32(o.last()))
}

func (o *offsets) truncate(rows int) {
	o.ends = o.ends[:rows+1]
	o.nulls.truncate(rows)
}

func (o *offsets) bytes() int { return (len(o.ends) - 1) * sizeOf[int32]() }

func (o *offsets) newData(t arrow.DataType, values [][]byte, children ...arrow.ArrayData) arrow.ArrayData {
	rows := len(o.ends) - 1
	buffers := append([][]byte{handOver(&o.ends)}, values...)
	o.ends = append(o.ends, 0)
	return o.nulls.newData(t, rows, buffers, children...)
}

// textColumn holds strings or binary values.
type textColumn struct {
	offsets
	typ  arrow.DataType
	data []byte
	// appendValue appends a Go value's bytes, unless it stands for null.
	appendValue func(data []byte, value unsafe.Pointer) (_ []byte, isNull bool)
}

func newTextColumn(t arrow.DataType, appendValue func([]byte, unsafe.Pointer) ([]byte, bool)) *textColumn {
	return &textColumn{offsets: newOffsets(), typ: t, appendValue: appendValue}
}

func (c *textColumn) add(value unsafe.Pointer) error {
	data, isNull := c.appendValue(c.data, value)
	if isNull {
		c.addNull()
		return nil
	}
	c.data = data
	return c.endRow(len(data))
}

func (c *textColumn) truncate(rows int) {
	c.offsets.truncate(rows)
	c.data = c.data[:c.last()]
}

func (c *textColumn) bytes() int { return c.offsets.bytes() + len(c.data) }

func (c *textColumn) take() arrow.ArrayData { return c.newData(c.typ, [][]byte{handOver(&c.data)}) }
