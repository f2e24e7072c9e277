package structs

import (
	"encoding/hex"
	"fmt"
	"reflect"
	"strings"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/google/uuid"
)

// scalarCodecs serve the named types of each kind too, such as time.Duration.
var scalarCodecs = map[reflect.Kind]codec{
	reflect.Bool:    boolCodec{},
	reflect.String:  stringCodec{},
	reflect.Int8:    integerCodec[int8, int8]{arrow.PrimitiveTypes.Int8},
	reflect.Int16:   integerCodec[int16, int16]{arrow.PrimitiveTypes.Int16},
	reflect.Int32:   integerCodec[int32, int32]{arrow.PrimitiveTypes.Int32},
	reflect.Int64:   integerCodec[int64, int64]{arrow.PrimitiveTypes.Int64},
	reflect.Int:     integerCodec[int, int64]{arrow.PrimitiveTypes.Int64},
	reflect.Uint8:   integerCodec[uint8, uint8]{arrow.PrimitiveTypes.Uint8},
	reflect.Uint16:  integerCodec[uint16, uint16]{arrow.PrimitiveTypes.Uint16},
	reflect.Uint32:  integerCodec[uint32, uint32]{arrow.PrimitiveTypes.Uint32},
	reflect.Uint64:  integerCodec[uint64, uint64]{arrow.PrimitiveTypes.Uint64},
	reflect.Uint:    integerCodec[uint, uint64]{arrow.PrimitiveTypes.Uint64},
	reflect.Float32: floatCodec[float32]{arrow.PrimitiveTypes.Float32},
	reflect.Float64: floatCodec[float64]{arrow.PrimitiveTypes.Float64},
}

type integer interface {
	int | int8 | int16 | int32 | int64 | uint | uint8 | uint16 | uint32 | uint64
}

// integerCodec stores the Go type G as the Arrow type of A.
type integerCodec[G, A integer] struct{ typ arrow.DataType }

func (c integerCodec[G, A]) dataType() arrow.DataType { return c.typ }

func (c integerCodec[G, A]) newColumn() column {
	if sizeOf[G]() == sizeOf[A]() {
		return &fixedColumn[A]{typ: c.typ}
	}
	return newConvertedColumn(c.typ, func(value unsafe.Pointer) (A, error) { return A(*(*G)(value)), nil })
}

func (c integerCodec[G, A]) newReader(stored arrow.Array) (reader, error) {
	switch values := stored.(type) {
	case *array.Int32:
		return readIntegers[G](values.Values()), nil
	case *array.Int64:
		return readIntegers[G](values.Values()), nil
	case interface{ Values() []A }:
		return readIntegers[G](values.Values()), nil
	}
	return nil, mismatch(stored, "an integer")
}

func readIntegers[G, A integer](values []A) reader {
	return func(row int, into unsafe.Pointer) error {
		value := values[row]
		converted := G(value)
		if A(converted) != value || (converted < 0) != (value < 0) {
			return fmt.Errorf("%d does not fit a field of kind %T", value, converted)
		}
		*(*G)(into) = converted
		return nil
	}
}

type floatCodec[G float32 | float64] struct{ typ arrow.DataType }

func (c floatCodec[G]) dataType() arrow.DataType { return c.typ }
func (c floatCodec[G]) newColumn() column        { return &fixedColumn[G]{typ: c.typ} }

func (c floatCodec[G]) newReader(stored arrow.Array) (reader, error) {
	switch values := stored.(type) {
	case *array.Float32:
		return assign(func(row int) G { return G(values.Value(row)) }), nil
	case *array.Float64:
		if c.typ.ID() == arrow.FLOAT32 {
			return nil, fmt.Errorf("it is a %s, which a float32 would round", stored.DataType())
		}
		return assign(values.Value), nil
	}
	return nil, mismatch(stored, "a float")
}

// assign makes a reader of a function that cannot fail.
func assign[G any](valueOf func(row int) G) reader {
	return func(row int, into unsafe.Pointer) error {
		*(*G)(into) = valueOf(row)
		return nil
	}
}

type boolCodec struct{}

