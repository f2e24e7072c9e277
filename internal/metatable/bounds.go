package metatable

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/twmb/avro"

	"github.com/weirlake/weir/internal/fileview"
)

// The types of value in the second version of the statistics, as Hudi's ValueType numbers them.
const (
	booleanOrdinal        = 2
	intOrdinal            = 3
	longOrdinal           = 4
	floatOrdinal          = 5
	doubleOrdinal         = 6
	stringOrdinal         = 7
	bytesOrdinal          = 8
	decimalOrdinal        = 10
	dateOrdinal           = 12
	timestampOrdinal      = 16
	localTimestampOrdinal = 19
)

// decimalDigits is how many digits the first version keeps on each side of a decimal's point.
const decimalDigits = 15

// wrap puts a value into the branch of a bound's union that has a name.
func wrap(branch string, value any) any {
	return map[string]any{wrapperName(branch): map[string]any{"value": value}}
}

func wrapperName(branch string) string { return "org.apache.hudi.avro.model." + branch + "Wrapper" }

// A spelling says how the bounds of one type of column are stored.
type spelling struct {
	valueType
	// size is the length of a bound in Parquet, or 0 if that varies.
	size int
	// wrap turns a bound in Parquet into a stored one.
	wrap func(bound []byte) any
}

// spellingOf reports false for a type whose statistics Weir cannot write.
func spellingOf(t arrow.DataType, firstVersion bool) (spelling, bool) {
	int32Bound := func(branch string) func([]byte) any {
		return func(b []byte) any { return wrap(branch, int32(binary.LittleEndian.Uint32(b))) }
	}
	int64Bound := func(b []byte) any { return wrap("Long", int64(binary.LittleEndian.Uint64(b))) }
	bytesBound := func(b []byte) any { return wrap("Bytes", b) }
	of := func(ordinal int32, size int, wrap func([]byte) any) (spelling, bool) {
		return spelling{valueType{Ordinal: ordinal}, size, wrap}, true
	}
	switch t := t.(type) {
	case *arrow.BooleanType:
		return of(booleanOrdinal, 1, func(b []byte) any { return wrap("Boolean", b[0] != 0) })
	case *arrow.Int32Type:
		return of(intOrdinal, 4, int32Bound("Int"))
	case *arrow.Int64Type:
		return of(longOrdinal, 8, int64Bound)
	case *arrow.Float32Type:
		return of(floatOrdinal, 4, func(b []byte) any {
			return wrap("Float", math.Float32frombits(binary.LittleEndian.Uint32(b)))
		})
	case *arrow.Float64Type:
		return of(doubleOrdinal, 8, func(b []byte) any {
			return wrap("Double", math.Float64frombits(binary.LittleEndian.Uint64(b)))
		})
	case *arrow.StringType:
		return of(stringOrdinal, 0, func(b []byte) any { return wrap("String", string(b)) })
	case *arrow.BinaryType:
		return of(bytesOrdinal, 0, bytesBound)
	case *arrow.Date32Type:
		if firstVersion {
			return of(dateOrdinal, 4, int32Bound("Date"))
		}
		return of(dateOrdinal, 4, int32Bound("Int"))
	case *arrow.TimestampType:
		if t.TimeZone == "" {
			return of(localTimestampOrdinal, 8, int64Bound)
		}
		return of(timestampOrdinal, 8, int64Bound)
	case *arrow.Decimal128Type:
		s := spelling{valueType{decimalOrdinal, new(fmt.Sprintf("%d,%d", t.Precision, t.Scale))}, 0, bytesBound}
		if !firstVersion {
			return s, true
		}
		s.wrap = func(b []byte) any { return wrap("Decimal", avro.RatFromBytes(b, int(t.Scale))) }
		return s, t.Scale <= decimalDigits && t.Precision-t.Scale <= decimalDigits
	}
	return spelling{}, false
}

// bounds returns the stored bounds of a column that has values. It reports false if none are known.
func (s spelling) bounds(c fileview.ColumnStats) (low, high any, ok bool) {
	switch s.Ordinal {
	case stringOrdinal:
		above, ok := textAbove(string(c.Max))
		return wrap("String", textBelow(string(c.Min))), wrap("String", above), ok && c.Bounded
	case floatOrdinal, doubleOrdinal:
		// Spark sorts NaN last, but a bound of NaN would hide the file's other rows.
		low, high = s.infinity(-1), s.infinity(1)
		if c.Bounded && len(c.Min) == s.size && len(c.Max) == s.size {
			low = s.wrap(c.Min)
			if c.NaNs == 0 {
				high = s.wrap(c.Max)
			}
		}
		return low, high, true
	}
	if !c.Bounded || (s.size > 0 && (len(c.Min) != s.size || len(c.Max) != s.size)) {
		return nil, nil, false
	}
	return s.wrap(c.Min), s.wrap(c.Max), true
}

