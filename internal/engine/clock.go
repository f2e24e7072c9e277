package engine

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weirlake/weir/timeline"
)

// ErrClockAhead means that a clock is far ahead of the store's, or once was.
var ErrClockAhead = errors.New("a writer's clock is ahead")

const (
	// maxLead is how far a writer's clock may be ahead of the store's.
	maxLead = time.Hour
	// maxJump is the same for Options.Now, which may be meant to run apart from real time.
	maxJump = 365 * 24 * time.Hour
	// clockNoise is above the error of clocks that are in step, and the grain of a store's times.
	clockNoise = 5 * time.Second
)

// checkClock refuses a write whose clock is far ahead of the store's, which
// showed stored when the write began. Every later commit would have to follow its time.
func (s *Snapshot) checkClock(stored time.Time) error {
	now := s.table.now()
	limit := stored.Add(maxLead)
	if s.table.options.Now != nil {
		latest, err := timeline.ParseTime(s.timeline.Latest(), s.timeline.Zone())
		if err != nil { // the table's first commit sets its clock
			return nil
		}
		limit = slices.MaxFunc([]time.Time{stored, latest}, time.Time.Compare).Add(maxJump)
	}
	if stored.IsZero() || !now.After(limit) {
		return nil
	}
	return fmt.Errorf("%w: it shows %s, and the store's shows %s; set the clock and write again",
		ErrClockAhead, now.UTC().Format(time.RFC3339), stored.UTC().Format(time.RFC3339))
}

// InstantAt returns the instant time that stands for a moment, for AsOf and Since.
//
// That is usually the moment, spelled as instants are. But after one commit from a
// clock that was ahead, instants are later than the moments of their commits.
// Then only a moment after the last commit has a sure answer.
func (s *Snapshot) InstantAt(moment time.Time) (string, error) {
	tl := s.timeline
	instant := timeline.FormatTime(moment.In(tl.Zone()))
	later := tl.CommitsWhere(func(commit string) bool { return commit > instant })
	// With a clock of the caller's, instants and moments are both by that clock.
	if len(later) == 0 || s.table.options.Now != nil || !s.aheadOfItsMoment(later[0]) {
		return instant, nil
	}
	last := ""
	for _, in := range later {
		if storedBy(in).After(moment) {
			return "", fmt.Errorf("%w: commit %s was made before the time that it names, so the table at %s "+
				"cannot be told; give an instant from the timeline instead",
				ErrClockAhead, later[0].Time, moment.Format(time.RFC3339))
		}
		last = max(last, in.Time, in.Completion)
	}
	return max(last, tl.Ledger().Time), nil
}

func (s *Snapshot) aheadOfItsMoment(in timeline.Instant) bool {
	named, err := timeline.ParseTime(in.Time, s.timeline.Zone())
	return err == nil && named.Sub(storedBy(in)) > clockNoise
}

// storedBy is a moment by which a commit was complete. A disk's clock is the
// writer's own, so a file's time can lie ahead too.
func storedBy(in timeline.Instant) time.Time {
	now := time.Now()
	if in.Modified.IsZero() || in.Modified.After(now) {
		return now
	}
	return in.Modified
}
