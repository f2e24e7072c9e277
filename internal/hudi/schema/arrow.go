package schema

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/names"
)

var (
	instantType   = &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"}
	wallClockType = &arrow.TimestampType{Unit: arrow.Microsecond}
)

// storedNames names an input's columns. One that finds no column but is another
// spelling of a reserved name gets that name.
func storedNames(table *names.Index, input *arrow.Schema, reserved []string) []string {
	if input == nil {
		return nil
	}
	given := names.Of(input.Fields())
	stored := table.Assign(given)
	for i, position := range table.Match(given) {
		if position != names.None {
			continue
		}
		for _, name := range reserved {
			if names.Fold(given[i]) == names.Fold(name) && !slices.Contains(stored, name) {
				stored[i] = name
			}
		}
	}
	return stored
}

// rootFor returns the columns that a new table needs for such input.
func rootFor(input *arrow.Schema, stored []string) (*field, error) {
	if input == nil || input.NumFields() == 0 {
		return nil, errs.BadInput("the schema has no columns")
	}
	columns, err := new(limits).fieldsFor("", input.Fields(), stored, 1)
	if err != nil {
		return nil, err
	}
	for _, column := range columns {
		if column.name == IsDeleted && column.untyped {
			column.flat = arrow.FixedWidthTypes.Boolean
			column.untyped = false
		}
	}
	return &field{kind: arrow.STRUCT, children: columns}, checkColumns(columns)
}

// checkColumns refuses columns that clash with Hudi's own.
func checkColumns(columns []*field) error {
	for _, f := range columns {
		// Hudi takes _hoodie_operation for a meta column too.
		if name := strings.ToLower(f.name); slices.Contains(metaNames, name) || name == "_hoodie_operation" {
			return errs.BadInput("column %q has the name of a Hudi meta column; drop or rename it", f.name)
		}
		if f.name == IsDeleted && (f.flat == nil || f.flat.ID() != arrow.BOOL) {
			return errs.BadInput("column %q has type %s, but Hudi needs a bool", f.name, f.dataType(noMarks))
		}
	}
	return nil
}

// checkNames refuses the fields of a struct if Hudi or Spark cannot take their names.
func checkNames(path string, fields []*field) error {
	seen := make(map[string]string, len(fields))
	for _, f := range fields {
		name, lower := join(path, f.name), strings.ToLower(f.name)
		switch twin, taken := seen[lower]; {
		case !names.IsLegal(f.name):
			return errs.BadInput("column %q: Hudi's names have only ASCII letters, digits and _", name)
		case twin == name:
			return errs.BadInput("column %q appears twice", name)
		case taken:
			return errs.BadInput("columns %q and %q differ only by case, which Spark and Hive ignore", twin, name)
		}
		seen[lower] = name
	}
	return nil
}

func (l *limits) fieldsFor(path string, input []arrow.Field, stored []string, depth int) ([]*field, error) {
	if len(input) == 0 {
		return nil, errs.BadInput("column %q is a struct without fields, which Parquet cannot hold", path)
	}
	fields := make([]*field, len(input))
	for i, in := range input {
		f, err := l.fieldFor(path, stored[i], in.Type, depth)
		if err != nil {
			return nil, err
		}
		f.given = in.Name
		f.header = names.Header(in)
		fields[i] = f
	}
	return fields, nil
}

// fieldFor returns a field, without ids, that holds input of a type.
func (l *limits) fieldFor(parent, name string, t arrow.DataType, depth int) (*field, error) {
	path := join(parent, name)
	if err := l.enter(path, depth); err != nil {
		return nil, err
	}
	f := &field{name: name, header: name, nullable: true}
	switch t := plain(t).(type) {
	case *arrow.StructType:
		stored := names.Fields(nil).Assign(names.Of(t.Fields()))
		children, err := l.fieldsFor(path, t.Fields(), stored, depth+1)
		return f.asStruct(children), err
	case *arrow.MapType:
		if key := plain(t.KeyType()); key.ID() == arrow.NULL || canonicalValue(key) != arrow.BinaryTypes.String {
			return nil, errs.BadInput("column %q has map keys of type %s, but Hudi's are strings", path, key)
		}
		value, err := l.fieldFor(path, valueName, t.ItemType(), depth+1)
		return f.asMap(value), err
	case arrow.ListLikeType:
		element, err := l.fieldFor(path, elementName, t.Elem(), depth+1)
		return f.asList(element), err
	default:
		f.flat = canonicalValue(t)
		f.untyped = t.ID() == arrow.NULL
		if f.flat == nil {
			return nil, errs.BadInput("column %q has type %s, which Hudi cannot hold; cast it first", path, t)
		}
		return f, nil
	}
}

// plain looks through dictionaries and extensions. A UUID counts as its text.
func plain(t arrow.DataType) arrow.DataType {
	switch t := t.(type) {
	case *arrow.DictionaryType:
		return plain(t.ValueType)
	case arrow.ExtensionType:
		if arrowutil.IsUUID(t) {
			return arrow.BinaryTypes.String
		}
		return plain(t.StorageType())
	}
	return t
}

// canonicalValue returns the type that holds a flat type's values, or nil.
func canonicalValue(t arrow.DataType) arrow.DataType {
	switch t := t.(type) {
	case *arrow.BooleanType:
		return arrow.FixedWidthTypes.Boolean
	case *arrow.Int8Type, *arrow.Int16Type, *arrow.Int32Type, *arrow.Uint8Type, *arrow.Uint16Type:
		return arrow.PrimitiveTypes.Int32
	case *arrow.Int64Type, *arrow.Uint32Type, *arrow.Uint64Type:
		return arrow.PrimitiveTypes.Int64
	case *arrow.Float16Type, *arrow.Float32Type:
		return arrow.PrimitiveTypes.Float32
	case *arrow.Float64Type:
		return arrow.PrimitiveTypes.Float64
	case *arrow.Date32Type, *arrow.Date64Type:
		return arrow.FixedWidthTypes.Date32
	case *arrow.StringType, *arrow.LargeStringType, *arrow.StringViewType, *arrow.NullType,
		*arrow.Time32Type, *arrow.Time64Type:
		return arrow.BinaryTypes.String
	case *arrow.BinaryType, *arrow.LargeBinaryType, *arrow.BinaryViewType, *arrow.FixedSizeBinaryType:
		return arrow.BinaryTypes.Binary
	case *arrow.TimestampType:
		if t.TimeZone == "" {
			return wallClockType
		}
		return instantType
	case arrow.DecimalType:
		// Avro wants 0 <= scale <= precision.
		scale := max(t.GetScale(), 0)
		precision := min(max(t.GetPrecision()+scale-t.GetScale(), scale, 1), decimal128.MaxPrecision)
		if scale <= precision {
			return &arrow.Decimal128Type{Precision: precision, Scale: scale}
		}
	}
	return nil
}
