package verify

import (
	"context"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/fold"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/store"
)

// UniqueKeys names a key that has two rows in these slices, if there is one.
func UniqueKeys(
	ctx context.Context, st store.Store, live []fileview.Slice, p *props.Properties, s *schema.Schema, o Options,
) error {
	a := auditor{st, s, fold.NewRule(p, s), o}
	var rows int64
	for _, f := range fileview.AllFiles(live) {
		if f.IsLog() {
			rows += f.Rows
			continue
		}
		err := a.withFile(ctx, f, func(b baseFile) error {
			rows += b.Footer().NumRows
			return nil
		})
		if err != nil {
			return err
		}
	}
	return a.checkUnique(ctx, live, 1+int(rows/bucketKeys))
}
