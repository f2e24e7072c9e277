package logfile

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

const decimalBytes = 16

// Decoder collects Avro rows as Arrow columns, in the types that they are stored in.
type Decoder struct {
	schema *arrow.Schema
	// columns end with the last wanted one, so that the rest of a row is never parsed.
	columns []column
	whole   bool
	rows    int
	bytes   int
}

// NewDecoder returns a decoder of those columns that want has too.
func (s *RowSchema) NewDecoder(want *arrow.Schema) *Decoder {
	d := new(Decoder)
	var fields []arrow.Field
	needed := 0
	for i, c := range s.columns {
		wanted := want.HasField(c.field.Name)
		d.columns = append(d.columns, newColumn(c, !wanted))
		if wanted {
			fields = append(fields, c.field)
			needed = i + 1
		}
	}
	d.columns, d.whole = d.columns[:needed], needed == len(s.columns)
	d.schema = arrow.NewSchema(fields, nil)
	return d
}

// Schema is that of the batches.
func (d *Decoder) Schema() *arrow.Schema { return d.schema }

// Bytes is about the size of the rows added since the last batch. It is 0 if there are none.
func (d *Decoder) Bytes() int { return d.bytes }

// Add decodes a row. After an error the decoder is of no more use.
func (d *Decoder) Add(record []byte) error {
	end := decodeValues(d.columns, record, 0)
	if end > len(record) || (d.whole && end < len(record)) {
		return fmt.Errorf("%w: a row does not match its schema", ErrDamaged)
	}
	d.rows++
	d.bytes += 1 + end + 4*d.schema.NumFields()
	return nil
}

// Batch returns the rows added since the last one. The caller releases it.
func (d *Decoder) Batch(mem memory.Allocator) arrow.RecordBatch {
	var arrays []arrow.Array
	for i := range d.columns {
		if c := &d.columns[i]; !c.skip {
			data := c.take(mem)
			arrays = append(arrays, array.MakeFromData(data))
			data.Release()
			defer arrays[len(arrays)-1].Release()
		}
	}
	batch := array.NewRecordBatch(d.schema, arrays, int64(d.rows))
	d.rows, d.bytes = 0, 0
	return batch
}

// column is an array in the making. Its slices are used again for each batch.
type column struct {
	shape
	skip     bool
	width    int // of a value, or 0 if it has offsets or is a struct
	length   int
	nulls    []int32
	values   []byte // a boolean takes a byte
	offsets  []int32
	children []column
}

func newColumn(s *shape, skip bool) column {
	c := column{shape: *s, skip: skip}
	if fixed, ok := s.field.Type.(arrow.FixedWidthDataType); ok {
		c.width = max(fixed.BitWidth()/8, 1)
	} else if s.spelling != asRecord {
		c.offsets = []int32{0}
	}
	for _, child := range s.children {
		c.children = append(c.children, newColumn(child, skip))
	}
	return c
}

// bad is a position past the end of any row. Every step passes it on.
const bad = math.MaxInt32

// long reads one of Avro's integers, and returns the position after it.
func long(data []byte, at int) (int64, int) {
	var bits uint64
	for shift := uint(0); at < len(data) && shift < 64; shift += 7 {
		b := data[at]
		at++
		bits |= uint64(b&0x7f) << (shift & 63)
		if b < 0x80 {
			return int64(bits>>1) ^ -int64(bits&1), at
		}
	}
	return 0, bad
}

// take returns some bytes, and the position after them.
func take(data []byte, at int, length int64) ([]byte, int) {
	if length < 0 || length > int64(len(data)-at) {
		return nil, bad
	}
	return data[at : at+int(length)], at + int(length)
}

// sized reads bytes after their length.
func sized(data []byte, at int) ([]byte, int) {
	length, at := long(data, at)
	return take(data, at, length)
}

// decodeValues adds a value to each column, and returns the position after them.
func decodeValues(columns []column, data []byte, at int) int {
	for i := range columns {
		c := &columns[i]
		if at >= len(data) { // every value takes a byte
			return bad
		}
		if c.isUnion {
			branch := data[at]
			at++
			if branch != c.valueBranch {
				if branch != c.nullBranch || branch == noBranch {
					return bad
				}
				c.addNull()
				continue
			}
		}
		c.length++
		var number int64
		var bytes []byte
		switch c.spelling {
		case asBytes:
			number, at = long(data, at)
			bytes, at = take(data, at, number)
			if !c.skip {
				c.addText(bytes)
			}
		case asLong:
			number, at = long(data, at)
			if !c.skip {
				c.values = binary.LittleEndian.AppendUint64(c.values, uint64(number))
			}
		case asInt:
			number, at = long(data, at)
			if number != int64(int32(number)) {
				return bad
			}
			if !c.skip {
				c.values = binary.LittleEndian.AppendUint32(c.values, uint32(number))
			}
		case asDouble, asFloat, asBoolean:
			bytes, at = take(data, at, int64(c.width))
			if !c.skip {
				c.values = append(c.values, bytes...)
			}
		default:
			at = c.decodeOther(data, at)
		}
	}
	return at
}

