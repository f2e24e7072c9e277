package structs

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/names"
)

// structCodec stores a row, or a struct within one.
type structCodec struct{ members []member }

// member is a field that is stored. Those of embedded structs count as the outer one's.
type member struct {
	name     string
	offset   uintptr
	goType   reflect.Type
	codec    codec
	required bool
}

func newStructCodec(t reflect.Type, at site) (*structCodec, error) {
	c := new(structCodec)
	if err := c.addMembers(t, 0, at); err != nil {
		return nil, err
	}
	if len(c.members) == 0 {
		return nil, fmt.Errorf("%s has no exported field: give it the methods MarshalText and UnmarshalText", t)
	}
	return c, nil
}

func (c *structCodec) addMembers(t reflect.Type, offset uintptr, at site) error {
	for f := range t.Fields() {
		_, tagged := f.Tag.Lookup("arrow")
		var err error
		switch {
		case isSkipped(f) || (!f.IsExported() && !f.Anonymous):
		case isEmbeddedValue(f):
			err = inField(f.Name, errEmbedding)
		case f.Anonymous && !tagged:
			err = c.addMembers(f.Type, offset+f.Offset, at)
		default:
			err = c.addMember(f, offset, at)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *structCodec) addMember(f reflect.StructField, offset uintptr, at site) error {
	name, asked, err := parseTag(f)
	if err != nil {
		return inField(f.Name, err)
	}
	if slices.ContainsFunc(c.members, func(m member) bool { return m.name == name }) {
		return fmt.Errorf("two fields are named %q", name)
	}
	fieldCodec, err := newCodec(f.Type, site{asked: asked, outer: at.outer})
	if err == nil && asked != nil && !holds(fieldCodec.dataType(), asked) {
		err = fmt.Errorf("%s cannot be stored as a %s", f.Type, asked)
	}
	if err != nil {
		return inField(name, err)
	}
	c.members = append(c.members, member{name: name, offset: offset + f.Offset, goType: f.Type, codec: fieldCodec})
	return nil
}

// holds reports whether a type is another one, or lists or maps of it.
func holds(t, inner arrow.DataType) bool {
	switch t := t.(type) {
	case *arrow.MapType:
		return holds(t.ItemType(), inner)
	case *arrow.ListType:
		return holds(t.Elem(), inner)
	}
	return arrow.TypeEqual(t, inner)
}

func (c *structCodec) fields() []arrow.Field {
	fields := make([]arrow.Field, len(c.members))
	for i, m := range c.members {
		fields[i] = arrow.Field{Name: m.name, Type: m.codec.dataType(), Nullable: !m.required}
	}
	return fields
}

func (c *structCodec) schema() *arrow.Schema    { return arrow.NewSchema(c.fields(), nil) }
func (c *structCodec) dataType() arrow.DataType { return arrow.StructOf(c.fields()...) }

// find returns the members along one of the table's dotted paths, or nil.
func (c *structCodec) find(path string) []*member {
	var steps []*member
	for name := range strings.SplitSeq(path, ".") {
		if c == nil {
			return nil
		}
		matches := names.Given([]string{name}).Match(names.Of(c.fields()))
		found := slices.Index(matches, 0)
		if found < 0 {
			return nil
		}
		steps = append(steps, &c.members[found])
		inner := c.members[found].codec
		if pointer, ok := inner.(*pointerCodec); ok {
			inner = pointer.inner
		}
		c, _ = inner.(*structCodec)
	}
	return steps
}

func (c *structCodec) newColumn() column { return c.newStructColumn() }

func (c *structCodec) newStructColumn() *structColumn {
	s := &structColumn{typ: c.dataType()}
	for _, m := range c.members {
		s.children = append(s.children, child{name: m.name, offset: m.offset, column: m.codec.newColumn()})
	}
	return s
}

type structColumn struct {
	typ      arrow.DataType
	children []child
	rows     int
	nulls    nulls
}

type child struct {
	name   string
	offset uintptr
	column column
}

func (s *structColumn) add(value unsafe.Pointer) error {
	for i := range s.children {
		c := &s.children[i]
		if err := c.column.add(unsafe.Add(value, c.offset)); err != nil {
			return inField(c.name, err)
		}
	}
	s.rows++
	return nil
}

func (s *structColumn) addNull() {
	for _, c := range s.children {
		c.column.addNull()
	}
	s.nulls = append(s.nulls, s.rows)
	s.rows++
}

func (s *structColumn) truncate(rows int) {
	for _, c := range s.children {
		c.column.truncate(rows)
	}
	s.rows = rows
	s.nulls.truncate(rows)
}

func (s *structColumn) bytes() int {
	total := 0
	for i := range s.children {
		total += s.children[i].column.bytes()
	}
	return total
}

func (s *structColumn) take() arrow.ArrayData {
	children := make([]arrow.ArrayData, len(s.children))
	for i, c := range s.children {
		children[i] = c.column.take()
	}
	rows := s.rows
	s.rows = 0
	return s.nulls.newData(s.typ, rows, nil, children...)
}

// positionsIn returns, for each member, the position of its stored field or names.None.
func (c *structCodec) positionsIn(stored arrow.DataType) []int {
	return names.Fields(stored).Match(names.Of(c.fields()))
}

func (c *structCodec) newReader(stored arrow.Array) (reader, error) {
	values, ok := stored.(*array.Struct)
	if !ok {
		return nil, mismatch(stored, "a struct")
	}
	positions := c.positionsIn(values.DataType())
	if i := slices.Index(positions, names.None); i >= 0 {
		return nil, fmt.Errorf("it has no field %q", c.members[i].name)
	}
	return c.readerAt(values, positions)
}

// readerAt reads each member from the stored field at its position, if it has one.
func (c *structCodec) readerAt(stored *array.Struct, positions []int) (reader, error) {
	var members []member
	var readers []reader
	for i, m := range c.members {
		if positions[i] == names.None {
			continue
		}
		read, err := readerOf(m.codec, stored.Field(positions[i]))
		if err != nil {
			return nil, inField(m.name, err)
		}
		members = append(members, m)
		readers = append(readers, read)
	}
	return func(row int, into unsafe.Pointer) error {
		for i, read := range readers {
			if err := read(row, unsafe.Add(into, members[i].offset)); err != nil {
				return inField(members[i].name, err)
			}
		}
		return nil
	}, nil
}
