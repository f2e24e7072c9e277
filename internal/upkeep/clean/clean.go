package clean

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/upkeep"
	"github.com/weirlake/weir/timeline"
)

// bodyVersion is the layout in which plans hold absolute paths.
const bodyVersion = 2

// Run finishes any pending clean and makes a new one. It returns the files
// deleted; those of a resumed plan have no size.
func Run(ctx context.Context, table upkeep.Table, p Policy) ([]fileview.File, error) {
	t, err := table.Journal.Load(ctx)
	if err != nil {
		return nil, err
	}
	var deleted []fileview.File
	for _, in := range t.Pending(timeline.Clean) {
		plan, err := timeline.ReadPlan[timeline.CleanPlan](ctx, table.Journal, t, in)
		if err != nil {
			return deleted, err
		}
		if err := execute(ctx, table, in.Time, plan); err != nil {
			return deleted, err
		}
		deleted = append(deleted, plannedFiles(plan)...)
	}
	r, err := planRound(ctx, table, t, p)
	if err != nil {
		return deleted, err
	}
	files, err := r.run(ctx, table, p)
	if errors.Is(err, syscall.ENOSPC) && len(r.files) > 0 {
		files, err = r.runOnFullDisk(ctx, table, p)
	}
	return append(deleted, files...), err
}

// A round is what one look at the timeline finds for the cleaner to do.
type round struct {
	base *timeline.Timeline
	// retain is the earliest commit whose files stay. eventually is what that will
	// be once every commit so far is old enough.
	retain, eventually string
	// due says that commits have passed out of retention since the last clean.
	due bool
	// startAgeing says that the ledger should start to count the age of eventually.
	startAgeing bool
	files       []fileview.File
	// emptied are the partitions that have no other files.
	emptied []string
}

// planRound finds the obsolete files. It needs no lock.
func planRound(ctx context.Context, table upkeep.Table, t *timeline.Timeline, p Policy) (r round, err error) {
	r.base = t
	if len(t.Pending(timeline.Savepoint)) > 0 {
		return r, nil
	}
	ledger := t.Ledger()
	r.retain, r.eventually = p.bounds(t)
	if released(t) {
		r.retain = max(r.retain, min(ledger.Examined, r.eventually))
	}
	pinned, err := p.Pin(ctx, t, r.retain)
	if err != nil {
		return r, err
	}
	if pinned != "" {
		r.retain = min(r.retain, pinned)
	}
	r.due = r.retain > ledger.Examined || (r.retain != "" && released(t))
	r.startAgeing = r.eventually > r.retain && ledger.Ageing <= max(r.retain, ledger.Examined)
	if r.due {
		r.files, r.emptied, err = obsolete(ctx, table, t, r.retain)
	}
	return r, err
}

// run records the round and deletes its files, unless the plan has gone stale.
func (r round) run(ctx context.Context, table upkeep.Table, p Policy) ([]fileview.File, error) {
	if !r.due && !r.startAgeing {
		return nil, nil
	}
	plan := r.plan(table, p)
	var requested string
	err := table.Journal.Decide(ctx, func(now *timeline.Timeline, d *timeline.Decision) error {
		requested = ""
		if !r.holds(now) {
			return timeline.ErrNothingToDo
		}
		if r.startAgeing {
			d.Ageing = r.eventually
			d.AgeingSince = p.Now
		}
		if r.due {
			d.Examined = r.retain
			d.Spared = savepoints(r.base)
		}
		if len(r.files) == 0 {
			return nil
		}
		// The last clean may be another engine's, and have gone further.
		cleaned, err := table.Journal.CleanedBefore(ctx, now)
		if err != nil {
			return err
		}
		d.Cleaned = max(cleaned, r.retain)
		requested, err = d.Request(timeline.Clean, plan)
		return err
	})
	if err != nil || requested == "" {
		return nil, err
	}
	return r.files, execute(ctx, table, requested, plan)
}

