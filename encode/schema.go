package encode

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/weirlake/weir/internal/arrowutil"
)

// Schema is the Parquet form of an Arrow schema. Lists have three levels and
// decimals are always fixed-length bytes.
type Schema struct {
	Leaves   []*Leaf
	elements []format.SchemaElement
	// described and columns are as in a File of this schema.
	described []leafDescription
	columns   map[string]int
}

// Leaf is one Parquet column.
type Leaf struct {
	// Field is the index of the top-level Arrow field that holds the leaf.
	Field int
	// Path names the leaf from the root.
	Path []string

	shape
	physical format.Type
	text     bool
	steps    []step
	identity string
}

// step is one Arrow array on the way from a top-level field to a leaf.
type step struct {
	nullable bool
	repeated bool // a list or map
	child    int
}

// NewSchema maps a schema of a table's plain types.
func NewSchema(fields *arrow.Schema) (*Schema, error) {
	s := &Schema{elements: []format.SchemaElement{{Name: "schema", NumChildren: thrift.New(int32(fields.NumFields()))}}}
	for i, f := range fields.Fields() {
		if err := s.add(f.Name, f, Leaf{Field: i}); err != nil {
			return nil, err
		}
	}
	s.described = describeLeaves(s.elements)
	s.columns = columnsOf(s.described)
	for i, column := range s.described {
		s.Leaves[i].identity = column.identity
	}
	return s, nil
}

// Find returns the leaf at a path, or nil.
func (s *Schema) Find(path ...string) *Leaf {
	if i := slices.IndexFunc(s.Leaves, func(l *Leaf) bool { return slices.Equal(l.Path, path) }); i >= 0 {
		return s.Leaves[i]
	}
	return nil
}

// add appends the elements and leaves of a field whose parent is described by l.
func (s *Schema) add(name string, f arrow.Field, l Leaf) error {
	e := format.SchemaElement{Name: name, RepetitionType: thrift.New(format.Required)}
	if f.Nullable {
		e.RepetitionType.V = format.Optional
		l.maxDef++
	}
	l.Path = append(slices.Clip(l.Path), name)
	if text, ok := f.Metadata.GetValue("PARQUET:field_id"); ok {
		id, err := strconv.ParseInt(text, 10, 32)
		if err != nil {
			return fmt.Errorf("the field id of column %q: %w", f.Name, err)
		}
		e.FieldID = int32(id)
	}

	switch t := f.Type.(type) {
	case *arrow.StructType:
		e.NumChildren.Set(int32(t.NumFields()))
		s.elements = append(s.elements, e)
		return s.addChildren(t.Fields(), l, f.Nullable)
	case *arrow.MapType:
		annotate(&e, deprecated.Map, &format.MapType{})
		key, value := t.KeyField(), t.ItemField()
		key.Name, value.Name = "key", "value"
		return s.addChildren([]arrow.Field{key, value}, s.addRepeated(e, "key_value", 2, l), false)
	case *arrow.ListType:
		annotate(&e, deprecated.List, &format.ListType{})
		return s.add("element", t.ElemField(), s.addRepeated(e, "list", 1, l))
	}
	if !describePrimitive(&e, f.Type) {
		return fmt.Errorf("column %q: type %s cannot be stored", f.Name, f.Type)
	}
	l = l.below(step{nullable: f.Nullable})
	l.physical, l.width, l.text = e.Type.V, widthOf(&e), f.Type.ID() == arrow.STRING
	s.elements = append(s.elements, e)
	s.Leaves = append(s.Leaves, &l)
	return nil
}

func (s *Schema) addChildren(children []arrow.Field, l Leaf, nullable bool) error {
	for i, child := range children {
		if err := s.add(child.Name, child, l.below(step{nullable: nullable, child: i})); err != nil {
			return err
		}
	}
	return nil
}

