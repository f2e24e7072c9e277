package ops

import (
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/fold"
	"github.com/weirlake/weir/internal/hudi/keys"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/internal/scan"
	"github.com/weirlake/weir/write"
)

// ErrNeedsRetype marks input that would be taken with the option Retype.
var ErrNeedsRetype = arrowutil.ErrNeedsRetype

// schemaFor returns the table's schema, evolved to hold the inputs, and the
// stored names of each input's columns. Every source's rows come this way.
func (r *run) schemaFor(
	ctx context.Context, state State, inputs []*arrow.Schema,
) (evolved *schema.Schema, storedNames [][]string, err error) {
	fixed, err := fixedPaths(state)
	if err != nil {
		return nil, nil, err
	}
	derived, _ := keys.Periods(state.Properties)
	rules := schema.Rules{
		Fixed:   fixed,
		Ignored: append(derived, schema.IsDeleted, write.KeepColumn),
		Retype:  r.options.Retype,
	}
	bringsKeys := state.Properties.Keyless() && !r.op.generatesKeys
	if bringsKeys {
		rules.Ignored = append(rules.Ignored, schema.RecordKey)
	}
	if !r.op.replacesTable {
		rules.Contents = r.table.contentsOf(ctx, state)
	}
	evolved = state.Schema
	for i, input := range inputs {
		storedNames = append(storedNames, evolved.StoredNames(input, rules))
		if !r.op.rows.StoresRows {
			continue
		}
		if bringsKeys {
			input = without(input, schema.RecordKey)
		}
		rules.Replace = r.op.replacesTable && i == 0
		rules.WholeRows = !r.options.Partial && !rules.Replace
		evolved, err = evolved.Evolve(input, rules)
		if err != nil {
			return nil, nil, err
		}
	}
	return evolved, storedNames, evolved.Writable()
}

// fixedPaths returns the fields that stored keys and paths were made from, or
// that order rows. They keep their names and types.
func fixedPaths(state State) ([]string, error) {
	generator, err := keys.NewGenerator(state.Properties, state.Schema.Arrow())
	if err != nil {
		return nil, err
	}
	_, times := keys.Periods(state.Properties)
	return append(generator.Columns(), times...), nil
}

// underStoredNames puts a reader that renames the columns in front of each stream.
func (in *input) underStoredNames(streams []array.RecordReader, storedNames [][]string) []array.RecordReader {
	renamed := make([]array.RecordReader, len(streams))
	for i, stream := range streams {
		renamed[i] = arrowutil.Renamed(stream, storedNames[i])
		in.releases = append(in.releases, renamed[i].Release)
	}
	return renamed
}

// contentsOf returns what Rules.Contents needs. It reads each field only once.
func (t *Table) contentsOf(ctx context.Context, state State) func(string) (schema.Contents, error) {
	known := map[string]schema.Contents{}
	return func(path string) (_ schema.Contents, err error) {
		if _, ok := known[path]; !ok {
			known[path], err = t.readContents(ctx, state, path)
		}
		return known[path], err
	}
}

// readContents reads a field up to its first value, which is usually in the first batch.
func (t *Table) readContents(ctx context.Context, state State, path string) (schema.Contents, error) {
	column, _, _ := strings.Cut(path, ".")
	if !state.Schema.Arrow().HasField(column) {
		return schema.NoRows, nil // an earlier stream of this write brought it
	}
	rows, err := t.scanColumns(ctx, state, state.Schema, []string{column})
	if err != nil {
		return 0, err
	}
	defer rows.Release()
	contents := schema.NoRows
	for rows.Next() {
		if arrowutil.HasValues(rows.RecordBatch(), path) {
			return schema.SomeValues, nil
		}
		contents = schema.OnlyNulls
	}
	return contents, rows.Err()
}

// scanColumns reads some columns of the table with one worker, for a caller that may stop early.
func (t *Table) scanColumns(
	ctx context.Context, state State, columns *schema.Schema, paths []string,
) (array.RecordReader, error) {
	live, err := state.slices(ctx, nil)
	if err != nil {
		return nil, err
	}
	wanted, err := schema.Project(columns.WithMeta(), paths)
	if err != nil {
		return nil, err
	}
	options := scan.Options{Budget: t.Writer.Budget, Workers: 1, Rule: fold.NewRule(state.Properties, columns)}
	return scan.New(ctx, t.Writer.Store, live, wanted, options)
}

// without keeps the columns that steer a write from becoming the table's.
func without(s *arrow.Schema, names ...string) *arrow.Schema {
	steers := func(f arrow.Field) bool { return slices.Contains(names, f.Name) }
	return arrow.NewSchema(slices.DeleteFunc(s.Fields(), steers), nil)
}

// Layout returns how the table keys and stores rows of the given columns.
func (t *Table) Layout(ctx context.Context, state State, columns *schema.Schema) (*write.Layout, error) {
	generator, err := t.Keys(ctx, state, columns)
	if err != nil {
		return nil, err
	}
	return write.NewLayout(state.Properties, columns, generator)
}

// Keys returns how the table spells keys and partition paths. It reads a stored
// row where only that can tell.
func (t *Table) Keys(ctx context.Context, state State, columns *schema.Schema) (*keys.Generator, error) {
	generator, err := keys.NewGenerator(state.Properties, columns.Arrow())
	if err != nil || !generator.NeedsSample() {
		return generator, err
	}
	stored, err := t.scanColumns(ctx, state, columns, append([]string{schema.RecordKey}, state.Properties.KeyFields...))
	if err != nil {
		return nil, err
	}
	defer stored.Release()
	if !stored.Next() {
		return generator, stored.Err()
	}
	return generator.Settle(stored.RecordBatch())
}