func (s spelling) infinity(sign int) any {
	if s.Ordinal == floatOrdinal {
		return wrap("Float", float32(math.Inf(sign)))
	}
	return wrap("Double", math.Inf(sign))
}

// Spark filters text by its bytes, but Hudi merges bounds by their UTF-16 units, and
// so can keep the narrower of two. Both orders agree on a text that has no character
// from firstAmbiguous on, whatever it is compared with. So bounds are cut before one.
const (
	firstAmbiguous = 0xE000
	// lastPlain is the character before it. The numbers between them are not characters.
	lastPlain = 0xD7FF
	// topText stands above a text that starts with such a character.
	topText = string(utf8.MaxRune)
)

// textBelow returns the start of a text, up to its first ambiguous or broken character.
func textBelow(text string) string {
	if i := strings.IndexFunc(text, func(r rune) bool { return r >= firstAmbiguous }); i >= 0 {
		return text[:i]
	}
	return text
}

// textAbove returns a text that is not less than the given one, and without ambiguous characters if it can.
func textAbove(text string) (above string, ok bool) {
	plain := textBelow(text)
	if plain == text {
		return text, true
	}
	for plain != "" {
		last, size := utf8.DecodeLastRuneInString(plain)
		plain = plain[:len(plain)-size]
		if last < lastPlain {
			return plain + string(last+1), true
		}
	}
	above = max(text, topText)
	return above, utf8.ValidString(above)
}

// anyBytes are bounds that enclose every binary value but a very long run of 0xFF.
func anyBytes(longest int) (low, high any) {
	return wrap("Bytes", []byte{}), wrap("Bytes", bytes.Repeat([]byte{0xFF}, max(256, longest+1)))
}

// unwrap returns a bound as an int64, a float64, a string or a *big.Rat, or nil if it has no value.
func (s *stats) unwrap(bound any) any {
	branches, _ := bound.(map[string]any)
	for _, branch := range branches {
		fields, _ := branch.(map[string]any)
		switch value := fields["value"].(type) {
		case bool:
			if value {
				return int64(1)
			}
			return int64(0)
		case int32:
			return int64(value)
		case time.Duration:
			return value.Microseconds()
		case float32:
			return float64(value)
		case []byte:
			if scale, isDecimal := s.Type.scale(); isDecimal {
				return avro.RatFromBytes(value, scale)
			}
			return string(value)
		default:
			return value
		}
	}
	return nil
}

func (t *valueType) scale() (scale int, isDecimal bool) {
	if t == nil || t.Ordinal != decimalOrdinal || t.Details == nil {
		return 0, false
	}
	_, digits, _ := strings.Cut(*t.Details, ",")
	parsed, err := strconv.ParseUint(digits, 10, 8)
	return int(parsed), err == nil
}

// compareValues orders two results of unwrap. It reports false if their types differ.
func compareValues(a, b any) (order int, ok bool) {
	switch a := a.(type) {
	case int64:
		b, ok := b.(int64)
		return cmp.Compare(a, b), ok
	case float64:
		b, ok := b.(float64)
		return cmp.Compare(a, b), ok
	case string:
		b, ok := b.(string)
		return cmp.Compare(a, b), ok
	case *big.Rat:
		if b, ok := b.(*big.Rat); ok {
			return a.Cmp(b), true
		}
	}
	return 0, false
}

// widen makes s describe the rows of other too.
func (s *stats) widen(other *stats) error {
	outer := func(ours, theirs any, direction int) (any, bool) {
		if ours == nil {
			return theirs, true
		}
		if theirs == nil {
			return ours, true
		}
		order, ok := compareValues(other.unwrap(theirs), s.unwrap(ours))
		if order == direction {
			return theirs, ok
		}
		return ours, ok
	}
	low, lowOK := outer(s.Min, other.Min, -1)
	high, highOK := outer(s.Max, other.Max, 1)
	if !lowOK || !highOK {
		return unusable("the bounds of column %q in %s have two types", s.Column, s.Name)
	}
	s.Min, s.Max = low, high
	s.Values += other.Values
	s.Nulls += other.Nulls
	s.CompressedBytes += other.CompressedBytes
	s.UncompressedBytes += other.UncompressedBytes
	return nil
}
