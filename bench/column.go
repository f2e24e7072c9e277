package main

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// A draw is the source of one value. It is seeded from the row and the column,
// so any version of any row can be made again without being stored.
type draw struct {
	row
	state   uint64
	scratch []byte
}

// mix is the output function of SplitMix64.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func (d *draw) next() uint64 {
	d.state += 0x9e3779b97f4a7c15
	return mix(d.state)
}

func (d *draw) below(n int) int {
	high, _ := bits.Mul64(d.next(), uint64(n))
	return int(high)
}

// A kind is a type and the way its values are drawn.
type kind struct {
	typ arrow.DataType
	add func(array.Builder, *draw)
}

type column struct {
	name string
	kind
	redrawn bool // an update changes it
}

func (c column) field() arrow.Field {
	return arrow.Field{Name: c.name, Type: c.typ, Nullable: true}
}

func fixed(name string, k kind) column   { return column{name, k, false} }
func redrawn(name string, k kind) column { return column{name, k, true} }

func numbered(prefix string, n int, as func(string, kind) column, k func(i int) kind) []column {
	columns := make([]column, n)
	for i := range columns {
		columns[i] = as(fmt.Sprint(prefix, i), k(i))
	}
	return columns
}

func same(k kind) func(int) kind { return func(int) kind { return k } }

func scalar[T any, B interface{ Append(T) }](typ arrow.DataType, value func(*draw) T) kind {
	return kind{typ, func(b array.Builder, d *draw) { b.(B).Append(value(d)) }}
}

func int64s(value func(*draw) int64) kind {
	return scalar[int64, *array.Int64Builder](arrow.PrimitiveTypes.Int64, value)
}

func int32s(values int) kind {
	return scalar[int32, *array.Int32Builder](
		arrow.PrimitiveTypes.Int32,
		func(d *draw) int32 { return int32(d.below(values)) },
	)
}

func floats(values int, divisor float64) kind {
	return scalar[float64, *array.Float64Builder](arrow.PrimitiveTypes.Float64, func(d *draw) float64 {
		return float64(d.below(values)) / divisor
	})
}

func strs(value func(dst []byte, d *draw) []byte) kind {
	return kind{arrow.BinaryTypes.String, func(b array.Builder, d *draw) {
		d.scratch = value(d.scratch[:0], d)
		b.(*array.StringBuilder).BinaryBuilder.Append(d.scratch)
	}}
}

const (
	epochMicros = 1_700_000_000_000_000
	yearSeconds = 365 * 24 * 3600
)

var (
	counter  = int64s(func(d *draw) int64 { return int64(d.id) })
	rising   = int64s(func(d *draw) int64 { return int64(d.stamp) })
	money    = floats(100_000, 100)
	serial   = strs(func(dst []byte, d *draw) []byte { return appendDigits(dst, d.id, 9) })
	uuidText = strs(appendUUID)
	boolean  = scalar[bool, *array.BooleanBuilder](
		arrow.FixedWidthTypes.Boolean,
		func(d *draw) bool { return d.below(2) == 0 },
	)
	unit = scalar[float32, *array.Float32Builder](arrow.PrimitiveTypes.Float32, func(d *draw) float32 {
		return float32(d.below(1<<24)) / (1 << 24)
	})
	decimal = scalar[decimal128.Num, *array.Decimal128Builder](
		&arrow.Decimal128Type{Precision: 7, Scale: 2},
		func(d *draw) decimal128.Num {
			return decimal128.FromI64(int64(d.below(100_000)))
		},
	)
	timestamp = scalar[arrow.Timestamp, *array.TimestampBuilder](
		arrow.FixedWidthTypes.Timestamp_us,
		func(d *draw) arrow.Timestamp {
			return epochMicros + arrow.Timestamp(d.below(yearSeconds))*1e6
		},
	)
)

func appendDigits(dst []byte, n, width int) []byte {
	dst = append(dst, make([]byte, width)...)
	for i := range width {
		dst[len(dst)-1-i] = '0' + byte(n%10)
		n /= 10
	}
	return dst
}

func appendUUID(dst []byte, d *draw) []byte {
	var id [16]byte
	binary.BigEndian.PutUint64(id[:], d.next())
	binary.BigEndian.PutUint64(id[8:], d.next())
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	rest := id[:]
	for _, n := range [...]int{4, 2, 2, 2} {
		dst, rest = append(hex.AppendEncode(dst, rest[:n]), '-'), rest[n:]
	}
	return hex.AppendEncode(dst, rest)
}

// words are seven random letters and a space.
var words = func() (all [512][8]byte) {
	var d draw
	for i := range all {
		for j := range 7 {
			all[i][j] = 'a' + byte(d.below(26))
		}
		all[i][7] = ' '
	}
	return all
}()

func text(bytes int) kind {
	return strs(func(dst []byte, d *draw) []byte {
		for len(dst) < bytes {
			dst = append(dst, words[d.below(len(words))][:]...)
		}
		return dst
	})
}

// oneOf draws from a set of labels: a word, with a number once the words run out.
func oneOf(values int) kind {
	return strs(func(dst []byte, d *draw) []byte {
		n := d.below(values)
		dst = append(dst, words[n%len(words)][:7]...)
		if values > len(words) {
			dst = appendDigits(dst, n/len(words), 3)
		}
		return dst
	})
}

func nulls(percent int, k kind) kind {
	return kind{k.typ, func(b array.Builder, d *draw) {
		if d.below(100) < percent {
			b.AppendNull()
		} else {
			k.add(b, d)
		}
	}}
}

func listOf(shortest, longest int, element kind) kind {
	return kind{arrow.ListOfField(fixed("element", element).field()), func(b array.Builder, d *draw) {
		list := b.(*array.ListBuilder)
		list.Append(true)
		for range shortest + d.below(longest-shortest+1) {
			element.add(list.ValueBuilder(), d)
		}
	}}
}

func structOf(members ...column) kind {
	return kind{arrow.StructOf(schemaOf(members).Fields()...), func(b array.Builder, d *draw) {
		parent := b.(*array.StructBuilder)
		parent.Append(true)
		for i, member := range members {
			member.add(parent.FieldBuilder(i), d)
		}
	}}
}

func schemaOf(columns []column) *arrow.Schema {
	fields := make([]arrow.Field, len(columns))
	for i, c := range columns {
		fields[i] = c.field()
	}
	return arrow.NewSchema(fields, nil)
}
