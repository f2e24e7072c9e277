package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"syscall"
	"time"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/upkeep/clean"
	"github.com/weirlake/weir/internal/upkeep/rollback"
	"github.com/weirlake/weir/timeline"
)

// upkeepEvery is the number of commits, by all writers, between rounds of upkeep.
const upkeepEvery = 10

// stalledCommits is well above what archival leaves on the active timeline.
const stalledCommits = 500

// upkeepDue reports whether to run upkeep after the commit that follows t. The
// count is stored in the table, so short-lived processes also trigger it.
func upkeepDue(t *timeline.Timeline, ownCompactions []string) bool {
	if (t.Ledger().Commits+1)%upkeepEvery == 0 {
		return true
	}
	// A write that has been pending for long may be dead. This write is pending too,
	// and so tells the store's time. Other engines' plans may rightly wait, and are left out.
	pending := t.Select(func(in timeline.Instant) bool {
		return (in.Action.Plain() || slices.Contains(ownCompactions, in.Time)) && in.State != timeline.Completed
	})
	if len(pending) < 2 {
		return false
	}
	byAge := func(a, b timeline.Instant) int { return a.Modified.Compare(b.Modified) }
	oldest := slices.MinFunc(pending, byAge).Modified
	newest := slices.MaxFunc(pending, byAge).Modified
	return newest.Sub(oldest) > timeline.DeadAfter
}

// upkeepSoon runs Upkeep in the background. A regular round also joins small files.
func (t *Table) upkeepSoon(ctx context.Context, regular bool) {
	ctx = context.WithoutCancel(ctx)
	t.upkeep.start(func() {
		err := t.Upkeep(ctx)
		if regular {
			err = errors.Join(err, t.joinSmallFiles(ctx))
		}
		if err != nil {
			t.options.Logger.Warn("upkeep failed and will be tried again after later commits", "error", err)
		}
	})
}

// Upkeep rolls back, cleans and archives. Each part runs even if another fails.
func (t *Table) Upkeep(ctx context.Context) error {
	if err := t.tidy(ctx); err != nil {
		return err
	}
	_, rollbackErr := rollback.Run(ctx, t.forUpkeep())
	// Archival does this too. But in table version 6 the metadata table cannot be
	// compacted past a running write, which the clean's instant is likely to follow.
	participantsErr := t.upkeepParticipants(ctx, t.journal.Newest())
	_, cleanErr := t.clean(ctx, t.Retention())
	_, archiveErr := t.archive(ctx)
	return errors.Join(rollbackErr, participantsErr, cleanErr, archiveErr)
}

// tidy precedes all upkeep. It refuses a table that Weir must not change, and
// ends what an interrupted writer began on the timeline.
func (t *Table) tidy(ctx context.Context) error {
	s, err := t.Snapshot(ctx)
	if err != nil {
		return err
	}
	if err := s.CheckWritable(ctx); err != nil {
		return err
	}
	err = t.journal.Sweep(ctx, s.timeline)
	if errors.Is(err, syscall.ENOSPC) {
		// The cleaner can make room, and the next decision ends what is left.
		return nil
	}
	return err
}

// Rollback removes the writes whose heartbeats have stopped, and returns their times.
func (t *Table) Rollback(ctx context.Context) ([]string, error) {
	if err := t.tidy(ctx); err != nil {
		return nil, err
	}
	return rollback.Run(ctx, t.forUpkeep())
}

// Clean deletes the files that have passed out of a retention, nil being the
// table's own, and returns them.
func (t *Table) Clean(ctx context.Context, keep *Retention) ([]fileview.File, error) {
	if err := keep.Check(); err != nil {
		return nil, err
	}
	if err := t.tidy(ctx); err != nil {
		return nil, err
	}
	return t.clean(ctx, *cmp.Or(keep, new(t.Retention())))
}

func (t *Table) clean(ctx context.Context, keep Retention) (_ []fileview.File, err error) {
	policy := clean.Policy{Commits: keep.Commits, Age: keep.Age, Pin: t.cleanPin}
	if t.options.Now != nil {
		zone := t.Last().Properties().Zone()
		policy.Now = t.now()
		policy.Completed = func(in timeline.Instant) time.Time {
			// A time that is no date is older than any.
			moment, _ := timeline.ParseTime(cmp.Or(in.Completion, in.Time), zone)
			return moment
		}
		return clean.Run(ctx, t.forUpkeep(), policy)
	}
	// The store's clock is the same for all writers, whatever their own say.
	policy.Now, err = t.journal.StoreTime(ctx)
	if err != nil {
		return nil, err
	}
	policy.Completed = func(in timeline.Instant) time.Time { return cmp.Or(in.Modified, policy.Now) }
	return clean.Run(ctx, t.forUpkeep(), policy)
}

// Archive moves old instants off the active timeline, and returns how many.
func (t *Table) Archive(ctx context.Context) (int, error) {
	if err := t.tidy(ctx); err != nil {
		return 0, err
	}
	return t.archive(ctx)
}

func (t *Table) archive(ctx context.Context) (int, error) {
	tl, err := t.load(ctx)
	if err != nil {
		return 0, err
	}
	if active := len(tl.Commits()); active > max(stalledCommits, 2*t.Retention().Commits) {
		t.options.Logger.Warn("the timeline is long, which slows commits: "+
			"a savepoint or a pending plan may be stopping archival", "commits", active)
	}
	if err := t.upkeepParticipants(ctx, tl); err != nil {
		return 0, err
	}
	pinned, err := t.archivePin(ctx, tl)
	if err != nil {
		return 0, err
	}
	floor := tl.ArchiveFloor(t.Retention().Commits, pinned)
	if floor == "" {
		return 0, nil
	}
	floor, err = clean.FirstUncleanReplace(ctx, t.forUpkeep(), tl, floor)
	if err != nil {
		return 0, err
	}
	return t.journal.Archive(ctx, tl, floor)
}
