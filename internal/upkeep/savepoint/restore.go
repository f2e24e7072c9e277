package savepoint

import (
	"context"
	"fmt"
	"slices"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/upkeep"
	"github.com/weirlake/weir/internal/upkeep/rollback"
	"github.com/weirlake/weir/timeline"
)

const restorePlanVersion = 2

// Restore undoes every write after a savepoint, newest first, and returns what
// it did. It is one decision: Weir sees all of it or none.
func Restore(ctx context.Context, table upkeep.Table, saved string) (done fileview.Delta, err error) {
	err = table.Journal.Decide(ctx, func(t *timeline.Timeline, d *timeline.Decision) error {
		files, err := table.Stored(ctx, nil)
		if err != nil {
			return err
		}
		if err := checkRestorable(ctx, table, t, saved, files); err != nil {
			return err
		}
		writes := slices.DeleteFunc(t.Of(timeline.Commit), func(in timeline.Instant) bool { return in.Time <= saved })
		slices.Reverse(writes)
		done = fileview.Delta{}
		if len(writes) == 0 {
			return timeline.ErrNothingToDo
		}
		delta, body, err := undo(table, d, saved, writes, files)
		if err != nil {
			return err
		}
		done = delta
		return table.Complete(ctx, t, d, delta, body)
	})
	if err != nil {
		return fileview.Delta{}, err
	}
	return done, nil
}

func checkRestorable(
	ctx context.Context, table upkeep.Table, t *timeline.Timeline, saved string, stored []fileview.File,
) error {
	in, found := t.Find(timeline.Savepoint, saved)
	if !found || in.State != timeline.Completed || !t.Committed(saved) {
		return fmt.Errorf("%w at %q", ErrNoSuch, saved)
	}
	if all := t.Of(timeline.Savepoint); all[len(all)-1].Time > saved {
		return fmt.Errorf("the restore would undo savepoint %s; delete that first", all[len(all)-1].Time)
	}
	body, err := timeline.ReadBody[timeline.SavepointBody](ctx, table.Journal, t, in)
	if err != nil {
		return err
	}
	for partition, pinned := range body.Partitions {
		for _, name := range pinned.Files {
			f, _ := fileview.ParseFile(partition, name, 0)
			if _, exists := slices.BinarySearchFunc(stored, f, fileview.Compare); !exists {
				return fmt.Errorf("%w: %s of savepoint %s is missing from partition %q",
					fileview.ErrGone, name, saved, partition)
			}
		}
	}
	for _, f := range stored {
		if _, active := t.Find(timeline.Commit, f.Instant); f.Instant > saved && t.Committed(f.Instant) && !active {
			return fmt.Errorf("commit %s, which follows the savepoint, has been archived and cannot be undone",
				f.Instant)
		}
	}
	return nil
}

// undo takes commits back newest first, so that other engines see only states
// that the table has had.
func undo(
	table upkeep.Table, d *timeline.Decision, saved string, writes []timeline.Instant, stored []fileview.File,
) (fileview.Delta, *timeline.RestoreBody, error) {
	plan := &timeline.RestorePlan{Savepoint: saved, Version: restorePlanVersion}
	for _, in := range writes {
		plan.Targets = append(plan.Targets, timeline.InstantInfo{Time: in.Time, Action: in.Action})
	}
	requested, err := d.Request(timeline.Restore, plan)
	if err != nil {
		return fileview.Delta{}, nil, err
	}
	d.KillAfter(saved)
	written := map[string][]fileview.File{}
	for _, f := range stored {
		written[f.Instant] = append(written[f.Instant], f)
	}
	delta := fileview.Delta{Action: timeline.Restore, Instant: requested}
	rollbacks := map[string][]*timeline.RollbackBody{}
	for i, in := range writes {
		files := written[in.Time]
		delta.Undone = append(delta.Undone, in.Time)
		rollbacks[in.Time] = []*timeline.RollbackBody{rollback.Body(table, requested, plan.Targets[i], files)}
		// A pending write may still be storing files. It is dead, and left to rollback.
		if in.State == timeline.Completed {
			d.Revert(in)
			d.Delete(fileview.Paths(files)...)
			d.Remove(in)
			delta.Deleted = append(delta.Deleted, files...)
		}
	}
	body := &timeline.RestoreBody{Time: requested, Times: delta.Undone, Targets: plan.Targets, Rollbacks: rollbacks}
	return delta, body, nil
}
