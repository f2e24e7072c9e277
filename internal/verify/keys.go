package verify

import (
	"context"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/store"
)

// UniqueKeys names a key that has two rows in these files, if there is one. It reads no other column.
func UniqueKeys(ctx context.Context, st store.Store, files []fileview.File, s *schema.Schema, o Options) error {
	a := auditor{st, s, o}
	var rows int64
	for _, f := range files {
		err := a.withFile(ctx, f, func(b baseFile) error {
			rows += b.Footer().NumRows
			return nil
		})
		if err != nil {
			return err
		}
	}
	return a.checkUnique(ctx, files, 1+int(rows/bucketKeys))
}
