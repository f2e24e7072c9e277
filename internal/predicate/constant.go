package predicate

import (
	"fmt"
	"math"
	"math/big"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Constant is a value that an update gives to a column.
type Constant struct {
	Type  arrow.DataType
	value any // as in Summary, or nil
}

// NewConstant reads a value as a filter does, and refuses one that the column would
// change. A column of Arrow's null type takes the value's own type.
func NewConstant(given any, t arrow.DataType) (Constant, error) {
	if t.ID() == arrow.NULL {
		t = ownType(given)
	}
	value, exact, err := convert(given, t)
	if err != nil || value == nil {
		return Constant{Type: t}, err
	}
	switch t := t.(type) {
	case *arrow.Int32Type:
		exact = exact && value.(int64) >= math.MinInt32 && value.(int64) <= math.MaxInt32
	case *arrow.Decimal128Type:
		exact = exact && value.(decimal128.Num).FitsInPrecision(t.Precision)
	}
	if !exact {
		return Constant{}, fmt.Errorf("%.80s does not fit a %s exactly", describe(given), t)
	}
	return Constant{Type: t, value: value}, nil
}

func ownType(given any) arrow.DataType {
	value, _ := simplify(given, arrow.BinaryTypes.String) // convert reports the error
	switch v := value.(type) {
	case nil:
		return arrow.Null
	case time.Time:
		return arrow.FixedWidthTypes.Timestamp_us
	case bool:
		return arrow.FixedWidthTypes.Boolean
	case []byte:
		return arrow.BinaryTypes.Binary
	case float64:
		return arrow.PrimitiveTypes.Float64
	case *big.Rat:
		if v.IsInt() {
			return arrow.PrimitiveTypes.Int64
		}
		return arrow.PrimitiveTypes.Float64
	}
	return arrow.BinaryTypes.String
}

// Repeat returns the value as a column. The caller releases it.
func (c Constant) Repeat(mem memory.Allocator, rows int) arrow.Array {
	builder := array.NewBuilder(mem, c.Type)
	defer builder.Release()
	builder.Reserve(rows)
	for range rows {
		c.appendTo(builder)
	}
	return builder.NewArray()
}

func (c Constant) appendTo(builder array.Builder) {
	if c.value == nil {
		builder.AppendNull()
		return
	}
	switch b := builder.(type) {
	case *array.BooleanBuilder:
		b.Append(c.value.(int64) != 0)
	case *array.Int32Builder:
		b.Append(int32(c.value.(int64)))
	case *array.Int64Builder:
		b.Append(c.value.(int64))
	case *array.Date32Builder:
		b.Append(arrow.Date32(c.value.(int64)))
	case *array.TimestampBuilder:
		b.Append(arrow.Timestamp(c.value.(int64)))
	case *array.Float32Builder:
		b.Append(float32(c.value.(float64)))
	case *array.Float64Builder:
		b.Append(c.value.(float64))
	case *array.StringBuilder:
		b.Append(c.value.(string))
	case *array.BinaryBuilder:
		b.AppendString(c.value.(string))
	case *array.Decimal128Builder:
		b.Append(c.value.(decimal128.Num))
	}
}