func (s *Schema) addRepeated(outer format.SchemaElement, name string, children int32, l Leaf) Leaf {
	outer.NumChildren.Set(1)
	s.elements = append(s.elements, outer, format.SchemaElement{
		Name: name, RepetitionType: thrift.New(format.Repeated), NumChildren: thrift.New(children),
	})
	l.Path = append(slices.Clip(l.Path), name)
	l.maxDef++
	l.maxRep++
	return l.below(step{nullable: outer.RepetitionType.V == format.Optional, repeated: true})
}

func (l Leaf) below(s step) Leaf {
	l.steps = append(slices.Clip(l.steps), s)
	return l
}

func annotate(e *format.SchemaElement, converted deprecated.ConvertedType, logical format.LogicalTypeValue) {
	e.ConvertedType.Set(converted)
	e.LogicalType.Value = logical
}

var physicalTypes = map[arrow.Type]format.Type{
	arrow.BOOL: format.Boolean, arrow.INT32: format.Int32, arrow.DATE32: format.Int32,
	arrow.INT64: format.Int64, arrow.TIMESTAMP: format.Int64, arrow.FLOAT32: format.Float, arrow.FLOAT64: format.Double,
	arrow.STRING: format.ByteArray, arrow.BINARY: format.ByteArray, arrow.DECIMAL128: format.FixedLenByteArray,
}

func describePrimitive(e *format.SchemaElement, t arrow.DataType) bool {
	e.Type.V, e.Type.Valid = physicalTypes[t.ID()]
	switch t := t.(type) {
	case *arrow.StringType:
		annotate(e, deprecated.UTF8, &format.StringType{})
	case *arrow.Date32Type:
		annotate(e, deprecated.Date, &format.DateType{})
	case *arrow.TimestampType:
		zoned := t.TimeZone != ""
		annotate(e, deprecated.TimestampMicros,
			&format.TimestampType{IsAdjustedToUTC: zoned, Unit: format.TimeUnit{Value: &format.MicroSeconds{}}})
		e.ConvertedType.Valid = zoned // the converted type implies UTC
		return t.Unit == arrow.Microsecond
	case *arrow.Decimal128Type:
		annotate(e, deprecated.Decimal, &format.DecimalType{Scale: t.Scale, Precision: t.Precision})
		e.Scale.Set(t.Scale)
		e.Precision.Set(t.Precision)
		e.TypeLength.Set(int32(arrowutil.DecimalBytes(t.Precision)))
	}
	return e.Type.Valid
}

// widthOf is the size of one decoded value, or 0 for byte arrays.
func widthOf(e *format.SchemaElement) int {
	switch e.Type.V {
	case format.Boolean:
		return 1
	case format.Int32, format.Float:
		return 4
	case format.Int64, format.Double, format.Int96:
		return 8
	case format.FixedLenByteArray:
		return int(e.TypeLength.V)
	default:
		return 0
	}
}

// leafDescription is what a footer's schema says of one column.
type leafDescription struct {
	// identity is equal for two columns whose pages are interchangeable.
	identity string
	width    int
}

func describeLeaves(elements []format.SchemaElement) (leaves []leafDescription) {
	type group struct {
		identity string
		left     int32
	}
	var open []group
	for i := range elements {
		e, identity := &elements[i], ""
		if last := len(open) - 1; last >= 0 {
			open[last].left--
			identity = fmt.Sprintf("%s/%s %d %d %s",
				open[last].identity, e.Name, e.RepetitionType.V, e.Type.V, e.LogicalType.String())
		}
		if e.NumChildren.V > 0 {
			open = append(open, group{identity, e.NumChildren.V})
			continue
		}
		leaves = append(leaves, leafDescription{identity, widthOf(e)})
		for len(open) > 0 && open[len(open)-1].left == 0 {
			open = open[:len(open)-1]
		}
	}
	return leaves
}

func (l *Leaf) isFloat() bool { return l.physical == format.Float || l.physical == format.Double }
