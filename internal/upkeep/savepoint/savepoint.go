// Package savepoint pins a version of a table, and takes the table back to it.
package savepoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/upkeep"
	"github.com/weirlake/weir/timeline"
)

// ErrNoSuch reports a time that has no savepoint.
var ErrNoSuch = errors.New("there is no savepoint")

// Create pins the files of a commit, "" being the latest, and returns its time.
// The files are listed under the lock, so that no clean can come in between.
func Create(ctx context.Context, table upkeep.Table, commit, comment string, now time.Time) (saved string, err error) {
	err = table.Journal.Decide(ctx, func(t *timeline.Timeline, d *timeline.Decision) error {
		saved = cmp.Or(commit, t.Latest())
		if in, found := t.Find(timeline.Savepoint, saved); found && in.State == timeline.Completed {
			return timeline.ErrNothingToDo
		}
		if err := checkCut(ctx, table, t, saved); err != nil {
			return err
		}
		live, err := table.View.AsOf(ctx, t, saved, nil)
		if err != nil {
			return err
		}
		body := &timeline.SavepointBody{By: "weir", AtMillis: now.UnixMilli(), Comment: comment}
		body.Partitions = namesByPartition(live)
		return d.Complete(timeline.Savepoint, saved, body)
	})
	return saved, err
}

func namesByPartition(live []fileview.Slice) map[string]timeline.SavepointPartition {
	partitions := map[string]timeline.SavepointPartition{}
	for _, slice := range live {
		names := partitions[slice.Partition].Files
		for _, f := range slice.Files() {
			names = append(names, f.Name)
		}
		partitions[slice.Partition] = timeline.SavepointPartition{Partition: slice.Partition, Files: names}
	}
	return partitions
}

// checkCut demands that the commits up to saved all completed before any later
// one. Otherwise the table never looked like that, and its checkpoints would be wrong.
func checkCut(ctx context.Context, table upkeep.Table, t *timeline.Timeline, saved string) error {
	completions, err := table.Journal.Completions(ctx, t)
	if err != nil {
		return err
	}
	if completions[saved] == "" {
		return fmt.Errorf("%q is not a completed commit on the active timeline", saved)
	}
	lastKept := ""
	for _, in := range t.Commits() {
		if in.Time <= saved {
			lastKept = max(lastKept, completions[in.Time])
		} else if completions[in.Time] < lastKept {
			return fmt.Errorf("commit %s overlapped with %s; choose the latest commit or another", saved, in.Time)
		}
	}
	return nil
}

// Delete releases a savepoint's files to the cleaner.
func Delete(ctx context.Context, table upkeep.Table, saved string) error {
	return table.Journal.Decide(ctx, func(t *timeline.Timeline, d *timeline.Decision) error {
		in, found := t.Find(timeline.Savepoint, saved)
		if !found {
			return fmt.Errorf("%w at %q", ErrNoSuch, saved)
		}
		d.Remove(in)
		return nil
	})
}
