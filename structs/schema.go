// Package structs upserts Go structs into a table and scans it into them.
//
// Fields map to columns as in arrow-go's arreflect package: by the tag
// `arrow:"name"`, or else by the field's name. A nil pointer, slice or map is
// null. Rows are converted in batches, on all cores.
package structs

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// Schema returns the columns of a struct type, as table.Create takes them, or
// an error naming a field that cannot be mapped.
func Schema[T any]() (*arrow.Schema, error) {
	t := reflect.TypeFor[T]()
	if t.Kind() != reflect.Struct {
		return nil, fmt.Errorf("a row must be a struct, and %s is not", t)
	}
	if err := checkType(t, nil); err != nil {
		return nil, fmt.Errorf("cannot map %s: %w", t, err)
	}
	empty, err := guarded(toBatch[T], nil)
	if err != nil {
		return nil, fmt.Errorf("cannot map %s: %w", t, err)
	}
	return empty.Schema(), nil
}

// checkType refuses what arreflect would drop, mangle or follow without end.
func checkType(t reflect.Type, outer []reflect.Type) error {
	if slices.Contains(outer, t) {
		return fmt.Errorf("%s contains itself", t)
	}
	outer = append(outer, t)
	if isValue(t) {
		return nil
	}
	switch kind := t.Kind(); {
	case kind == reflect.Struct:
		return checkFields(t, outer)
	case (kind == reflect.Array || kind == reflect.Slice) && t.Elem().Kind() == reflect.Uint8:
		return fmt.Errorf("%s would be a list of numbers: use []byte or string", t)
	case kind == reflect.Array:
		return fmt.Errorf("%s is an array: use a slice", t)
	case kind == reflect.Map && t.Key() != reflect.TypeFor[string]():
		return fmt.Errorf("the keys of %s are not of type string", t)
	case kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map:
		return checkType(t.Elem(), outer)
	case t.PkgPath() != "" && kind != reflect.Interface:
		return fmt.Errorf("%s is a named type: use %s", t, kind)
	}
	return nil
}

func checkFields(t reflect.Type, outer []reflect.Type) error {
	if t.PkgPath() == "database/sql" {
		return fmt.Errorf("%s would be a struct column: use a pointer", t)
	}
	columns, seen := columnsOf(t), map[string]bool{}
	if len(columns) == 0 {
		return fmt.Errorf("%s has no exported field", t)
	}
	for _, f := range columns {
		switch {
		case seen[f.Name]:
			return fmt.Errorf("two fields of %s are named %q", t, f.Name)
		case f.Anonymous && (f.Tag.Get("arrow") == "" || !f.IsExported()):
			return fmt.Errorf("field %q: only a plain struct can be embedded: give the field a name", f.Name)
		}
		if err := checkType(f.Type, outer); err != nil {
			return fmt.Errorf("field %q: %w", f.Name, err)
		}
		seen[f.Name] = true
	}
	return nil
}

// columnsOf returns the mapped fields under their column names, with those of embedded structs.
func columnsOf(t reflect.Type) (columns []reflect.StructField) {
	for f := range t.Fields() {
		tag, tagged := f.Tag.Lookup("arrow")
		switch {
		case tag == "-" || !f.IsExported() && !f.Anonymous:
		case f.Anonymous && !tagged && f.Type.Kind() == reflect.Struct && !isValue(f.Type):
			for _, inner := range columnsOf(f.Type) {
				inner.Index = slices.Concat(f.Index, inner.Index)
				columns = append(columns, inner)
			}
		default:
			name, _, _ := strings.Cut(tag, ",")
			f.Name = cmp.Or(name, f.Name)
			columns = append(columns, f)
		}
	}
	return columns
}

func isValue(t reflect.Type) bool {
	return t == reflect.TypeFor[time.Time]() || t == reflect.TypeFor[decimal128.Num]() || t == reflect.TypeFor[[]byte]()
}
