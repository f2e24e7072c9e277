package logfile

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/weirlake/weir/internal/arrowutil"
)

// AppendRows appends a whole Avro block to dst. The batch has the schema's columns, in order.
func (s *RowSchema) AppendRows(dst []byte, origin Origin, batch arrow.RecordBatch) ([]byte, error) {
	if int(batch.NumCols()) != len(s.columns) {
		return nil, fmt.Errorf("a batch of %d columns cannot be logged as %d", batch.NumCols(), len(s.columns))
	}
	columns := make([]source, len(s.columns))
	for i, column := range s.columns {
		if err := columns[i].bind(column, batch.Column(i).Data(), 0); err != nil {
			return nil, err
		}
	}
	rows := int(batch.NumRows())
	var missing *shape
	dst = origin.appendBlock(dst, AvroBlock, Header{Schema: s.text}, rows, func(dst []byte) []byte {
		dst = binary.BigEndian.AppendUint32(dst, contentVersion)
		dst = binary.BigEndian.AppendUint32(dst, uint32(rows))
		for row := range rows {
			start := len(dst)
			dst = appendValues(append(dst, 0, 0, 0, 0), columns, row, &missing)
			binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
		}
		return dst
	})
	if missing != nil {
		return nil, fmt.Errorf("column %q has a null, which its type does not allow", missing.field.Name)
	}
	return dst, nil
}

// source is the buffers of an array. Its slot 0 is at offset in them.
type source struct {
	shape
	offset       int
	valid        []byte // empty if there is no null
	values, text []byte
	offsets      []int32
	children     []source
}

func (c *source) bind(s *shape, data arrow.ArrayData, parentOffset int) error {
	if data.DataType().ID() != s.field.Type.ID() {
		return fmt.Errorf("column %q cannot be logged from %s", s.field.Name, data.DataType())
	}
	*c = source{shape: *s, offset: data.Offset() + parentOffset}
	c.values, c.text = arrowutil.BufferBytes(data, 1), arrowutil.BufferBytes(data, 2)
	if data.NullN() != 0 {
		c.valid = arrowutil.BufferBytes(data, 0)
	}
	children, childOffset := data.Children(), 0
	switch s.spelling {
	case asRecord:
		childOffset = c.offset
	case asMap:
		children, childOffset = children[0].Children(), children[0].Offset()
		fallthrough
	case asBytes, asArray:
		c.offsets = arrow.GetData[int32](c.values)
	}
	if len(children) != len(s.children) {
		return fmt.Errorf("column %q cannot be logged from %s", s.field.Name, data.DataType())
	}
	c.children = make([]source, len(children))
	for i, child := range children {
		if err := c.children[i].bind(s.children[i], child, childOffset); err != nil {
			return err
		}
	}
	return nil
}

// appendValues appends one row of each source. It points missing at one whose null it cannot write.
func appendValues(dst []byte, sources []source, row int, missing **shape) []byte {
	for i := range sources {
		c := &sources[i]
		at := c.offset + row
		if len(c.valid) > 0 && bitutil.BitIsNotSet(c.valid, at) {
			if c.nullBranch == noBranch {
				*missing = &c.shape
			}
			dst = append(dst, c.nullBranch)
			continue
		}
		if c.isUnion {
			dst = append(dst, c.valueBranch)
		}
		switch c.spelling {
		case asBytes:
			dst = appendText(dst, c.text[c.offsets[at]:c.offsets[at+1]])
		case asLong:
			dst = binary.AppendVarint(dst, int64(binary.LittleEndian.Uint64(c.values[8*at:])))
		case asInt:
			dst = binary.AppendVarint(dst, int64(int32(binary.LittleEndian.Uint32(c.values[4*at:]))))
		case asDouble:
			dst = binary.LittleEndian.AppendUint64(dst, binary.LittleEndian.Uint64(c.values[8*at:]))
		case asFloat:
			dst = append(dst, c.values[4*at:4*at+4]...)
		case asBoolean:
			dst = append(dst, c.values[at/8]>>(at%8)&1)
		case asFixedDecimal:
			for digit := c.size - 1; digit >= 0; digit-- {
				dst = append(dst, c.values[decimalBytes*at+digit])
			}
		case asRecord:
			dst = appendValues(dst, c.children, row, missing)
		case asArray, asMap:
			first, end := int(c.offsets[at]), int(c.offsets[at+1])
			if end > first {
				dst = binary.AppendVarint(dst, int64(end-first))
			}
			for item := first; item < end; item++ {
				dst = appendValues(dst, c.children, item, missing)
			}
			dst = append(dst, 0)
		}
	}
	return dst
}

func appendText(dst, text []byte) []byte {
	if len(text) <= math.MaxInt8/2 {
		return append(append(dst, byte(2*len(text))), text...)
	}
	return append(binary.AppendVarint(dst, int64(len(text))), text...)
}
