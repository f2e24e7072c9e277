package schema

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
)

// Evolve returns the schema that also holds such input: with its new columns and
// struct fields appended as nullable, and with Hudi's widenings. It is s itself if
// the input adds and widens nothing. The dotted paths in fixed (keys, partitioning,
// ordering) keep their types. Columns that the input lacks or whose types clash
// are left as they are, for the conversion of the rows to refuse.
func (s *Schema) Evolve(input *arrow.Schema, fixed ...string) (*Schema, error) {
	if _, err := canonicalColumns(input); err != nil {
		return nil, err
	}
	root, err := parseRecord(s.avro)
	if err != nil {
		return nil, err
	}
	e := evolution{fixed: fixed, names: map[string]int{}}
	e.countNames(root)
	if err := e.record("", root, "", s.data.Fields(), input.Fields()); err != nil {
		return nil, err
	}
	if !e.changed {
		return s, nil
	}
	return fromTree(root)
}

// evolution edits an Avro schema in place.
type evolution struct {
	fixed   []string
	names   map[string]int // how often a type is referred to by its name alone
	changed bool
}

func (e *evolution) countNames(node any) {
	switch node := node.(type) {
	case string:
		e.names[shortName(node)]++
	case []any:
		for _, branch := range node {
			e.countNames(branch)
		}
	case object:
		for _, key := range []string{"items", "values"} {
			e.countNames(node[key])
		}
		for _, field := range fieldsOf(node) {
			e.countNames(field.(object)["type"])
		}
	}
}

func (e *evolution) record(path string, node object, namespace string, stored, input []arrow.Field) error {
	full, inner := fullName(node, namespace)
	position := make(map[string]int, len(stored))
	for i, f := range stored {
		position[f.Name] = i
	}
	nodes, all := fieldsOf(node), stored
	for _, f := range input {
		if i, ok := position[f.Name]; ok {
			at := place{join(path, f.Name), f.Name, full, inner}
			if err := e.edit(at, nodes[i].(object), "type", stored[i].Type, f.Type); err != nil {
				return err
			}
			continue
		}
		added, err := new(limits).canonicalFields(path, []arrow.Field{f}, 1)
		if err != nil {
			return err
		}
		nodes, all, e.changed = append(nodes, newField(added[0], full)), append(all, added[0]), true
	}
	node["fields"] = nodes
	return checkNames(path, all)
}

// place is where a type stands: its dotted path, its field, the full name of that
// field's record, and the namespace in force.
type place struct{ path, field, record, namespace string }

func (p place) below(name string) place {
	p.path += "." + name
	return p
}

// edit evolves the type at parent[key].
func (e *evolution) edit(at place, parent object, key string, stored, input arrow.DataType) error {
	node, replace := parent[key], func(t any) { parent[key] = t }
	if union, ok := node.([]any); ok {
		i := slices.IndexFunc(union, func(branch any) bool { return branch != "null" })
		node, replace = union[i], func(t any) { union[i] = t }
	}
	input = plain(input)
	if !e.grows(at.path, stored, input) {
		return nil
	}
	o, _ := node.(object)
	if named := stored.ID() == arrow.STRUCT || stored.ID() == arrow.DECIMAL128; named && (o == nil || e.shared(o)) {
		return fmt.Errorf("column %q cannot change, since other columns share its Avro type", at.path)
	}
	switch stored := stored.(type) {
	case *arrow.StructType:
		return e.record(at.path, o, at.namespace, stored.Fields(), input.(*arrow.StructType).Fields())
	case *arrow.MapType:
		return e.edit(at.below("value"), o, "values", stored.ItemType(), input.(*arrow.MapType).ItemType())
	case *arrow.ListType:
		return e.edit(at.below("element"), o, "items", stored.Elem(), input.(arrow.ListLikeType).Elem())
	case *arrow.Decimal128Type:
		precision := canonicalValue(input).(*arrow.Decimal128Type).Precision
		o["precision"], o["size"] = precision, DecimalBytes(precision)
	default:
		replace(newType(widen(stored, input), at.field, at.record))
	}
	if value := parent["default"]; value != nil && (stored.ID() == arrow.DECIMAL128 || widen(stored, input).ID() == arrow.STRING) {
		delete(parent, "default") // it is no value of the new type
	}
	e.changed = true
	return nil
}

func (e *evolution) shared(node object) bool {
	name := shortName(textOf(node, "name"))
	return e.names[name] > 0 && primitives[name] == nil && name != "null"
}

// grows reports whether the input adds or widens anything in a stored type.
func (e *evolution) grows(path string, stored, input arrow.DataType) bool {
	input = plain(input)
	switch stored := stored.(type) {
	case *arrow.StructType:
		in, ok := input.(*arrow.StructType)
		return ok && slices.ContainsFunc(in.Fields(), func(f arrow.Field) bool {
			old, known := stored.FieldByName(f.Name)
			return !known || e.grows(join(path, f.Name), old.Type, f.Type)
		})
	case *arrow.MapType:
		in, ok := input.(*arrow.MapType)
		return ok && e.grows(path+".value", stored.ItemType(), in.ItemType())
	case *arrow.ListType:
		in, ok := input.(arrow.ListLikeType)
		return ok && in.ID() != arrow.MAP && e.grows(path+".element", stored.Elem(), in.Elem())
	}
	return widen(stored, input) != nil && !slices.Contains(e.fixed, path)
}

// widen returns the wider type that a stored flat column needs for the input, or nil.
func widen(stored, input arrow.DataType) arrow.DataType {
	in := canonicalValue(input)
	if in == nil || input.ID() == arrow.NULL {
		return nil
	}
	switch old := stored.(type) {
	case *arrow.Decimal128Type:
		if d, ok := in.(*arrow.Decimal128Type); ok && d.Scale == old.Scale && d.Precision > old.Precision {
			return d
		}
	case *arrow.Float32Type:
		if in.ID() == arrow.FLOAT64 {
			return in
		}
	case *arrow.Int32Type, *arrow.Int64Type:
		if arrow.IsFloating(in.ID()) {
			// Hudi allows float too, but that would round most stored integers.
			return arrow.PrimitiveTypes.Float64
		}
		if in.ID() == arrow.STRING || in.ID() == arrow.INT64 && old.ID() == arrow.INT32 {
			return in
		}
	}
	return nil
}
