package arrowutil

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/decimal256"
	"github.com/apache/arrow-go/v18/arrow/float16"
)

type integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

// planValue returns the converter between flat types, or nil if there is none.
func (o ConformOptions) planValue(path string, from, to arrow.DataType) converter {
	switch from := from.(type) {
	case arrow.DecimalType:
		return o.planDecimal(from, to)
	case *arrow.TimestampType:
		return o.planTimestamp(path, from, to)
	case *arrow.Time32Type:
		return timeOfDayText[int32](from.Unit, to)
	case *arrow.Time64Type:
		return timeOfDayText[int64](from.Unit, to)
	case arrow.BinaryDataType, *arrow.FixedSizeBinaryType:
		return o.planText(from, to)
	}
	if from.ID() == to.ID() {
		return unchanged(to)
	}
	if plan, ok := integerPlans[from.ID()]; ok {
		return plan(to, o.Stored)
	}
	switch [2]arrow.Type{from.ID(), to.ID()} {
	case [2]arrow.Type{arrow.FLOAT16, arrow.FLOAT32}:
		return each(to, func(v uint16) (float32, bool) { return widenHalf(v), true })
	case [2]arrow.Type{arrow.FLOAT16, arrow.FLOAT64}:
		return each(to, func(v uint16) (float64, bool) { return float64(widenHalf(v)), true })
	case [2]arrow.Type{arrow.FLOAT32, arrow.FLOAT64}:
		return each(to, func(v float32) (float64, bool) { return float64(v), true })
	case [2]arrow.Type{arrow.FLOAT64, arrow.FLOAT32}:
		return each(to, func(v float64) (float32, bool) {
			return float32(v), float64(float32(v)) == v || math.IsNaN(v)
		})
	case [2]arrow.Type{arrow.FLOAT32, arrow.INT32}:
		return wholeFloats[float32, int32](to, 1<<24)
	case [2]arrow.Type{arrow.FLOAT32, arrow.INT64}:
		return wholeFloats[float32, int64](to, 1<<24)
	case [2]arrow.Type{arrow.FLOAT64, arrow.INT32}:
		return wholeFloats[float64, int32](to, 1<<53)
	case [2]arrow.Type{arrow.FLOAT64, arrow.INT64}:
		return wholeFloats[float64, int64](to, 1<<53)
	case [2]arrow.Type{arrow.DATE64, arrow.DATE32}:
		const day = 24 * 60 * 60 * 1000
		return each(to, func(v int64) (int32, bool) { return int32(v / day), int64(int32(v/day))*day == v })
	}
	return nil
}

// wholeFloats takes floats that hold integers, as pandas makes of an integer column
// with nulls. From limit on a float stands for several integers, so the one that
// was meant may be lost already.
func wholeFloats[F float32 | float64, T int32 | int64](to arrow.DataType, limit F) converter {
	return each(to, func(v F) (T, bool) { return T(v), -limit < v && v < limit && F(T(v)) == v })
}

func widenHalf(bits uint16) float32 {
	if bits&0x7c00 != 0 {
		return float16.FromBits(bits).Float32()
	}
	// arrow-go gives subnormal halves the wrong exponent.
	return math.Float32frombits(math.Float32bits(float32(bits&0x3ff)*0x1p-24) | uint32(bits>>15)<<31)
}

func unchanged(to arrow.DataType) converter {
	return func(in input) (arrow.ArrayData, error) {
		width := to.(arrow.FixedWidthDataType).BitWidth()
		if in.data.Len() > 0 && len(BufferBytes(in.data, 1))*8 < (in.data.Offset()+in.data.Len())*width {
			return nil, in.fail(errShort)
		}
		return relabel(in.data, to), nil
	}
}

// each converts value by value. The function says whether the value is kept exactly.
func each[F, T arrow.FixedWidthType](to arrow.DataType, convert func(F) (T, bool)) converter {
	return func(in input) (arrow.ArrayData, error) {
		out := partsLike(in.mem, in.data)
		defer out.release()
		dst := addBuffer[T](in.mem, out, out.length)
		for i, v := range valuesOf[F](in.data) {
			if converted, exact := convert(v); exact {
				dst[i] = converted
			} else if err := in.refuseInexact(i, to); err != nil {
				return nil, err
			}
		}
		return out.build(to), nil
	}
}

func (in input) refuseInexact(slot int, to arrow.DataType) error {
	if _, visible := in.row(slot); !visible {
		return nil
	}
	values := array.MakeFromData(in.data)
	defer values.Release()
	from := values.DataType()
	if arrow.IsFloating(from.ID()) && arrow.IsInteger(to.ID()) {
		return in.refuse(slot, "%s (%s) does not fit %s exactly: %w", values.ValueStr(slot), from, to, ErrNeedsRetype)
	}
	return in.refuse(slot, "%s (%s) does not fit %s exactly; round or cast it first", values.ValueStr(slot), from, to)
}

var integerPlans = map[arrow.Type]func(to arrow.DataType, stored bool) converter{
	arrow.INT8: planInteger[int8], arrow.INT16: planInteger[int16],
	arrow.INT32: planInteger[int32], arrow.INT64: planInteger[int64],
	arrow.UINT8: planInteger[uint8], arrow.UINT16: planInteger[uint16],
	arrow.UINT32: planInteger[uint32], arrow.UINT64: planInteger[uint64],
}

