package structs

import (
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/array/arreflect"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// toBatch converts rows on the Go heap, where nothing needs a release.
func toBatch[T any](rows []T) (arrow.RecordBatch, error) {
	converted, err := arreflect.FromSlice(rows, memory.DefaultAllocator)
	if err != nil {
		return nil, err
	}
	data, err := fillTimes(converted.Data(), reflect.TypeFor[T](), elements(slices.Values([]reflect.Value{reflect.ValueOf(rows)})))
	if err != nil {
		return nil, err
	}
	return array.RecordFromStructArray(array.NewStructData(data), nil), nil
}

// isGap finds where arreflect v18.9 has taken a time.Time, or a decimal without
// a tag, for a struct with no fields.
func isGap(t arrow.DataType) bool {
	members, ok := t.(*arrow.StructType)
	return ok && members.NumFields() == 0
}

func hasGap(t arrow.DataType) bool {
	nested, ok := t.(arrow.NestedType)
	return isGap(t) || ok && slices.ContainsFunc(nested.Fields(), func(f arrow.Field) bool { return hasGap(f.Type) })
}

// fillTimes puts timestamps in the gaps of an array that was made from values of
// type t. An invalid value stands for a slot below a null.
func fillTimes(data arrow.ArrayData, t reflect.Type, values iter.Seq[reflect.Value]) (_ arrow.ArrayData, err error) {
	switch {
	case !hasGap(data.DataType()):
		return data, nil
	case t.Kind() == reflect.Pointer:
		return fillTimes(data, t.Elem(), mapValid(values, reflect.Value.Elem))
	case t == reflect.TypeFor[time.Time]():
		return timestamps(values)
	case isGap(data.DataType()):
		return nil, errors.New("a decimal must be a struct's field with a tag such as `arrow:\"total,decimal(12,2)\"`")
	case t.Kind() == reflect.Map:
		return nil, errors.New("a map cannot hold a timestamp or a decimal without a tag: use a slice of structs")
	case t.Kind() == reflect.Slice:
		child, err := fillTimes(data.Children()[0], t.Elem(), elements(values))
		if err != nil {
			return nil, err
		}
		return withChildren(data, []arrow.ArrayData{child}), nil
	}
	children := slices.Clone(data.Children())
	for _, f := range columnsOf(t) {
		i, _ := data.DataType().(*arrow.StructType).FieldIdx(f.Name)
		field := func(v reflect.Value) reflect.Value { return v.FieldByIndex(f.Index) }
		if children[i], err = fillTimes(children[i], f.Type, mapValid(values, field)); err != nil {
			return nil, fmt.Errorf("field %q: %w", f.Name, err)
		}
	}
	return withChildren(data, children), nil
}

func mapValid(values iter.Seq[reflect.Value], step func(reflect.Value) reflect.Value) iter.Seq[reflect.Value] {
	return func(yield func(reflect.Value) bool) {
		values(func(v reflect.Value) bool {
			if v.IsValid() {
				v = step(v)
			}
			return yield(v)
		})
	}
}

func elements(lists iter.Seq[reflect.Value]) iter.Seq[reflect.Value] {
	return func(yield func(reflect.Value) bool) {
		for list := range lists {
			for i := 0; list.IsValid() && i < list.Len(); i++ {
				if !yield(list.Index(i)) {
					return
				}
			}
		}
	}
}

func timestamps(values iter.Seq[reflect.Value]) (arrow.ArrayData, error) {
	b := array.NewTimestampBuilder(memory.DefaultAllocator, arrow.FixedWidthTypes.Timestamp_us.(*arrow.TimestampType))
	for v := range values {
		if !v.IsValid() {
			b.AppendNull()
			continue
		}
		at, _ := reflect.TypeAssert[time.Time](v)
		if !time.UnixMicro(at.UnixMicro()).Equal(at) {
			return nil, fmt.Errorf("%s does not fit a count of microseconds: use Truncate(time.Microsecond)", at.Format(time.RFC3339Nano))
		}
		b.Append(arrow.Timestamp(at.UnixMicro()))
	}
	return b.NewArray().Data(), nil
}

// withChildren returns a struct, list or map array with other members.
func withChildren(data arrow.ArrayData, children []arrow.ArrayData) arrow.ArrayData {
	t := data.DataType()
	members := t.(arrow.NestedType).Fields()
	for i, child := range children {
		members[i].Type = child.DataType()
	}
	switch t.ID() {
	case arrow.STRUCT:
		t = arrow.StructOf(members...)
	case arrow.LIST:
		t = arrow.ListOfField(members[0])
	case arrow.LARGE_LIST:
		t = arrow.LargeListOfField(members[0])
	case arrow.LIST_VIEW:
		t = arrow.ListViewOfField(members[0])
	case arrow.MAP:
		entry := members[0].Type.(*arrow.StructType)
		t = arrow.MapOf(entry.Field(0).Type, entry.Field(1).Type)
	}
	return array.NewData(t, data.Len(), data.Buffers(), children, data.NullN(), data.Offset())
}
