package textual

import (
	"errors"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// RowOptions say how Rows reads values. The zero value is right for JSON.
type RowOptions struct {
	// Style returns how a column is spelled.
	Style func(column string) Style
	// Column maps a JSON member's name to a column's. It returns "" to ignore
	// the member. By default names must be equal.
	Column func(member string) string
}

// ErrUnknownColumn means that a JSON object has a member that the schema lacks.
var ErrUnknownColumn = errors.New("there is no such column")

// Rows builds a batch of a table's types from text, without allocating for a
// value. After an error it is of no use but to be released.
type Rows struct {
	builder *array.RecordBuilder
	record  *record
	tokens  tokens
}

// column appends to a builder. parse is nil if the type is nested.
type column struct {
	builder array.Builder
	parse   parser
	nested  func(t *tokens) error
	opening string // the first token of a nested value
}

// record is the columns of a row, or the fields of a struct.
type record struct {
	RowOptions
	fields  []arrow.Field
	columns []column
	index   map[string]int // by a member's name; -1 ignores it
	filled  []bool
}

// NewRows returns an empty builder. The caller releases it.
func NewRows(mem memory.Allocator, schema *arrow.Schema, options RowOptions) (*Rows, error) {
	r := &Rows{builder: array.NewRecordBuilder(mem, schema)}
	var err error
	if r.record, err = newRecord(schema.Fields(), r.builder.Field, options); err != nil {
		r.Release()
		return nil, err
	}
	return r, nil
}

func newRecord(fields []arrow.Field, builder func(int) array.Builder, options RowOptions) (_ *record, err error) {
	r := &record{RowOptions: options, fields: fields, index: map[string]int{}}
	r.columns, r.filled = make([]column, len(fields)), make([]bool, len(fields))
	for i, field := range fields {
		var style Style
		if options.Style != nil {
			style = options.Style(field.Name)
		}
		if r.columns[i], err = newColumn(builder(i), &style); err != nil {
			return nil, inColumn(field.Name, err)
		}
		r.index[field.Name] = i
	}
	return r, nil
}

func newColumn(builder array.Builder, style *Style) (c column, err error) {
	inner := Style{DateOrder: style.DateOrder, Zone: style.Zone}
	var element column
	switch b := builder.(type) {
	case *array.StructBuilder:
		fields, err := newRecord(b.Type().(*arrow.StructType).Fields(), b.FieldBuilder, RowOptions{Style: func(string) Style { return inner }})
		return column{builder: b, opening: "{", nested: func(t *tokens) error {
			b.Append(true)
			return fields.finish(t.members(func(name, first string) error { return fields.member(t, name, first) }))
		}}, err
	case *array.MapBuilder:
		keys, ok := b.KeyBuilder().(*array.StringBuilder)
		if !ok {
			break
		}
		element, err = newColumn(b.ItemBuilder(), &inner)
		return column{builder: b, opening: "{", nested: func(t *tokens) error {
			b.Append(true)
			return t.members(func(name, first string) error { keys.Append(name); return element.appendJSON(t, first) })
		}}, err
	case *array.ListBuilder:
		element, err = newColumn(b.ValueBuilder(), &inner)
		return column{builder: b, opening: "[", nested: func(t *tokens) error {
			b.Append(true)
			return t.elements(func(first string) error { return element.appendJSON(t, first) })
		}}, err
	}
	c = column{builder: builder, parse: newParser(builder, style)}
	if stamp, ok := builder.Type().(*arrow.TimestampType); c.parse == nil || ok && stamp.Unit != arrow.Microsecond {
		return c, fmt.Errorf("%s cannot be read from text", builder.Type())
	}
	return c, nil
}

func (c *column) appendJSON(t *tokens, first string) error {
	switch {
	case first == "null":
		c.builder.AppendNull()
		return nil
	case c.parse == nil && first == c.opening:
		return c.nested(t)
	case c.parse == nil:
		return unexpected(first, "a value of "+TypeName(c.builder.Type()))
	}
	text, err := t.value(first)
	if err != nil {
		return err
	}
	return c.parse(text)
}

func (r *record) member(t *tokens, name, first string) error {
	i, ok := r.index[name]
	if !ok && r.Column != nil {
		name = strings.Clone(name)
		if column := r.Column(name); column == "" {
			i, ok = -1, true
		} else {
			i, ok = r.index[column]
		}
		if ok {
			r.index[name] = i
		}
	}
	switch {
	case !ok:
		return ErrUnknownColumn
	case i < 0:
		return t.skip(first)
	case r.filled[i]:
		return errors.New("the object has it twice")
	}
	r.filled[i] = true
	return r.columns[i].appendJSON(t, first)
}

// finish gives null to the columns that an object did not have.
func (r *record) finish(err error) error {
	for i := 0; i < len(r.filled) && err == nil; i++ {
		if !r.filled[i] {
			r.columns[i].builder.AppendNull()
		}
	}
	clear(r.filled)
	return err
}

// AppendJSON adds a row from a JSON object. A string may hold a number or a
// date, and a text column takes any value as it is written.
func (r *Rows) AppendJSON(object string) error {
	t := &r.tokens
	return r.record.finish(t.object(object, func(name, first string) error { return r.record.member(t, name, first) }))
}

// AppendText adds a value to one column. A nested value is JSON.
func (r *Rows) AppendText(i int, text string) (err error) {
	switch c := &r.record.columns[i]; {
	case c.parse != nil:
		err = c.parse(text)
	case isMissing(text):
		c.builder.AppendNull()
	default:
		if err = c.appendJSON(&r.tokens, r.tokens.reset(text)); err == nil {
			err = r.tokens.end()
		}
	}
	if err != nil {
		return inColumn(r.record.fields[i].Name, err)
	}
	return nil
}

// AppendNull adds a null to one column.
func (r *Rows) AppendNull(i int) { r.record.columns[i].builder.AppendNull() }

// Require refuses a column that has got a null.
func (r *Rows) Require(i int) error {
	if r.record.columns[i].builder.NullN() > 0 {
		return inColumn(r.record.fields[i].Name, errors.New("the value is missing, and a key or an ordering column needs one"))
	}
	return nil
}

// Reserve makes room for rows, of which one column has some bytes of text.
func (r *Rows) Reserve(i, rows, bytes int) {
	builder := r.record.columns[i].builder
	builder.Reserve(rows)
	if text, ok := builder.(*array.StringBuilder); ok {
		text.ReserveData(bytes)
	}
}

// Batch returns the rows so far, and starts again. The caller releases it.
func (r *Rows) Batch() arrow.RecordBatch { return r.builder.NewRecordBatch() }

// Release frees the builder.
func (r *Rows) Release() { r.builder.Release() }
