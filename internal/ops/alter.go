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

// rewriteOtherFiles adds to the change a new base file for each live slice that it
// leaves alone, if other engines could not read that under the new schema.
func (a *attempt) rewriteOtherFiles(ctx context.Context) error {
	all := !a.schema.ReadsFilesOf(a.state.Schema)
	// hudi-rs cannot merge logs in a slice that has only the narrow type of a column.
	withLogs := a.state.Properties.MergeOnRead() && !a.schema.KeepsTypesOf(a.state.Schema)
	if a.dryRun() || (!all && !withLogs) {
		return nil
	}
	live, err := a.state.slices(ctx, nil)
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
	readable := func(s fileview.Slice) bool { return !all && len(s.Logs) == 0 }
	live = slices.DeleteFunc(live, func(s fileview.Slice) bool { return changed[s.Group] || readable(s) })
	if err := a.rewrite(ctx, live); err != nil {
		return err
	}
	checkKeys := a.change.Rivals
	a.change.Rivals = func(ctx context.Context, written []fileview.Slice) error {
		for _, slice := range written {
			if !readable(slice) {
				return fmt.Errorf("%w: another writer wrote to file group %s with the old columns",
					engine.ErrConflict, slice.ID)
			}
		}
		if checkKeys == nil {
			return nil
		}
		return checkKeys(ctx, written)
	}
	return nil
}

// rewrite adds to the change a new base file for each slice, with the same rows.
func (a *attempt) rewrite(ctx context.Context, live []fileview.Slice) error {
	layout, err := a.run.table.Layout(ctx, a.state, a.schema)
	if err != nil {
		return err
	}
	written, err := a.writer.Rewrite(ctx, layout, a.conversion, live, a.txn, a.run.meter)
	a.change.Written = append(a.change.Written, written...)
	return err
}
