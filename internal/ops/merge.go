package ops

import (
	"context"
	"fmt"

	"github.com/weirlake/weir/internal/engine"
	"github.com/weirlake/weir/internal/fileview"
)

// candidates returns the live slices that may hold a key of the prepared input.
func (a *attempt) candidates(ctx context.Context) ([]fileview.Slice, error) {
	rows := a.input.prepared
	switch {
	case rows.Rows() == 0:
		return nil, nil
	case rows.Scoped() && !a.run.options.DeleteMissing: // a missing key can be in any partition
		return a.state.slices(ctx, rows.Partitions())
	}
	return a.state.slices(ctx, nil)
}

// mergeInto takes the prepared input through the stages that remain: it locates
// the keys in the given slices, plans new files, writes them and commits.
func (a *attempt) mergeInto(ctx context.Context, slices []fileview.Slice) error {
	clock, stages := &a.run.clock, &a.outcome.Stages
	if err := a.input.checkNesting(ctx, a.state, a.input.prepared.Partitions()); err != nil {
		return err
	}
	located, err := a.locate(ctx, slices)
	if err != nil {
		return err
	}
	defer located.Close()
	a.outcome.Counts = located.Counts
	clock.lap(ctx, "locate", &stages.Locate)
	if a.checkCounts != nil {
		if err := a.checkCounts(located.Counts); err != nil {
			return err
		}
	}

	options, err := a.planOptions()
	if err != nil {
		return err
	}
	plan, err := located.Plan(ctx, options)
	if err != nil {
		return err
	}
	defer plan.Close()
	clock.lap(ctx, "plan", &stages.Plan)

	if a.dryRun() {
		a.outcome.Plan = plan.Files()
		return a.commit(ctx)
	}
	a.change.Written, err = plan.Merge(ctx, a.txn)
	if err != nil {
		return err
	}
	if err := a.leaveTombstones(ctx, located); err != nil {
		return err
	}
	a.outcome.Counts.Updated -= plan.Unchanged()
	a.change.Read = append(a.change.Read, fileview.AllFiles(located.Hits())...)
	a.change.Described = located.Described()
	if a.change.Rivals == nil {
		a.change.Rivals = a.checkRivals
	}
	if err := a.commit(ctx); err != nil {
		return err
	}
	plan.Committed()
	return nil
}

// checkRivals finds the conflict that file ids do not show: another writer has
// stored one of our keys, in one of the files that it wrote since the snapshot.
func (a *attempt) checkRivals(ctx context.Context, slices []fileview.Slice) error {
	hits, err := a.input.prepared.Hits(ctx, slices)
	if err != nil {
		return err
	}
	if len(hits) > 0 {
		return fmt.Errorf("%w: another writer stored one of these keys in file group %s",
			engine.ErrConflict, hits[0].ID)
	}
	return nil
}
