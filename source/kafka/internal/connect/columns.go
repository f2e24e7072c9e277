package connect

import (
	"errors"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/jsonlite"

	"github.com/weirlake/weir/internal/names"
)

// A rewriter appends an encoded value, which is not null, as the JSON that a row has.
type rewriter func(dst []byte, value *jsonlite.Value) ([]byte, error)

// Column is what one field of a message becomes.
type Column struct {
	// Type is nil for a field that neither a schema nor the table knows.
	Type arrow.DataType
	// Schema is nil if the message has none.
	Schema *Schema

	rewrite rewriter // nil leaves values as they are
}

func (c *Column) appendValue(dst []byte, value *jsonlite.Value) ([]byte, error) {
	if c.rewrite == nil || IsNull(value) {
		return append(dst, value.JSON()...), nil
	}
	return c.rewrite(dst, value)
}

// AppendMember adds a field's value to the JSON row that dst ends in.
func (c *Column) AppendMember(dst []byte, name string, value *jsonlite.Value) ([]byte, error) {
	dst, err := c.appendValue(AppendName(dst, name), value)
	if err != nil {
		return nil, fmt.Errorf("column %q: %w", name, err)
	}
	return dst, nil
}

// Columns are the fields of a row.
type Columns struct {
	// Fields are those that a schema declares. Without a schema there are none.
	Fields []arrow.Field

	byName map[string]*Column
	stored *names.Index // the table's columns, for messages without a schema
}

// unknownColumn passes values on as they are.
var unknownColumn = new(Column)

// Column returns the column for a name in a message.
func (c *Columns) Column(name string) *Column {
	if column := c.byName[name]; column != nil {
		return column
	}
	if c.stored == nil {
		return unknownColumn
	}
	field, ok := c.stored.Find(name)
	if !ok {
		return unknownColumn
	}
	column := undeclaredColumn(field.Type)
	c.byName[strings.Clone(name)] = column
	return column
}

// Undeclared is for messages without a schema, whose values the table's types must explain.
func Undeclared(stored *names.Index) *Columns {
	return &Columns{byName: map[string]*Column{}, stored: stored}
}

func undeclaredColumn(t arrow.DataType) *Column {
	column := &Column{Type: t}
	switch t := t.(type) {
	case *arrow.StructType:
		column.rewrite = eachMember(Undeclared(names.Fields(t)).Column)
	case *arrow.ListType:
		column.rewrite = eachElement(undeclaredColumn(t.Elem()))
	case *arrow.Date32Type:
		column.rewrite = undeclaredDate
	case *arrow.TimestampType:
		column.rewrite = undeclaredTimestamp
	case *arrow.Decimal128Type:
		column.rewrite = undeclaredDecimal
	}
	return column
}

func undeclaredDate(dst []byte, value *jsonlite.Value) ([]byte, error) {
	if value.Kind() == jsonlite.String {
		return append(dst, value.JSON()...), nil
	}
	return days(dst, value)
}

func undeclaredTimestamp(dst []byte, value *jsonlite.Value) ([]byte, error) {
	if value.Kind() != jsonlite.String {
		return nil, errors.New("the timestamp's unit is unknown: set schemas.enable=true on the converters")
	}
	return zoned(dst, value)
}

func undeclaredDecimal(dst []byte, value *jsonlite.Value) ([]byte, error) {
	if value.Kind() == jsonlite.String && new(decimalReader).decode(value) == nil {
		return nil, errors.New("the decimal may be encoded, at an unknown scale: " +
			"set schemas.enable=true or decimal.format=NUMERIC on the converters")
	}
	return append(dst, value.JSON()...), nil
}

// eachMember rewrites what an object holds. Any other value is left for the row parser to refuse.
func eachMember(columnOf func(name string) *Column) rewriter {
	return func(dst []byte, value *jsonlite.Value) (_ []byte, err error) {
		if value.Kind() != jsonlite.Object {
			return append(dst, value.JSON()...), nil
		}
		dst = append(dst, '{')
		for name, member := range value.Object {
			dst, err = columnOf(name).AppendMember(dst, name, member)
			if err != nil {
				return nil, err
			}
		}
		return append(dst, '}'), nil
	}
}

// eachElement is like eachMember, for an array.
func eachElement(item *Column) rewriter {
	if item.rewrite == nil {
		return nil
	}
	return func(dst []byte, value *jsonlite.Value) (_ []byte, err error) {
		if value.Kind() != jsonlite.Array {
			return append(dst, value.JSON()...), nil
		}
		dst = append(dst, '[')
		for element := range value.Array {
			dst, err = item.appendValue(AppendComma(dst), element)
			if err != nil {
				return nil, err
			}
		}
		return append(dst, ']'), nil
	}
}
