package schema

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/arrowutil"
)

// object is a JSON object. Avro schemas are edited as plain JSON, so that docs,
// defaults and attributes that we do not know survive.
type object = map[string]any

// number is an integer as parseRecord gives it.
func number[T int | int32](n T) json.Number { return json.Number(strconv.Itoa(int(n))) }

var badInName = regexp.MustCompile(`^[0-9]|[^A-Za-z0-9_]`)

// sanitize masks what an Avro name cannot hold, as Hudi does.
func sanitize(name string) string {
	if name == "" {
		return "table"
	}
	return badInName.ReplaceAllString(name, "__")
}

// changedTo returns the schema with other fields. It changes as little of the
// Avro as it can.
func (s *Schema) changedTo(root *field) (*Schema, error) {
	if root == s.root {
		return s, nil
	}
	if err := checkColumns(root.children); err != nil {
		return nil, err
	}
	record, err := parseRecord(s.avro)
	if err != nil {
		return nil, err
	}
	editRecord(record, "", s.root, root)

	r := newAvroReader()
	edited, err := r.read("", "", record, "", 0)
	if err != nil || r.redefines || !edited.sameColumns(root, false) {
		// Several fields shared a named type, and one of them changed. Each gets its own.
		name, _ := fullName(record, "")
		record["fields"] = newFields(root.children, name)
		r = newAvroReader()
		_, err = r.read("", "", record, "", 0)
	}
	if err != nil {
		return nil, err
	}
	return newSchema(record, root, s.lastID, cmp.Or(s.unwritable, r.unwritable))
}

// editRecord makes a record that describes the struct before describe after.
func editRecord(record object, namespace string, before, after *field) {
	recordName, inner := fullName(record, namespace)
	nodes := fieldsOf(record)
	byID, byName := map[int]int{}, before.positions()
	for i, f := range before.children {
		byID[f.id] = i
	}
	edited := newFields(after.children, recordName)
	for i, f := range after.children {
		position, found := byID[f.id]
		if !found {
			position, found = byName[f.name]
		}
		// A renamed field is made anew, since the names of its types derive from its own.
		if !found || before.children[position].name != f.name {
			continue
		}
		node, old := nodes[position].(object), before.children[position]
		node["type"] = editType(node["type"], place{f.name, recordName, inner}, old, f)
		if node["default"] != nil && (f.id != old.id || old.isDecimal() && !old.sameColumns(f, false)) {
			delete(node, "default") // it is no value of the new type
		}
		edited[i] = node
	}
	record["fields"] = edited
}

// place is where a type stands: the name of its field, the full name of that
// field's record, and the namespace in force.
type place struct{ field, record, namespace string }

func editType(node any, at place, before, after *field) any {
	if before.sameColumns(after, false) {
		return node
	}
	if union, ok := node.([]any); ok {
		i := slices.IndexFunc(union, func(branch any) bool { return branch != "null" })
		union[i] = editType(union[i], at, before, after)
		return union
	}
	avroType, ok := node.(object)
	if !ok || after.flat != nil || before.kind != after.kind {
		return newType(after, at.field, at.record)
	}
	switch after.kind {
	case arrow.LIST:
		avroType["items"] = editType(avroType["items"], at, before.inner(), after.inner())
	case arrow.MAP:
		avroType["values"] = editType(avroType["values"], at, before.inner(), after.inner())
	default:
		editRecord(avroType, at.namespace, before, after)
	}
	return avroType
}

// newRecord and the functions below it name types as Spark does.
func newRecord(name, namespace string, fields []*field) object {
	nodes := newFields(fields, join(namespace, name))
	return object{"type": "record", "name": name, "namespace": namespace, "fields": nodes}
}

func newFields(fields []*field, namespace string) []any {
	nodes := make([]any, len(fields))
	for i, f := range fields {
		node := object{"name": f.name, "type": newTypeOrNull(f, f.name, namespace)}
		if f.nullable {
			node["default"] = nil
		}
		nodes[i] = node
	}
	return nodes
}

func newTypeOrNull(f *field, name, namespace string) any {
	if f.nullable {
		return []any{"null", newType(f, name, namespace)}
	}
	return newType(f, name, namespace)
}

var primitives = map[string]arrow.DataType{
	"boolean": arrow.FixedWidthTypes.Boolean,
	"int":     arrow.PrimitiveTypes.Int32,
	"long":    arrow.PrimitiveTypes.Int64,
	"float":   arrow.PrimitiveTypes.Float32,
	"double":  arrow.PrimitiveTypes.Float64,
	"string":  arrow.BinaryTypes.String,
	"bytes":   arrow.BinaryTypes.Binary,
}

func newType(f *field, name, namespace string) any {
	switch f.kind {
	case arrow.STRUCT:
		return newRecord(name, namespace, f.children)
	case arrow.MAP:
		return object{"type": "map", "values": newTypeOrNull(f.inner(), name, namespace)}
	case arrow.LIST:
		return object{"type": "array", "items": newTypeOrNull(f.inner(), name, namespace)}
	}
	switch t := f.flat.(type) {
	case *arrow.Decimal128Type:
		return object{
			"type": "fixed", "name": "fixed", "namespace": join(namespace, name), "logicalType": "decimal",
			"size":      number(arrowutil.DecimalBytes(t.Precision)),
			"precision": number(t.Precision), "scale": number(t.Scale),
		}
	case *arrow.Date32Type:
		return object{"type": "int", "logicalType": "date"}
	case *arrow.TimestampType:
		if t.TimeZone == "" {
			return object{"type": "long", "logicalType": "local-timestamp-micros"}
		}
		return object{"type": "long", "logicalType": "timestamp-micros"}
	}
	for avro, primitive := range primitives {
		if primitive.ID() == f.flat.ID() {
			return avro
		}
	}
	return nil
}
