package ingest

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/arrow/scalar"

	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/names"
	"github.com/weirlake/weir/table"
)

// deletedField is Hudi's column that turns a row of an upsert into a delete.
var deletedField = arrow.Field{Name: "_hoodie_is_deleted", Type: arrow.FixedWidthTypes.Boolean, Nullable: true}

// ErrNoKey is returned for deletes from a table without a key.
var ErrNoKey = errs.BadInput("the table has no key to delete by: use Table.DeleteWhere")

// maxCheckedSchemas bounds the memory of a writer whose callers keep making new ones.
const maxCheckedSchemas = 64

// shaper makes upserts and deletes the rows of one upsert, in which they keep their
// order. It gives both the same columns where it can, so that they form one stream.
type shaper struct {
	table   *table.Table
	options table.WriteOptions

	mu         sync.Mutex
	checked    []*arrow.Schema // that the table takes
	lastUpsert *arrow.Schema
	hadDeletes bool
}

func newShaper(t *table.Table, options table.WriteOptions) *shaper {
	options.DryRun, options.Progress = true, nil
	return &shaper{table: t, options: options}
}

// shape returns the rows as a commit takes them. The caller releases them.
func (s *shaper) shape(ctx context.Context, rows arrow.RecordBatch, deletes bool) (arrow.RecordBatch, error) {
	if deletes {
		if err := checkDeletes(s.table, rows.Schema()); err != nil {
			return nil, err
		}
	}
	if err := s.check(ctx, rows.Schema(), deletes); err != nil {
		return nil, err
	}
	s.mu.Lock()
	if !deletes {
		s.lastUpsert = rows.Schema()
	}
	s.hadDeletes = s.hadDeletes || deletes
	like, flagged := s.lastUpsert, s.hadDeletes
	s.mu.Unlock()

	switch {
	case deletes && (like == nil || s.options.Partial):
		return s.asDeletes(rows, s.table.Schema())
	case deletes:
		return s.asDeletes(rows, like)
	case flagged && !rows.Schema().HasField(deletedField.Name):
		return withFlag(rows.Schema().Fields(), rows.Columns(), rows.NumRows(), false)
	}
	rows.Retain()
	return rows, nil
}

// checkDeletes refuses the deletes that Table.Delete takes, but that could not be part of an upsert.
func checkDeletes(t *table.Table, keys *arrow.Schema) error {
	config := t.Config()
	if config.Keyless {
		return ErrNoKey
	}
	for _, field := range config.PartitionBy {
		// An upsert computes a period such as day(at) afresh, and would do so from a null.
		_, source, isPeriod := strings.Cut(strings.TrimSuffix(field, ")"), "(")
		column, _, _ := strings.Cut(source, ".")
		if _, given := names.Columns(keys).Find(column); config.KeysPerPartition && isPeriod && !given {
			return errs.BadInput("keys are per partition, so a delete needs the column %q", column)
		}
	}
	return nil
}

// check has the table try a new schema, so that a caller with the wrong columns
// hears of it at once, and does not fail the commit of the others.
func (s *shaper) check(ctx context.Context, schema *arrow.Schema, deletes bool) error {
	if deletes {
		// One schema can suit a delete and not an upsert, so they are remembered apart.
		schema = arrow.NewSchema(append(schema.Fields(), arrow.Field{Name: "_weir_keys", Type: arrow.Null}), nil)
	}
	s.mu.Lock()
	known := slices.ContainsFunc(s.checked, schema.Equal)
	s.mu.Unlock()
	if known {
		return nil
	}

	noRows, err := array.NewRecordReader(schema, nil)
	if err != nil {
		return err
	}
	defer noRows.Release()
	if deletes {
		_, err = s.table.Delete(ctx, noRows, &table.WriteOptions{DryRun: true})
	} else {
		_, err = upsertOrAppend(ctx, s.table, []array.RecordReader{noRows}, &s.options)
	}
	// During an outage the rows are taken on trust.
	if err != nil && !mayPass(err) {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.checked = append(s.checked[max(0, len(s.checked)-maxCheckedSchemas):], schema)
	return nil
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
