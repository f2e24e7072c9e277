package timeline

import (
	"context"
	"errors"

	"github.com/weirlake/weir/internal/fanout"
)

// Sweep carries out the last decision of t if need be, and removes old decisions,
// unlisted state files, and the files of archived and undone instants.
func (j *Journal) Sweep(ctx context.Context, t *Timeline) error {
	t, err := j.Finish(ctx, t)
	if err != nil {
		return err
	}
	return fanout.All(
		func() error {
			// The archive must show an instant before the timeline loses it.
			if t.last.Floor != "" && t.props.Version > 6 {
				if err := j.sweepHistory(ctx, t); err != nil {
					return err
				}
			}
			return j.removeLeftovers(ctx, t)
		},
		func() error { return j.sweepState(ctx, t) },
		func() error {
			numbers, err := j.decisionNumbers(ctx)
			var old []string
			for _, n := range numbers {
				if n+keptDecisions <= t.last.number {
					old = append(old, decisionPath(n))
				}
			}
			return errors.Join(err, j.store.Delete(ctx, old...))
		})
}

// removeLeftovers keeps the timeline right for other engines at every point: no
// completed instant turns pending, and commits go oldest first, because a
// missing commit after a present one hides its files.
func (j *Journal) removeLeftovers(ctx context.Context, t *Timeline) error {
	var pending, others, commits []string
	for _, name := range t.leftovers {
		switch in, _ := parseInstant(name); {
		case in.State != Completed:
			pending = append(pending, t.path(name))
		case in.Action.Writes():
			commits = append(commits, t.path(name))
		default:
			others = append(others, t.path(name))
		}
	}
	for _, paths := range [][]string{pending, others} {
		if err := j.store.Delete(ctx, paths...); err != nil {
			return err
		}
	}
	for _, path := range commits {
		if err := j.store.Delete(ctx, path); err != nil {
			return err
		}
	}
	return nil
}