func planInteger[F integer](to arrow.DataType, stored bool) converter {
	switch to.ID() {
	case arrow.INT32:
		return each(to, func(v F) (int32, bool) { return int32(v), fitsInt64(v) && int64(int32(v)) == int64(v) })
	case arrow.INT64:
		return each(to, func(v F) (int64, bool) { return int64(v), fitsInt64(v) })
	case arrow.FLOAT32:
		return each(to, func(v F) (float32, bool) { return float32(v), stored || sameNumber(v, float64(float32(v))) })
	case arrow.FLOAT64:
		return each(to, func(v F) (float64, bool) { return float64(v), stored || sameNumber(v, float64(v)) })
	case arrow.DECIMAL128:
		target := to.(*arrow.Decimal128Type)
		rescale := rescaler(target.Scale, target.Precision)
		return each(to, func(v F) (decimal128.Num, bool) {
			if v < 0 {
				return rescale(decimal128.FromI64(int64(v)))
			}
			return rescale(decimal128.FromU64(uint64(v)))
		})
	case arrow.STRING:
		if stored {
			return digits[F]
		}
	}
	return nil
}

func fitsInt64[F integer](v F) bool { return v < 0 == (int64(v) < 0) }

func sameNumber[F integer](v F, f float64) bool {
	if v < 0 {
		return int64(f) == int64(v)
	}
	return f < 1<<64 && uint64(f) == uint64(v)
}

func (o ConformOptions) planTimestamp(path string, from *arrow.TimestampType, to arrow.DataType) converter {
	// Between a wall-clock time and an instant lies a zone that we could only guess.
	target, ok := to.(*arrow.TimestampType)
	if !ok || !o.Stored && (from.TimeZone == "") != (target.TimeZone == "") {
		return nil
	}
	switch from.Unit {
	case arrow.Microsecond:
		return unchanged(to)
	case arrow.Nanosecond:
		if slices.Contains(o.Exact, path) {
			return each(to, func(v int64) (int64, bool) { return v / 1000, v%1000 == 0 })
		}
		// Before 1970 too, the cut drops the last digits that a clock shows.
		return each(to, func(v int64) (int64, bool) {
			if v%1000 < 0 {
				return v/1000 - 1, true
			}
			return v / 1000, true
		})
	}
	factor := from.Unit.Multiplier().Microseconds()
	limit := math.MaxInt64 / factor
	return each(to, func(v int64) (int64, bool) { return v * factor, -limit <= v && v <= limit })
}

func (o ConformOptions) planDecimal(from arrow.DecimalType, to arrow.DataType) converter {
	target, ok := to.(*arrow.Decimal128Type)
	if !ok {
		return nil
	}
	shift := target.Scale - from.GetScale()
	if max(shift, -shift) > decimal128.MaxPrecision {
		return nil
	}
	rescale := rescaler(shift, target.Precision)
	switch from.ID() {
	case arrow.DECIMAL32:
		return each(to, func(v decimal.Decimal32) (decimal128.Num, bool) {
			return rescale(decimal128.FromI64(int64(v)))
		})
	case arrow.DECIMAL64:
		return each(to, func(v decimal.Decimal64) (decimal128.Num, bool) {
			return rescale(decimal128.FromI64(int64(v)))
		})
	case arrow.DECIMAL256:
		return each(to, func(v decimal256.Num) (decimal128.Num, bool) {
			words := v.Array()
			n, exact := rescale(decimal128.New(int64(words[1]), words[0]))
			sign := uint64(int64(words[1]) >> 63)
			return n, exact && words[2] == sign && words[3] == sign
		})
	}
	if shift != 0 {
		return each(to, rescale)
	}
	if o.Stored {
		return unchanged(to)
	}
	return checkedDecimals(target)
}

func checkedDecimals(to *arrow.Decimal128Type) converter {
	limit := decimal128.GetScaleMultiplier(int(to.Precision))
	return func(in input) (arrow.ArrayData, error) {
		for i, v := range valuesOf[decimal128.Num](in.data) {
			if !within(v, limit) {
				if err := in.refuseInexact(i, to); err != nil {
					return nil, err
				}
			}
		}
		return relabel(in.data, to), nil
	}
}

func within(v, limit decimal128.Num) bool { return v.Less(limit) && limit.Negate().Less(v) }

// rescaler moves the point by shift digits, keeping within precision.
func rescaler(shift, precision int32) func(decimal128.Num) (decimal128.Num, bool) {
	if shift >= 0 {
		factor := decimal128.GetScaleMultiplier(int(shift))
		limit := decimal128.GetScaleMultiplier(int(max(precision-shift, 0)))
		return func(v decimal128.Num) (decimal128.Num, bool) { return v.Mul(factor), within(v, limit) }
	}
	divisor, limit := decimal128.GetScaleMultiplier(int(-shift)), decimal128.GetScaleMultiplier(int(precision))
	return func(v decimal128.Num) (decimal128.Num, bool) {
		// Division of 128 bits allocates, and most values need only 64.
		if small := int64(v.LowBits()); shift >= -18 && decimal128.FromI64(small) == v {
			d := int64(divisor.LowBits())
			quotient := decimal128.FromI64(small / d)
			return quotient, small%d == 0 && within(quotient, limit)
		}
		quotient, _ := v.Div(divisor)
		return quotient, quotient.Mul(divisor) == v && within(quotient, limit)
	}
}
