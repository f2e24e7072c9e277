package logfile

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/twmb/avro"

	"github.com/weirlake/weir/internal/hudi/schema"
)

// RowSchema says how the rows of an Avro block are spelled. It is immutable.
type RowSchema struct {
	text    string
	columns []*shape
}

// A spelling is one of Avro's ways to write a value.
type spelling uint8

const (
	asBoolean spelling = iota
	asInt
	asLong
	asMillis // a long, of a column that holds microseconds
	asFloat
	asDouble
	asBytes
	asFixed
	asEnum
	asFixedDecimal
	asBytesDecimal
	asRecord
	asArray
	asMap
)

// shape pairs a field with its spelling.
type shape struct {
	field    arrow.Field
	spelling spelling
	// A union starts with the byte of its branch. Without a null branch, nullBranch is no such byte.
	isUnion                 bool
	nullBranch, valueBranch byte

	size    int // of a fixed
	symbols []string
	// children are a record's fields, an array's element, or a map's key and value.
	children []*shape
}

const noBranch = 0xff

// SchemaOf returns the schema of a table's whole rows, meta columns included.
func SchemaOf(table *schema.Schema) (*RowSchema, error) {
	if err := table.Writable(); err != nil {
		return nil, err
	}
	var record map[string]json.RawMessage
	if err := json.Unmarshal([]byte(table.Avro()), &record); err != nil {
		return nil, err
	}
	fields := []byte("[")
	for _, meta := range table.WithMeta().Fields()[:table.WithMeta().NumFields()-table.Arrow().NumFields()] {
		fields = fmt.Appendf(fields, `{"name":%q,"type":["null","string"],"doc":"","default":null},`, meta.Name)
	}
	record["fields"] = append(fields, record["fields"][len("["):]...)
	text, err := json.Marshal(record)
	if err != nil {
		return nil, err
	}
	return parseSchemaOf(table, string(text))
}

// Text is the schema as a block's header has it.
func (s *RowSchema) Text() string { return s.text }

// ParseSchema reads the schema in a block's header.
func ParseSchema(text string) (*RowSchema, error) {
	// This also bounds the depth and the number of fields.
	table, err := schema.FromAvro(text)
	if err != nil {
		return nil, err
	}
	return parseSchemaOf(table, text)
}

// parseSchemaOf takes the columns that package schema makes of the text.
func parseSchemaOf(table *schema.Schema, text string) (*RowSchema, error) {
	parsed, err := avro.Parse(text)
	if err != nil {
		return nil, err
	}
	root := parsed.Root()
	for _, field := range root.Fields {
		if !table.Arrow().HasField(field.Name) && !isText(field.Type) {
			return nil, fmt.Errorf("meta column %q is not text", field.Name)
		}
	}
	s := &RowSchema{text: text}
	for _, field := range root.ExpandReferences().Fields {
		column, err := schema.Find(table.WithMeta(), field.Name)
		if err != nil {
			return nil, err
		}
		compiled, err := shapeOf(column, field.Type)
		if err != nil {
			return nil, err
		}
		s.columns = append(s.columns, compiled)
	}
	return s, nil
}

func isText(node avro.SchemaNode) bool {
	if node.Type != "union" {
		return node.Type == "string"
	}
	return !slices.ContainsFunc(node.Branches, func(b avro.SchemaNode) bool {
		return b.Type != "null" && b.Type != "string"
	})
}

// Has reports whether the rows have a column.
func (s *RowSchema) Has(column string) bool {
	return slices.ContainsFunc(s.columns, func(c *shape) bool { return c.field.Name == column })
}

var spellings = map[string]spelling{
	"boolean": asBoolean, "int": asInt, "long": asLong, "float": asFloat, "double": asDouble,
	"string": asBytes, "bytes": asBytes, "fixed": asFixed, "enum": asEnum,
	"record": asRecord, "array": asArray, "map": asMap,
}

// shapeOf takes the field that package schema has made of the node.
func shapeOf(field arrow.Field, node avro.SchemaNode) (*shape, error) {
	s := &shape{field: field, isUnion: node.Type == "union", nullBranch: noBranch}
	if s.isUnion {
		for i, branch := range node.Branches {
			if branch.Type == "null" {
				s.nullBranch = byte(2 * i)
			} else {
				s.valueBranch, node = byte(2*i), branch
			}
		}
	}
	var known bool
	s.spelling, known = spellings[node.Type]
	s.size, s.symbols = node.Size, node.Symbols
	switch isDecimal := field.Type.ID() == arrow.DECIMAL128; {
	case isDecimal && s.spelling == asFixed:
		s.spelling = asFixedDecimal
	case isDecimal:
		s.spelling = asBytesDecimal
	case node.LogicalType == "timestamp-millis" || node.LogicalType == "local-timestamp-millis":
		s.spelling = asMillis
	}
	fields, nodes := childrenOf(field.Type, node)
	if !known || !s.fitsType() || len(fields) != len(nodes) || (node.Type == "fixed" && s.size < 1) {
		return nil, fmt.Errorf("column %q has the Avro type %q, which Weir cannot read", field.Name, node.Type)
	}
	for i := range fields {
		child, err := shapeOf(fields[i], nodes[i])
		if err != nil {
			return nil, err
		}
		s.children = append(s.children, child)
	}
	return s, nil
}

var typesOf = map[spelling][]arrow.Type{
	asBoolean: {arrow.BOOL}, asInt: {arrow.INT32, arrow.DATE32}, asLong: {arrow.INT64, arrow.TIMESTAMP},
	asMillis: {arrow.TIMESTAMP}, asFloat: {arrow.FLOAT32}, asDouble: {arrow.FLOAT64},
	asBytes: {arrow.STRING, arrow.BINARY}, asFixed: {arrow.BINARY}, asEnum: {arrow.STRING},
	asFixedDecimal: {arrow.DECIMAL128}, asBytesDecimal: {arrow.DECIMAL128},
	asRecord: {arrow.STRUCT}, asArray: {arrow.LIST}, asMap: {arrow.MAP},
}

// fitsType guards against a schema that the two parsers take differently.
func (s *shape) fitsType() bool { return slices.Contains(typesOf[s.spelling], s.field.Type.ID()) }

func childrenOf(t arrow.DataType, node avro.SchemaNode) (fields []arrow.Field, nodes []avro.SchemaNode) {
	switch t := t.(type) {
	case *arrow.StructType:
		fields = t.Fields()
	case *arrow.MapType:
		fields = []arrow.Field{t.KeyField(), t.ItemField()}
	case *arrow.ListType:
		fields = []arrow.Field{t.ElemField()}
	}
	switch node.Type {
	case "record":
		for _, field := range node.Fields {
			nodes = append(nodes, field.Type)
		}
	case "map":
		nodes = []avro.SchemaNode{{Type: "string"}, *node.Values}
	case "array":
		nodes = []avro.SchemaNode{*node.Items}
	}
	return fields, nodes
}
