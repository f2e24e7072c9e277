package testrows

import (
	"math/rand/v2"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Dress returns the rows of a canonical batch in other layouts: sliced, large,
// view, dictionary and fixed-size-list arrays, with values hidden under nulls and
// with columns and struct fields shuffled. The caller releases both batches.
func Dress(rng *rand.Rand, mem memory.Allocator, b arrow.RecordBatch) arrow.RecordBatch {
	rows := FromBatch(b)
	return builder{mem, rng}.batch(b.Schema(), dressSchema(rng, b.Schema(), rows), rows)
}

// DressedReader is Reader with every batch dressed in one schema.
func DressedReader(
	rng *rand.Rand, mem memory.Allocator, s *arrow.Schema, rows []Row, batchRows int,
) array.RecordReader {
	// The reader may be drained on another goroutine, so it gets its own generator.
	return builder{mem, Rand(rng.Uint64())}.reader(s, dressSchema(rng, s, rows), rows, batchRows)
}

func dressSchema(rng *rand.Rand, s *arrow.Schema, rows []Row) *arrow.Schema {
	return arrow.NewSchema(dressFields(rng, s.Fields(), rows), nil)
}

func dressFields[T any](rng *rand.Rand, fields []arrow.Field, tuples []T) []arrow.Field {
	dressed := make([]arrow.Field, len(fields))
	for i, at := range rng.Perm(len(fields)) {
		dressed[at] = Field(fields[i].Name, dressType(rng, fields[i].Type, column(tuples, i)))
	}
	return dressed
}

func dressType(rng *rand.Rand, t arrow.DataType, values []any) arrow.DataType {
	dressed := t
	switch t := t.(type) {
	case *arrow.StringType:
		dressed = pick[arrow.DataType](rng, t, arrow.BinaryTypes.LargeString, arrow.BinaryTypes.StringView)
	case *arrow.BinaryType:
		dressed = pick[arrow.DataType](rng, t, arrow.BinaryTypes.LargeBinary, arrow.BinaryTypes.BinaryView)
	case *arrow.StructType:
		dressed = arrow.StructOf(dressFields(rng, t.Fields(), values)...)
	case *arrow.MapType:
		entries, _ := flatten(values)
		key := pick[arrow.DataType](rng, t.KeyType(), arrow.BinaryTypes.LargeString)
		dressed = arrow.MapOf(key, dressType(rng, t.ItemType(), column(entries, 1)))
	case *arrow.ListType:
		elements, lengths := flatten(values)
		element := dressType(rng, t.Elem(), elements)
		dressed = pick[arrow.DataType](rng, arrow.ListOf(element), arrow.LargeListOf(element),
			arrow.ListViewOf(element), arrow.LargeListViewOf(element))
		lengths = slices.Compact(lengths)
		if len(lengths) == 1 && lengths[0] > 0 && rng.IntN(4) > 0 {
			dressed = arrow.FixedSizeListOf(int32(lengths[0]), element)
		}
	}
	if rng.IntN(4) > 0 {
		return dressed
	}
	index := pick(rng, arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Uint32, arrow.PrimitiveTypes.Int64)
	if len(values) < 128 {
		index = pick(rng, index, arrow.PrimitiveTypes.Int16, arrow.PrimitiveTypes.Uint16)
	}
	return &arrow.DictionaryType{IndexType: index, ValueType: dressed}
}

// flatten returns the elements and the lengths of the lists that are not null.
func flatten(lists []any) (elements []any, lengths []int) {
	for _, list := range lists {
		if items, ok := list.([]any); ok {
			elements, lengths = append(elements, items...), append(lengths, len(items))
		}
	}
	return elements, lengths
}
