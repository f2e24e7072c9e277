package textual

import (
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/parquet-go/jsonlite"
)

// A formatter appends the value of one row.
type formatter func(dst []byte, row int) []byte

// plainFormatter spells the values of a flat column, which must not be null.
func plainFormatter(column arrow.Array) (formatter, error) {
	switch a := column.(type) {
	case *array.Null:
		return func(dst []byte, _ int) []byte { return dst }, nil
	case *array.Boolean:
		return func(dst []byte, row int) []byte { return strconv.AppendBool(dst, a.Value(row)) }, nil
	case *array.Int32:
		return func(dst []byte, row int) []byte { return strconv.AppendInt(dst, int64(a.Value(row)), 10) }, nil
	case *array.Int64:
		return func(dst []byte, row int) []byte { return strconv.AppendInt(dst, a.Value(row), 10) }, nil
	case *array.Float32:
		return func(dst []byte, row int) []byte { return appendFloat(dst, float64(a.Value(row)), 32) }, nil
	case *array.Float64:
		return func(dst []byte, row int) []byte { return appendFloat(dst, a.Value(row), 64) }, nil
	case *array.Decimal128:
		scale := int(a.DataType().(*arrow.Decimal128Type).Scale)
		return func(dst []byte, row int) []byte { return appendDecimal(dst, a.Value(row), scale) }, nil
	case *array.Date32:
		return func(dst []byte, row int) []byte { return a.Value(row).ToTime().AppendFormat(dst, time.DateOnly) }, nil
	case *array.Timestamp:
		t := a.DataType().(*arrow.TimestampType)
		return func(dst []byte, row int) []byte {
			dst = a.Value(row).ToTime(t.Unit).AppendFormat(dst, time.RFC3339Nano)
			if t.TimeZone == "" {
				return dst[:len(dst)-len("Z")]
			}
			return dst
		}, nil
	case interface{ Value(int) []byte }:
		return func(dst []byte, row int) []byte { return base64.StdEncoding.AppendEncode(dst, a.Value(row)) }, nil
	}
	return nil, fmt.Errorf("%s has no form as text: use Arrow or Parquet", column.DataType())
}

// appendFloat writes the fewest digits that read back as v, and as a float.
func appendFloat(dst []byte, v float64, bits int) []byte {
	switch size := math.Abs(v); {
	case math.IsInf(v, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(v, -1):
		return append(dst, "-Infinity"...)
	case size != 0 && (size < 1e-6 || size >= 1e15):
		return strconv.AppendFloat(dst, v, 'e', -1, bits)
	case v == math.Trunc(v):
		return strconv.AppendFloat(dst, v, 'f', 1, bits)
	}
	return strconv.AppendFloat(dst, v, 'f', -1, bits)
}

func appendDecimal(dst []byte, v decimal128.Num, scale int) []byte {
	if v.Sign() < 0 {
		dst = append(dst, '-')
		v = v.Negate()
	}
	var buffer [40]byte
	digits := strconv.AppendUint(buffer[:0], v.LowBits(), 10)
	if v.HighBits() != 0 {
		digits = v.BigInt().Append(buffer[:0], 10)
	}
	whole := max(0, len(digits)-scale)
	dst = append(dst, digits[:whole]...)
	if whole == 0 {
		dst = append(dst, '0')
	}
	if scale > 0 {
		dst = append(dst, '.')
	}
	for range scale - len(digits) {
		dst = append(dst, '0')
	}
	return append(dst, digits[whole:]...)
}

// jsonFormatter spells any value as JSON.
func jsonFormatter(column arrow.Array) (formatter, error) {
	if column.DataType().ID() == arrow.NULL {
		return func(dst []byte, _ int) []byte { return append(dst, "null"...) }, nil
	}
	format, err := presentJSON(column)
	if err != nil || column.NullN() == 0 {
		return format, err
	}
	return func(dst []byte, row int) []byte {
		if column.IsNull(row) {
			return append(dst, "null"...)
		}
		return format(dst, row)
	}, nil
}

// presentJSON spells the values that are not null.
func presentJSON(column arrow.Array) (formatter, error) {
	switch a := column.(type) {
	case *array.String:
		return func(dst []byte, row int) []byte { return jsonlite.AppendQuote(dst, a.Value(row)) }, nil
	case *array.Struct:
		columns := make([]arrow.Array, a.NumField())
		for i := range columns {
			columns[i] = a.Field(i)
		}
		return objectFormatter(a.DataType().(*arrow.StructType).Fields(), columns)
	case *array.Map:
		key, err := jsonFormatter(a.Keys())
		if err != nil {
			return nil, err
		}
		item, err := jsonFormatter(a.Items())
		entry := func(dst []byte, i int) []byte { return item(append(key(dst, i), ':'), i) }
		return rangeFormatter(a, '{', '}', entry), err
	case *array.List:
		element, err := jsonFormatter(a.ListValues())
		return rangeFormatter(a, '[', ']', element), err
	}
	plain, err := plainFormatter(column)
	quoted := func(dst []byte, row int) []byte { return append(plain(append(dst, '"'), row), '"') }
	switch id := column.DataType().ID(); {
	case arrow.IsFloating(id):
		return func(dst []byte, row int) []byte {
			out := plain(dst, row)
			if isDigit(out[len(out)-1]) {
				return out
			}
			return quoted(dst, row) // JSON has no number for NaN or infinity
		}, err
	case id == arrow.BOOL, arrow.IsInteger(id), arrow.IsDecimal(id):
		return plain, err
	}
	return quoted, err
}

// rangeFormatter spells a list or a map between two brackets.
func rangeFormatter(a array.ListLike, open, end byte, element formatter) formatter {
	return func(dst []byte, row int) []byte {
		dst = append(dst, open)
		lo, hi := a.ValueOffsets(row)
		for i := lo; i < hi; i++ {
			if i > lo {
				dst = append(dst, ',')
			}
			dst = element(dst, int(i))
		}
		return append(dst, end)
	}
}

func objectFormatter(fields []arrow.Field, columns []arrow.Array) (_ formatter, err error) {
	names, values := make([]string, len(fields)), make([]formatter, len(fields))
	for i, field := range fields {
		names[i] = jsonlite.Quote(field.Name) + ":"
		if i > 0 {
			names[i] = "," + names[i]
		}
		values[i], err = jsonFormatter(columns[i])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", field.Name, err)
		}
	}
	return func(dst []byte, row int) []byte {
		dst = append(dst, '{')
		for i, value := range values {
			dst = value(append(dst, names[i]...), row)
		}
		return append(dst, '}')
	}, nil
}
