package ingest

import (
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/arrow/scalar"

	"github.com/weirlake/weir/internal/names"
	"github.com/weirlake/weir/table"
)

// deletedField is Hudi's column that turns a row of an upsert into a delete.
var deletedField = arrow.Field{Name: "_hoodie_is_deleted", Type: arrow.FixedWidthTypes.Boolean, Nullable: true}

// shaper makes upserts and deletes the rows of one upsert, in which they keep their
// order. It gives both the same columns where it can, so that they form one stream.
type shaper struct {
	table   *table.Table
	partial bool

	mu         sync.Mutex
	lastUpsert *arrow.Schema
	hadDeletes bool
}

// shape returns the rows as a commit takes them. The caller releases them.
func (s *shaper) shape(rows arrow.RecordBatch, deletes bool) (arrow.RecordBatch, error) {
	s.mu.Lock()
	if !deletes {
		s.lastUpsert = rows.Schema()
	}
	s.hadDeletes = s.hadDeletes || deletes
	like, flagged := s.lastUpsert, s.hadDeletes
	s.mu.Unlock()

	switch {
	case deletes && (like == nil || s.partial):
		return s.asDeletes(rows, s.table.Schema())
	case deletes:
		return s.asDeletes(rows, like)
	case flagged && !rows.Schema().HasField(deletedField.Name):
		return withFlag(rows.Schema().Fields(), rows.Columns(), rows.NumRows(), false)
	}
	rows.Retain()
	return rows, nil
}

// asDeletes gives keys the columns of a schema, with the delete flag set.
func (s *shaper) asDeletes(keys arrow.RecordBatch, like *arrow.Schema) (arrow.RecordBatch, error) {
	fields := slices.DeleteFunc(like.Fields(), func(f arrow.Field) bool { return f.Name == deletedField.Name })
	columns := make([]arrow.Array, len(fields))
	takesNull := nullTakers(s.table)
	positions := names.Columns(arrow.NewSchema(fields, nil)).Match(names.Of(keys.Schema().Fields()))
	for i, field := range fields {
		if given := slices.Index(positions, i); given >= 0 {
			columns[i] = keys.Column(given)
			fields[i].Type = columns[i].DataType()
			continue
		}
		columns[i] = filler(field.Type, int(keys.NumRows()), takesNull(field.Name))
		defer columns[i].Release()
	}
	return withFlag(fields, columns, keys.NumRows(), true)
}

// nullTakers returns a test for the columns in which a delete may have null. An ordering
// column must get one even if the table requires it: a zero would make the delete late.
func nullTakers(t *table.Table) func(column string) bool {
	columns, orderBy := names.Columns(t.Schema()), t.Config().OrderBy
	return func(column string) bool {
		stored, found := columns.Find(column)
		orders := func(path string) bool { return strings.HasPrefix(path+".", stored.Name+".") }
		return !found || stored.Nullable || slices.ContainsFunc(orderBy, orders)
	}
}

// filler is a column of nulls, or else of zero values.
func filler(t arrow.DataType, rows int, null bool) arrow.Array {
	builder := array.NewBuilder(memory.DefaultAllocator, t)
	defer builder.Release()
	if null {
		builder.AppendNulls(rows)
	} else {
		builder.AppendEmptyValues(rows)
	}
	return builder.NewArray()
}

func withFlag(fields []arrow.Field, columns []arrow.Array, rows int64, deleted bool) (arrow.RecordBatch, error) {
	flags, err := scalar.MakeArrayFromScalar(scalar.NewBooleanScalar(deleted), int(rows), memory.DefaultAllocator)
	if err != nil {
		return nil, err
	}
	defer flags.Release()
	for i := range fields {
		fields[i].Nullable = true // in the deletes, and so for one stream in the upserts too
	}
	schema := arrow.NewSchema(append(fields, deletedField), nil)
	return array.NewRecordBatch(schema, append(slices.Clone(columns), flags), rows), nil
}
