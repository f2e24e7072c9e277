package predicate

import (
	"database/sql"
	"database/sql/driver"
	"encoding"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// timeLayouts are those of ISO 8601. A time without an offset is in UTC.
var timeLayouts = []string{
	time.DateOnly, time.RFC3339, "2006-01-02T15:04:05Z07", "2006-01-02T15:04:05", "2006-01-02T15:04",
}

var errRange = errors.New("it is out of range")

// convert turns a caller's value into the Go type that Summary names for a column,
// or into nil for null. If the column cannot hold the value exactly, it returns the
// next lower one that it can.
func convert(given any, t arrow.DataType) (value any, exact bool, err error) {
	value, err = simplify(given, t)
	if err == nil && value != nil {
		value, exact, err = toColumnType(value, t)
	}
	if err != nil {
		return nil, false, fmt.Errorf("%.80s is no %s value: %w", describe(given), t, err)
	}
	return value, exact, nil
}

func describe(given any) string {
	switch v := given.(type) {
	case string:
		return strconv.Quote(v)
	case *big.Rat:
		return new(big.Float).SetPrec(128).SetRat(v).Text('g', 20)
	}
	return fmt.Sprint(given)
}

// simplify reduces a value to nil, a bool, a string, bytes, a time, a *big.Rat or a float64.
func simplify(given any, t arrow.DataType) (any, error) {
	v := reflect.ValueOf(given)
	switch {
	case given == nil || (v.Kind() == reflect.Pointer && v.IsNil()):
		return nil, nil
	case v.Kind() == reflect.Struct && v.CanConvert(reflect.TypeFor[time.Time]()):
		return v.Convert(reflect.TypeFor[time.Time]()).Interface(), nil
	case v.Kind() == reflect.Array && v.Type().Elem().Kind() == reflect.Uint8 && t.ID() == arrow.BINARY:
		bytes := make([]byte, v.Len())
		reflect.Copy(reflect.ValueOf(bytes), v)
		return bytes, nil
	}
	switch value := given.(type) {
	case *big.Rat:
		return value, nil
	case decimal128.Num:
		if column, ok := t.(*arrow.Decimal128Type); ok {
			return new(big.Rat).SetFrac(value.BigInt(), scaleFactor(column)), nil
		}
	}
	if v.Kind() == reflect.Pointer {
		return simplify(v.Elem().Interface(), t)
	}
	return simplifyByMethods(v, t)
}

// simplifyByMethods asks a type's methods as package structs does, or else a filter
// would miss the rows that were stored through them.
func simplifyByMethods(v reflect.Value, t arrow.DataType) (any, error) {
	receiver := reflect.New(v.Type()) // a pointer has the methods of both kinds of receiver
	receiver.Elem().Set(v)
	marshaler, marshals := receiver.Interface().(encoding.TextMarshaler)
	valuer, hasValue := receiver.Interface().(driver.Valuer)
	_, scans := receiver.Interface().(sql.Scanner)
	prefersText := t.ID() == arrow.STRING && (!hasValue || !scans)
	switch {
	case marshals && (prefersText || (!hasValue && v.Kind() == reflect.Struct)):
		text, err := marshaler.MarshalText()
		return string(text), err
	case hasValue:
		stored, err := valuer.Value()
		if err != nil {
			return nil, err
		}
		return simplify(stored, t)
	}
	return simplifyByKind(v)
}

func simplifyByKind(v reflect.Value) (any, error) {
	switch {
	case v.Kind() == reflect.Bool:
		return v.Bool(), nil
	case v.Kind() == reflect.String:
		return v.String(), nil
	case v.CanInt():
		return new(big.Rat).SetInt64(v.Int()), nil
	case v.CanUint():
		return new(big.Rat).SetUint64(v.Uint()), nil
	case v.CanFloat():
		return v.Float(), nil
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		if v.IsNil() {
			return nil, nil
		}
		return v.Bytes(), nil
	}
	return nil, fmt.Errorf("it is a %s", v.Type())
}

func toColumnType(value any, t arrow.DataType) (_ any, exact bool, err error) {
	switch t := t.(type) {
	case *arrow.BooleanType:
		value, err = toBool(value)
	case *arrow.StringType, *arrow.BinaryType:
		value, err = toText(value, t)
	case *arrow.Float32Type, *arrow.Float64Type:
		value, err = toFloat(value, t.(arrow.FixedWidthDataType).BitWidth())
	case *arrow.Int32Type, *arrow.Int64Type:
		whole, exact, err := floor(value, big.NewInt(1))
		if err == nil && !whole.IsInt64() {
			err = errRange
		}
		return whole.Int64(), exact, err
	case *arrow.Decimal128Type:
		digits, exact, err := floor(value, scaleFactor(t))
		if err == nil && digits.BitLen() > 127 {
			return nil, false, errRange
		}
		return decimal128.FromBigInt(digits), exact, err
	case *arrow.TimestampType:
		// A time is cut as it was when it was stored, so that it finds its row.
		at, err := toTime(value)
		return at.UnixMicro(), true, err
	case *arrow.Date32Type:
		at, err := toTime(value)
		day := arrow.Date32FromTime(at)
		return int64(day), day.ToTime().Equal(at), err
	default:
		err = errors.New("such a column can only be null or not; name a field within it")
	}
	return value, true, err
}

func scaleFactor(t *arrow.Decimal128Type) *big.Int {
	return decimal128.GetScaleMultiplier(int(t.Scale)).BigInt()
}

func boolToInt(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

func toBool(value any) (int64, error) {
	switch v := value.(type) {
	case bool:
		return boolToInt(v), nil
	case string:
		if set, err := strconv.ParseBool(v); err == nil {
			return boolToInt(set), nil
		}
	}
	return 0, errors.New("give true or false")
}

func toText(value any, t arrow.DataType) (string, error) {
	switch v := value.(type) {
	case []byte:
		return string(v), nil
	case string:
		if t.ID() == arrow.STRING {
			return v, nil
		}
		// The dashes are those of a UUID.
		if bytes, err := hex.DecodeString(strings.ReplaceAll(v, "-", "")); err == nil {
			return string(bytes), nil
		}
		return "", errors.New("give hex digits")
	}
	return "", errors.New("give text, which in SQL stands in single quotes")
}

// toFloat rounds to the column's width, so that 0.1 finds a float32 that was stored as 0.1.
func toFloat(value any, bits int) (float64, error) {
	var number float64
	switch v := value.(type) {
	case float64:
		number = v
	case *big.Rat:
		number, _ = v.Float64()
		if math.IsInf(number, 0) {
			return 0, errRange
		}
	default:
		text, _ := value.(string)
		parsed, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return 0, errors.New("give a number")
		}
		number = parsed
	}
	if bits == 64 {
		return number, nil
	}
	if !math.IsInf(number, 0) && math.Abs(number) > math.MaxFloat32 {
		return 0, errRange
	}
	return float64(float32(number)), nil
}

// floor returns the greatest integer that is not above a number times a factor.
func floor(value any, factor *big.Int) (_ *big.Int, exact bool, err error) {
	number, ok := value.(*big.Rat)
	switch v := value.(type) {
	case float64:
		// By its shortest text, 0.1 is a tenth and not the binary fraction next to it.
		number, ok = new(big.Rat).SetString(strconv.FormatFloat(v, 'g', -1, 64))
	case string:
		number, ok = ParseNumber(v)
	}
	if !ok {
		return new(big.Int), false, errors.New("give a number")
	}
	whole, rest := new(big.Int).DivMod(new(big.Int).Mul(number.Num(), factor), number.Denom(), new(big.Int))
	return whole, rest.Sign() == 0, nil
}

// ParseNumber reads a decimal number exactly. It refuses those beyond the range of a
// float64, whose digits could take any amount of memory.
func ParseNumber(text string) (*big.Rat, bool) {
	const longestExponent = len("-324")
	_, err := strconv.ParseFloat(text, 64)
	_, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	if err != nil || strings.Trim(text, "0123456789+-.eE") != "" || len(exponent) > longestExponent {
		return nil, false
	}
	return new(big.Rat).SetString(text)
}

func toTime(value any) (time.Time, error) {
	switch v := value.(type) {
	case time.Time:
		return v, nil
	case string:
		for _, layout := range timeLayouts {
			if at, err := time.Parse(layout, strings.Replace(v, " ", "T", 1)); err == nil {
				return at, nil
			}
		}
	}
	return time.Time{}, errors.New("give a time such as '2031-01-15' or '2031-01-15T09:30:00Z'")
}
