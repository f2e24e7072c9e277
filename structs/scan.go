package structs

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/array/arreflect"

	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/table"
)

// Scan is Table.Scan into structs. It reads the columns that T has fields for,
// all of which must exist, or else only opts.Columns. A null leaves its field
// zero. An error is the last thing yielded.
func Scan[T any](ctx context.Context, t *table.Table, opts *table.ScanOptions) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for rows, err := range scanBatches[T](ctx, t, opts) {
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, row := range rows {
				if !yield(row, nil) {
					return
				}
			}
		}
	}
}

func scanBatches[T any](ctx context.Context, t *table.Table, opts *table.ScanOptions) iter.Seq2[[]T, error] {
	fields, err := Schema[T]()
	if err != nil {
		return func(yield func([]T, error) bool) { yield(nil, err) }
	}
	return convertAll(read(ctx, t, fields, opts), func(b arrow.RecordBatch) ([]T, error) {
		defer b.Release()
		stored := array.RecordToStructArray(b)
		defer stored.Release()
		data, err := viewMembers(stored.Data(), arrow.StructOf(fields.Fields()...))
		if err != nil {
			return nil, fmt.Errorf("scan into %T: %w", *new(T), err)
		}
		defer data.Release()
		rows := array.NewStructData(data)
		defer rows.Release()
		return arreflect.ToSlice[T](rows)
	})
}

// read yields batches that the receiver releases.
func read(ctx context.Context, t *table.Table, fields *arrow.Schema, opts *table.ScanOptions) iter.Seq2[arrow.RecordBatch, error] {
	var o table.ScanOptions
	if opts != nil {
		o = *opts
	}
	if len(o.Columns) == 0 {
		o.Columns = nil
		for _, f := range fields.Fields() {
			if f.Name != schema.IsDeleted { // false in every stored row
				o.Columns = append(o.Columns, f.Name)
			}
		}
	}
	return func(yield func(arrow.RecordBatch, error) bool) {
		reader, err := t.Scan(ctx, &o)
		if err != nil {
			yield(nil, err)
			return
		}
		defer reader.Release()
		for reader.Next() {
			if reader.RecordBatch().Retain(); !yield(reader.RecordBatch(), nil) {
				return
			}
		}
		if err := reader.Err(); err != nil {
			yield(nil, err)
		}
	}
}

// viewAs prepares stored values for fields whose own type is want. Tables have
// no unsigned types, and arreflect would ignore a decimal's scale and round a double.
func viewAs(data arrow.ArrayData, want arrow.DataType) (arrow.ArrayData, error) {
	if dictionary, ok := want.(*arrow.DictionaryType); ok {
		want = dictionary.ValueType
	}
	t := data.DataType()
	if nested, ok := want.(arrow.NestedType); ok && arrow.IsNested(t.ID()) {
		if name, lacks := missingField(t, want); lacks {
			return nil, fmt.Errorf("it has no field %q", name)
		}
		return viewMembers(data, nested)
	}
	switch {
	case t.ID() == arrow.FLOAT64 && want.ID() == arrow.FLOAT32:
		return nil, fmt.Errorf("it is a %s, which a float32 would round", t)
	case t.ID() == arrow.DECIMAL128 && want.ID() == t.ID() && scale(want) != scale(t):
		return nil, fmt.Errorf("it is a %s, and the field's decimal tag has scale %d", t, scale(want))
	case t.ID() == arrow.INT32 && arrow.IsUnsignedInteger(want.ID()):
		return unsigned[int32](data, arrow.PrimitiveTypes.Uint32)
	case t.ID() == arrow.INT64 && arrow.IsUnsignedInteger(want.ID()):
		return unsigned[int64](data, arrow.PrimitiveTypes.Uint64)
	}
	data.Retain()
	return data, nil
}

// missingField finds a struct's field that arreflect would leave zero.
func missingField(stored, want arrow.DataType) (string, bool) {
	members, ok := stored.(*arrow.StructType)
	if !ok || want.ID() != arrow.STRUCT {
		return "", false
	}
	for _, f := range want.(*arrow.StructType).Fields() {
		if _, found := members.FieldIdx(f.Name); !found {
			return f.Name, true
		}
	}
	return "", false
}

func scale(t arrow.DataType) int32 { return t.(arrow.DecimalType).GetScale() }

func viewMembers(data arrow.ArrayData, want arrow.NestedType) (arrow.ArrayData, error) {
	t := data.DataType()
	members, wanted, children := t.(arrow.NestedType).Fields(), want.Fields(), slices.Clone(data.Children())
	for i, member := range members {
		j := 0 // a list or a map has one member, under any name
		if t.ID() == arrow.STRUCT {
			j = slices.IndexFunc(wanted, func(f arrow.Field) bool { return f.Name == member.Name })
		}
		if j < 0 {
			continue
		}
		child, err := viewAs(children[i], wanted[j].Type)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", member.Name, err)
		}
		defer child.Release()
		children[i] = child
	}
	return withChildren(data, children), nil
}

func unsigned[T int32 | int64](data arrow.ArrayData, t arrow.DataType) (arrow.ArrayData, error) {
	values := array.MakeFromData(data)
	defer values.Release()
	for i, v := range arrow.GetValues[T](data, 1) {
		if v < 0 && values.IsValid(i) {
			return nil, fmt.Errorf("%d does not fit an unsigned field", v)
		}
	}
	return array.NewData(t, data.Len(), data.Buffers(), nil, data.NullN(), data.Offset()), nil
}
