package table

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/engine"
	"github.com/weirlake/weir/internal/hudi/keys"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/internal/scan"
	"github.com/weirlake/weir/write"
)

// schemaFor returns the table's schema, evolved to hold the inputs.
func (c *call) schemaFor(snapshot *engine.Snapshot, inputs []*arrow.Schema) (*schema.Schema, error) {
	stored, err := c.observe(snapshot)
	if err != nil {
		return nil, err
	}
	s := stored
	generator, err := keys.NewGenerator(snapshot.Properties(), s.Arrow())
	if err != nil {
		return nil, err
	}
	for _, input := range inputs {
		if s, err = s.Evolve(without(input, schema.IsDeleted, KeepColumn), generator.Columns()...); err != nil {
			return nil, err
		}
	}
	if err := stored.CheckKinds(s); err != nil && !c.Retype {
		return nil, fmt.Errorf("%w: send the table's type, or change the column with the Retype option", err)
	}
	return s, s.Writable()
}

// without keeps the columns that steer a write from becoming the table's.
func without(s *arrow.Schema, names ...string) *arrow.Schema {
	return arrow.NewSchema(slices.DeleteFunc(s.Fields(), func(f arrow.Field) bool { return slices.Contains(names, f.Name) }), nil)
}

// layoutFor reads a stored row where only that tells how keys are spelled.
func (t *Table) layoutFor(ctx context.Context, snapshot *engine.Snapshot, s *schema.Schema) (*write.Layout, error) {
	layout, err := write.NewLayout(snapshot.Properties(), s)
	if err != nil || !layout.Keys.NeedsSample() {
		return layout, err
	}
	files, err := snapshot.Files(ctx, nil)
	if err != nil {
		return nil, err
	}
	columns, err := schema.Project(s.WithMeta(), append([]string{schema.RecordKey}, snapshot.Properties().KeyFields...))
	if err != nil {
		return nil, err
	}
	stored, err := scan.New(ctx, t.store, files, columns, scan.Options{Budget: t.options.Budget, Workers: 1})
	if err != nil {
		return nil, err
	}
	defer stored.Release()
	if !stored.Next() {
		return layout, stored.Err()
	}
	return layout.Settle(stored.RecordBatch())
}

// checkNesting refuses a partition inside another, which readers would miss.
func (c *call) checkNesting(ctx context.Context, snapshot *engine.Snapshot, partitions []string) error {
	if !c.request.Keys.MayNest() {
		return nil
	}
	files, err := snapshot.Files(ctx, nil)
	if err != nil {
		return err
	}
	partitions = slices.Clone(partitions)
	for _, f := range files {
		partitions = append(partitions, f.Partition)
	}
	return keys.CheckNesting(partitions)
}

func (t *Table) remember(s *schema.Schema) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.schema, t.avro = s, s.Avro()
}
