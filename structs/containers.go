package structs

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// pointerCodec stores what a pointer points to, or null.
type pointerCodec struct {
	inner   codec
	element reflect.Type
}

func newPointerCodec(t reflect.Type, at site) (codec, error) {
	inner, err := newCodec(t.Elem(), at)
	return &pointerCodec{inner: inner, element: t.Elem()}, err
}

func (c *pointerCodec) dataType() arrow.DataType { return c.inner.dataType() }

func (c *pointerCodec) newColumn() column {
	return &optionalColumn{c.inner.newColumn(), func(value unsafe.Pointer) unsafe.Pointer {
		return *(*unsafe.Pointer)(value)
	}}
}

func (c *pointerCodec) newReader(stored arrow.Array) (reader, error) {
	read, err := c.inner.newReader(stored)
	return func(row int, into unsafe.Pointer) error {
		element := reflect.New(c.element).UnsafePointer()
		*(*unsafe.Pointer)(into) = element
		return read(row, element)
	}, err
}

// optionalColumn holds values that may be absent.
type optionalColumn struct {
	column
	// content returns nil for an absent value.
	content func(value unsafe.Pointer) unsafe.Pointer
}

func (c *optionalColumn) add(value unsafe.Pointer) error {
	content := c.content(value)
	if content == nil {
		c.addNull()
		return nil
	}
	return c.column.add(content)
}

// nullableCodec stores the first field of a struct whose second one, Valid, is true.
type nullableCodec struct {
	inner       codec
	validOffset uintptr
}

func newNullableCodec(t reflect.Type, at site) (codec, error) {
	inner, err := newCodec(t.Field(0).Type, at)
	return &nullableCodec{inner: inner, validOffset: t.Field(1).Offset}, err
}

func (c *nullableCodec) dataType() arrow.DataType { return c.inner.dataType() }

func (c *nullableCodec) valid(value unsafe.Pointer) *bool {
	return (*bool)(unsafe.Add(value, c.validOffset))
}

func (c *nullableCodec) newColumn() column {
	return &optionalColumn{c.inner.newColumn(), func(value unsafe.Pointer) unsafe.Pointer {
		if !*c.valid(value) {
			return nil
		}
		return value
	}}
}

func (c *nullableCodec) newReader(stored arrow.Array) (reader, error) {
	read, err := c.inner.newReader(stored)
	return func(row int, into unsafe.Pointer) error {
		*c.valid(into) = true
		return read(row, into)
	}, err
}

// listColumn holds slices or maps.
type listColumn struct {
	offsets
	typ      arrow.DataType
	goType   reflect.Type
	elements column
	// addElements adds those of a slice or a map that is not nil.
	addElements func(value reflect.Value) error
}

func (c *listColumn) add(value unsafe.Pointer) error {
	list := reflect.NewAt(c.goType, value).Elem()
	if list.IsNil() {
		c.addNull()
		return nil
	}
	if err := c.addElements(list); err != nil {
		return err
	}
	return c.endRow(c.last() + list.Len())
}

func (c *listColumn) truncate(rows int) {
	c.offsets.truncate(rows)
	c.elements.truncate(c.last())
}

func (c *listColumn) bytes() int            { return c.offsets.bytes() + c.elements.bytes() }
func (c *listColumn) take() arrow.ArrayData { return c.newData(c.typ, nil, c.elements.take()) }

type sliceCodec struct {
	goType  reflect.Type
	element codec
}

func newSliceCodec(t reflect.Type, at site) (codec, error) {
	element, err := newCodec(t.Elem(), at)
	return sliceCodec{goType: t, element: element}, err
}

func (c sliceCodec) dataType() arrow.DataType { return arrow.ListOf(c.element.dataType()) }

func (c sliceCodec) newColumn() column {
	elements, size := c.element.newColumn(), c.goType.Elem().Size()
	addElements := func(slice reflect.Value) error {
		for i := range uintptr(slice.Len()) {
			if err := elements.add(unsafe.Add(slice.UnsafePointer(), i*size)); err != nil {
				return err
			}
		}
		return nil
	}
	return &listColumn{newOffsets(), c.dataType(), c.goType, elements, addElements}
}

func (c sliceCodec) newReader(stored arrow.Array) (reader, error) {
	lists, ok := stored.(*array.List)
	if !ok {
		return nil, mismatch(stored, "a slice")
	}
	read, err := readerOf(c.element, lists.ListValues())
	return func(row int, into unsafe.Pointer) error {
		first, end := lists.ValueOffsets(row)
		slice := reflect.MakeSlice(c.goType, int(end-first), int(end-first))
		reflect.NewAt(c.goType, into).Elem().Set(slice)
		for i := range slice.Len() {
			if err := read(int(first)+i, slice.Index(i).Addr().UnsafePointer()); err != nil {
				return err
			}
		}
		return nil
	}, err
}

type mapCodec struct {
	goType reflect.Type
	// entry is the codec of entryType, a struct of a key and its value.
	entry     *structCodec
	entryType reflect.Type
}

func newMapCodec(t reflect.Type, at site) (codec, error) {
	key, err := newCodec(t.Key(), site{})
	if err != nil || key.dataType().ID() != arrow.STRING || t.Key().Kind() == reflect.Pointer {
		return nil, fmt.Errorf("the keys of %s are not of type string", t)
	}
	value, err := newCodec(t.Elem(), at)
	if err != nil {
		return nil, err
	}
	entryType := reflect.StructOf([]reflect.StructField{{Name: "Key", Type: t.Key()}, {Name: "Value", Type: t.Elem()}})
	entry := &structCodec{members: []member{
		{name: "key", codec: key, required: true},
		{name: "value", codec: value, offset: entryType.Field(1).Offset},
	}}
	return mapCodec{goType: t, entry: entry, entryType: entryType}, nil
}

func (c mapCodec) dataType() arrow.DataType {
	return arrow.MapOf(arrow.BinaryTypes.String, c.entry.members[1].codec.dataType())
}

func (c mapCodec) newColumn() column {
	entries, entry := c.entry.newColumn(), reflect.New(c.entryType).Elem()
	addElements := func(m reflect.Value) error {
		// In order of their keys, equal maps are equal in the table.
		keys := m.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, key := range keys {
			entry.Field(0).Set(key)
			entry.Field(1).Set(m.MapIndex(key))
			if err := entries.add(entry.Addr().UnsafePointer()); err != nil {
				return err
			}
		}
		return nil
	}
	return &listColumn{newOffsets(), c.dataType(), c.goType, entries, addElements}
}

func (c mapCodec) newReader(stored arrow.Array) (reader, error) {
	maps, ok := stored.(*array.Map)
	if !ok {
		return nil, mismatch(stored, "a map")
	}
	read, err := c.entry.readerAt(maps.ListValues().(*array.Struct), []int{0, 1})
	return func(row int, into unsafe.Pointer) error {
		first, end := maps.ValueOffsets(row)
		m := reflect.MakeMapWithSize(c.goType, int(end-first))
		reflect.NewAt(c.goType, into).Elem().Set(m)
		for i := first; i < end; i++ {
			entry := reflect.New(c.entryType)
			if err := read(int(i), entry.UnsafePointer()); err != nil {
				return err
			}
			m.SetMapIndex(entry.Elem().Field(0), entry.Elem().Field(1))
		}
		return nil
	}, err
}
