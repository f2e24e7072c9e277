package engine

import (
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"time"

	"github.com/weirlake/weir/internal/fileview"
)

const (
	// After freeAttempts losses a writer holds the lock through each attempt,
	// where no rival that honours the lock can beat it.
	freeAttempts = 2
	maxAttempts  = 10
	backoff      = 10 * time.Millisecond
)

// Write runs attempt on first, or on a fresh snapshot if that is nil, and again
// on a fresh one after each conflict. What an attempt does not commit is removed.
// An attempt must not return before its uploads have.
func (t *Table) Write(ctx context.Context, first *Snapshot, attempt func(context.Context, *Txn) error) (err error) {
	if first == nil {
		first, err = t.Snapshot(ctx)
		if err != nil {
			return err
		}
	}
	first, err = t.firstCommit(ctx, first)
	if err != nil {
		return err
	}
	if err := t.retry(ctx, first, attempt); err != nil {
		return err
	}
	t.compactSoon(ctx)
	return nil
}

func (t *Table) retry(ctx context.Context, s *Snapshot, attempt func(context.Context, *Txn) error) error {
	shadowed := map[fileview.Group]bool{}
	for n := 1; ; n++ {
		x := &Txn{table: t, snapshot: s, locked: n > freeAttempts, shadowed: shadowed}
		err := x.run(ctx, attempt)
		if err == nil {
			return nil
		}
		if missing := t.explainMissing(ctx, err); missing != nil {
			return missing
		}
		if n == maxAttempts || !x.lost(ctx, err) {
			return err
		}
		t.options.Logger.Debug("the write lost to a rival and starts again", "attempt", n, "cause", err)
		if waitErr := x.pause(ctx, n); waitErr != nil {
			return errors.Join(waitErr, err)
		}
		s = nil
	}
}

// pause waits for as long as makes sense after the nth lost attempt.
func (x *Txn) pause(ctx context.Context, n int) error {
	if x.mustWait.Load() {
		return x.table.awaitCompactions(ctx)
	}
	return sleep(ctx, rand.N(backoff<<min(n, 5)))
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// run makes one attempt and cleans up after it, even if it panics.
func (x *Txn) run(ctx context.Context, attempt func(context.Context, *Txn) error) (err error) {
	t := x.table
	defer x.end(ctx)
	if x.locked {
		unlock, err := t.journal.Lock(ctx)
		if err != nil {
			return err
		}
		defer unlock()
	}
	if x.snapshot == nil {
		x.snapshot, err = t.Snapshot(ctx)
		if err != nil {
			return err
		}
	}
	if err := x.snapshot.CheckWritable(ctx); err != nil {
		return err
	}
	if err := x.snapshot.Recover(ctx); err != nil {
		return err
	}
	return attempt(ctx, x)
}

func (x *Txn) end(ctx context.Context) {
	t := x.table
	x.calledOff.Store(true)
	_ = x.creating.Wait() // Commit has reported it, unless another error came first
	if x.write != nil && !x.ended {
		if err := x.abort(ctx); err != nil {
			t.options.Logger.Warn("a failed write was left for upkeep to roll back", "instant", x.write.Time, "error",
				err)
		}
	}
	late := t.journal.WasLate()
	if (late || x.upkeepDue) && !t.options.ManualUpkeep {
		t.upkeepSoon(ctx, x.upkeepDue)
	}
}

// lost reports whether an attempt failed only because rivals went ahead.
func (x *Txn) lost(ctx context.Context, err error) bool {
	switch {
	case x.ended || x.shared || x.retryIsFutile.Load() || x.snapshot == nil:
		return false
	case errors.Is(err, ErrConflict) || errors.Is(err, ErrGone):
		return true
	case errors.Is(err, fs.ErrNotExist):
		// A file of the snapshot may have been cleaned while the writer was slow.
		now, err := x.table.journal.Load(ctx)
		return err == nil && now.Ledger().Time != x.snapshot.timeline.Ledger().Time
	}
	return false
}
