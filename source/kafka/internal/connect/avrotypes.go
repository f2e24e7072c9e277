package connect

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"github.com/parquet-go/jsonlite"
	"github.com/twmb/avro"
)

// avroType says how the values of an Avro type are read. The library decodes into
// a Go type that is built for the schema, which is several times faster than maps.
type avroType struct {
	schema Schema
	goType reflect.Type
	// appendJSON encodes a value of goType as Connect's JSON converter would.
	appendJSON func(dst []byte, value reflect.Value) []byte
}

func primitive[T any](literal string, appendJSON func([]byte, reflect.Value) []byte) avroType {
	return avroType{Schema{Type: literal}, reflect.TypeFor[T](), appendJSON}
}

var avroPrimitives = map[string]avroType{
	"null":    primitive[any]("null", appendNull),
	"boolean": primitive[bool]("boolean", appendBool),
	"int":     primitive[int32]("int32", appendInt),
	"long":    primitive[int64]("int64", appendInt),
	"float":   primitive[float32]("float", appendFloat),
	"double":  primitive[float64]("double", appendFloat),
	"string":  primitive[string]("string", appendString),
	"enum":    primitive[string]("string", appendString),
	"bytes":   primitive[[]byte]("bytes", appendBytes),
	"fixed":   primitive[[]byte]("bytes", appendBytes),
}

func appendNull(dst []byte, _ reflect.Value) []byte   { return jsonlite.AppendNull(dst) }
func appendBool(dst []byte, v reflect.Value) []byte   { return jsonlite.AppendBool(dst, v.Bool()) }
func appendInt(dst []byte, v reflect.Value) []byte    { return jsonlite.AppendInt(dst, v.Int()) }
func appendString(dst []byte, v reflect.Value) []byte { return jsonlite.AppendQuote(dst, v.String()) }
func appendBytes(dst []byte, v reflect.Value) []byte  { return jsonlite.AppendBytes(dst, v.Bytes()) }

func appendUUID(dst []byte, v reflect.Value) []byte {
	return jsonlite.AppendQuote(dst, uuid.UUID(v.Bytes()).String())
}

func appendFloat(dst []byte, v reflect.Value) []byte {
	switch f := v.Float(); {
	case math.IsNaN(f):
		return append(dst, `"NaN"`...)
	case math.IsInf(f, 1):
		return append(dst, `"Infinity"`...)
	case math.IsInf(f, -1):
		return append(dst, `"-Infinity"`...)
	default:
		return strconv.AppendFloat(dst, f, 'g', -1, v.Type().Bits())
	}
}

func newAvroType(node *avro.SchemaNode, depth int) (avroType, error) {
	if depth > maxDepth {
		return avroType{}, errTooDeep
	}
	switch node.Type {
	case "record", "error":
		return recordType(node, depth)
	case "array":
		return arrayType(node.Items, depth)
	case "map":
		return mapType(node.Values, depth)
	case "union":
		return unionType(node.Branches, depth)
	}
	t, ok := avroPrimitives[node.Type]
	if !ok {
		return t, fmt.Errorf("the type %s holds itself, or is too large to spell out, so no column fits it", node.Type)
	}
	// Connect's Avro converter keeps what it knew of a type in properties.
	t.schema.Name = property(node, "connect.name")
	if literal := property(node, "connect.type"); literalTypes[literal] != nil {
		t.schema.Type = literal
	}
	_, namedTime := timeTypes[t.schema.Name]
	switch {
	case node.LogicalType == "decimal" && node.Precision > 0:
		t.schema.Name = decimalName
		t.schema.Parameters = decimalParameters(node)
	case node.LogicalType == "uuid" && node.Size == len(uuid.UUID{}):
		t.schema.Type = "string"
		t.appendJSON = appendUUID
	case !namedTime && (node.Type == "int" || node.Type == "long") && node.LogicalType != "":
		t.schema.Name = node.LogicalType
	}
	return t, nil
}

func property(node *avro.SchemaNode, name string) string {
	text, _ := node.Props[name].(string)
	return text
}

func decimalParameters(node *avro.SchemaNode) map[string]string {
	parameters := map[string]string{"scale": strconv.Itoa(node.Scale)}
	// Where Connect knew no precision, its converter makes one up that no table holds.
	fromConnect, isConnect := node.Props["connect.parameters"].(map[string]any)
	if !isConnect || fromConnect[precisionParameter] != nil {
		parameters[precisionParameter] = strconv.Itoa(node.Precision)
	}
	return parameters
}

