package metatable

import (
	"context"
	"errors"

	"github.com/weirlake/weir/timeline"
)

// Upkeep compacts the metadata table if that is due, and removes the files and
// instants that no reader needs any more.
func (k *Keeper) Upkeep(ctx context.Context, t *timeline.Timeline) error {
	if !inForce(t) {
		return nil
	}
	l, err := k.list(ctx, t)
	if err != nil {
		return err
	}
	compactErr := k.compact(ctx, l)
	if files, instants := l.obsolete(); len(files)+len(instants) == 0 {
		return compactErr
	}
	return errors.Join(compactErr, k.trim(ctx))
}

func (k *Keeper) compact(ctx context.Context, l *layout) error {
	if l.compactionDue() {
		if err := k.schedule(ctx); err != nil {
			return err
		}
	} else if c, err := k.pendingCompaction(ctx, l); c == nil {
		return err
	}
	// Which blocks count is judged by both timelines as they are under the lock, after the plan.
	var c *compaction
	err := k.decide(ctx, func(now *layout, _ *timeline.Decision) (err error) {
		l = now
		c, err = k.pendingCompaction(ctx, now)
		if err != nil {
			return err
		}
		return timeline.ErrNothingToDo
	})
	if err != nil || c == nil {
		return err
	}
	return k.run(ctx, l, c)
}

// trim deletes what is obsolete. It holds the lock only so that no index is rebuilt
// meanwhile, since a rebuild uses old names again.
func (k *Keeper) trim(ctx context.Context) error {
	return k.decide(ctx, func(l *layout, _ *timeline.Decision) error {
		files, instants := l.obsolete()
		var pending, completed []string
		for _, in := range instants {
			for _, name := range in.Files() {
				if name == in.FileName() {
					completed = append(completed, l.instantPath(name))
				} else {
					pending = append(pending, l.instantPath(name))
				}
			}
		}
		// A log must not outlast its instant, and no completed instant may turn pending.
		for _, paths := range [][]string{files, pending, completed} {
			if err := k.store().Delete(ctx, paths...); err != nil {
				return err
			}
		}
		return timeline.ErrNothingToDo
	})
}

// obsolete returns the files that were superseded before the data table's first active
// commit, and the instants before it of which no file is then left. That leaves readers
// the same time as the data's files do, and keeps the slice that a savepoint falls in.
//
// Hudi looks into an archive only for the completion time of a log, so none is written.
func (l *layout) obsolete() (files []string, instants []timeline.Instant) {
	commits := l.data.Commits()
	if len(commits) == 0 {
		return nil, nil
	}
	floor := commits[0].Time
	bound := floor
	inUse := map[string]bool{}
	for _, g := range l.allGroups() {
		kept := l.sliceBefore(g, floor).base
		for _, f := range g.files {
			writer, known := l.writtenAt(f)
			unsettled := l.pending(writer) || l.pendingOnData(writer)
			if kept != nil && l.position(f) < kept.time && !unsettled {
				files = append(files, g.path(f.name))
				continue
			}
			inUse[writer] = true
			if !known {
				bound = min(bound, f.time)
			}
		}
	}
	for _, in := range l.instants {
		if isCompleted(in) && max(in.Time, in.Completion) < bound && !inUse[in.Time] {
			instants = append(instants, in)
		}
	}
	return files, instants
}

// ArchiveLimit returns the earliest commit that must stay on the data's active timeline,
// or "". Once a log that is not compacted has its time on neither timeline, readers ignore it.
func (k *Keeper) ArchiveLimit(ctx context.Context, t *timeline.Timeline) (string, error) {
	if !inForce(t) {
		return "", nil
	}
	l, err := k.list(ctx, t)
	if err != nil {
		return "", err
	}
	limit := ""
	for _, g := range l.allGroups() {
		for _, f := range l.latest(g).logs {
			if writer, _ := l.writtenAt(f); limit == "" || writer < limit {
				limit = writer
			}
		}
	}
	return limit, nil
}
