package savepoint

import (
	"context"
	"fmt"
	"slices"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/upkeep/rollback"
	"github.com/weirlake/weir/timeline"
)

const restorePlanVersion = 2

// Restore undoes every write after a savepoint, and returns their times, newest
// first. It is one decision: Weir sees all of it or none.
func Restore(ctx context.Context, log *timeline.Journal, saved string) (undone []string, err error) {
	err = log.Decide(ctx, func(t *timeline.Timeline, d *timeline.Decision) error {
		files, err := fileview.List(ctx, log.Store(), nil)
		if err != nil {
			return err
		}
		if err := checkRestorable(ctx, log, t, saved, files); err != nil {
			return err
		}
		writes := slices.DeleteFunc(t.Of(timeline.Commit), func(in timeline.Instant) bool { return in.Time <= saved })
		slices.Reverse(writes)
		if undone = nil; len(writes) == 0 {
			return timeline.ErrNothingToDo
		}
		undone, err = undo(log, d, saved, writes, files)
		return err
	})
	if err != nil {
		return nil, err
	}
	return undone, nil
}

func checkRestorable(ctx context.Context, log *timeline.Journal, t *timeline.Timeline, saved string, stored []fileview.File) error {
	in, found := t.Find(timeline.Savepoint, saved)
	if !found || in.State != timeline.Completed || !t.Committed(saved) {
		return fmt.Errorf("%w at %q", ErrNoSuch, saved)
	}
	if all := t.Of(timeline.Savepoint); all[len(all)-1].Time > saved {
		return fmt.Errorf("the restore would undo savepoint %s; delete that first", all[len(all)-1].Time)
	}
	body, err := timeline.ReadBody[timeline.SavepointBody](ctx, log, t, in)
	if err != nil {
		return err
	}
	for partition, pinned := range body.Partitions {
		for _, name := range pinned.Files {
			f, _ := fileview.ParseFile(partition, name, 0)
			if _, exists := slices.BinarySearchFunc(stored, f, fileview.Compare); !exists {
				return fmt.Errorf("%w: %s of savepoint %s is missing from partition %q", fileview.ErrGone, name, saved, partition)
			}
		}
	}
	for _, f := range stored {
		if _, active := t.Find(timeline.Commit, f.Instant); f.Instant > saved && t.Committed(f.Instant) && !active {
			return fmt.Errorf("commit %s, which follows the savepoint, has been archived and cannot be undone", f.Instant)
		}
	}
	return nil
}

// undo takes commits back newest first, so that other engines see only states
// that the table has had.
func undo(log *timeline.Journal, d *timeline.Decision, saved string, writes []timeline.Instant, stored []fileview.File) ([]string, error) {
	plan := &timeline.RestorePlan{Savepoint: saved, Version: restorePlanVersion}
	for _, in := range writes {
		plan.Targets = append(plan.Targets, timeline.InstantInfo{Time: in.Time, Action: in.Action})
	}
	requested, err := d.Request(timeline.Restore, plan)
	if err != nil {
		return nil, err
	}
	d.KillAfter(saved)
	written := map[string][]fileview.File{}
	for _, f := range stored {
		written[f.Instant] = append(written[f.Instant], f)
	}
	body := &timeline.RestoreBody{Time: requested, Targets: plan.Targets, Rollbacks: map[string][]*timeline.RollbackBody{}}
	for i, in := range writes {
		body.Times = append(body.Times, in.Time)
		body.Rollbacks[in.Time] = []*timeline.RollbackBody{rollback.Body(log, requested, plan.Targets[i], written[in.Time])}
		// A pending write may still be storing files. It is dead, and left to rollback.
		if in.State == timeline.Completed {
			d.Revert(in)
			d.Delete(fileview.Paths(written[in.Time])...)
			d.Remove(in)
		}
	}
	return body.Times, d.Complete(timeline.Restore, requested, body)
}
