package schema

import (
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/names"
)

// FieldIDKey is the metadata key under which WithIDs gives a field's id.
const FieldIDKey = "PARQUET:field_id"

// The names of the fields inside lists and maps, as in Parquet.
const (
	elementName = "element"
	keyName     = "key"
	valueName   = "value"
)

// field is a column, a struct's field, a list's element, or a map's key or value.
// The root of a schema is a struct without a name. A field that is part of a
// Schema never changes: a change makes new fields on the way to the root.
type field struct {
	name string
	// id is 0 until newSchema numbers the field.
	id       int
	nullable bool

	// flat is the type of a field without children. Any other field has a kind:
	// arrow.STRUCT, arrow.LIST or arrow.MAP.
	flat     arrow.DataType
	kind     arrow.Type
	children []*field

	// header is the name that the field first came under.
	header string
	// headerUnknown is set on a column that was made without a record of its header.
	headerUnknown bool
	// untyped is set on a string that only stands in for the type of values to come.
	untyped bool
	// given is the name of an input's field, as the input spells it.
	given string
}

func (f *field) asStruct(children []*field) *field { return f.withChildren(arrow.STRUCT, children...) }

func (f *field) asList(element *field) *field { return f.withChildren(arrow.LIST, element) }

func (f *field) asMap(value *field) *field {
	return f.withChildren(arrow.MAP, &field{name: keyName, header: keyName, flat: arrow.BinaryTypes.String}, value)
}

// withChildren returns f itself if it has those children already.
func (f *field) withChildren(kind arrow.Type, children ...*field) *field {
	if f.kind == kind && slices.Equal(f.children, children) {
		return f
	}
	changed := *f
	changed.kind = kind
	changed.children = children
	return &changed
}

// inner returns a list's element or a map's value.
func (f *field) inner() *field { return f.children[len(f.children)-1] }

func (f *field) withInner(inner *field) *field {
	children := slices.Clone(f.children)
	children[len(children)-1] = inner
	return f.withChildren(f.kind, children...)
}

// withTypeOf returns f with another field's type. It keeps its id only if the
// files that hold it can be read in that type.
func (f *field) withTypeOf(other *field) *field {
	changed := *f
	changed.flat = other.flat
	changed.kind = other.kind
	changed.children = other.children
	changed.untyped = other.untyped
	if !readsAs(f.flat, other.flat) {
		changed.id = 0
	}
	if changed.id != 0 && f.untyped == other.untyped && arrow.TypeEqual(f.flat, other.flat) {
		return f
	}
	return &changed
}

// readsAs reports whether Hudi's and Iceberg's readers all read one flat type as the other.
func readsAs(stored, wanted arrow.DataType) bool {
	if stored == nil || wanted == nil {
		return false
	}
	switch stored := stored.(type) {
	case *arrow.Decimal128Type:
		d, ok := wanted.(*arrow.Decimal128Type)
		return ok && d.Scale == stored.Scale && d.Precision >= stored.Precision
	case *arrow.Int32Type:
		return arrow.IsInteger(wanted.ID())
	case *arrow.Float32Type:
		return arrow.IsFloating(wanted.ID())
	}
	return arrow.TypeEqual(stored, wanted)
}

func (f *field) isDecimal() bool { return f.flat != nil && f.flat.ID() == arrow.DECIMAL128 }

// positions maps the names of the children to their places.
func (f *field) positions() map[string]int {
	positions := make(map[string]int, len(f.children))
	for i, child := range f.children {
		positions[child.name] = i
	}
	return positions
}

// walk visits every field below f, each before its children.
func (f *field) walk(path string, visit func(path string, f *field)) {
	for _, child := range f.children {
		childPath := join(path, child.name)
		visit(childPath, child)
		child.walk(childPath, visit)
	}
}

// numbered returns a copy in which every field below f has an id.
func (f *field) numbered(lastID *int) *field {
	result := *f
	result.children = make([]*field, len(f.children))
	for i, child := range f.children {
		id := child.id
		if id == 0 {
			*lastID++
			id = *lastID
		}
		result.children[i] = child.numbered(lastID)
		result.children[i].id = id
	}
	return &result
}

// sameColumns compares names, types and order and, if asked, ids.
func (f *field) sameColumns(other *field, byID bool) bool {
	if f.name != other.name || f.nullable != other.nullable || f.kind != other.kind || byID && f.id != other.id {
		return false
	}
	if f.flat != nil {
		return arrow.TypeEqual(f.flat, other.flat)
	}
	return slices.EqualFunc(f.children, other.children, func(a, b *field) bool { return a.sameColumns(b, byID) })
}

// extends reports whether f has every field of earlier, under its name and id.
func (f *field) extends(earlier *field) bool {
	positions := f.positions()
	for _, old := range earlier.children {
		i, found := positions[old.name]
		if !found || f.children[i].id != old.id || !f.children[i].extends(old) {
			return false
		}
	}
	return true
}

// marks gives the Arrow metadata of a field.
type marks func(*field) arrow.Metadata

func noMarks(*field) arrow.Metadata { return arrow.Metadata{} }

func idMarks(f *field) arrow.Metadata {
	return arrow.NewMetadata([]string{FieldIDKey}, []string{strconv.Itoa(f.id)})
}

func nameMarks(f *field) arrow.Metadata {
	var keys, values []string
	if f.header != f.name {
		keys = append(keys, names.HeaderKey)
		values = append(values, f.header)
	}
	if f.innermost().untyped {
		keys = append(keys, names.UntypedKey)
		values = append(values, "true")
	}
	if keys == nil {
		return arrow.Metadata{}
	}
	return arrow.NewMetadata(keys, values)
}

// innermost looks through lists and maps.
func (f *field) innermost() *field {
	for f.kind == arrow.LIST || f.kind == arrow.MAP {
		f = f.inner()
	}
	return f
}

// table returns a root as the Arrow schema that users see.
func (f *field) table() *arrow.Schema {
	var unknown []string
	for _, column := range f.children {
		if column.headerUnknown {
			unknown = append(unknown, column.name)
		}
	}
	if unknown == nil {
		return arrow.NewSchema(arrowFields(f.children, nameMarks), nil)
	}
	metadata := arrow.NewMetadata([]string{names.UnknownHeadersKey}, []string{strings.Join(unknown, ",")})
	return arrow.NewSchema(arrowFields(f.children, nameMarks), &metadata)
}

func arrowFields(fields []*field, mark marks) []arrow.Field {
	result := make([]arrow.Field, len(fields))
	for i, f := range fields {
		result[i] = arrow.Field{Name: f.name, Type: f.dataType(mark), Nullable: f.nullable, Metadata: mark(f)}
	}
	return result
}

func (f *field) dataType(mark marks) arrow.DataType {
	children := arrowFields(f.children, mark)
	switch f.kind {
	case arrow.STRUCT:
		return arrow.StructOf(children...)
	case arrow.LIST:
		return arrow.ListOfField(children[0])
	case arrow.MAP:
		return arrow.MapOfFields(children[0], children[1])
	}
	return f.flat
}
