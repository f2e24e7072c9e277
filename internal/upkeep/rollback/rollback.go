// Package rollback removes what dead writes left behind.
package rollback

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/upkeep"
	"github.com/weirlake/weir/timeline"
)

// watchFor is how long the markers of a dead write are kept after its last sign
// of life. Meanwhile their partitions are searched for files that land late.
const watchFor = time.Hour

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
		if done, err = rollBack(ctx, table, dead); err == nil {
			t, err = table.Journal.Load(ctx)
		}
		if err != nil {
			return done, err
		}
	}
	return done, removeTraces(ctx, table, t, traces, now)
}

// Write rolls back a pending commit that its owner has given up.
func Write(ctx context.Context, table upkeep.Table, time string) error {
	_, err := rollBack(ctx, table, []victim{{InstantInfo: timeline.InstantInfo{Time: time, Action: timeline.Commit}}})
	return err
}

// A victim is a write to roll back.
type victim struct {
	timeline.InstantInfo
	// rollback is the time of another engine's unfinished rollback of it, or "".
	rollback string
}

func findDead(ctx context.Context, table upkeep.Table, t *timeline.Timeline, traces map[string]timeline.Trace, now time.Time) ([]victim, error) {
	var dead []victim
	silent := func(in timeline.Instant) bool {
		return now.Sub(in.Modified) > timeline.DeadAfter && now.Sub(traces[in.Time].Seen) > timeline.DeadAfter
	}
	claimed := map[string]bool{}
	for _, in := range t.Pending(timeline.Rollback) {
		plan, err := timeline.ReadPlan[timeline.RollbackPlan](ctx, table.Journal, t, in)
		if err != nil {
			return nil, err
		}
		if claimed[plan.Target.Time] = true; silent(in) {
			dead = append(dead, victim{plan.Target, in.Time})
		}
	}
	for _, in := range t.Pending(timeline.Commit) {
		if !claimed[in.Time] && (silent(in) || t.Dead(in.Time)) {
			dead = append(dead, victim{InstantInfo: timeline.InstantInfo{Time: in.Time, Action: in.Action}})
		}
	}
	var err error
	dead = slices.DeleteFunc(dead, func(v victim) bool {
		in, found := t.Find(timeline.Commit, v.Time)
		if !found {
			return false
		}
		plan, planErr := table.Journal.ForeignClustering(ctx, t, in)
		err = errors.Join(err, planErr)
		return len(plan) > 0
	})
	return dead, err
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
	return deleteFiles(ctx, table, trace.Partitions, func(f fileview.File) bool { return f.Instant == v.Time })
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
	if v.rollback == "" {
		plan := &timeline.RollbackPlan{Target: v.InstantInfo, Requests: []timeline.RollbackRequest{}}
		for _, f := range files {
			plan.Requests = append(plan.Requests, timeline.RollbackRequest{
				Partition: f.Partition, FileID: f.ID, BaseInstant: f.Instant,
				Files: []string{f.Absolute(table.Journal.Store())}, LogBlocks: map[string]int64{},
			})
		}
		if v.rollback, err = d.Request(timeline.Rollback, plan); err != nil {
			return err
		}
	}
	if write, found := t.Find(timeline.Commit, v.Time); found {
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
		body.Partitions[f.Partition] = timeline.RollbackPartition{
			Partition: f.Partition, Deleted: append(body.Partitions[f.Partition].Deleted, f.Absolute(table.Journal.Store())),
			Logs: map[string]int64{}, FailedLogs: map[string]int64{},
		}
	}
	return body
}

func deleteFiles(ctx context.Context, table upkeep.Table, partitions []string, dead func(fileview.File) bool) ([]fileview.File, error) {
	files, err := table.Stored(ctx, partitions)
	if err != nil {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(f fileview.File) bool { return !dead(f) })
	return files, table.Delete(ctx, files)
}

// Orphans deletes the files of a fenced job, if another engine has rolled it back.
// That took its markers and stopped no worker, so the files could be anywhere.
func Orphans(ctx context.Context, table upkeep.Table, job string) error {
	var orphaned bool
	// The decision keeps a new write from taking the time, and losing its files.
	err := table.Journal.Decide(ctx, func(t *timeline.Timeline, d *timeline.Decision) error {
		_, found := t.Find(timeline.Commit, job)
		if orphaned = !found && !t.Committed(job) && !t.Dead(job); !orphaned {
			return timeline.ErrNothingToDo
		}
		d.Kill(job)
		return nil
	})
	if err == nil && orphaned {
		_, err = deleteFiles(ctx, table, nil, func(f fileview.File) bool { return f.Instant == job })
	}
	return err
}

func removeTraces(ctx context.Context, table upkeep.Table, t *timeline.Timeline, traces map[string]timeline.Trace, now time.Time) error {
	var objects []string
	watched := []string{}
	for write, trace := range traces {
		if in, found := t.Find(timeline.Commit, write); found && in.State != timeline.Completed {
			continue
		}
		if trace.Shared { // a ticket must outlast its upload
			err := table.Journal.Fence(ctx, write)
			if err == nil && !t.Committed(write) {
				err = Orphans(ctx, table, write)
			}
			if err != nil {
				return err
			}
		}
		dead := (t.Dead(write) || t.HasDisowned(write)) && len(trace.Partitions) > 0
		if dead {
			watched = append(watched, trace.Partitions...)
		}
		if !dead || now.Sub(trace.Seen) > watchFor {
			objects = append(objects, trace.Objects...)
		}
	}
	if _, err := deleteFiles(ctx, table, watched, func(f fileview.File) bool { return f.Void(t) }); err != nil {
		return err
	}
	return table.Journal.Store().Delete(ctx, objects...)
}
