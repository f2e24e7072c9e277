package textual

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// Style is how a column's values are spelled. The zero value is right for JSON.
type Style struct {
	DateOrder DateOrder
	// Decimal is the decimal mark, '.' or ','. With 0 it is the point, and a
	// comma is refused.
	Decimal byte
	// Zone is that of times without an offset, in a column that needs one.
	Zone *time.Location
}

// A parser appends one value, which is not null, to its column.
type parser func(text string) error

// missingWords stand for null in a column that is not text.
var missingWords = []string{"", "NULL", "null", "Null", "NA", "N/A", "n/a", "#N/A", "None", `\N`, "-"}

func isMissing(text string) bool {
	return text == "" || !isDigit(text[0]) && len(text) <= len("NULL") && slices.Contains(missingWords, text)
}

// newParser returns nil for a nested type.
func newParser(builder array.Builder, style *Style) parser {
	switch b := builder.(type) {
	case *array.StringBuilder:
		return func(text string) error { b.Append(text); return nil }
	case *array.BinaryBuilder:
		var scratch []byte
		return func(text string) (err error) {
			if scratch, err = base64.StdEncoding.AppendDecode(scratch[:0], []byte(text)); err != nil {
				return valueError(text, errors.New("is not base64"))
			}
			b.Append(scratch)
			return nil
		}
	}
	parse := typedParser(builder, style)
	if parse == nil {
		return nil
	}
	return func(text string) error {
		if text = strings.TrimSpace(text); isMissing(text) {
			builder.AppendNull()
			return nil
		}
		return valueError(text, parse(text))
	}
}

func typedParser(builder array.Builder, style *Style) parser {
	numbers := &numberReader{mark: style.Decimal}
	switch b := builder.(type) {
	case *array.BooleanBuilder:
		return appending(b.Append, parseBool)
	case *array.Int32Builder:
		return appending(b.Append, func(text string) (int32, error) {
			v, err := numbers.integer(text, math.MinInt32, math.MaxInt32)
			return int32(v), err
		})
	case *array.Int64Builder:
		return appending(b.Append, func(text string) (int64, error) { return numbers.integer(text, math.MinInt64, math.MaxInt64) })
	case *array.Float32Builder:
		return appending(b.Append, func(text string) (float32, error) {
			v, err := numbers.float(text, 32)
			return float32(v), err
		})
	case *array.Float64Builder:
		return appending(b.Append, func(text string) (float64, error) { return numbers.float(text, 64) })
	case *array.Decimal128Builder:
		return decimalParser(b, numbers)
	case *array.Date32Builder:
		return appending(b.Append, func(text string) (arrow.Date32, error) { return parseDate(text, style.DateOrder) })
	case *array.TimestampBuilder:
		zoned := b.Type().(*arrow.TimestampType).TimeZone != ""
		return appending(b.Append, func(text string) (arrow.Timestamp, error) {
			m, err := scanMoment(text)
			if err != nil {
				return 0, err
			}
			micros, err := m.micros(style, zoned)
			return arrow.Timestamp(micros), err
		})
	}
	return nil
}

func appending[T any](add func(T), parse func(string) (T, error)) parser {
	return func(text string) error {
		v, err := parse(text)
		if err == nil {
			add(v)
		}
		return err
	}
}

func valueError(text string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %w", Excerpt(text), err)
}

// Excerpt quotes a value for a message.
func Excerpt(text string) string {
	const most = 60
	if len(text) > most {
		return fmt.Sprintf("%.*q...", most, text)
	}
	return strconv.Quote(text)
}

var boolWords = []string{"true", "false", "1", "0", "t", "f", "yes", "no", "y", "n"}

func parseBool(text string) (bool, error) {
	for i, word := range boolWords {
		if strings.EqualFold(text, word) {
			return i%2 == 0, nil
		}
	}
	return false, errors.New("is not true or false")
}

func parseDate(text string, order DateOrder) (arrow.Date32, error) {
	m, err := scanMoment(text)
	if err != nil {
		return 0, err
	}
	days, err := m.days(order)
	if err == nil && (m.second != 0 || m.nanos != 0 || m.offset != 0 || days != int64(int32(days))) {
		err = errors.New("does not fit a column of dates")
	}
	return arrow.Date32(days), err
}

type numberReader struct {
	mark   byte
	number number
}

func (r *numberReader) scan(text string) error {
	ok := r.number.scan(text, cmp.Or(r.mark, '.'))
	if r.mark == 0 && (ok && r.number.grouping == ',' || !ok && r.number.scan(text, ',')) {
		return errDecimalMark
	}
	if !ok {
		return errNotNumber
	}
	return nil
}

func (r *numberReader) integer(text string, least, most int64) (int64, error) {
	v, ok := shortInteger(text)
	if !ok {
		if err := r.scan(text); err != nil {
			return 0, err
		}
		v, ok = r.number.integer()
	}
	if !ok || v < least || v > most {
		return 0, fmt.Errorf("is not an integer from %d to %d", least, most)
	}
	return v, nil
}

func (r *numberReader) float(text string, bits int) (float64, error) {
	if err := r.scan(text); err != nil {
		if isNonFinite(text) {
			return strconv.ParseFloat(text, bits)
		}
		return 0, err
	}
	// Most numbers are already spelled as strconv reads them.
	if r.mark != ',' && r.number.grouping == 0 {
		if v, err := strconv.ParseFloat(text, bits); err == nil && v != 0 {
			return v, nil
		}
	}
	return r.number.float(bits)
}

func decimalParser(b *array.Decimal128Builder, numbers *numberReader) parser {
	t := b.Type().(*arrow.Decimal128Type)
	return func(text string) error {
		if err := numbers.scan(text); err != nil {
			return err
		}
		v, ok := numbers.number.decimal(int(t.Precision), int(t.Scale))
		if !ok {
			return fmt.Errorf("does not fit %s", TypeName(t))
		}
		b.Append(v)
		return nil
	}
}
