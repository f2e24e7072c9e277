// Package testrows makes seeded schemas and rows for model tests, and moves rows
// between plain Go values and Arrow batches.
package testrows

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// Row has a value for each column: nil, bool, int32, int64, float32, float64,
// decimal128.Num, arrow.Date32, arrow.Timestamp, string, []byte, or []any for the
// fields of a struct, the elements of a list and the {key, value} entries of a map.
type Row = []any

// Rand returns the generator of a seed.
func Rand(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

// Field returns a nullable field.
func Field(name string, t arrow.DataType) arrow.Field {
	return arrow.Field{Name: name, Type: t, Nullable: true}
}

// ListOf returns the canonical list type.
func ListOf(element arrow.DataType) arrow.DataType {
	return arrow.ListOfField(Field("element", element))
}

// Schema returns the leading fields, then so many random columns c0, c1... of
// canonical types, nested up to three deep and nullable at every level.
func Schema(rng *rand.Rand, columns int, leading ...arrow.Field) *arrow.Schema {
	return arrow.NewSchema(append(leading[:len(leading):len(leading)], randomFields(rng, "c", columns, 3)...), nil)
}

func randomFields(rng *rand.Rand, prefix string, n, depth int) []arrow.Field {
	fields := make([]arrow.Field, n)
	for i := range fields {
		fields[i] = Field(fmt.Sprint(prefix, i), randomType(rng, depth))
	}
	return fields
}

func randomType(rng *rand.Rand, depth int) arrow.DataType {
	if depth > 0 {
		switch rng.IntN(8) {
		case 0:
			return arrow.StructOf(randomFields(rng, "f", 1+rng.IntN(3), depth-1)...)
		case 1:
			return ListOf(randomType(rng, depth-1))
		case 2:
			return arrow.MapOf(arrow.BinaryTypes.String, randomType(rng, depth-1))
		}
	}
	precision := pick[int32](rng, 1, 7, 10, 18, 19, 38)
	return pick[arrow.DataType](rng,
		arrow.FixedWidthTypes.Boolean, arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Int64,
		arrow.PrimitiveTypes.Float32, arrow.PrimitiveTypes.Float64, arrow.FixedWidthTypes.Date32,
		&arrow.Decimal128Type{Precision: precision, Scale: rng.Int32N(precision + 1)},
		&arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: pick(rng, "UTC", "")},
		arrow.BinaryTypes.String, arrow.BinaryTypes.String, arrow.BinaryTypes.Binary)
}

// Rows returns random rows. Each call gives each field its own share of nulls,
// from none to all, and its own cardinality.
func Rows(rng *rand.Rand, s *arrow.Schema, n int) []Row {
	next := tuples(rng, s.Fields())
	rows := make([]Row, n)
	for i := range rows {
		rows[i] = next()
	}
	return rows
}

func tuples(rng *rand.Rand, fields []arrow.Field) func() []any {
	sources := make([]func() any, len(fields))
	for i, f := range fields {
		sources[i] = values(rng, f)
	}
	return func() []any {
		tuple := make([]any, len(sources))
		for i, next := range sources {
			tuple[i] = next()
		}
		return tuple
	}
}

func values(rng *rand.Rand, f arrow.Field) func() any {
	fresh := freshValues(rng, f.Type)
	nulls := pick(rng, 0, 0, 0, 0.02, 0.1, 0.1, 0.3, 0.3, 0.9, 1)
	cardinality := pick(rng, 1, 3, 40, math.MaxInt, math.MaxInt)
	var seen []any
	return func() any {
		if f.Nullable && rng.Float64() < nulls {
			return nil
		}
		if len(seen) >= cardinality {
			return pick(rng, seen...)
		}
		seen = append(seen, fresh())
		return seen[len(seen)-1]
	}
}

func freshValues(rng *rand.Rand, t arrow.DataType) func() any {
	switch t := t.(type) {
	case *arrow.StructType:
		next := tuples(rng, t.Fields())
		return func() any { return next() }
	case *arrow.MapType:
		value := values(rng, t.ItemField())
		return sequences(rng, func(i int) any { return []any{fmt.Sprint(i, pick(rng, "", "k", "é")), value()} })
	case *arrow.ListType:
		element := values(rng, t.ElemField())
		return sequences(rng, func(int) any { return element() })
	}
	return func() any { return scalar(rng, t) }
}

func sequences(rng *rand.Rand, element func(i int) any) func() any {
	lengths := pick(rng, []int{2}, []int{0, 1, 2, 3}, []int{0, 0, 1, 1, 2, 9})
	return func() any {
		list := make([]any, pick(rng, lengths...))
		for i := range list {
			list[i] = element(i)
		}
		return list
	}
}

// orEdge returns one of the edge cases in one call out of eight.
func orEdge[T any](rng *rand.Rand, usual T, edges ...T) T {
	if rng.IntN(8) == 0 {
		return pick(rng, edges...)
	}
	return usual
}

func scalar(rng *rand.Rand, t arrow.DataType) any {
	switch t.ID() {
	case arrow.BOOL:
		return rng.IntN(2) == 0
	case arrow.INT32:
		return orEdge(rng, int32(rng.Uint32())>>rng.IntN(24), 0, -1, math.MinInt32, math.MaxInt32)
	case arrow.INT64:
		return orEdge(rng, int64(rng.Uint64())>>rng.IntN(56), 0, -1, math.MinInt64, math.MaxInt64)
	case arrow.FLOAT32:
		return float32(randomFloat(rng))
	case arrow.FLOAT64:
		return randomFloat(rng)
	case arrow.DATE32:
		return arrow.Date32(orEdge(rng, rng.Int32N(60_000)-20_000, 0, -1))
	case arrow.TIMESTAMP:
		return arrow.Timestamp(orEdge(rng, rng.Int64N(5e15)-1e15, 0, -1))
	case arrow.DECIMAL128:
		return randomDecimal(rng, t.(*arrow.Decimal128Type).Precision)
	case arrow.STRING:
		return randomText(rng, "é", "日本語", "\uffff", "😀", "\U0010ffff", "\x00", "\x7f")
	}
	return []byte(randomText(rng, "\x00", "\xff", "\x80", "\xc3"))
}

func randomFloat(rng *rand.Rand) float64 {
	return orEdge(rng, rng.NormFloat64()*1000,
		math.NaN(), 0, math.Copysign(0, -1), math.Inf(1), math.Inf(-1), math.SmallestNonzeroFloat32)
}

func randomDecimal(rng *rand.Rand, precision int32) decimal128.Num {
	var n decimal128.Num
	for range 1 + rng.Int32N(precision) {
		n = n.Mul(decimal128.FromU64(10)).Add(decimal128.FromU64(rng.Uint64N(10)))
	}
	n = orEdge(rng, n, decimal128.Num{}, decimal128.GetMaxValue(precision))
	return pick(rng, n, n.Negate())
}

func randomText(rng *rand.Rand, odd ...string) string {
	word := fmt.Sprintf("%x", rng.Uint64()>>rng.IntN(60))
	return orEdge(rng, word, "", pick(rng, odd...)+word,
		strings.Repeat(pick(rng, odd...), 1+rng.IntN(90)), strings.Repeat("z", 60+rng.IntN(10))+pick(rng, odd...)+word,
		strings.Repeat(word, 1+rng.IntN(100)))
}
