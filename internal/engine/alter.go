package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/upkeep/rollback"
	"github.com/weirlake/weir/timeline"
)

// errFoldFirst gives the lock back, so that writers can go on while most logs are folded in.
var errFoldFirst = fmt.Errorf("%w: the table's logs must be compacted first", ErrConflict)

// An alteration is one call of Alter.
type alteration struct {
	table  *Table
	change func(*Snapshot) (*props.Properties, error)
	// altered are the settings that change last returned.
	altered *props.Properties
	// folded says that a compaction has run for it already.
	folded bool
}

// Alter changes the table's stored settings. change gets the table as it is
// under the lock, and returns the new settings, or nil to keep the old ones.
// If the table's logs would be misread under those, Alter compacts them first.
func (t *Table) Alter(ctx context.Context, change func(*Snapshot) (*props.Properties, error)) error {
	a := &alteration{table: t, change: change}
	replace := func(s *Snapshot) error { return a.replaceSettings(ctx, s) }
	err := t.Locked(ctx, replace)
	for n := 1; n < maxAttempts && errors.Is(err, errFoldFirst); n++ {
		if err := t.compact(ctx, t.options.Compactor.Fold, a.mustFold); err != nil {
			return err
		}
		a.folded = true
		err = t.Locked(ctx, replace)
	}
	if err != nil {
		return err
	}
	// A writer that was paused and lost the lock may have read the old settings.
	// This decision takes the number that it would claim, so it reads them again.
	if err := t.journal.Decide(ctx, func(*timeline.Timeline, *timeline.Decision) error { return nil }); err != nil {
		return err
	}
	s, err := t.Snapshot(ctx)
	if err != nil || !a.folded {
		return err
	}
	return s.endDeltaCommits(ctx)
}

// replaceSettings runs under the lock.
func (a *alteration) replaceSettings(ctx context.Context, s *Snapshot) (err error) {
	if err := refuseFeatures(s.timeline.Ledger()); err != nil {
		return err
	}
	if err := s.Recover(ctx); err != nil {
		return err
	}
	a.altered, err = a.change(s)
	if err != nil || a.altered == nil {
		return err
	}
	before := s.Properties()
	mergesAlike := a.altered.MergeOnRead() && slices.Equal(before.OrderingFields, a.altered.OrderingFields)
	if before.MergeOnRead() && !mergesAlike {
		if err := a.foldRest(ctx, s); err != nil {
			return err
		}
	}
	return props.Replace(ctx, a.table.store, a.altered)
}

// mustFold reports whether a slice would be misread under the new settings. In a
// copy-on-write table Spark ignores every deltacommit, and its base files too.
func (a *alteration) mustFold(s *Snapshot, slice fileview.Slice) bool {
	in, _ := s.timeline.Find(timeline.Commit, slice.Instant())
	return len(slice.Logs) > 0 || (in.Action == timeline.DeltaCommit && !a.altered.MergeOnRead())
}

// foldRest compacts, with the lock held, what writers have added since the first compaction.
func (a *alteration) foldRest(ctx context.Context, s *Snapshot) error {
	if saved := s.timeline.Of(timeline.Savepoint); len(saved) > 0 {
		return fmt.Errorf("savepoint %s could not be restored after this change: delete it first", saved[0].Time)
	}
	if !a.folded || len(s.facts.OwnCompactions) > 0 {
		return errFoldFirst
	}
	if len(s.facts.Compacting)+len(s.facts.Clustering) > 0 {
		return fmt.Errorf("%w: another engine has a pending plan; run or remove it with that engine", ErrConflict)
	}
	choose := func(_ context.Context, s *Snapshot, free []fileview.Slice) ([]fileview.Slice, error) {
		return slices.DeleteFunc(free, func(slice fileview.Slice) bool { return !a.mustFold(s, slice) }), nil
	}
	c, err := s.planCompaction(ctx, choose)
	if c != nil {
		c.txn.locked = true
		err = c.run(ctx, a.table.options.Compactor.Fold)
	}
	a.altered.SetLogsFrom(a.table.journal.Newest().Latest())
	return err
}

// endDeltaCommits leaves the timeline of a table that has just become copy-on-write as
// Spark needs it: with no deltacommit pending, and a commit that holds the schema.
func (s *Snapshot) endDeltaCommits(ctx context.Context) error {
	if s.Properties().MergeOnRead() {
		return nil
	}
	// Their writers have yet to find that the type has changed, and will start again.
	for _, in := range s.timeline.Pending(timeline.Commit) {
		if in.Action != timeline.DeltaCommit {
			continue
		}
		if err := rollback.Write(ctx, s.table.forUpkeep(), in.Time); err != nil {
			return err
		}
	}
	_, err := s.table.firstCommit(ctx, s)
	return err
}

// checkLogsFrom returns ErrGone if logs up to a time were written under other settings.
func (s *Snapshot) checkLogsFrom(instant string) error {
	if from := s.Properties().LogsFrom(); instant < from {
		return fmt.Errorf("%w: the table's type or merge rule was changed after commit %s", ErrGone, from)
	}
	return nil
}
