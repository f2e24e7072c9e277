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

	"github.com/weirlake/weir/internal/arrowutil"
)

// FromAvro reads the schema of a commit. Meta columns in it are dropped.
func FromAvro(text string) (*Schema, error) {
	record, root, unwritable, err := readAvro(text)
	if err != nil {
		return nil, err
	}
	stored, err := notesOf(record)
	if err != nil {
		return nil, err
	}
	stored.apply(root)
	return newSchema(record, root, max(stored.LastID, len(metaNames)), unwritable)
}

// FromCommits reads a table's current schema. Another engine's commit drops our
// notes on the fields, so they come from own, the last schema that Weir wrote.
func FromCommits(current, own string) (*Schema, error) {
	if own == current || !strings.Contains(own, notesKey) {
		return FromAvro(current)
	}
	earlier, err := FromAvro(own)
	if err != nil {
		return nil, err
	}
	record, root, unwritable, err := readAvro(current)
	if err != nil {
		return nil, err
	}
	notes{}.apply(root)
	root.inherit(earlier.root)
	return newSchema(record, root, earlier.lastID, unwritable)
}

// readAvro returns a record and its fields, both without the meta columns.
func readAvro(text string) (record object, root *field, unwritable, err error) {
	record, err = parseRecord(text)
	if err != nil {
		return nil, nil, nil, err
	}
	isMeta := func(f any) bool { return slices.Contains(metaNames, textOf(f, "name")) }
	record["fields"] = slices.DeleteFunc(fieldsOf(record), isMeta)
	r := newAvroReader()
	root, err = r.read("", "", record, "", 0)
	if err != nil {
		return nil, nil, nil, fmt.Errorf("the table's schema: %w", err)
	}
	return record, root, r.unwritable, nil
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
	named map[string]definition
	// redefines is set if two types have one name, which Avro forbids.
	redefines  bool
	unwritable error
}

func newAvroReader() *avroReader { return &avroReader{named: map[string]definition{}} }

// read returns the field of a name below the dotted path parent.
func (r *avroReader) read(parent, name string, node any, namespace string, depth int) (*field, error) {
	path := join(parent, name)
	if depth > 0 {
		if err := r.enter(path, depth); err != nil {
			return nil, err
		}
	}
	f := &field{name: name, header: name}
	if union, ok := node.([]any); ok {
		others := slices.DeleteFunc(slices.Clone(union), func(branch any) bool { return branch == "null" })
		if len(others) != 1 {
			return nil, fmt.Errorf("column %q is a union of %d types, which Weir cannot read", path, len(others))
		}
		node = others[0]
		f.nullable = len(union) > 1
	}
	avroType, namespace := r.resolve(node, namespace)
	switch textOf(avroType, "type") {
	case "record":
		children, err := r.readFields(path, avroType, namespace, depth)
		return f.asStruct(children), err
	case "array":
		element, err := r.read(path, elementName, avroType["items"], namespace, depth+1)
		return f.asList(element), err
	case "map":
		value, err := r.read(path, valueName, avroType["values"], namespace, depth+1)
		return f.asMap(value), err
	}
	flat, writable := readValue(avroType)
	spelled := strings.TrimSpace(textOf(avroType, "type") + " " + textOf(avroType, "logicalType"))
	if flat == nil {
		return nil, fmt.Errorf("column %q has the Avro type %q, which Weir cannot read", path, spelled)
	}
	if !writable && r.unwritable == nil {
		r.unwritable = fmt.Errorf("column %q has the Avro type %q, which Weir reads but cannot write", path, spelled)
	}
	f.flat = flat
	return f, nil
}

// resolve returns a type as an object, and the namespace of what it holds. It
// looks up a type that is given by its name, and records one that has a name.
func (r *avroReader) resolve(node any, namespace string) (avroType object, inner string) {
	avroType, _ = node.(object)
	reference, isReference := node.(string)
	if isReference {
		avroType = object{"type": reference}
		for _, candidate := range []string{reference, join(namespace, reference)} {
			if d, ok := r.named[candidate]; ok && primitives[reference] == nil {
				avroType, namespace = d.node, d.namespace
			}
		}
	}
	if kind := textOf(avroType, "type"); kind != "record" && kind != "fixed" && kind != "enum" {
		return avroType, namespace
	}
	name, inner := fullName(avroType, namespace)
	if _, defined := r.named[name]; defined && !isReference {
		r.redefines = true
	}
	r.named[name] = definition{avroType, namespace}
	return avroType, inner
}

func (r *avroReader) readFields(path string, record object, namespace string, depth int) ([]*field, error) {
	var fields []*field
	for _, node := range fieldsOf(record) {
		o, _ := node.(object)
		f, err := r.read(path, textOf(o, "name"), o["type"], namespace, depth+1)
		if err != nil {
			return nil, err
		}
		fields = append(fields, f)
	}
	if len(fields) == 0 {
		return nil, fmt.Errorf("record %q has no fields", textOf(record, "name"))
	}
	r.unwritable = cmp.Or(r.unwritable, checkNames(path, fields))
	return fields, nil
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
		return t, numberOf(node, "size") == int64(arrowutil.DecimalBytes(t.Precision))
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
