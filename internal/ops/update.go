package ops

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/engine"
	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/hudi/keys"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/internal/names"
	"github.com/weirlake/weir/internal/predicate"
	"github.com/weirlake/weir/where"
	"github.com/weirlake/weir/write"
)

// UpdateWhere gives some columns new values in the rows that match a filter. It is an
// upsert of only those columns, so the others keep their stored pages.
func UpdateWhere(filter *where.Filter, values map[string]any) Operation {
	return Operation{
		name: engine.OpUpsert,
		rows: write.Traits{LooksUp: true, StoresRows: true},
		attempt: func(ctx context.Context, a *attempt) error {
			identifying, err := identifyingColumns(a.state)
			if err != nil {
				return err
			}
			set, err := assignments(a.state, values, identifying)
			if err != nil {
				return err
			}
			paths := slices.Concat(identifying, a.state.Properties.OrderingFields)
			for _, s := range set {
				paths = append(paths, s.column)
			}
			return a.applyToMatches(ctx, filter, withWholePartition(a.state, paths), set)
		},
	}
}

// assignment is a top-level column, by its stored name, and its new value.
type assignment struct {
	column string
	value  predicate.Constant
}

func assignments(state State, values map[string]any, identifying []string) ([]assignment, error) {
	if len(values) == 0 {
		return nil, errs.BadInput("an update needs a column to set")
	}
	index := names.Columns(state.Schema.Arrow())
	derived, _ := keys.Periods(state.Properties)
	var set []assignment
	for _, name := range slices.Sorted(maps.Keys(values)) {
		field, found := index.Find(name)
		affected := append(keys.DerivedFrom(state.Properties, field.Name), field.Name)
		identifies := func(path string) bool { return slices.Contains(affected, topLevel(path)) }
		switch {
		case !found:
			return nil, errs.BadInput("the table has no column %q to set; a struct can only be set as a whole", name)
		case slices.ContainsFunc(identifying, identifies):
			return nil, errs.BadInput("column %q identifies a row: delete the row and add it anew", name)
		case slices.Contains(derived, field.Name) || field.Name == schema.IsDeleted:
			return nil, errs.BadInput("column %q is filled by the table, so it cannot be set", name)
		case slices.ContainsFunc(set, func(s assignment) bool { return s.column == field.Name }):
			return nil, errs.BadInput("column %q is set twice", field.Name)
		}
		value, err := predicate.NewConstant(values[name], field.Type)
		if err != nil {
			return nil, errs.BadInput("column %q: %w", name, err)
		}
		set = append(set, assignment{column: field.Name, value: value})
	}
	return set, nil
}

// withWholePartition adds all that decides a row's partition, if the paths hold any of
// it: an upsert takes all of those columns or none.
func withWholePartition(state State, paths []string) []string {
	_, times := keys.Periods(state.Properties)
	var deciding []string
	for _, field := range slices.Concat(state.Properties.PartitionFields, times) {
		path, _, _ := strings.Cut(field, ":")
		deciding = append(deciding, topLevel(path))
	}
	if slices.ContainsFunc(paths, func(path string) bool { return slices.Contains(deciding, topLevel(path)) }) {
		return append(paths, deciding...)
	}
	return paths
}

// withAssignments adds the assigned columns to each batch. The caller releases both readers.
func withAssignments(mem memory.Allocator, rows array.RecordReader, set []assignment) array.RecordReader {
	fields := rows.Schema().Fields()
	for _, s := range set {
		fields = append(fields, arrow.Field{Name: s.column, Type: s.value.Type, Nullable: true})
	}
	extended := arrow.NewSchema(fields, nil)
	extend := func(b arrow.RecordBatch) arrow.RecordBatch {
		columns := slices.Clone(b.Columns())
		for _, s := range set {
			column := s.value.Repeat(mem, int(b.NumRows()))
			defer column.Release()
			columns = append(columns, column)
		}
		return array.NewRecordBatch(extended, columns, b.NumRows())
	}
	return array.ReaderFromIter(extended, func(yield func(arrow.RecordBatch, error) bool) {
		for rows.Next() {
			if !yield(extend(rows.RecordBatch()), nil) {
				return
			}
		}
		if err := rows.Err(); err != nil {
			yield(nil, err)
		}
	})
}
