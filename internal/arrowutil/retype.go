package arrowutil

import (
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// plainNumber is a number that loses nothing with its spelling: 007 is not one.
var plainNumber = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?$`)

const wallClockLayout = "2006-01-02T15:04:05.999999"

var timeLayouts = []string{time.RFC3339, wallClockLayout, time.DateOnly, wallClockLayout + "Z07"}

// planThroughText converts between two flat types of a table by spelling each
// value and reading it back. That is slow, but serves every pair of types, and
// only a change of a column's type and crossesDecimals need it.
func planThroughText(from, to arrow.DataType) converter {
	if from.ID() == arrow.BINARY || to.ID() == arrow.BINARY || arrow.IsNested(to.ID()) {
		return nil
	}
	return func(in input) (arrow.ArrayData, error) {
		values := array.MakeFromData(in.data)
		defer values.Release()
		out := array.NewBuilder(in.mem, to)
		defer out.Release()
		out.Reserve(values.Len())
		for slot := range values.Len() {
			if values.IsNull(slot) {
				out.AppendNull()
				continue
			}
			text := textOf(values, slot)
			if appendParsed(out, text) {
				continue
			}
			if err := in.refuse(slot, "%.80q does not convert to %s exactly", text, to); err != nil {
				return nil, err
			}
			out.AppendNull()
		}
		converted := out.NewArray()
		defer converted.Release()
		return relabel(converted.Data(), to), nil
	}
}

// crossesDecimals reports whether a decimal goes into another kind of number, or
// a float into a decimal, as when one export is CSV and the next is Parquet.
func crossesDecimals(from, to arrow.DataType) bool {
	if from.ID() == arrow.DECIMAL128 {
		return arrow.IsInteger(to.ID()) || arrow.IsFloating(to.ID())
	}
	return to.ID() == arrow.DECIMAL128 && (from.ID() == arrow.FLOAT32 || from.ID() == arrow.FLOAT64)
}

func textOf(values arrow.Array, slot int) string {
	switch a := values.(type) {
	case *array.Decimal128:
		scale := a.DataType().(*arrow.Decimal128Type).Scale
		return new(big.Rat).SetFrac(a.Value(slot).BigInt(), powerOfTen(scale)).FloatString(int(scale))
	case *array.Timestamp:
		t := time.UnixMicro(int64(a.Value(slot))).UTC()
		if a.DataType().(*arrow.TimestampType).TimeZone == "" {
			return t.Format(wallClockLayout)
		}
		return t.Format(time.RFC3339Nano)
	case *array.Float32:
		return strconv.FormatFloat(float64(a.Value(slot)), 'f', -1, 32)
	case *array.Float64:
		return strconv.FormatFloat(a.Value(slot), 'f', -1, 64)
	}
	return values.ValueStr(slot)
}

func powerOfTen(exponent int32) *big.Int {
	return decimal128.GetScaleMultiplier(int(exponent)).BigInt()
}

// appendParsed appends the value that a text spells, if the builder's type holds it exactly.
func appendParsed(out array.Builder, text string) bool {
	switch b := out.(type) {
	case *array.StringBuilder:
		b.Append(text)
		return true
	case *array.BooleanBuilder:
		v, err := strconv.ParseBool(text)
		return appendIf(b.Append, v, err == nil)
	case *array.Int32Builder:
		n, ok := parseScaled(text, 0)
		return ok && appendIf(b.Append, int32(n.Int64()), n.IsInt64() && int64(int32(n.Int64())) == n.Int64())
	case *array.Int64Builder:
		n, ok := parseScaled(text, 0)
		return ok && appendIf(b.Append, n.Int64(), n.IsInt64())
	case *array.Float32Builder:
		v, ok := parseFloat(text, 32)
		return appendIf(b.Append, float32(v), ok)
	case *array.Float64Builder:
		v, ok := parseFloat(text, 64)
		return appendIf(b.Append, v, ok)
	case *array.Decimal128Builder:
		t := b.Type().(*arrow.Decimal128Type)
		n, ok := parseScaled(text, t.Scale)
		return ok && n.CmpAbs(powerOfTen(t.Precision)) < 0 && appendIf(b.Append, decimal128.FromBigInt(n), true)
	case *array.Date32Builder:
		t, ok := parseTime(text, false)
		return appendIf(b.Append, arrow.Date32FromTime(t), ok && t.Equal(t.Truncate(24*time.Hour)))
	case *array.TimestampBuilder:
		t, ok := parseTime(text, b.Type().(*arrow.TimestampType).TimeZone != "")
		return appendIf(b.Append, arrow.Timestamp(t.UnixMicro()), ok && t.Nanosecond()%1000 == 0)
	}
	return false
}

func appendIf[T any](add func(T), value T, exact bool) bool {
	if exact {
		add(value)
	}
	return exact
}

func parseNumber(text string) (*big.Rat, bool) {
	const longest = 400 // the largest float64 has 309 digits
	if len(text) > longest || !plainNumber.MatchString(text) {
		return nil, false
	}
	return new(big.Rat).SetString(text)
}

// parseScaled returns a number times 10^scale, if that is an integer.
func parseScaled(text string, scale int32) (*big.Int, bool) {
	n, ok := parseNumber(text)
	if !ok {
		return nil, false
	}
	n.Mul(n, new(big.Rat).SetInt(powerOfTen(scale)))
	return n.Num(), n.IsInt()
}

// parseFloat accepts a number if the float's shortest text is that number again.
func parseFloat(text string, bits int) (float64, bool) {
	v, err := strconv.ParseFloat(text, bits)
	if err != nil {
		return 0, false
	}
	shortest := strconv.FormatFloat(v, 'f', -1, bits)
	if shortest == text {
		return v, true
	}
	given, isNumber := parseNumber(text)
	stored, isFinite := parseNumber(shortest)
	return v, isNumber && isFinite && given.Cmp(stored) == 0
}

// parseTime reads ISO 8601. A time without an offset is in UTC, and one with
// another offset fits only a type that keeps instants.
func parseTime(text string, instant bool) (time.Time, bool) {
	text = strings.Replace(text, " ", "T", 1)
	for _, layout := range timeLayouts {
		if t, err := time.ParseInLocation(layout, text, time.UTC); err == nil {
			_, offset := t.Zone()
			return t, instant || offset == 0
		}
	}
	return time.Time{}, false
}