// runOnFullDisk deletes the files first, to make room for the record of doing so.
// Only the lock then keeps a savepoint from naming them, and only the commits tell
// a reader of the past that they are gone.
func (r round) runOnFullDisk(ctx context.Context, table upkeep.Table, p Policy) ([]fileview.File, error) {
	deleted, err := r.deleteUnderLock(ctx, table)
	if err != nil || !deleted {
		return nil, err
	}
	_, err = r.run(ctx, table, p)
	return r.files, err
}

func (r round) deleteUnderLock(ctx context.Context, table upkeep.Table) (deleted bool, err error) {
	unlock, err := table.Journal.Lock(ctx)
	if err != nil {
		return false, err
	}
	defer unlock()
	now, err := table.Journal.Load(ctx)
	if err != nil {
		return false, err
	}
	// There may have been room for the decision, and none to carry it out.
	decided := now.Ledger().Examined == r.retain && now.Keeps(r.base) &&
		slices.Equal(savepoints(now), savepoints(r.base))
	if !decided && !r.holds(now) {
		return false, nil
	}
	return true, table.Delete(ctx, r.files)
}

// holds reports whether the round is still right for a later timeline.
func (r round) holds(now *timeline.Timeline) bool {
	bound := max(r.retain, r.eventually)
	if pending := now.Pending(timeline.Commit); len(pending) > 0 && pending[0].Time <= bound {
		return false
	}
	sameCommits := now.Keeps(r.base) && now.KnownBefore(r.base, bound) && !now.Restoring()
	sameSavepoints := slices.Equal(savepoints(now), savepoints(r.base))
	noOtherClean := now.Ledger().Examined == r.base.Ledger().Examined && len(now.Pending(timeline.Clean)) == 0
	return sameCommits && sameSavepoints && noOtherClean
}

// plan spells the round as Hudi does.
func (r round) plan(table upkeep.Table, p Policy) *timeline.CleanPlan {
	retained := &timeline.RetainedInstant{Time: r.retain, Action: timeline.Commit, State: timeline.Completed.String()}
	if in, active := r.base.Find(timeline.Commit, r.retain); active {
		retained.Action = in.Action
	}
	plan := &timeline.CleanPlan{
		Retain:     retained,
		LastCommit: r.base.Latest(),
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
	if saved := savepoints(r.base); len(saved) > 0 {
		plan.Extra["savepointed_timestamps"] = strings.Join(saved, ",")
	}
	if len(r.emptied) > 0 {
		plan.Extra[emptiedKey] = strings.Join(r.emptied, emptiedSeparator)
	}
	for _, f := range r.files {
		planned := timeline.CleanFile{Path: f.Absolute(table.Journal.Store())}
		plan.Files[f.Partition] = append(plan.Files[f.Partition], planned)
	}
	return plan
}

// plannedFiles goes by names, so a plan outlives a move of the table. Partitions
// that Hudi's plan would remove whole stay: a writer may have filled them since.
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
func execute(ctx context.Context, table upkeep.Table, requested string, plan *timeline.CleanPlan) error {
	files := plannedFiles(plan)
	if err := table.Delete(ctx, files); err != nil {
		return err
	}
	if err := removeEmptied(ctx, table, requested, plan); err != nil {
		return err
	}
	body := &timeline.CleanBody{
		Time:       requested,
		Deleted:    len(files),
		LastCommit: plan.LastCommit,
		Version:    bodyVersion,
		Extra:      plan.Extra,
		Partitions: map[string]timeline.CleanPartition{},
	}
	if plan.Retain != nil {
		body.Retain = plan.Retain.Time
	}
	for _, f := range files {
		names := append(body.Partitions[f.Partition].Deleted, f.Name)
		body.Partitions[f.Partition] = timeline.CleanPartition{
			Partition: f.Partition, Policy: plan.Policy, Planned: names, Deleted: names,
		}
	}
	return table.Journal.Decide(ctx, func(t *timeline.Timeline, d *timeline.Decision) error {
		if in, found := t.Find(timeline.Clean, requested); !found || in.State == timeline.Completed {
			return timeline.ErrNothingToDo
		}
		delta := fileview.Delta{Action: timeline.Clean, Instant: requested, Deleted: files}
		return table.Complete(ctx, t, d, delta, body)
	})
}
