package ops

import (
	"context"
	"slices"

	"github.com/weirlake/weir/internal/engine"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/write"
)

// Compact folds the logs of a merge-on-read table into its base files. It then rewrites
// the small files of each partition as fewer files, which Hudi calls clustering.
func Compact() Operation {
	op := clustering((*write.Writer).Compactable)
	op.before = foldAllLogs
	return op
}

// A grouping picks, for each partition, the slices to rewrite together.
type grouping func(w *write.Writer, live []fileview.Slice, frozen func(fileview.Group) bool) [][]fileview.Slice

func clustering(pick grouping) Operation {
	return Operation{
		name:      engine.OpCluster,
		keepsRows: true,
		attempt:   func(ctx context.Context, a *attempt) error { return cluster(ctx, a, pick) },
	}
}

func cluster(ctx context.Context, a *attempt, pick grouping) error {
	live, err := a.state.slices(ctx, nil)
	if err != nil {
		return err
	}
	groups := pick(a.writer, live, a.state.frozen)
	a.change.Replaced = fileview.AllFiles(slices.Concat(groups...))
	if a.dryRun() {
		a.outcome.Plan = planClustering(groups, a.writer.FileBytes)
		return a.commit(ctx)
	}
	layout, err := a.run.table.Layout(ctx, a.state, a.schema)
	if err != nil {
		return err
	}
	seed, err := a.run.table.seed()
	if err != nil {
		return err
	}
	a.change.Written, err = a.writer.Compact(ctx, layout, groups, seed, a.txn, a.run.meter)
	if err != nil {
		return err
	}
	return a.commit(ctx)
}

// planClustering estimates the files that each group becomes. It takes the rows
// to be as large in the new files as in the old, and so reads none of them.
func planClustering(groups [][]fileview.Slice, fileBytes int64) (plan []write.Planned) {
	for _, group := range groups {
		var bytes int64
		for _, f := range fileview.BaseFiles(group) {
			bytes += f.Size
		}
		for ; bytes > 0; bytes -= fileBytes {
			plan = append(plan, write.Planned{Partition: group[0].Partition, Bytes: min(bytes, fileBytes)})
		}
	}
	return plan
}
