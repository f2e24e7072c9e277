package timeline

import (
	"cmp"
	"context"
	"errors"
	"io/fs"

	"github.com/weirlake/weir/internal/fanout"
)

// Stands reports whether a commit is part of the table. Once the timeline
// starts after it, only the plan of another engine's restore shows that it is not.
func (j *Journal) Stands(ctx context.Context, t *Timeline, commit string) (bool, error) {
	if commit == "" || !t.Committed(commit) {
		return false, nil
	}
	undone, err := j.Undone(ctx, t, commit)
	return !undone, err
}

// Undone reports whether a restore, by any engine, took back a write that the table had at a time.
func (j *Journal) Undone(ctx context.Context, t *Timeline, time string) (bool, error) {
	// A restore that is only decided has no plan on the timeline yet.
	if !t.finished && t.last.Dead.around(time).Through != "" {
		return true, nil
	}
	for _, in := range t.Select(func(in Instant) bool { return in.Action == Restore && in.Time > time }) {
		plan, err := ReadPlan[RestorePlan](ctx, j, t, in)
		if err != nil {
			return false, err
		}
		for _, undone := range plan.Targets {
			if undone.Action.Writes() && undone.Time <= time {
				return true, nil
			}
		}
	}
	return false, nil
}

// CleanedBefore returns the time before which versions may have been cleaned,
// by any engine: of those older, only the newest of each file group is sure to exist.
func (j *Journal) CleanedBefore(ctx context.Context, t *Timeline) (string, error) {
	cleans := t.Of(Clean)
	if len(cleans) == 0 {
		return t.last.Cleaned, nil
	}
	last := cleans[len(cleans)-1]
	plan, err := ReadPlan[CleanPlan](ctx, j, t, last)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if err != nil || plan.Retain == nil {
		// It kept a number of versions, or its plan is gone.
		return max(t.last.Cleaned, last.Time), nil
	}
	return max(t.last.Cleaned, plan.Retain.Time), nil
}

// Completions returns when each active commit completed, by time. For another
// engine's commit in table version 6 that is not recorded, and its time stands in.
func (j *Journal) Completions(ctx context.Context, t *Timeline) (map[string]string, error) {
	times, err := fanout.Map(t.commits, func(in Instant) (string, error) {
		if in.Completion != "" {
			return in.Completion, nil
		}
		body, err := ReadBody[CommitBody](ctx, j, t, in)
		if err != nil {
			return "", err
		}
		return cmp.Or(body.Extra[completionKey], in.Time), nil
	})
	completions := make(map[string]string, len(times))
	for i, in := range t.commits {
		completions[in.Time] = times[i]
	}
	return completions, err
}
