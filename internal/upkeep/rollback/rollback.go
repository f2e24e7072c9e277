// Package rollback removes what dead writes left behind.
package rollback

import (
	"context"
	"slices"
	"time"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/upkeep"
	"github.com/weirlake/weir/timeline"
)

// Run rolls back every dead write, and returns their times. It also removes the
// markers and heartbeats of writes that have ended.
func Run(ctx context.Context, table upkeep.Table) ([]string, error) {
	// Traces come first: then one without an instant has lost it, and is not about to get it.
	traces, err := table.Journal.Traces(ctx)
	if err != nil {
		return nil, err
	}
	t, err := table.Journal.Load(ctx)
	if err != nil || len(traces)+len(t.Pending(timeline.Commit))+len(t.Pending(timeline.Rollback)) == 0 {
		return nil, err
	}
	now, err := table.Journal.StoreTime(ctx)
	if err != nil {
		return nil, err
	}
	dead, err := findDead(ctx, table, t, traces, now)
	if err != nil {
		return nil, err
	}
	var done []string
	if len(dead) > 0 {
		done, err = rollBack(ctx, table, dead)
		if err != nil {
			return done, err
		}
		t, err = table.Journal.Load(ctx)
		if err != nil {
			return done, err
		}
	}
	return done, removeTraces(ctx, table, t, traces, now)
}

// Write rolls back a pending commit that its owner has given up.
func Write(ctx context.Context, table upkeep.Table, time string) error {
	write := timeline.InstantInfo{Time: time, Action: timeline.Commit}
	_, err := rollBack(ctx, table, []victim{{InstantInfo: write}})
	return err
}

// A victim is a write to roll back.
type victim struct {
	timeline.InstantInfo
	// rollback is the time of another engine's unfinished rollback of it, or "".
	rollback string
}

// findDead returns the writes that have been silent for too long or are barred
// already, and those whose rollback by another engine has.
func findDead(
	ctx context.Context, table upkeep.Table, t *timeline.Timeline, traces map[string]timeline.Trace, now time.Time,
) ([]victim, error) {
	var dead []victim
	hasRollback := map[string]bool{}
	for _, in := range t.Pending(timeline.Rollback) {
		plan, err := timeline.ReadPlan[timeline.RollbackPlan](ctx, table.Journal, t, in)
		if err != nil {
			return nil, err
		}
		hasRollback[plan.Target.Time] = true
		if traces[in.Time].Dead(in, now) {
			dead = append(dead, victim{InstantInfo: plan.Target, rollback: in.Time})
		}
	}
	for _, in := range t.Pending(timeline.Commit) {
		if !hasRollback[in.Time] && (traces[in.Time].Dead(in, now) || t.Dead(in.Time)) {
			dead = append(dead, victim{InstantInfo: timeline.InstantInfo{Time: in.Time, Action: in.Action}})
		}
	}
	return withoutPlans(ctx, table, t, dead)
}

// withoutPlans leaves out other engines' plans, which may wait to be run for any time.
func withoutPlans(ctx context.Context, table upkeep.Table, t *timeline.Timeline, dead []victim) ([]victim, error) {
	var kept []victim
	for _, v := range dead {
		if in, found := t.Find(timeline.Commit, v.Time); found {
			claim, err := table.Journal.Claim(ctx, t, in)
			if err != nil {
				return nil, err
			}
			if claim.Foreign {
				continue
			}
		}
		kept = append(kept, v)
	}
	return kept, nil
}

