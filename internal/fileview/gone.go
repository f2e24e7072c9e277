package fileview

import (
	"context"
	"errors"
	"fmt"

	"github.com/weirlake/weir/timeline"
)

// ErrGone means that files of the version asked for were cleaned or undone.
var ErrGone = errors.New("that version of the table is gone")

// Replaced returns the groups that active replacecommits took out of the table,
// with the time of each. The files of an archived one no longer exist.
func Replaced(ctx context.Context, journal *timeline.Journal, t *timeline.Timeline) (map[Group]string, error) {
	replaces := t.Select(func(in timeline.Instant) bool {
		return in.Action == timeline.Replace && in.State == timeline.Completed
	})
	bodies, err := readBodies(ctx, journal, t, replaces)
	if err != nil {
		return nil, err
	}
	replaced := map[Group]string{}
	for i, body := range bodies {
		if body == nil {
			continue
		}
		for g := range body.ReplacedGroups() {
			replaced[g] = replaces[i].Time
		}
	}
	return replaced, nil
}

// Intact returns ErrGone if, as of now, files that t had live at a moment may have been deleted.
func Intact(ctx context.Context, journal *timeline.Journal, now, t *timeline.Timeline, moment string) error {
	if !now.Keeps(t) {
		return fmt.Errorf("%w: the table has been restored to an earlier savepoint", ErrGone)
	}
	if _, saved := now.Find(timeline.Savepoint, moment); saved {
		return nil
	}
	cleaned, err := journal.CleanedBefore(ctx, now)
	if err != nil {
		return err
	}
	archived := moment < t.Start()
	// Another engine archives its cleans too, and leaves no sign of how far they went.
	if archived && t.Ledger().Floor < t.Start() && len(now.Of(timeline.Clean)) == 0 {
		return fmt.Errorf("%w: the timeline starts at %s", ErrGone, t.Start())
	}
	cleanedAfter := t.CommitsWhere(func(commit string) bool { return moment < commit && commit < cleaned })
	if (archived && moment < cleaned) || len(cleanedAfter) > 0 || !now.KnownBefore(t, cleaned) {
		return fmt.Errorf("%w: versions before %s have been cleaned", ErrGone, cleaned)
	}
	return nil
}

// stillIntact is Intact with the timeline as it is now.
func (v *View) stillIntact(ctx context.Context, t *timeline.Timeline, moment string) error {
	now, err := v.journal.Load(ctx)
	if err != nil {
		return err
	}
	return Intact(ctx, v.journal, now, t, moment)
}