func recordType(node *avro.SchemaNode, depth int) (avroType, error) {
	schema := Schema{Type: "struct", Name: property(node, "connect.name")}
	fields := make([]avroType, len(node.Fields))
	goFields := make([]reflect.StructField, len(fields))
	labels := make([]string, len(fields))
	for i, field := range node.Fields {
		t, err := newAvroType(withFieldLogicalType(field), depth+1)
		if err != nil {
			return t, fmt.Errorf("field %q: %w", field.Name, err)
		}
		t.schema.Field = field.Name
		t.schema.Default = defaultJSON(field)
		schema.Fields = append(schema.Fields, t.schema)
		fields[i] = t
		tag := reflect.StructTag(fmt.Sprintf("avro:%q", field.Name))
		goFields[i] = reflect.StructField{Name: fmt.Sprint("F", i), Type: t.goType, Tag: tag}
		labels[i] = jsonlite.Quote(field.Name) + ":"
	}
	return avroType{schema, reflect.StructOf(goFields), func(dst []byte, v reflect.Value) []byte {
		dst = append(dst, '{')
		for i := range fields {
			dst = append(AppendComma(dst), labels[i]...)
			dst = fields[i].appendJSON(dst, v.Field(i))
		}
		return append(dst, '}')
	}}, nil
}

// withFieldLogicalType returns a field's type. Schemas that were written by hand
// often name a time's logical type beside the type, not within it.
func withFieldLogicalType(field avro.SchemaField) *avro.SchemaNode {
	node := field.Type
	logical, _ := field.Props["logicalType"].(string)
	node.Branches = slices.Clone(node.Branches)
	for i := range node.Branches {
		if node.Branches[i].LogicalType == "" {
			node.Branches[i].LogicalType = logical
		}
	}
	if node.LogicalType == "" {
		node.LogicalType = logical
	}
	return &node
}

// defaultJSON encodes a field's default as its values are encoded, or returns nil.
func defaultJSON(field avro.SchemaField) json.RawMessage {
	switch value := field.Default.(type) {
	case nil:
		return nil
	case string:
		return jsonlite.AppendQuote(nil, value)
	case float32, float64:
		return appendFloat(nil, reflect.ValueOf(value))
	}
	text, err := json.Marshal(field.Default)
	if err != nil {
		return nil
	}
	return text
}

func arrayType(items *avro.SchemaNode, depth int) (avroType, error) {
	item, err := newAvroType(items, depth+1)
	if err != nil {
		return item, err
	}
	schema := Schema{Type: "array", Items: &item.schema}
	return avroType{schema, reflect.SliceOf(item.goType), func(dst []byte, v reflect.Value) []byte {
		dst = append(dst, '[')
		for i := range v.Len() {
			dst = item.appendJSON(AppendComma(dst), v.Index(i))
		}
		return append(dst, ']')
	}}, nil
}

func mapType(values *avro.SchemaNode, depth int) (avroType, error) {
	item, err := newAvroType(values, depth+1)
	if err != nil {
		return item, err
	}
	schema := Schema{Type: "map", Keys: &Schema{Type: "string"}, Values: &item.schema}
	goType := reflect.MapOf(reflect.TypeFor[string](), item.goType)
	return avroType{schema, goType, func(dst []byte, v reflect.Value) []byte {
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		dst = append(dst, '{')
		for _, key := range keys {
			dst = item.appendJSON(AppendName(dst, key.String()), v.MapIndex(key))
		}
		return append(dst, '}')
	}}, nil
}

// unionType takes one type, with or without null.
func unionType(branches []avro.SchemaNode, depth int) (avroType, error) {
	if len(branches) == 1 {
		return newAvroType(&branches[0], depth)
	}
	null := slices.IndexFunc(branches, func(branch avro.SchemaNode) bool { return branch.Type == "null" })
	if len(branches) != 2 || null < 0 {
		return avroType{}, fmt.Errorf("a column has one type, and this is a union of %d", len(branches))
	}
	value, err := newAvroType(&branches[1-null], depth)
	if err != nil {
		return value, err
	}
	value.schema.Optional = true
	return avroType{value.schema, reflect.PointerTo(value.goType), func(dst []byte, v reflect.Value) []byte {
		if v.IsNil() {
			return jsonlite.AppendNull(dst)
		}
		return value.appendJSON(dst, v.Elem())
	}}, nil
}