// rollBack first decides that the writes are dead, so that none can commit once
// its files start to go.
func rollBack(ctx context.Context, table upkeep.Table, dead []victim) ([]string, error) {
	var doomed []victim
	err := table.Journal.Decide(ctx, func(t *timeline.Timeline, d *timeline.Decision) error {
		doomed = slices.DeleteFunc(slices.Clone(dead), func(v victim) bool { return !v.unsettled(t) })
		if len(doomed) == 0 {
			return timeline.ErrNothingToDo
		}
		for _, v := range doomed {
			d.Kill(v.Time)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	// Only traces read after the decision show all that a job's workers can still publish.
	traces, err := table.Journal.Traces(ctx)
	if err != nil {
		return nil, err
	}
	var done []string
	for _, v := range doomed {
		files, err := v.deleteFiles(ctx, table, traces[v.Time])
		if err == nil {
			err = table.Journal.Decide(ctx, func(t *timeline.Timeline, d *timeline.Decision) error {
				return v.record(ctx, table, t, d, files)
			})
		}
		if err != nil {
			return done, err
		}
		done = append(done, v.Time)
	}
	return done, nil
}

func (v victim) deleteFiles(ctx context.Context, table upkeep.Table, trace timeline.Trace) ([]fileview.File, error) {
	if trace.Shared {
		if err := table.Journal.Fence(ctx, v.Time); err != nil {
			return nil, err
		}
	}
	// A write without markers of its own could have files anywhere.
	files, err := deleteFiles(ctx, table, trace.Partitions(), func(f fileview.File) bool { return f.Instant == v.Time })
	if err != nil {
		return nil, err
	}
	// No listing shows a file that was still being written. Deleting its name removes it.
	unfinished := slices.DeleteFunc(slices.Clone(trace.Marked), func(marked string) bool {
		f, ok := fileview.ParsePath(marked)
		_, deleted := slices.BinarySearchFunc(files, f, fileview.Compare)
		return !ok || f.Instant != v.Time || deleted
	})
	return files, table.Journal.Store().Delete(ctx, unfinished...)
}

// unsettled reports whether there is still something to roll back.
func (v victim) unsettled(t *timeline.Timeline) bool {
	write, found := t.Find(timeline.Commit, v.Time)
	if found && write.State == timeline.Completed {
		return false
	}
	if v.rollback == "" {
		return found
	}
	in, found := t.Find(timeline.Rollback, v.rollback)
	return found && in.State != timeline.Completed
}

// record takes the write off the timeline and puts its rollback there.
func (v victim) record(
	ctx context.Context, table upkeep.Table, t *timeline.Timeline, d *timeline.Decision, files []fileview.File,
) (err error) {
	if !v.unsettled(t) {
		return timeline.ErrNothingToDo
	}
	write, found := t.Find(timeline.Commit, v.Time)
	if found {
		v.Action = write.Action
	}
	if v.rollback == "" {
		plan := &timeline.RollbackPlan{Target: v.InstantInfo, Requests: []timeline.RollbackRequest{}}
		for _, f := range files {
			plan.Requests = append(plan.Requests, timeline.RollbackRequest{
				Partition: f.Partition, FileID: f.ID, BaseInstant: f.Instant,
				Files: []string{f.Absolute(table.Journal.Store())}, LogBlocks: map[string]int64{},
			})
		}
		v.rollback, err = d.Request(timeline.Rollback, plan)
		if err != nil {
			return err
		}
	}
	if found {
		d.Remove(write)
	}
	delta := fileview.Delta{Action: timeline.Rollback, Instant: v.rollback, Deleted: files, Undone: []string{v.Time}}
	return table.Complete(ctx, t, d, delta, Body(table, v.rollback, v.InstantInfo, files))
}

// Body describes the rollback, at a time, of a write and its files.
func Body(table upkeep.Table, time string, target timeline.InstantInfo, files []fileview.File) *timeline.RollbackBody {
	body := &timeline.RollbackBody{
		Time: time, Deleted: len(files), Times: []string{target.Time}, Targets: []timeline.InstantInfo{target},
		Partitions: map[string]timeline.RollbackPartition{},
	}
	for _, f := range files {
		deleted := append(body.Partitions[f.Partition].Deleted, f.Absolute(table.Journal.Store()))
		body.Partitions[f.Partition] = timeline.RollbackPartition{
			Partition: f.Partition, Deleted: deleted, Logs: map[string]int64{}, FailedLogs: map[string]int64{},
		}
	}
	return body
}

func deleteFiles(
	ctx context.Context, table upkeep.Table, partitions []string, dead func(fileview.File) bool,
) ([]fileview.File, error) {
	files, err := table.Stored(ctx, partitions)
	if err != nil {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(f fileview.File) bool { return !dead(f) })
	return files, table.Delete(ctx, files)
}
