package ops

import (
	"context"
	"fmt"
	"slices"

	"github.com/weirlake/weir/internal/engine"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/write"
)

// AlterColumns renames, drops and retypes columns, and rewrites every file for it.
//
// Hudi could record such changes and leave the files alone, but only Spark with
// schema-on-read would then read the table right. To Hudi this commit is an
// upsert that changes no row.
func AlterColumns(change schema.Alteration) Operation {
	return Operation{name: engine.OpUpsert, attempt: func(ctx context.Context, a *attempt) error {
		fixed, err := fixedPaths(a.state)
		if err != nil {
			return err
		}
		after, underOldNames, err := a.state.Schema.Alter(change, fixed)
		if err != nil {
			return err
		}
		a.schema = after
		if after.Avro() != a.state.Schema.Avro() {
			a.conversion = &write.Conversion{Stored: a.state.Schema, UnderOldNames: underOldNames}
		}
		return a.commit(ctx)
	}}
}

// rewriteOtherFiles adds to the change a new version of each live file that it
// leaves alone, if other engines could not read those under the new schema.
func (a *attempt) rewriteOtherFiles(ctx context.Context) error {
	if a.dryRun() || a.schema.ReadsFilesOf(a.state.Schema) {
		return nil
	}
	files, err := a.state.files(ctx, nil)
	if err != nil {
		return err
	}
	changed := map[fileview.Group]bool{}
	for _, f := range a.change.Replaced {
		changed[f.Group()] = true
	}
	for _, written := range a.change.Written {
		changed[written.File.Group()] = true
	}
	files = slices.DeleteFunc(slices.Clone(files), func(f fileview.File) bool { return changed[f.Group()] })
	layout, err := a.run.table.Layout(ctx, a.state, a.schema)
	if err != nil {
		return err
	}
	written, err := a.writer.Rewrite(ctx, layout, a.conversion, fileview.Slices(files), a.txn, a.run.meter)
	if err != nil {
		return err
	}
	a.change.Written = append(a.change.Written, written...)
	a.change.Rivals = func(_ context.Context, files []fileview.File) error {
		return fmt.Errorf("%w: another writer stored %s with the old columns", engine.ErrConflict, files[0].Path())
	}
	return nil
}
