// Package structs writes Go structs to a table and scans it into them.
//
// A field's column is named by the tag `arrow:"name"`, or else after the field. A
// field tagged `arrow:"-"` is not stored, nor is one tagged `json:"-"` that has no
// arrow tag. A nil pointer, slice or map is null. docs/service.md lists the types.
package structs

import (
	"context"
	"fmt"
	"reflect"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/table"
)

// Schema returns the columns of a struct type, as table.Create takes them, or
// an error naming a field that cannot be mapped.
func Schema[T any]() (*arrow.Schema, error) {
	row, err := rowCodec[T]()
	if err != nil {
		return nil, err
	}
	return row.schema(), nil
}

// Open is table.OpenOrCreate with the columns of a struct type.
func Open[T any](ctx context.Context, url string, cfg table.Config, opts *table.Options) (*table.Table, error) {
	columns, err := Schema[T]()
	if err != nil {
		return nil, err
	}
	return table.OpenOrCreate(ctx, url, columns, cfg, opts)
}

func rowCodec[T any]() (*structCodec, error) {
	t := reflect.TypeFor[T]()
	if t.Kind() != reflect.Struct {
		return nil, fmt.Errorf("a row must be a struct, and %s is not", t)
	}
	row, err := newStructCodec(t, site{outer: []reflect.Type{t}})
	if err != nil {
		return nil, fmt.Errorf("cannot map %s: %w", t, err)
	}
	return row, nil
}

// setKey tells a row's codec which of its fields are the table's key.
func (c *structCodec) setKey(fields []string) {
	for _, path := range fields {
		if steps := c.find(path); steps != nil {
			forbidCutting(steps[len(steps)-1].codec)
		}
	}
}
