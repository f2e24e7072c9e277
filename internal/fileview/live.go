package fileview

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/weirlake/weir/internal/fanout"
	"github.com/weirlake/weir/timeline"
)

// ErrGone means that files of the version asked for were cleaned or undone.
var ErrGone = errors.New("that version of the table is gone")

// Replaced returns the groups that active replacecommits took out of the table,
// with the time of each. The files of an archived one no longer exist.
func Replaced(ctx context.Context, log *timeline.Journal, t *timeline.Timeline) (map[Group]string, error) {
	replaces := t.Select(func(in timeline.Instant) bool { return in.Action == timeline.Replace && in.State == timeline.Completed })
	bodies, err := fanout.Map(replaces, func(in timeline.Instant) (*timeline.CommitBody, error) {
		body, err := timeline.ReadBody[timeline.CommitBody](ctx, log, t, in)
		if errors.Is(err, fs.ErrNotExist) {
			return &timeline.CommitBody{}, nil
		}
		return body, err
	})
	if err != nil {
		return nil, err
	}
	replaced := map[Group]string{}
	for i, body := range bodies {
		for g := range body.ReplacedGroups() {
			replaced[g] = replaces[i].Time
		}
	}
	return replaced, nil
}

// AsOf lists the slices that the commits of t up to a time leave live.
func (v *View) AsOf(ctx context.Context, t *timeline.Timeline, time string, partitions []string) ([]Slice, error) {
	log := v.log
	replaced, err := Replaced(ctx, log, t)
	if err != nil {
		return nil, err
	}
	files, err := v.lister.List(ctx, partitions)
	if err != nil {
		return nil, err
	}
	// A listing cannot show what is missing from it, so the timeline is asked afterwards.
	now, err := log.Load(ctx)
	if err != nil {
		return nil, err
	}
	if err := Intact(ctx, log, now, t, time); err != nil {
		return nil, err
	}
	return newest(Slices(slices.DeleteFunc(files, func(f File) bool {
		by, isReplaced := replaced[f.Group()]
		return f.Instant > time || !t.Committed(f.Instant) || t.Disowned(f.Instant, f.Token()) || isReplaced && by <= time
	}))), nil
}

// Intact returns ErrGone unless, as of now, the files that t had live at a time still exist.
func Intact(ctx context.Context, log *timeline.Journal, now, t *timeline.Timeline, time string) error {
	if !now.Keeps(t) {
		return fmt.Errorf("%w: the table has been restored to an earlier savepoint", ErrGone)
	}
	if _, saved := now.Find(timeline.Savepoint, time); saved {
		return nil
	}
	cleaned, err := log.CleanedBefore(ctx, now)
	if err != nil {
		return err
	}
	if time < t.Start() && t.Ledger().Floor < t.Start() && len(now.Of(timeline.Clean)) == 0 {
		return fmt.Errorf("%w: the timeline starts at %s", ErrGone, t.Start())
	}
	overwritten := time < cleaned && time < t.Start() ||
		slices.ContainsFunc(t.Commits(), func(in timeline.Instant) bool { return time < in.Time && in.Time < cleaned })
	if overwritten || !now.KnownBefore(t, cleaned) {
		return fmt.Errorf("%w: versions before %s have been cleaned", ErrGone, cleaned)
	}
	return nil
}

// WrittenBy returns the files that commits wrote and leave live, sorted.
func WrittenBy(commits []*timeline.CommitBody) []File {
	live := map[Group]File{}
	for _, commit := range commits {
		for partition, stats := range commit.Written {
			for _, stat := range stats {
				if f, ok := ParseFile(partition, path.Base(stat.Path), stat.Size); ok && f.Instant > live[f.Group()].Instant {
					live[f.Group()] = f
				}
			}
		}
	}
	for _, commit := range commits {
		for g := range commit.ReplacedGroups() {
			delete(live, g)
		}
	}
	return slices.SortedFunc(maps.Values(live), Compare)
}
