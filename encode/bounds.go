package encode

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"unicode/utf8"

	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/format"
)

// exactBytes is the longest byte array that is its own bound. Shortened bounds
// are longer, which tells them apart in a page index, where no flag does.
const exactBytes = 64

// Bounds enclose some values, NaN aside. Both are nil if there is none.
type Bounds struct{ Min, Max []byte }

// Exact reports whether neither bound was shortened.
func (b Bounds) Exact() bool { return len(b.Min) <= exactBytes && len(b.Max) <= exactBytes }

func (b Bounds) empty() bool { return b.Min == nil }

func (l *Leaf) union(a, b Bounds) Bounds {
	if a.empty() {
		return b
	}
	if b.empty() {
		return a
	}
	if l.compare(b.Min, a.Min) < 0 {
		a.Min = b.Min
	}
	if l.compare(b.Max, a.Max) > 0 {
		a.Max = b.Max
	}
	return a
}

// inside reports whether inner reaches neither end of outer.
func (l *Leaf) inside(inner, outer Bounds) bool {
	return inner.empty() || !outer.empty() && l.compare(outer.Min, inner.Min) < 0 && l.compare(inner.Max, outer.Max) < 0
}

// compare orders two bounds as Parquet does for the leaf's type.
func (l *Leaf) compare(a, b []byte) int {
	le := binary.LittleEndian
	switch l.physical {
	case format.Int32:
		return cmp.Compare(int32(le.Uint32(a)), int32(le.Uint32(b)))
	case format.Int64:
		return cmp.Compare(int64(le.Uint64(a)), int64(le.Uint64(b)))
	case format.Float:
		return compareFloats(float64(math.Float32frombits(le.Uint32(a))), float64(math.Float32frombits(le.Uint32(b))))
	case format.Double:
		return compareFloats(math.Float64frombits(le.Uint64(a)), math.Float64frombits(le.Uint64(b)))
	case format.FixedLenByteArray: // a decimal, whose first byte has the sign
		return cmp.Or(cmp.Compare(int8(a[0]), int8(b[0])), bytes.Compare(a[1:], b[1:]))
	default:
		return bytes.Compare(a, b)
	}
}

// compareFloats puts -0 before +0.
func compareFloats(a, b float64) int {
	return cmp.Or(cmp.Compare(a, b), cmp.Compare(math.Copysign(1, a), math.Copysign(1, b)))
}

// boundsOf returns bounds that own their bytes.
func (l *Leaf) boundsOf(v *Vector) Bounds {
	if v.Len() == 0 {
		return Bounds{}
	}
	switch l.physical {
	case format.Boolean:
		return numberBounds(extremes(v.data))
	case format.Int32:
		return numberBounds(extremes(unsafecast.Slice[int32](v.data)))
	case format.Int64:
		return numberBounds(extremes(unsafecast.Slice[int64](v.data)))
	case format.Float:
		return floatBounds(unsafecast.Slice[float32](v.data))
	case format.Double:
		return floatBounds(unsafecast.Slice[float64](v.data))
	case format.FixedLenByteArray:
		return l.decimalBounds(v)
	default:
		low, high := byteArrayExtremes(v)
		return Bounds{append([]byte{}, low[:l.cut(low)]...), l.upperBound(high)}
	}
}

// extremes skips NaN, unless that is the first value.
func extremes[T cmp.Ordered](values []T) (low, high T) {
	low, high = values[0], values[0]
	for _, v := range values {
		if v < low {
			low = v
		}
		if v > high {
			high = v
		}
	}
	return low, high
}

func numberBounds[T any](low, high T) Bounds {
	both := unsafecast.Slice[byte]([]T{low, high})
	return Bounds{both[:len(both)/2], both[len(both)/2:]}
}

func floatBounds[T float32 | float64](values []T) Bounds {
	for len(values) > 0 && math.IsNaN(float64(values[0])) {
		values = values[1:]
	}
	if len(values) == 0 {
		return Bounds{}
	}
	low, high := extremes(values)
	// Parquet asks that a zero bound covers both zeros.
	if low == 0 {
		low = T(math.Copysign(0, -1))
	}
	if high == 0 {
		high = 0
	}
	return numberBounds(low, high)
}

func (l *Leaf) decimalBounds(v *Vector) Bounds {
	const word = 8
	width, data := v.width, grow(v.data, word)[:len(v.data)+word]
	// A value's last word, or its only one, settles what its first leaves open.
	shift, lastWord := uint(64-8*min(width, word))&63, max(width-word, 0)
	last := func(at int) uint64 { return binary.BigEndian.Uint64(data[at+lastWord:]) >> shift }
	low, high, lowHead, highHead := 0, 0, int64(math.MaxInt64), int64(math.MinInt64)
	for at := 0; at < len(v.data); at += width {
		h := int64(binary.BigEndian.Uint64(data[at:])) >> shift
		if h <= lowHead && (h < lowHead || last(at) < last(low)) {
			low, lowHead = at, h
		}
		if h >= highHead && (h > highHead || last(at) > last(high)) {
			high, highHead = at, h
		}
	}
	return Bounds{bytes.Clone(data[low:][:width]), bytes.Clone(data[high:][:width])}
}

func byteArrayExtremes(v *Vector) (low, high []byte) {
	low, high = v.Value(0), v.Value(0)
	lowHead, highHead := head(low), head(high)
	start := v.offsets[0]
	for _, end := range v.offsets[1:] {
		value := v.data[start:end]
		start = end
		if h := head(value); h >= highHead && bytes.Compare(value, high) > 0 {
			high, highHead = value, h
		} else if h <= lowHead && bytes.Compare(value, low) < 0 {
			low, lowHead = value, h
		}
	}
	return low, high
}

// head is a value's first eight bytes, which settle most comparisons.
func head(value []byte) uint64 {
	if cap(value) >= 8 {
		return binary.BigEndian.Uint64(value[:8]) &^ (math.MaxUint64 >> (8 * uint(min(len(value), 8))))
	}
	var padded [8]byte
	copy(padded[:], value)
	return binary.BigEndian.Uint64(padded[:])
}

// cut returns the length of a value's lower bound.
func (l *Leaf) cut(value []byte) int {
	n := min(len(value), exactBytes+1)
	for l.text && n < len(value) && !utf8.RuneStart(value[n]) {
		n++
	}
	return n
}

// upperBound cuts a long value after the first character, at or past the cut,
// that has a successor, and puts that in its place.
func (l *Leaf) upperBound(value []byte) []byte {
	for end := l.cut(value); end < len(value); end++ {
		if !l.text && value[end-1] < math.MaxUint8 {
			return append(bytes.Clone(value[:end-1]), value[end-1]+1)
		}
		if l.text && utf8.RuneStart(value[end]) {
			last, size := utf8.DecodeLastRune(value[:end])
			if (last != utf8.RuneError || size > 1) && utf8.ValidRune(last+1) {
				return utf8.AppendRune(bytes.Clone(value[:end-size]), last+1)
			}
		}
	}
	return append([]byte{}, value...)
}
