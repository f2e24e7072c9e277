package schema

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// FromAvro reads the schema of a commit. Meta columns in it are dropped.
func FromAvro(text string) (*Schema, error) {
	root, err := parseRecord(text)
	if err != nil {
		return nil, err
	}
	all := fieldsOf(root)
	data := slices.DeleteFunc(slices.Clone(all), func(f any) bool { return slices.Contains(metaNames, textOf(f, "name")) })
	if len(data) < len(all) {
		root["fields"] = data
		return fromTree(root)
	}
	r := avroReader{named: map[string]definition{}}
	t, _, err := r.read("", root, "", 0)
	if err != nil {
		return nil, fmt.Errorf("the table's schema: %w", err)
	}
	return newSchema(text, t.(*arrow.StructType).Fields(), r.unwritable), nil
}

func parseRecord(text string) (object, error) {
	var root object
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber() // a long default must survive
	if err := decoder.Decode(&root); err != nil {
		return nil, fmt.Errorf("the table's schema is not Avro JSON: %w", err)
	}
	if textOf(root, "type") != "record" {
		return nil, errors.New("the table's schema is not an Avro record")
	}
	return root, nil
}

func textOf(node any, key string) string {
	o, _ := node.(object)
	text, _ := o[key].(string)
	return text
}

func numberOf(node object, key string) int64 {
	number, _ := node[key].(json.Number)
	n, _ := number.Int64()
	return n
}

func fieldsOf(record object) []any {
	fields, _ := record["fields"].([]any)
	return fields
}

// fullName resolves the name of a named type that stands in a namespace, and
// returns the namespace of what it holds.
func fullName(node object, namespace string) (name, inner string) {
	name = textOf(node, "name")
	if dot := strings.LastIndexByte(name, '.'); dot >= 0 {
		return name, name[:dot]
	}
	if own, ok := node["namespace"].(string); ok {
		namespace = own
	}
	return join(namespace, name), namespace
}

// definition is a named type with the namespace that it stood in.
type definition struct {
	node      object
	namespace string
}

type avroReader struct {
	limits
	named      map[string]definition
	unwritable error
}

func (r *avroReader) read(path string, node any, namespace string, depth int) (_ arrow.DataType, nullable bool, _ error) {
	if depth > 0 {
		if err := r.enter(path, depth); err != nil {
			return nil, false, err
		}
	}
	if union, ok := node.([]any); ok {
		others := slices.DeleteFunc(slices.Clone(union), func(branch any) bool { return branch == "null" })
		if len(others) != 1 {
			return nil, false, fmt.Errorf("column %q is a union of %d types, which Weir cannot read", path, len(others))
		}
		node, nullable = others[0], len(union) > 1
	}
	o, _ := node.(object)
	if name, ok := node.(string); ok {
		o = object{"type": name}
		for _, candidate := range []string{name, join(namespace, name)} {
			if d, ok := r.named[candidate]; ok && primitives[name] == nil {
				o, namespace = d.node, d.namespace
			}
		}
	}
	t, err := r.readType(path, o, namespace, depth)
	return t, nullable, err
}

func (r *avroReader) readType(path string, node object, namespace string, depth int) (arrow.DataType, error) {
	kind := textOf(node, "type")
	if kind == "record" || kind == "fixed" || kind == "enum" {
		name, inner := fullName(node, namespace)
		r.named[name], namespace = definition{node, namespace}, inner
	}
	switch kind {
	case "record":
		return r.readRecord(path, node, namespace, depth)
	case "array":
		element, nullable, err := r.read(path+".element", node["items"], namespace, depth+1)
		if err != nil {
			return nil, err
		}
		return listOf(element, nullable), nil
	case "map":
		value, nullable, err := r.read(path+".value", node["values"], namespace, depth+1)
		if err != nil {
			return nil, err
		}
		return mapOf(value, nullable), nil
	}
	t, writable := readValue(node)
	avro := strings.TrimSpace(kind + " " + textOf(node, "logicalType"))
	if t == nil {
		return nil, fmt.Errorf("column %q has the Avro type %q, which Weir cannot read", path, avro)
	}
	if !writable {
		r.unwritable = cmp.Or(r.unwritable, fmt.Errorf("column %q has the Avro type %q, which Weir reads but cannot write", path, avro))
	}
	return t, nil
}

func (r *avroReader) readRecord(path string, node object, namespace string, depth int) (arrow.DataType, error) {
	var fields []arrow.Field
	for _, field := range fieldsOf(node) {
		o, _ := field.(object)
		f := arrow.Field{Name: textOf(o, "name")}
		var err error
		if f.Type, f.Nullable, err = r.read(join(path, f.Name), o["type"], namespace, depth+1); err != nil {
			return nil, err
		}
		fields = append(fields, f)
	}
	if len(fields) == 0 {
		return nil, fmt.Errorf("record %q has no fields", textOf(node, "name"))
	}
	r.unwritable = cmp.Or(r.unwritable, checkNames(path, fields))
	return arrow.StructOf(fields...), nil
}

// readValue maps a flat type. It is writable if our Parquet form of the Arrow
// type is what the Avro type promises.
func readValue(node object) (_ arrow.DataType, writable bool) {
	kind, logical := textOf(node, "type"), textOf(node, "logicalType")
	switch kind + " " + logical {
	case "int date":
		return arrow.FixedWidthTypes.Date32, true
	case "long timestamp-micros", "long timestamp-millis":
		return instantType, logical == "timestamp-micros"
	case "long local-timestamp-micros", "long local-timestamp-millis":
		return wallClockType, logical == "local-timestamp-micros"
	case "fixed decimal", "bytes decimal":
		precision, scale := numberOf(node, "precision"), numberOf(node, "scale")
		if precision < 1 || precision > decimal128.MaxPrecision || scale < 0 || scale > precision {
			return nil, false
		}
		t := &arrow.Decimal128Type{Precision: int32(precision), Scale: int32(scale)}
		return t, numberOf(node, "size") == int64(DecimalBytes(t.Precision))
	case "enum ":
		return arrow.BinaryTypes.String, false
	case "fixed ":
		return arrow.BinaryTypes.Binary, false
	case "string uuid":
		return arrow.BinaryTypes.String, true
	}
	if logical != "" {
		return nil, false
	}
	return primitives[kind], true
}

func shortName(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }
