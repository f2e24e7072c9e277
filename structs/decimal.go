package structs

import (
	"encoding"
	"fmt"
	"math/big"
	"reflect"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// bigDecimal is the methods of shopspring's Decimal that we need. Naming them, and
// not the type, keeps that module out of programs that do not use it.
type bigDecimal interface {
	Coefficient() *big.Int
	Exponent() int32
	encoding.TextUnmarshaler
}

func newDecimalCodec(t reflect.Type, asked arrow.DataType) (codec, error) {
	column, ok := asked.(*arrow.Decimal128Type)
	switch {
	case ok && t == reflect.TypeFor[decimal128.Num]():
		return arrowDecimalCodec{column}, nil
	case ok:
		return bigDecimalCodec{typ: column, goType: t}, nil
	case asked != nil && hasMethods(t):
		return newMethodCodec(t, asked)
	}
	return nil, fmt.Errorf("%s needs digits and scale, with a tag such as `arrow:\"total,decimal(12,2)\"`", t)
}

// arrowDecimalCodec stores Arrow's own decimal, which is the digits without the scale.
type arrowDecimalCodec struct{ typ *arrow.Decimal128Type }

func (c arrowDecimalCodec) dataType() arrow.DataType { return c.typ }

func (c arrowDecimalCodec) newColumn() column {
	return newConvertedColumn(c.typ, func(value unsafe.Pointer) (decimal128.Num, error) {
		digits := *(*decimal128.Num)(value)
		if !digits.FitsInPrecision(c.typ.Precision) {
			return digits, fmt.Errorf("%s does not fit a %s", digits.ToString(c.typ.Scale), c.typ)
		}
		return digits, nil
	})
}

func (c arrowDecimalCodec) newReader(stored arrow.Array) (reader, error) {
	values, ok := stored.(*array.Decimal128)
	if !ok {
		return nil, mismatch(stored, "a decimal")
	}
	if scaleOf(values) != c.typ.Scale {
		return nil, fmt.Errorf("it is a %s, and the field's decimal tag has scale %d", values.DataType(), c.typ.Scale)
	}
	return assign(values.Value), nil
}

func scaleOf(values *array.Decimal128) int32 { return values.DataType().(*arrow.Decimal128Type).Scale }

type bigDecimalCodec struct {
	typ    *arrow.Decimal128Type
	goType reflect.Type
}

func (c bigDecimalCodec) dataType() arrow.DataType { return c.typ }

func (c bigDecimalCodec) newColumn() column {
	return newConvertedColumn(c.typ, func(value unsafe.Pointer) (decimal128.Num, error) {
		number := reflect.NewAt(c.goType, value).Interface().(bigDecimal)
		digits, fits := rescale(number.Coefficient(), int64(number.Exponent())+int64(c.typ.Scale))
		if !fits || !digits.FitsInPrecision(c.typ.Precision) {
			return digits, fmt.Errorf("%.60se%d does not fit a %s: round it, or give the tag more digits",
				number.Coefficient().String(), number.Exponent(), c.typ)
		}
		return digits, nil
	})
}

// rescale multiplies digits by a power of ten, unless that loses one or passes 128 bits.
func rescale(digits *big.Int, power int64) (_ decimal128.Num, fits bool) {
	switch {
	case digits.Sign() == 0:
		return decimal128.Num{}, true
	case power > maxPrecision || -power > int64(digits.BitLen()):
		return decimal128.Num{}, false
	case power > 0:
		digits = new(big.Int).Mul(digits, powerOfTen(power))
	case power < 0:
		var rest *big.Int
		digits, rest = new(big.Int).QuoRem(digits, powerOfTen(-power), new(big.Int))
		if rest.Sign() != 0 {
			return decimal128.Num{}, false
		}
	}
	if digits.BitLen() > 127 {
		return decimal128.Num{}, false
	}
	return decimal128.FromBigInt(digits), true
}

func powerOfTen(power int64) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(power), nil)
}

func (c bigDecimalCodec) newReader(stored arrow.Array) (reader, error) {
	values, ok := stored.(*array.Decimal128)
	if !ok {
		return nil, mismatch(stored, "a decimal")
	}
	return func(row int, into unsafe.Pointer) error {
		text := fmt.Appendf(nil, "%se%d", values.Value(row).BigInt(), -scaleOf(values))
		return reflect.NewAt(c.goType, into).Interface().(bigDecimal).UnmarshalText(text)
	}, nil
}
