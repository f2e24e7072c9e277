package engine

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/timeline"
)

// compactionPause is how long a compaction that failed, or could not begin, waits for its next try.
const compactionPause = time.Minute

// A Compactor does the work on rows that a merge-on-read table needs between writes.
type Compactor interface {
	// Due reports whether a slice's logs cost readers enough to be folded in.
	Due(fileview.Slice) bool
	// Fold is a Fold.
	Fold(ctx context.Context, x *Txn, planned []fileview.Slice) error
	// JoinSmallFiles clusters the partitions that have too many small files, if there are any.
	JoinSmallFiles(ctx context.Context) error
}

// schedule lets a table run one compaction at a time by itself.
type schedule struct {
	mu           sync.Mutex
	busy, closed bool
	notBefore    time.Time
	// timer waits for the oldest log to become overdue.
	timer *time.Timer
	jobs  sync.WaitGroup
}

// take reports whether the caller may look for work. It must then call release.
func (s *schedule) take() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.busy || s.closed || time.Now().Before(s.notBefore) {
		return false
	}
	s.busy = true
	s.jobs.Add(1)
	return true
}

// release calls again after a wait, unless that is negative or the schedule is taken before.
func (s *schedule) release(failed bool, wait time.Duration, again func()) {
	defer s.jobs.Done()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.busy = false
	if failed {
		s.notBefore = time.Now().Add(wait)
	}
	if s.timer != nil {
		s.timer.Stop()
	}
	if wait >= 0 && !s.closed {
		s.timer = time.AfterFunc(wait, again)
	}
}

func (s *schedule) close() {
	s.mu.Lock()
	s.closed = true
	if s.timer != nil {
		s.timer.Stop()
	}
	s.mu.Unlock()
	s.jobs.Wait()
}

// compactSoon starts a compaction if one is due. It makes the plan before it returns:
// a writer's next commit would otherwise race the plan, and one of them lose each time.
func (t *Table) compactSoon(ctx context.Context) {
	if !t.compactsByItself() || !t.compactions.take() {
		return
	}
	ctx = context.WithoutCancel(ctx)
	// Finding that nothing is due takes no storage call.
	s, live, err := t.newestSlices(ctx)
	if err != nil || len(s.due(s.unclaimed(live))) == 0 {
		t.rest(ctx, s, live, err)
		return
	}
	c, err := t.planCompaction(ctx, t.chooseDue)
	if c == nil {
		t.rest(ctx, s, live, err)
		return
	}
	go func() {
		runErr := c.run(ctx, t.options.Compactor.Fold)
		s, live, err := t.newestSlices(ctx)
		t.rest(ctx, s, live, cmp.Or(runErr, err))
	}()
}

func (t *Table) compactsByItself() bool {
	return !t.options.ManualUpkeep && t.options.Compactor != nil && t.journal.Newest().Properties().MergeOnRead()
}

// chooseDue lets a write that is under way go first, since that would have to start again.
func (t *Table) chooseDue(ctx context.Context, s *Snapshot, free []fileview.Slice) ([]fileview.Slice, error) {
	pending, err := t.pendingWrites(ctx, s.timeline, "")
	if err != nil || pending.shared {
		return nil, err
	}
	isBusy := func(slice fileview.Slice) bool { return len(pending.files[slice.Group]) > 0 }
	return s.due(slices.DeleteFunc(free, isBusy)), nil
}

func (t *Table) newestSlices(ctx context.Context) (*Snapshot, []fileview.Slice, error) {
	s, err := t.snapshotOf(ctx, t.journal.Newest())
	if err != nil {
		return nil, nil, err
	}
	live, err := s.Slices(ctx, nil)
	return s, live, err
}

// due picks the slices whose logs are too costly or too old. Those that are half as
// old go along with an overdue one, so that age makes few compactions.
func (s *Snapshot) due(free []fileview.Slice) (due []fileview.Slice) {
	limit := s.Properties().MaxLogAge()
	if s.oldestLog(free) >= limit {
		limit /= 2
	}
	for i, slice := range free {
		if len(slice.Logs) == 0 {
			continue
		}
		// Spark may have logged across a compaction, and hudi-rs loses such a log once it is archived.
		straddles := slice.Logs[0].Instant < slice.Instant()
		if straddles || s.oldestLog(free[i:i+1]) >= limit || s.table.options.Compactor.Due(slice) {
			due = append(due, slice)
		}
	}
	return due
}

// oldestLog returns the age of the oldest log in some slices, or -1 if they have none.
func (s *Snapshot) oldestLog(live []fileview.Slice) time.Duration {
	oldest := ""
	for _, slice := range live {
		if len(slice.Logs) > 0 && (oldest == "" || slice.Logs[0].Instant < oldest) {
			oldest = slice.Logs[0].Instant
		}
	}
	if oldest == "" {
		return -1
	}
	written, err := timeline.ParseTime(oldest, s.timeline.Zone())
	if err != nil { // a time that is no date is older than any
		return math.MaxInt64
	}
	return max(0, s.table.now().Sub(written))
}

// rest gives the schedule back. Its timer bounds the age of logs when no more writes come.
func (t *Table) rest(ctx context.Context, s *Snapshot, live []fileview.Slice, err error) {
	wait := compactionPause
	if err == nil {
		wait = s.untilOverdue(live)
	}
	failed := err != nil && !errors.Is(err, ErrConflict)
	if failed {
		t.options.Logger.Warn("a compaction failed and will be tried again", "error", err)
	}
	t.compactions.release(failed, wait, func() { t.compactSoon(ctx) })
}

// untilOverdue is negative if the slices have no logs.
func (s *Snapshot) untilOverdue(live []fileview.Slice) time.Duration {
	age, limit := s.oldestLog(live), s.Properties().MaxLogAge()
	switch {
	case age < 0:
		return -1
	case age >= limit: // something is in the way
		return min(max(limit, time.Second), compactionPause)
	}
	return limit - age
}

// joinSmallFiles is a part of automatic upkeep. A distributed job would lose to it, and cannot try again.
func (t *Table) joinSmallFiles(ctx context.Context) error {
	if !t.compactsByItself() {
		return nil
	}
	pending, err := t.pendingWrites(ctx, t.journal.Newest(), "")
	if err != nil || pending.shared {
		return err
	}
	return t.options.Compactor.JoinSmallFiles(ctx)
}