// decodeOther keeps the rarer spellings out of the loop of decodeValues.
func (c *column) decodeOther(data []byte, at int) int {
	var number int64
	var bytes []byte
	switch c.spelling {
	case asRecord:
		return decodeValues(c.children, data, at)
	case asArray, asMap:
		return c.decodeItems(data, at)
	case asFixed, asFixedDecimal:
		bytes, at = take(data, at, int64(c.size))
	case asBytesDecimal:
		bytes, at = sized(data, at)
	default:
		number, at = long(data, at)
	}
	switch {
	case c.skip:
	case c.spelling == asFixed:
		c.addText(bytes)
	case c.spelling == asEnum && number >= 0 && number < int64(len(c.symbols)):
		c.addText([]byte(c.symbols[number]))
	case c.spelling == asMillis && number*1000/1000 == number:
		c.values = binary.LittleEndian.AppendUint64(c.values, uint64(number*1000))
	case len(bytes) > 0:
		c.addDecimal(bytes)
	default:
		return bad
	}
	return at
}

// eachItem reads the runs in which Avro writes an array or a map. item returns the position after one.
func eachItem(data []byte, at int, item func(at int) int) int {
	for {
		var count int64
		count, at = long(data, at)
		if count == 0 {
			return at
		}
		if count < 0 { // the run's size follows
			count = -count
			_, at = long(data, at)
		}
		for ; count > 0 && at != bad; count-- {
			at = item(at)
		}
	}
}

func (c *column) decodeItems(data []byte, at int) int {
	at = eachItem(data, at, func(at int) int { return decodeValues(c.children, data, at) })
	if !c.skip {
		c.offsets = append(c.offsets, int32(c.children[0].length))
	}
	return at
}

func (c *column) addText(text []byte) {
	c.values = append(c.values, text...)
	c.offsets = append(c.offsets, int32(len(c.values)))
}

// addDecimal takes two's complement, most significant byte first.
func (c *column) addDecimal(digits []byte) {
	var value [decimalBytes]byte
	for i := range value {
		if i < len(digits) {
			value[i] = digits[len(digits)-1-i]
		} else {
			value[i] = byte(int8(digits[0]) >> 7)
		}
	}
	c.values = append(c.values, value[:]...)
}

func (c *column) addNull() {
	if !c.skip {
		c.nulls = append(c.nulls, int32(c.length))
		c.addEmpty()
	}
}

// addEmpty fills a slot that is null, or below a null struct.
func (c *column) addEmpty() {
	c.length++
	switch {
	case c.width > 0:
		c.values = append(c.values, make([]byte, c.width)...)
	case c.offsets != nil:
		c.offsets = append(c.offsets, c.offsets[len(c.offsets)-1])
	default:
		for i := range c.children {
			if child := &c.children[i]; child.field.Nullable {
				child.addNull()
			} else {
				child.addEmpty()
			}
		}
	}
}

// take copies the column into an array, and empties it.
func (c *column) take(mem memory.Allocator) arrow.ArrayData {
	buffers := []*memory.Buffer{nil}
	if len(c.nulls) > 0 {
		buffers[0] = newBuffer(mem, (c.length+7)/8)
		bitutil.SetBitsTo(buffers[0].Bytes(), 0, int64(c.length), true)
		for _, row := range c.nulls {
			bitutil.ClearBit(buffers[0].Bytes(), int(row))
		}
	}
	if c.offsets != nil {
		buffers = append(buffers, copyOf(mem, arrow.GetBytes(c.offsets)))
		c.offsets = c.offsets[:1]
	}
	if c.spelling == asBoolean {
		bits := newBuffer(mem, (c.length+7)/8)
		for row, value := range c.values {
			bitutil.SetBitTo(bits.Bytes(), row, value != 0)
		}
		buffers = append(buffers, bits)
	} else if c.children == nil {
		buffers = append(buffers, copyOf(mem, c.values))
	}
	var children []arrow.ArrayData
	for i := range c.children {
		children = append(children, c.children[i].take(mem))
		defer children[i].Release()
	}
	if t, ok := c.field.Type.(*arrow.MapType); ok {
		entries := array.NewData(t.Elem(), children[0].Len(), []*memory.Buffer{nil}, children, 0, 0)
		defer entries.Release()
		children = []arrow.ArrayData{entries}
	}
	data := array.NewData(c.field.Type, c.length, buffers, children, len(c.nulls), 0)
	for _, buffer := range buffers {
		if buffer != nil {
			buffer.Release()
		}
	}
	c.length, c.nulls, c.values = 0, c.nulls[:0], c.values[:0]
	return data
}

func newBuffer(mem memory.Allocator, size int) *memory.Buffer {
	buffer := memory.NewResizableBuffer(mem)
	buffer.Resize(size)
	return buffer
}

func copyOf(mem memory.Allocator, data []byte) *memory.Buffer {
	buffer := newBuffer(mem, len(data))
	copy(buffer.Bytes(), data)
	return buffer
}
