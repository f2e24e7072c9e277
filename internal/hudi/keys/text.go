package keys

import (
	"encoding/hex"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// appendText appends a value as Java's toString gives it on Spark's upsert path.
func appendText(dst []byte, values arrow.Array, row int) []byte {
	switch a := values.(type) {
	case *array.String:
		return append(dst, a.Value(row)...)
	case *array.Binary:
		return hex.AppendEncode(dst, a.Value(row))
	case *array.Boolean:
		return strconv.AppendBool(dst, a.Value(row))
	case *array.Decimal128:
		return appendDecimal(dst, a.Value(row), int(a.DataType().(*arrow.Decimal128Type).Scale))
	case *array.Date32:
		day := a.Value(row).ToTime()
		if day.Year() > 9999 {
			dst = append(dst, '+')
		}
		return day.AppendFormat(dst, time.DateOnly)
	}
	return strconv.AppendInt(dst, integerAt(values, row), 10)
}

// integerAt returns the stored integer of an int, date or timestamp column.
func integerAt(values arrow.Array, row int) int64 {
	switch a := values.(type) {
	case *array.Int32:
		return int64(a.Value(row))
	case *array.Date32:
		return int64(a.Value(row))
	case *array.Timestamp:
		return int64(a.Value(row))
	}
	return values.(*array.Int64).Value(row)
}

// appendDecimal follows BigDecimal.toString.
func appendDecimal(dst []byte, v decimal128.Num, scale int) []byte {
	if v.Sign() < 0 {
		dst, v = append(dst, '-'), v.Negate()
	}
	var buffer [decimal128.MaxPrecision + 1]byte
	digits := strconv.AppendUint(buffer[:0], v.LowBits(), 10)
	if v.HighBits() != 0 {
		digits = append(buffer[:0], v.BigInt().String()...)
	}
	whole := len(digits) - scale
	switch {
	case scale == 0:
		return append(dst, digits...)
	case whole > 0:
		return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...)
	case whole >= -5:
		return append(append(dst, "0.00000"[:2-whole]...), digits...)
	}
	dst = append(dst, digits[0])
	if len(digits) > 1 {
		dst = append(append(dst, '.'), digits[1:]...)
	}
	return strconv.AppendInt(append(dst, 'E'), int64(whole-1), 10)
}
