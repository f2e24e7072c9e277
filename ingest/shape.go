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

	"github.com/weirlake/weir/table"
)

// deletedField is Hudi's column that turns a row of an upsert into a delete.
var deletedField = arrow.Field{Name: "_hoodie_is_deleted", Type: arrow.FixedWidthTypes.Boolean, Nullable: true}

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
		return asDeletes(rows, s.table.Schema())
	case deletes:
		return asDeletes(rows, like)
	case flagged && !rows.Schema().HasField(deletedField.Name):
		return withFlag(rows.Schema().Fields(), rows.Columns(), rows.NumRows(), false)
	}
	rows.Retain()
	return rows, nil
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
		_, err = s.table.Upsert(ctx, noRows, &s.options)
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
func asDeletes(keys arrow.RecordBatch, like *arrow.Schema) (arrow.RecordBatch, error) {
	fields := slices.DeleteFunc(like.Fields(), func(f arrow.Field) bool { return f.Name == deletedField.Name })
	columns := make([]arrow.Array, len(fields))
	for i, field := range fields {
		given := slices.IndexFunc(keys.Schema().Fields(), func(f arrow.Field) bool {
			return strings.EqualFold(f.Name, field.Name)
		})
		if given >= 0 {
			columns[i] = keys.Column(given)
			fields[i].Type = columns[i].DataType()
			continue
		}
		columns[i] = filler(field, int(keys.NumRows()))
		defer columns[i].Release()
	}
	return withFlag(fields, columns, keys.NumRows(), true)
}

// filler is a column of nulls, or of zero values where the field takes no null.
func filler(field arrow.Field, rows int) arrow.Array {
	builder := array.NewBuilder(memory.DefaultAllocator, field.Type)
	defer builder.Release()
	if field.Nullable {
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
	schema := arrow.NewSchema(append(fields, deletedField), nil)
	return array.NewRecordBatch(schema, append(slices.Clone(columns), flags), rows), nil
}
