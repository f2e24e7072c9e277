package clean

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/timeline"
)

// bodyVersion is the layout in which plans hold absolute paths.
const bodyVersion = 2

// Run finishes any pending clean and makes a new one. It returns the files
// deleted; those of a resumed plan have no size.
func Run(ctx context.Context, log *timeline.Journal, p Policy) ([]fileview.File, error) {
	t, err := log.Load(ctx)
	if err != nil {
		return nil, err
	}
	var deleted []fileview.File
	for _, in := range t.Pending(timeline.Clean) {
		plan, err := timeline.ReadPlan[timeline.CleanPlan](ctx, log, t, in)
		if err != nil {
			return deleted, err
		}
		if err := execute(ctx, log, in.Time, plan); err != nil {
			return deleted, err
		}
		deleted = append(deleted, plannedFiles(plan)...)
	}
	files, err := cleanAnew(ctx, log, t, p)
	return append(deleted, files...), err
}

// cleanAnew plans without the lock, and drops the plan if t turns out stale.
func cleanAnew(ctx context.Context, log *timeline.Journal, t *timeline.Timeline, p Policy) (files []fileview.File, err error) {
	retain, eventually := p.bounds(t)
	ledger := t.Ledger()
	if released(t) {
		retain = max(retain, min(ledger.Examined, eventually))
	}
	due := retain > ledger.Examined || retain != "" && released(t)
	startAgeing := eventually > retain && ledger.Ageing <= max(retain, ledger.Examined)
	if !due && !startAgeing || len(t.Pending(timeline.Savepoint)) > 0 {
		return nil, nil
	}
	if due {
		if files, err = obsolete(ctx, log, t, retain); err != nil {
			return nil, err
		}
	}
	plan, requested := newPlan(log, t, p, retain, files), ""
	err = log.Decide(ctx, func(now *timeline.Timeline, d *timeline.Decision) (err error) {
		if requested = ""; !stillHolds(now, t, max(retain, eventually)) {
			return timeline.ErrNothingToDo
		}
		if startAgeing {
			d.Ageing, d.AgeingSince = eventually, p.Now
		}
		if due {
			d.Examined, d.Spared = retain, savepoints(t)
		}
		if len(files) == 0 {
			return nil
		}
		// The last clean may be another engine's, and have gone further.
		if d.Cleaned, err = log.CleanedBefore(ctx, now); err != nil {
			return err
		}
		d.Cleaned = max(d.Cleaned, retain)
		requested, err = d.Request(timeline.Clean, plan)
		return err
	})
	if err != nil || requested == "" {
		return nil, err
	}
	return files, execute(ctx, log, requested, plan)
}

// stillHolds reports whether a plan made on t for the commits before bound is right for now.
func stillHolds(now, t *timeline.Timeline, bound string) bool {
	pending := now.Pending(timeline.Commit)
	return now.Keeps(t) && now.KnownBefore(t, bound) && (len(pending) == 0 || pending[0].Time > bound) &&
		slices.Equal(savepoints(now), savepoints(t)) && now.Ledger().Examined == t.Ledger().Examined &&
		len(now.Pending(timeline.Clean)) == 0 && !now.Restoring()
}

func newPlan(log *timeline.Journal, t *timeline.Timeline, p Policy, retain string, files []fileview.File) *timeline.CleanPlan {
	plan := &timeline.CleanPlan{
		Retain:     &timeline.RetainedInstant{Time: retain, Action: timeline.Commit, State: timeline.Completed.String()},
		LastCommit: t.Latest(),
		Policy:     "KEEP_LATEST_COMMITS",
		Version:    bodyVersion,
		Obsolete:   map[string][]string{},
		Files:      map[string][]timeline.CleanFile{},
		Partitions: []string{},
		Extra:      map[string]string{},
	}
	if p.Commits == 0 {
		plan.Policy = "KEEP_LATEST_BY_HOURS"
	}
	if in, active := t.Find(timeline.Commit, retain); active {
		plan.Retain.Action = in.Action
	}
	if saved := savepoints(t); len(saved) > 0 {
		plan.Extra["savepointed_timestamps"] = strings.Join(saved, ",")
	}
	for _, f := range files {
		plan.Files[f.Partition] = append(plan.Files[f.Partition], timeline.CleanFile{Path: f.Absolute(log.Store())})
	}
	return plan
}

// plannedFiles goes by names, so a plan outlives a move of the table. Partitions
// that a plan would remove whole stay: a writer may have filled them since.
func plannedFiles(plan *timeline.CleanPlan) []fileview.File {
	var files []fileview.File
	for partition, planned := range plan.Files {
		for _, entry := range planned {
			if f, ok := fileview.ParseFile(partition, path.Base(entry.Path), 0); ok && !entry.Bootstrap {
				files = append(files, f)
			}
		}
	}
	return files
}

// execute deletes a plan's files, without the lock, and completes its instant.
func execute(ctx context.Context, log *timeline.Journal, requested string, plan *timeline.CleanPlan) error {
	files := plannedFiles(plan)
	if err := log.Store().Delete(ctx, fileview.Paths(files)...); err != nil {
		return err
	}
	body := &timeline.CleanBody{
		Time: requested, Deleted: len(files), LastCommit: plan.LastCommit, Version: bodyVersion, Extra: plan.Extra,
		Partitions: map[string]timeline.CleanPartition{},
	}
	if plan.Retain != nil {
		body.Retain = plan.Retain.Time
	}
	for _, f := range files {
		names := append(body.Partitions[f.Partition].Deleted, f.Name)
		body.Partitions[f.Partition] = timeline.CleanPartition{Partition: f.Partition, Policy: plan.Policy, Planned: names, Deleted: names}
	}
	return log.Decide(ctx, func(t *timeline.Timeline, d *timeline.Decision) error {
		if in, found := t.Find(timeline.Clean, requested); !found || in.State == timeline.Completed {
			return timeline.ErrNothingToDo
		}
		return d.Complete(timeline.Clean, requested, body)
	})
}
