package ops

import (
	"context"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/hudi/keys"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/internal/scan"
	"github.com/weirlake/weir/write"
)

// ErrNeedsRetype marks input that would be taken with the option Retype.
var ErrNeedsRetype = errors.New("change the column with the Retype option")

// schemaFor returns the table's schema, evolved to hold the inputs.
func (r *run) schemaFor(state State, inputs []*arrow.Schema) (*schema.Schema, error) {
	generator, err := keys.NewGenerator(state.Properties, state.Schema.Arrow())
	if err != nil {
		return nil, err
	}
	evolved := state.Schema
	for _, input := range inputs {
		evolved, err = evolved.Evolve(without(input, schema.IsDeleted, write.KeepColumn), generator.Columns()...)
		if err != nil {
			return nil, errs.BadInput("%w", err)
		}
	}
	if err := state.Schema.CheckKinds(evolved); err != nil && !r.options.Retype {
		return nil, errs.BadInput("%w: send the table's type, or %w", err, ErrNeedsRetype)
	}
	return evolved, evolved.Writable()
}

// without keeps the columns that steer a write from becoming the table's.
func without(s *arrow.Schema, names ...string) *arrow.Schema {
	steers := func(f arrow.Field) bool { return slices.Contains(names, f.Name) }
	return arrow.NewSchema(slices.DeleteFunc(s.Fields(), steers), nil)
}

// Layout returns how the table keys and stores rows of the given columns. It
// reads a stored row where only that tells how keys are spelled.
func (t *Table) Layout(ctx context.Context, state State, columns *schema.Schema) (*write.Layout, error) {
	layout, err := write.NewLayout(state.Properties, columns)
	if err != nil || !layout.Keys.NeedsSample() {
		return layout, err
	}
	files, err := state.files(ctx, nil)
	if err != nil {
		return nil, err
	}
	sampled, err := schema.Project(columns.WithMeta(), append([]string{schema.RecordKey}, state.Properties.KeyFields...))
	if err != nil {
		return nil, err
	}
	stored, err := scan.New(ctx, t.Writer.Store, files, sampled, scan.Options{Budget: t.Writer.Budget, Workers: 1})
	if err != nil {
		return nil, err
	}
	defer stored.Release()
	if !stored.Next() {
		return layout, stored.Err()
	}
	return layout.Settle(stored.RecordBatch())
}
