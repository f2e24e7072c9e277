package table

import (
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hoodie"
	"github.com/weirlake/weir/internal/scan"
	"github.com/weirlake/weir/internal/schema"
	"github.com/weirlake/weir/internal/verify"
)

// ScanOptions narrow a scan. A nil pointer means all rows and columns.
type ScanOptions struct {
	// Columns to return, in this order. They may be Hudi's meta columns.
	Columns []string
	// Meta puts Hudi's five meta columns first, when Columns is empty.
	Meta bool
}

// Scan streams the table's rows as of its latest commit, in no set order. The
// caller releases the reader, and must check its Err.
func (t *Table) Scan(ctx context.Context, opts *ScanOptions) (array.RecordReader, error) {
	if opts == nil {
		opts = new(ScanOptions)
	}
	_, s, files, err := t.latest(ctx)
	if err != nil {
		return nil, err
	}
	want, err := opts.project(s)
	if err != nil {
		return nil, err
	}
	return scan.New(ctx, t.store, files, want, scan.Options{
		Allocator: t.options.Allocator, Budget: t.options.Budget, Workers: t.options.Workers,
	})
}

func (o *ScanOptions) project(s *schema.Schema) (*arrow.Schema, error) {
	if len(o.Columns) == 0 {
		if o.Meta {
			return s.WithMeta(), nil
		}
		return s.Arrow(), nil
	}
	var fields []arrow.Field
	for _, name := range o.Columns {
		found, ok := s.WithMeta().FieldsByName(name)
		if !ok {
			return nil, fmt.Errorf("the table has no column %q", name)
		}
		fields = append(fields, found...)
	}
	return arrow.NewSchema(fields, nil), nil
}

// Verify reads the whole table and checks that every committed file exists at
// its size, that keys are unique, that statistics, key ranges and bloom filters
// are true, and that no dictionary keeps a deleted value.
func (t *Table) Verify(ctx context.Context) error {
	snapshot, s, files, err := t.latest(ctx)
	if err != nil {
		return err
	}
	if err := snapshot.CheckFiles(ctx); err != nil {
		return err
	}
	return verify.Table(ctx, t.store, files, snapshot.Properties(), s)
}

func (t *Table) latest(ctx context.Context) (snapshot *hoodie.Snapshot, s *schema.Schema, files []fileview.File, err error) {
	if snapshot, err = t.hoodie.Snapshot(ctx); err != nil {
		return nil, nil, nil, err
	}
	if s, err = t.observe(snapshot); err != nil {
		return nil, nil, nil, err
	}
	files, err = snapshot.Files(ctx, nil)
	return snapshot, s, files, err
}