func (boolCodec) dataType() arrow.DataType { return arrow.FixedWidthTypes.Boolean }
func (boolCodec) newColumn() column        { return new(boolColumn) }

func (boolCodec) newReader(stored arrow.Array) (reader, error) {
	values, ok := stored.(*array.Boolean)
	if !ok {
		return nil, mismatch(stored, "a bool")
	}
	return assign(values.Value), nil
}

// textOf returns a function for the values of a string or binary array. They point into the array.
func textOf(stored arrow.Array, goType string) (func(row int) string, error) {
	switch values := stored.(type) {
	case *array.String:
		return values.Value, nil
	case *array.Binary:
		return values.ValueString, nil
	}
	return nil, mismatch(stored, goType)
}

type stringCodec struct{}

func (stringCodec) dataType() arrow.DataType { return arrow.BinaryTypes.String }

func (c stringCodec) newColumn() column {
	return &stringColumn{textColumn{offsets: newOffsets(), typ: c.dataType()}}
}

// stringColumn spares the commonest field a call through appendValue.
type stringColumn struct{ textColumn }

func (c *stringColumn) add(value unsafe.Pointer) error {
	c.data = append(c.data, *(*string)(value)...)
	return c.endRow(len(c.data))
}

func (stringCodec) newReader(stored arrow.Array) (reader, error) {
	text, err := textOf(stored, "a string")
	return assign(func(row int) string { return strings.Clone(text(row)) }), err
}

// bytesCodec stores a slice of bytes, as binary or as a string.
type bytesCodec struct{ typ arrow.DataType }

func (c bytesCodec) dataType() arrow.DataType { return c.typ }

func (c bytesCodec) newColumn() column {
	return newTextColumn(c.typ, func(data []byte, value unsafe.Pointer) ([]byte, bool) {
		bytes := *(*[]byte)(value)
		return append(data, bytes...), bytes == nil
	})
}

func (bytesCodec) newReader(stored arrow.Array) (reader, error) {
	text, err := textOf(stored, "bytes")
	return assign(func(row int) []byte { return append([]byte{}, text(row)...) }), err
}

// byteArrayCodec stores an array of bytes, such as a hash.
type byteArrayCodec struct{ length int }

func (byteArrayCodec) dataType() arrow.DataType { return arrow.BinaryTypes.Binary }

func (c byteArrayCodec) newColumn() column {
	return newTextColumn(c.dataType(), func(data []byte, value unsafe.Pointer) ([]byte, bool) {
		return append(data, unsafe.Slice((*byte)(value), c.length)...), false
	})
}

func (c byteArrayCodec) newReader(stored arrow.Array) (reader, error) {
	text, err := textOf(stored, "an array of bytes")
	return func(row int, into unsafe.Pointer) error {
		value := text(row)
		if len(value) != c.length {
			return fmt.Errorf("%d bytes do not fit an array of %d", len(value), c.length)
		}
		copy(unsafe.Slice((*byte)(into), c.length), value)
		return nil
	}, err
}

// uuidCodec stores a UUID as the text that its methods give, without their allocations.
type uuidCodec struct{}

func (uuidCodec) dataType() arrow.DataType { return arrow.BinaryTypes.String }

func (c uuidCodec) newColumn() column {
	return newTextColumn(c.dataType(), func(data []byte, value unsafe.Pointer) ([]byte, bool) {
		id := (*uuid.UUID)(value)
		for _, group := range [...][]byte{id[:4], id[4:6], id[6:8], id[8:10]} {
			data = append(hex.AppendEncode(data, group), '-')
		}
		return hex.AppendEncode(data, id[10:]), false
	})
}

func (uuidCodec) newReader(stored arrow.Array) (reader, error) {
	text, err := textOf(stored, "a UUID")
	if stored.DataType().ID() == arrow.BINARY {
		return byteArrayCodec{length: len(uuid.Nil)}.newReader(stored)
	}
	return func(row int, into unsafe.Pointer) (err error) {
		*(*uuid.UUID)(into), err = uuid.Parse(text(row))
		return err
	}, err
}
