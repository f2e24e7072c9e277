// Package arrowutil converts, measures and gathers Arrow arrays in bulk.
package arrowutil

import (
	"errors"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

var errOverflow = errors.New("one batch holds over 2 GiB or 2^31 elements in one column; use smaller batches")

// BufferBytes returns one of an array's buffers, or nil if it is absent.
func BufferBytes(d arrow.ArrayData, buffer int) []byte {
	if buffers := d.Buffers(); buffer < len(buffers) && buffers[buffer] != nil {
		return buffers[buffer].Bytes()
	}
	return nil
}

// valuesOf returns one value a slot.
func valuesOf[T arrow.FixedWidthType | arrow.ViewHeader](d arrow.ArrayData) []T {
	if d.Len() == 0 {
		return nil
	}
	return arrow.GetData[T](BufferBytes(d, 1))[d.Offset():][:d.Len()]
}

// offsetsOf returns one offset a slot, and one more.
func offsetsOf[T int32 | int64](d arrow.ArrayData) []T {
	if d.Len() == 0 {
		return []T{0}
	}
	return arrow.GetData[T](BufferBytes(d, 1))[d.Offset():][:d.Len()+1]
}

func allocate[T arrow.FixedWidthType](mem memory.Allocator, n int) (*memory.Buffer, []T) {
	var zero T
	buffer := memory.NewResizableBuffer(mem)
	buffer.Resize(n * int(unsafe.Sizeof(zero)))
	return buffer, arrow.GetData[T](buffer.Bytes())
}

func allocateBits(mem memory.Allocator, n int) (*memory.Buffer, []byte) {
	return allocate[byte](mem, (n+7)/8)
}

// countNulls does not cache its answer as arrow.Array does, which would race
// with other readers of the array.
func countNulls(d arrow.ArrayData) int {
	bits := BufferBytes(d, 0)
	switch {
	case len(bits) == 0:
		return 0
	case d.NullN() >= 0:
		return d.NullN()
	}
	return d.Len() - bitutil.CountSetBits(bits, d.Offset(), d.Len())
}

func isNull(d arrow.ArrayData, i int) bool {
	bits := BufferBytes(d, 0)
	return d.NullN() != 0 && len(bits) > 0 && bitutil.BitIsNotSet(bits, d.Offset()+i)
}

// parts collects the buffers and children of a new array, which starts at offset 0.
type parts struct {
	length, nulls int
	buffers       []*memory.Buffer
	children      []arrow.ArrayData
}

// partsLike starts an array with the length and the nulls of d.
func partsLike(mem memory.Allocator, d arrow.ArrayData) *parts {
	p := &parts{length: d.Len(), nulls: countNulls(d), buffers: make([]*memory.Buffer, 1, 3)}
	if p.nulls > 0 {
		var bits []byte
		p.buffers[0], bits = allocateBits(mem, d.Len())
		bitutil.CopyBitmap(BufferBytes(d, 0), d.Offset(), d.Len(), bits, 0)
	}
	return p
}

// addBuffer appends a zeroed buffer of n values.
func addBuffer[T arrow.FixedWidthType](mem memory.Allocator, p *parts, n int) []T {
	buffer, values := allocate[T](mem, n)
	p.buffers = append(p.buffers, buffer)
	return values
}

// share appends bytes [lo,hi) of another array's buffer without copying them.
func (p *parts) share(d arrow.ArrayData, buffer, lo, hi int) {
	var shared *memory.Buffer
	if hi > lo {
		shared = memory.SliceBuffer(d.Buffers()[buffer], lo, hi-lo)
	}
	p.buffers = append(p.buffers, shared)
}

func (p *parts) build(t arrow.DataType) arrow.ArrayData {
	return array.NewData(t, p.length, p.buffers, p.children, p.nulls, 0)
}

func (p *parts) release() {
	for _, buffer := range p.buffers {
		if buffer != nil {
			buffer.Release()
		}
	}
	for _, child := range p.children {
		child.Release()
	}
}

// batch makes the children the columns of a batch.
func (p *parts) batch(schema *arrow.Schema) arrow.RecordBatch {
	columns := make([]arrow.Array, len(p.children))
	for i, child := range p.children {
		columns[i] = array.MakeFromData(child)
		defer columns[i].Release()
	}
	return array.NewRecordBatch(schema, columns, int64(p.length))
}

// relabel shares all of d under another type of the same layout.
func relabel(d arrow.ArrayData, t arrow.DataType) arrow.ArrayData {
	return array.NewData(t, d.Len(), d.Buffers(), d.Children(), countNulls(d), d.Offset())
}
