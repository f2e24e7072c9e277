package textual

import (
	"errors"
	"slices"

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
	// Required names the columns in which a null makes a row bad.
	Required []string
	// Watch returns a survey for a column, or nil. The survey gets every value that
	// could make inference choose another type or style than the column has. Merged
	// into that of a sample, it tells whether the sample was enough.
	Watch func(column string) *Survey
}

var errRequired = errors.New("the value is missing, and a key or an ordering column needs one")

// Rows builds batches of a table's types from text, without allocating for a
// value. A row that gives an error is left out, and the others stay.
type Rows struct {
	// Place is where the next row stands, for RowOptions.Watch.
	Place Place

	mem      memory.Allocator
	schema   *arrow.Schema
	record   *record
	required []int
	length   int
	tokens   tokens
}

// NewRows returns an empty builder, whose batches come from an allocator.
func NewRows(mem memory.Allocator, schema *arrow.Schema, options RowOptions) (*Rows, error) {
	r := &Rows{mem: mem, schema: schema}
	r.tokens.place = &r.Place
	fields := schema.Fields()
	builders := make([]*builder, len(fields))
	for i, field := range fields {
		builders[i] = newBuilder(field.Type)
		if slices.Contains(options.Required, field.Name) {
			r.required = append(r.required, i)
		}
	}
	var err error
	r.record, err = newRecord(fields, builders, options)
	if err != nil {
		return nil, err
	}
	r.record.mayIgnore = true
	return r, nil
}

// AppendJSON adds a row from a JSON object. A string may hold a number or a
// date, and a text column takes any value as it is written.
func (r *Rows) AppendJSON(object string) error {
	t := &r.tokens
	if first := t.reset(object); first != "{" {
		return unexpected(first, "an object")
	}
	err := r.record.appendObject(t)
	if err == nil {
		err = t.end()
	}
	return r.endRow(err)
}

// Field is the text of one value of a row, or a null.
type Field struct {
	Text string
	Null bool
}

// AppendFields adds a row from a field for each column. A nested value is JSON.
func (r *Rows) AppendFields(fields []Field) error {
	for i, c := range r.record.columns {
		if fields[i].Null {
			c.appendNull()
			continue
		}
		if err := c.appendText(fields[i].Text, &r.tokens); err != nil {
			return r.endRow(inColumn(r.record.names[i], err))
		}
	}
	return r.endRow(nil)
}

// endRow keeps the current row, or takes it back if it is bad.
func (r *Rows) endRow(err error) error {
	for _, i := range r.required {
		if err == nil && r.record.columns[i].endsWithNull() {
			err = inColumn(r.record.names[i], errRequired)
		}
	}
	if err != nil {
		r.truncate(r.length)
		return err
	}
	r.length++
	return nil
}

func (r *Rows) truncate(length int) {
	r.length = length
	for _, c := range r.record.columns {
		c.truncate(length)
	}
}

// Len returns the number of rows since the last batch.
func (r *Rows) Len() int { return r.length }

// Batch returns the rows so far, and starts again. The caller releases it.
func (r *Rows) Batch() arrow.RecordBatch {
	columns := make([]arrow.Array, len(r.record.columns))
	for i, c := range r.record.columns {
		data := c.data(r.mem)
		columns[i] = array.MakeFromData(data)
		data.Release()
		defer columns[i].Release()
	}
	batch := array.NewRecordBatch(r.schema, columns, int64(r.length))
	r.truncate(0)
	return batch
}
