package testrows

import (
	"math/rand/v2"
	"reflect"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Batch builds a batch, which the caller releases. Besides the canonical types
// it takes any flat type whose values are given in that type's own Go form.
func Batch(mem memory.Allocator, s *arrow.Schema, rows []Row) arrow.RecordBatch {
	return builder{mem: mem}.batch(s, s, rows)
}

// Reader returns the rows in batches of at most batchRows.
func Reader(mem memory.Allocator, s *arrow.Schema, rows []Row, batchRows int) array.RecordReader {
	return builder{mem: mem}.reader(s, s, rows, batchRows)
}

// builder makes arrays of any layout. With a generator it slices them at every
// level and hides values under their nulls.
type builder struct {
	mem memory.Allocator
	rng *rand.Rand
}

func (b builder) reader(plain, dressed *arrow.Schema, rows []Row, batchRows int) array.RecordReader {
	return array.ReaderFromIter(dressed, func(yield func(arrow.RecordBatch, error) bool) {
		for part := range slices.Chunk(rows, batchRows) {
			if !yield(b.batch(plain, dressed, part), nil) {
				return
			}
		}
	})
}

func (b builder) batch(plain, dressed *arrow.Schema, rows []Row) arrow.RecordBatch {
	columns := make([]arrow.Array, dressed.NumFields())
	for i, f := range dressed.Fields() {
		at := plain.FieldIndices(f.Name)[0]
		data := b.sliced(plain.Field(at).Type, f.Type, column(rows, at))
		columns[i] = array.MakeFromData(data)
		data.Release()
		defer columns[i].Release()
	}
	return array.NewRecordBatch(dressed, columns, int64(len(rows)))
}

// column returns item i of each tuple, or nil for a tuple that is nil.
func column[T any](tuples []T, i int) []any {
	values := make([]any, len(tuples))
	for k, tuple := range tuples {
		if items, ok := any(tuple).([]any); ok {
			values[k] = items[i]
		}
	}
	return values
}

func (b builder) sliced(plain, t arrow.DataType, values []any) arrow.ArrayData {
	if b.rng == nil || len(values) == 0 || b.rng.IntN(2) == 0 {
		return b.array(plain, t, values)
	}
	pad := make([]any, 1+b.rng.IntN(11))
	for i := range pad {
		pad[i] = pick(b.rng, values...)
	}
	whole := b.array(plain, t, slices.Concat(pad, values, pad))
	defer whole.Release()
	return array.NewSliceData(whole, int64(len(pad)), int64(len(pad)+len(values)))
}

func (b builder) array(plain, t arrow.DataType, values []any) arrow.ArrayData {
	switch t := t.(type) {
	case *arrow.DictionaryType:
		return b.dictionary(plain, t, values)
	case *arrow.StructType:
		shown := b.withHidden(values)
		children := make([]arrow.ArrayData, t.NumFields())
		for i, f := range t.Fields() {
			at, _ := plain.(*arrow.StructType).FieldIdx(f.Name)
			children[i] = b.sliced(plain.(*arrow.StructType).Field(at).Type, f.Type, column(shown, at))
		}
		return nest(t, values, nil, children...)
	case arrow.ListLikeType:
		return b.list(plain.(arrow.ListLikeType).Elem(), t, values)
	}
	flat := array.NewBuilder(b.mem, t)
	defer flat.Release()
	add := reflect.ValueOf(flat).MethodByName("Append")
	for _, v := range values {
		if v == nil {
			flat.AppendNull()
		} else {
			add.Call([]reflect.Value{reflect.ValueOf(v).Convert(add.Type().In(0))})
		}
	}
	a := flat.NewArray()
	defer a.Release()
	a.Data().Retain()
	return a.Data()
}

// withHidden replaces some nulls by other values, to lie under the null slots.
func (b builder) withHidden(values []any) []any {
	shown := slices.Clone(values)
	for i, v := range values {
		if v == nil && b.rng != nil && b.rng.IntN(2) == 0 {
			shown[i] = pick(b.rng, values...)
		}
	}
	return shown
}

func (b builder) list(element arrow.DataType, t arrow.ListLikeType, values []any) arrow.ArrayData {
	var elements []any
	offsets := []int64{0}
	for _, v := range b.withHidden(values) {
		items, _ := v.([]any)
		if fixed, ok := t.(*arrow.FixedSizeListType); ok && v == nil {
			items = make([]any, fixed.Len())
		}
		elements = append(elements, items...)
		offsets = append(offsets, int64(len(elements)))
	}
	var child arrow.ArrayData
	if m, ok := t.(*arrow.MapType); ok {
		// arrow-go rejects entries and keys whose null count is not yet known, as after a slice.
		entry := element.(*arrow.StructType)
		keys := b.array(nil, m.KeyType(), column(elements, 0))
		items := b.sliced(entry.Field(1).Type, m.ItemType(), column(elements, 1))
		child = nest(m.Elem(), elements, nil, keys, items)
	} else {
		child = b.sliced(element, t.Elem(), elements)
	}
	sizes := make([]int64, len(values))
	for i := range sizes {
		sizes[i] = offsets[i+1] - offsets[i]
	}
	switch t.ID() {
	case arrow.FIXED_SIZE_LIST:
		return nest(t, values, nil, child)
	case arrow.LARGE_LIST:
		return nest(t, values, [][]byte{arrow.GetBytes(offsets)}, child)
	case arrow.LARGE_LIST_VIEW:
		return nest(t, values, [][]byte{arrow.GetBytes(offsets), arrow.GetBytes(sizes)}, child)
	case arrow.LIST_VIEW:
		return nest(t, values, [][]byte{narrow(offsets), narrow(sizes)}, child)
	}
	return nest(t, values, [][]byte{narrow(offsets)}, child)
}

func narrow(wide []int64) []byte {
	small := make([]int32, len(wide))
	for i, v := range wide {
		small[i] = int32(v)
	}
	return arrow.GetBytes(small)
}

// nest takes over the children.
func nest(t arrow.DataType, values []any, buffers [][]byte, children ...arrow.ArrayData) arrow.ArrayData {
	valid, nulls := make([]byte, (len(values)+7)/8), 0
	for i, v := range values {
		bitutil.SetBitTo(valid, i, v != nil)
		if v == nil {
			nulls++
		}
	}
	all := []*memory.Buffer{memory.NewBufferBytes(valid)}
	for _, buffer := range buffers {
		all = append(all, memory.NewBufferBytes(buffer))
	}
	for _, child := range children {
		defer child.Release()
	}
	return array.NewData(t, len(values), all, children, nulls, 0)
}

func (b builder) dictionary(plain arrow.DataType, t *arrow.DictionaryType, values []any) arrow.ArrayData {
	var entries []any
	indices, position := make([]any, len(values)), map[string]int{}
	// A null is either a null index or a null entry.
	nullEntry := b.rng != nil && b.rng.IntN(2) == 0
	for i, v := range values {
		if v == nil && !nullEntry {
			continue
		}
		text := Text(v)
		if _, ok := position[text]; !ok {
			position[text], entries = len(entries), append(entries, v)
		}
		indices[i] = position[text]
	}
	index, dictionary := b.array(nil, t.IndexType, indices), b.sliced(plain, t.ValueType, entries)
	defer index.Release()
	defer dictionary.Release()
	return array.NewDataWithDictionary(t, len(values), index.Buffers(), index.NullN(), 0, dictionary.(*array.Data))
}
