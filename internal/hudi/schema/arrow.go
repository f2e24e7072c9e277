package schema

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

var (
	validName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	badInName = regexp.MustCompile(`^[0-9]|[^A-Za-z0-9_]`)

	instantType   = &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"}
	wallClockType = &arrow.TimestampType{Unit: arrow.Microsecond}
)

// sanitize masks what an Avro name cannot hold, as Hudi does.
func sanitize(name string) string {
	if name == "" {
		return "table"
	}
	return badInName.ReplaceAllString(name, "__")
}

func listOf(element arrow.DataType, nullable bool) arrow.DataType {
	return arrow.ListOfField(arrow.Field{Name: "element", Type: element, Nullable: nullable})
}

func mapOf(value arrow.DataType, nullable bool) arrow.DataType {
	t := arrow.MapOf(arrow.BinaryTypes.String, value)
	t.SetItemNullable(nullable)
	return t
}

// canonicalColumns returns the columns that a table needs to hold such input.
func canonicalColumns(s *arrow.Schema) ([]arrow.Field, error) {
	if s == nil || s.NumFields() == 0 {
		return nil, errors.New("the schema has no columns")
	}
	fields, err := new(limits).canonicalFields("", s.Fields(), 1)
	if err != nil {
		return nil, err
	}
	return fields, checkColumns(fields)
}

// checkColumns refuses columns that clash with Hudi's own.
func checkColumns(fields []arrow.Field) error {
	for _, f := range fields {
		// Hudi takes _hoodie_operation for a meta column too.
		if name := strings.ToLower(f.Name); slices.Contains(metaNames, name) || name == "_hoodie_operation" {
			return fmt.Errorf("column %q has the name of a Hudi meta column; drop or rename it", f.Name)
		}
		if f.Name == IsDeleted && f.Type.ID() != arrow.BOOL {
			return fmt.Errorf("column %q has type %s, but Hudi needs a bool", f.Name, f.Type)
		}
	}
	return nil
}

func checkNames(path string, fields []arrow.Field) error {
	seen := make(map[string]string, len(fields))
	for _, f := range fields {
		name, folded := join(path, f.Name), strings.ToLower(f.Name)
		switch twin, taken := seen[folded]; {
		case !validName.MatchString(f.Name):
			return fmt.Errorf("column %q: Hudi's names have only ASCII letters, digits and _, and start with no digit; rename it", name)
		case twin == name:
			return fmt.Errorf("column %q appears twice", name)
		case taken:
			return fmt.Errorf("columns %q and %q differ only by case, which Spark and Hive ignore; rename one", twin, name)
		}
		seen[folded] = name
	}
	return nil
}

func (l *limits) canonicalFields(path string, fields []arrow.Field, depth int) ([]arrow.Field, error) {
	if len(fields) == 0 {
		return nil, fmt.Errorf("column %q is a struct without fields, which Parquet cannot hold", path)
	}
	out := make([]arrow.Field, len(fields))
	for i, f := range fields {
		t, err := l.canonical(join(path, f.Name), f.Type, depth)
		if err != nil {
			return nil, err
		}
		if t.ID() == arrow.STRING && plain(f.Type).ID() == arrow.NULL && f.Name == IsDeleted {
			t = arrow.FixedWidthTypes.Boolean
		}
		out[i] = arrow.Field{Name: f.Name, Type: t, Nullable: true}
	}
	return out, checkNames(path, out)
}

// plain looks through dictionaries and extensions.
func plain(t arrow.DataType) arrow.DataType {
	switch t := t.(type) {
	case *arrow.DictionaryType:
		return plain(t.ValueType)
	case arrow.ExtensionType:
		return plain(t.StorageType())
	}
	return t
}

func (l *limits) canonical(path string, t arrow.DataType, depth int) (arrow.DataType, error) {
	if err := l.enter(path, depth); err != nil {
		return nil, err
	}
	switch t := plain(t).(type) {
	case *arrow.StructType:
		fields, err := l.canonicalFields(path, t.Fields(), depth+1)
		if err != nil {
			return nil, err
		}
		return arrow.StructOf(fields...), nil
	case *arrow.MapType:
		if key := plain(t.KeyType()); key.ID() == arrow.NULL || canonicalValue(key) != arrow.BinaryTypes.String {
			return nil, fmt.Errorf("column %q has map keys of type %s, but Hudi's are strings", path, key)
		}
		value, err := l.canonical(path+".value", t.ItemType(), depth+1)
		if err != nil {
			return nil, err
		}
		return mapOf(value, true), nil
	case arrow.ListLikeType:
		element, err := l.canonical(path+".element", t.Elem(), depth+1)
		if err != nil {
			return nil, err
		}
		return listOf(element, true), nil
	default:
		if value := canonicalValue(t); value != nil {
			return value, nil
		}
		return nil, fmt.Errorf("column %q has type %s, which Hudi cannot hold; cast it first", path, t)
	}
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
	case *arrow.StringType, *arrow.LargeStringType, *arrow.StringViewType, *arrow.NullType:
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
