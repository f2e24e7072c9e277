package mirror

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/hudi/schema"
)

// Schema is an Iceberg schema, as its JSON spells it.
type Schema struct {
	Type   string  `json:"type"`
	ID     int     `json:"schema-id"`
	Fields []field `json:"fields"`
}

// SameFields reports whether two schemas differ at most in their numbers.
func (s Schema) SameFields(other Schema) bool {
	return reflect.DeepEqual(s.Fields, other.Fields)
}

// Every field is optional, since a later write may bring its first null.
type field struct {
	ID       int    `json:"id"`
	Name     string `json:"name"`
	Required bool   `json:"required"`
	// Type is the name of a primitive type, or the JSON object of a nested one.
	Type any `json:"type"`
}

// mappedName gives the id of a field in a base file that has no ids.
type mappedName struct {
	ID     int          `json:"field-id"`
	Names  []string     `json:"names"`
	Fields []mappedName `json:"fields,omitempty"`
}

// leaf is a primitive field outside any list or map. Only those have bounds.
type leaf struct {
	id       int
	path     []string
	dataType arrow.DataType
}

// columns is a table's schema in the three forms that the mirror needs.
type columns struct {
	fields  []field
	mapping []mappedName
	leaves  []leaf
	// ids are all those in the mapping, and lastID is the greatest.
	ids    map[int]bool
	lastID int
}

// columnsOf translates a table's schema. The meta columns stay out of sight, but
// are mapped: DuckDB returns only nulls from a file with an unmapped column.
func columnsOf(table *arrow.Schema, meta []arrow.Field) (*columns, error) {
	c := &columns{ids: map[int]bool{}}
	_, metaMapping, err := c.translateFields(meta)
	if err != nil {
		return nil, err
	}
	c.fields, c.mapping, err = c.translateFields(table.Fields())
	if err != nil {
		return nil, err
	}
	// Types take the form that parsing gives them, so that schemas can be compared.
	text, err := json.Marshal(c.fields)
	if err != nil {
		return nil, err
	}
	c.fields = nil
	if err := json.Unmarshal(text, &c.fields); err != nil {
		return nil, err
	}
	c.mapping = append(metaMapping, c.mapping...)
	c.addLeaves(table.Fields(), c.mapping[len(meta):], nil)
	return c, nil
}

func (c *columns) translateFields(fields []arrow.Field) ([]field, []mappedName, error) {
	translated := make([]field, len(fields))
	mapping := make([]mappedName, len(fields))
	for i, f := range fields {
		var err error
		translated[i], mapping[i], err = c.translate(f, f.Name)
		if err != nil {
			return nil, nil, err
		}
	}
	return translated, mapping, nil
}

// translate converts one field, which base files know by the given names.
func (c *columns) translate(f arrow.Field, names ...string) (field, mappedName, error) {
	text, _ := f.Metadata.GetValue(schema.FieldIDKey)
	id, err := strconv.Atoi(text)
	if err != nil {
		return field{}, mappedName{}, fmt.Errorf("field %q has no id", f.Name)
	}
	c.ids[id] = true
	c.lastID = max(c.lastID, id)
	icebergType, children, err := c.translateType(f.Type)
	if err != nil {
		return field{}, mappedName{}, fmt.Errorf("field %q: %w", f.Name, err)
	}
	return field{ID: id, Name: f.Name, Type: icebergType}, mappedName{ID: id, Names: names, Fields: children}, nil
}

func (c *columns) translateType(t arrow.DataType) (icebergType any, children []mappedName, err error) {
	switch t := t.(type) {
	case *arrow.StructType:
		fields, mapping, err := c.translateFields(t.Fields())
		return map[string]any{"type": "struct", "fields": fields}, mapping, err
	case *arrow.MapType:
		key, mappedKey, err := c.translate(t.KeyField(), "key")
		if err != nil {
			return nil, nil, err
		}
		value, mappedValue, err := c.translate(t.ItemField(), "value")
		return map[string]any{
			"type": "map", "key-id": key.ID, "key": key.Type,
			"value-id": value.ID, "value": value.Type, "value-required": false,
		}, []mappedName{mappedKey, mappedValue}, err
	case *arrow.ListType:
		// Spark's files call the element "array".
		element, mapped, err := c.translate(t.ElemField(), "element", "array")
		return map[string]any{
			"type": "list", "element-id": element.ID, "element": element.Type, "element-required": false,
		}, []mappedName{mapped}, err
	}
	name, err := primitiveName(t)
	return name, nil, err
}

var plainTypeNames = map[arrow.Type]string{
	arrow.BOOL: "boolean", arrow.INT32: "int", arrow.INT64: "long", arrow.FLOAT32: "float", arrow.FLOAT64: "double",
	arrow.DATE32: "date", arrow.STRING: "string", arrow.BINARY: "binary",
}

func primitiveName(t arrow.DataType) (string, error) {
	switch t := t.(type) {
	case *arrow.Decimal128Type:
		return fmt.Sprintf("decimal(%d, %d)", t.Precision, t.Scale), nil
	case *arrow.FixedSizeBinaryType:
		return fmt.Sprintf("fixed[%d]", t.ByteWidth), nil
	case *arrow.TimestampType:
		if t.Unit == arrow.Nanosecond {
			break
		}
		if t.TimeZone == "" {
			return "timestamp", nil
		}
		return "timestamptz", nil
	}
	if name, ok := plainTypeNames[t.ID()]; ok {
		return name, nil
	}
	return "", fmt.Errorf("version 2 of Iceberg has no type for %s", t)
}

func (c *columns) addLeaves(fields []arrow.Field, mapping []mappedName, parent []string) {
	for i, f := range fields {
		path := append(slices.Clone(parent), f.Name)
		switch t := f.Type.(type) {
		case *arrow.StructType:
			c.addLeaves(t.Fields(), mapping[i].Fields, path)
		case arrow.NestedType:
		default:
			c.leaves = append(c.leaves, leaf{id: mapping[i].ID, path: path, dataType: t})
		}
	}
}
