package rollback

import (
	"context"
	"time"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/upkeep"
	"github.com/weirlake/weir/timeline"
)

// watchFor is how long the markers of a dead write are kept after its last sign
// of life. Meanwhile their partitions are searched for files that land late.
const watchFor = time.Hour

// Orphans deletes the files of a fenced job, if another engine has rolled it back.
// That took its markers and stopped no worker, so the files could be anywhere.
func Orphans(ctx context.Context, table upkeep.Table, job string) error {
	var orphaned bool
	// The decision keeps a new write from taking the time, and losing its files.
	err := table.Journal.Decide(ctx, func(t *timeline.Timeline, d *timeline.Decision) error {
		_, found := t.Find(timeline.Commit, job)
		orphaned = !found && !t.Committed(job) && !t.Dead(job)
		if !orphaned {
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

// removeTraces deletes the markers and heartbeats of writes that have ended, and
// the files that dead ones have stored since.
func removeTraces(
	ctx context.Context, table upkeep.Table, t *timeline.Timeline, traces map[string]timeline.Trace, now time.Time,
) error {
	var objects []string
	watched := []string{} // nil would be all partitions
	for write, trace := range traces {
		if in, found := t.Find(timeline.Commit, write); found && in.State != timeline.Completed {
			continue
		}
		if trace.Shared {
			// Before the job's objects go, since they are what can call an upload off.
			if err := endJob(ctx, table, t, write); err != nil {
				return err
			}
		}
		mayLandLate := (t.Dead(write) || t.HasDisowned(write)) && len(trace.Marked) > 0
		if mayLandLate {
			watched = append(watched, trace.Partitions()...)
		}
		if !mayLandLate || now.Sub(trace.Seen) > watchFor {
			objects = append(objects, trace.Objects...)
		}
	}
	if _, err := deleteFiles(ctx, table, watched, func(f fileview.File) bool { return f.Void(t) }); err != nil {
		return err
	}
	return table.Journal.Store().Delete(ctx, objects...)
}

func endJob(ctx context.Context, table upkeep.Table, t *timeline.Timeline, job string) error {
	if err := table.Journal.Fence(ctx, job); err != nil {
		return err
	}
	if t.Committed(job) {
		return nil
	}
	return Orphans(ctx, table, job)
}
