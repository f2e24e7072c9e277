package textual

import (
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// builder gathers the values of one array. Unlike Arrow's builders it can take
// back its last values, so a bad row does not spoil a batch, and it keeps its
// memory from one batch to the next.
type builder struct {
	dataType arrow.DataType
	length   int
	nulls    []int // their positions, ascending
	// width is the bytes of one value, or 0 if that varies. A bool takes a byte.
	width  int
	values []byte
	// offsets is nil unless values vary in length, as strings, lists and maps do.
	offsets  []int32
	children []*builder
}

func newBuilder(dataType arrow.DataType) *builder {
	b := &builder{dataType: dataType}
	switch t := dataType.(type) {
	case *arrow.BooleanType:
		b.width = 1
	case arrow.FixedWidthDataType:
		b.width = t.Bytes()
	case arrow.BinaryDataType, arrow.ListLikeType:
		b.offsets = []int32{0}
	}
	if nested, ok := dataType.(arrow.NestedType); ok {
		for _, field := range nested.Fields() {
			b.children = append(b.children, newBuilder(field.Type))
		}
	}
	return b
}

func (b *builder) appendBool(v bool) {
	var bit byte
	if v {
		bit = 1
	}
	b.values = append(b.values, bit)
	b.length++
}

func (b *builder) append32(bits uint32) {
	b.values = binary.NativeEndian.AppendUint32(b.values, bits)
	b.length++
}

func (b *builder) append64(bits uint64) {
	b.values = binary.NativeEndian.AppendUint64(b.values, bits)
	b.length++
}

// appendFixed adds a value of the builder's width.
func (b *builder) appendFixed(value []byte) {
	b.values = append(b.values, value...)
	b.length++
}

func (b *builder) appendString(text string) {
	b.values = append(b.values, text...)
	b.offsets = append(b.offsets, int32(len(b.values)))
	b.length++
}

// appendNested adds a struct, a list or a map whose parts the children have got.
func (b *builder) appendNested() {
	if b.offsets != nil {
		b.offsets = append(b.offsets, int32(b.children[0].length))
	}
	b.length++
}

func (b *builder) appendNull() {
	b.nulls = append(b.nulls, b.length)
	if b.offsets != nil {
		b.offsets = append(b.offsets, b.offsets[b.length])
	} else {
		b.values = append(b.values, make([]byte, b.width)...)
		for _, field := range b.children {
			field.appendNull()
		}
	}
	b.length++
}

func (b *builder) endsWithNull() bool {
	return len(b.nulls) > 0 && b.nulls[len(b.nulls)-1] == b.length-1
}

// truncate keeps the first values. Parts of an unfinished value go too.
func (b *builder) truncate(length int) {
	b.length = length
	kept, _ := slices.BinarySearch(b.nulls, length)
	b.nulls = b.nulls[:kept]
	bytes, childLength := length*b.width, length
	if b.offsets != nil {
		b.offsets = b.offsets[:length+1]
		bytes = min(int(b.offsets[length]), len(b.values))
		childLength = int(b.offsets[length])
	}
	b.values = b.values[:bytes]
	for _, child := range b.children {
		child.truncate(childLength)
	}
}

// data copies the values into Arrow's layout. The caller releases the result.
func (b *builder) data(mem memory.Allocator) arrow.ArrayData {
	buffers := b.buffers(mem)
	defer memory.ReleaseBuffers(buffers)
	children := make([]arrow.ArrayData, len(b.children))
	for i, child := range b.children {
		children[i] = child.data(mem)
		defer children[i].Release()
	}
	return array.NewData(b.dataType, b.length, buffers, children, len(b.nulls), 0)
}

func (b *builder) buffers(mem memory.Allocator) []*memory.Buffer {
	buffers := []*memory.Buffer{b.validity(mem)}
	if b.offsets != nil {
		buffers = append(buffers, copyToBuffer(mem, arrow.GetBytes(b.offsets)))
	}
	switch b.dataType.(type) {
	case *arrow.NullType, arrow.NestedType:
		return buffers
	case *arrow.BooleanType:
		bits := newBitmap(mem, b.length, 0)
		for i, v := range b.values {
			bitutil.SetBitTo(bits.Bytes(), i, v != 0)
		}
		return append(buffers, bits)
	}
	return append(buffers, copyToBuffer(mem, b.values))
}

func (b *builder) validity(mem memory.Allocator) *memory.Buffer {
	if len(b.nulls) == 0 || b.dataType.ID() == arrow.NULL {
		return nil
	}
	bits := newBitmap(mem, b.length, 0xff)
	for _, position := range b.nulls {
		bitutil.ClearBit(bits.Bytes(), position)
	}
	return bits
}

func newBitmap(mem memory.Allocator, length int, fill byte) *memory.Buffer {
	buffer := memory.NewResizableBuffer(mem)
	buffer.Resize(int(bitutil.BytesForBits(int64(length))))
	memory.Set(buffer.Bytes(), fill)
	return buffer
}

func copyToBuffer(mem memory.Allocator, data []byte) *memory.Buffer {
	buffer := memory.NewResizableBuffer(mem)
	buffer.Resize(len(data))
	copy(buffer.Bytes(), data)
	return buffer
}
