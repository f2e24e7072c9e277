package fileview

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/weirlake/weir/timeline"
)

// A new run takes in the one before it unless that is over runGrowth times as
// large. An entry is so rewritten a few times in its life, and there are few runs.
const runGrowth = 4

// Update is one commit's change of the list. It is prepared without the lock.
type Update struct {
	view    *View
	instant string
	// base is the list at the write's snapshot.
	base *list
	// changed is what the commit does, and described what it has learnt of older files.
	changed, described []entry
	// runs is nil unless too many entries were recent. It is then the runs of base
	// once a new one, file, has taken those in, along with changed and described.
	runs []*run
	file timeline.StateFile
}

// Prepare starts the update for a commit that was worked out from t. described
// are live files of t with their Rows and Keys. newRun names a state file.
func (v *View) Prepare(
	ctx context.Context, t *timeline.Timeline, delta Delta, described []File, newRun func() timeline.StateFile,
) (*Update, error) {
	base, err := v.listAt(ctx, t)
	if err != nil {
		return nil, err
	}
	u := &Update{view: v, instant: delta.Instant, base: base}
	for _, w := range delta.Written {
		w.File.Rows = w.Rows
		if w.File.IsLog() {
			w.File.Rows += w.Deleted
		}
		u.changed = append(u.changed, newEntry(w.File))
	}
	for _, f := range delta.Replaced {
		u.changed = append(u.changed, removal(f.Group()))
	}
	for _, f := range described {
		u.described = append(u.described, newEntry(f))
	}
	u.changed = sortEntries(u.changed)
	u.described = sortEntries(u.described)

	recent := trimmed(base.runs, merge(merge(base.recent, u.described), u.changed))
	if len(recent) <= v.maxRecent {
		return u, nil
	}
	u.file = newRun()
	return u, u.writeRun(ctx, recent)
}

// newEntry leaves a log without its time of completion, since a commit of Weir's
// conflicts with any base file or plan for the group that is dated after it.
func newEntry(f File) entry {
	f.Keys = f.Keys.shortened()
	return entry{File: f}
}

// trimmed drops the removals from entries if there is no run below for them to cancel.
func trimmed(below []*run, entries []entry) []entry {
	if len(below) > 0 {
		return entries
	}
	return withoutRemovals(entries)
}

func (u *Update) writeRun(ctx context.Context, recent []entry) error {
	runs := u.base.runs
	kept := len(runs)
	for count := len(recent); kept > 0 && runs[kept-1].Entries <= runGrowth*count; kept-- {
		count += runs[kept-1].Entries
	}
	entries, err := u.view.read(ctx, runs[kept:], recent, nil)
	if err != nil {
		return err
	}
	r, data, err := encodeRun(u.file.Path(), trimmed(runs[:kept], entries))
	if err != nil {
		return err
	}
	u.file.Size = r.size()
	u.runs = append(slices.Clone(runs[:kept]), r)
	u.view.mu.Lock()
	u.view.written = r
	u.view.mu.Unlock()
	// A cancelled put could land after the write has cleaned up.
	return u.view.journal.Store().Put(context.WithoutCancel(ctx), r.Path, data)
}

// Apply returns the list for the ledger, once the commit has followed now and been
// found to conflict with no rival. Given now's state files, it also says which
// runs come and go.
func (u *Update) Apply(
	ctx context.Context, now *timeline.Timeline, state []timeline.StateFile,
) (json.RawMessage, timeline.StateChange, error) {
	var change timeline.StateChange
	current, err := u.view.listAt(ctx, now)
	if err != nil {
		return nil, change, err
	}
	next := &list{position: now.Position().With(u.instant), runs: current.runs}
	switch {
	case u.runFits(current):
		next.runs = u.runs
		next.recent = where(current.recent, u.notInRun)
	case slices.Equal(current.position.Commits, u.base.position.Commits):
		next.recent = merge(merge(current.recent, u.described), u.changed)
	default:
		// A rival may have removed a described group, and its removal may be forgotten.
		next.recent = merge(current.recent, u.changed)
	}
	next.recent = trimmed(next.runs, next.recent)

	if u.runs != nil {
		change.Added = []timeline.StateFile{u.file}
	}
	for _, f := range slices.Concat(state, change.Added) {
		inUse := slices.ContainsFunc(next.runs, func(r *run) bool { return r.Path == f.Path() })
		if f.Kind == RunKind && !inUse {
			change.Retired = append(change.Retired, f)
		}
	}
	text, err := next.encode()
	return text, change, err
}

// runFits reports whether the new run can be used with a later list. That list
// must differ from the base in recent entries only, and have forgotten no removal.
func (u *Update) runFits(current *list) bool {
	sameRuns := slices.EqualFunc(current.runs, u.base.runs, func(a, b *run) bool { return a.runInfo == b.runInfo })
	return u.runs != nil && sameRuns && !slices.ContainsFunc(u.base.recent, func(e entry) bool {
		_, stillThere := find(current.recent, e.File)
		return !stillThere && !e.removed
	})
}

// notInRun reports whether a recent entry is a rival's, which the new run lacks.
func (u *Update) notInRun(e entry) bool {
	_, changed := find(u.changed, e.File)
	before, _ := find(u.base.recent, e.File)
	return !changed && before != e
}
