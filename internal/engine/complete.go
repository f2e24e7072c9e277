package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/upkeep"
	"github.com/weirlake/weir/timeline"
)

// A Participant keeps something that must change in the same decision as the
// table, such as Hudi's metadata table. If it fails, the change fails.
type Participant interface {
	// Prepare stores what is too large for a decision's record. For a commit it
	// runs before the lock is taken, with the write's own timeline.
	Prepare(ctx context.Context, t *timeline.Timeline, delta fileview.Delta) (Part, error)
	// Upkeep runs before each archival.
	Upkeep(ctx context.Context, t *timeline.Timeline) error
	// ArchiveLimit returns the earliest commit that must stay on the active timeline, or "".
	ArchiveLimit(ctx context.Context, t *timeline.Timeline) (string, error)
}

// A Part is a participant's share of one change.
type Part interface {
	// Join adds its steps to a decision, ahead of the one that completes the instant.
	// So whoever finishes a dead writer's change does them first. It runs under the
	// lock, and again with a new decision if a rival decides first.
	Join(ctx context.Context, now *timeline.Timeline, d *timeline.Decision) error
	// Close frees what was prepared.
	Close()
}

// A Follower keeps a copy that trails the table, such as an Iceberg mirror. It
// cannot fail a change. It knows how far it has come, and catches up by itself.
type Follower interface {
	// Follow runs after a commit, while the lock is still held, and after a restore.
	// The lock can be lost, so it must bear a rival's call at the same time.
	Follow(ctx context.Context, s *Snapshot, delta fileview.Delta) error
	// Release runs before a clean that would retain the commits from retain on. It
	// lets go of earlier ones, and returns the earliest that it still needs, or "".
	// s is the table that the clean is planned from.
	Release(ctx context.Context, s *Snapshot, retain string) (string, error)
}

// A completion is a change whose participants are prepared.
type completion struct {
	delta fileview.Delta
	parts []Part
}

func (t *Table) prepare(ctx context.Context, base *timeline.Timeline, delta fileview.Delta) (completion, error) {
	c := completion{delta: delta}
	for _, participant := range t.participants {
		part, err := participant.Prepare(ctx, base, delta)
		if err != nil {
			c.close()
			return completion{}, err
		}
		c.parts = append(c.parts, part)
	}
	return c, nil
}

func (c completion) close() {
	for _, part := range c.parts {
		part.Close()
	}
}

// complete is where every commit, clean, rollback and restore ends.
func (c completion) complete(
	ctx context.Context, now *timeline.Timeline, d *timeline.Decision, body timeline.Body,
) error {
	for _, part := range c.parts {
		if err := part.Join(ctx, now, d); err != nil {
			return err
		}
	}
	return d.Complete(c.delta.Action, c.delta.Instant, body)
}

// follow tells the followers of a change that has been made. Each runs even if
// another fails. after is the timeline that the change left, or nil to take the newest.
func (t *Table) follow(ctx context.Context, after *timeline.Timeline, delta fileview.Delta) error {
	if len(t.options.Followers) == 0 {
		return nil
	}
	s, err := t.snapshotOf(ctx, cmp.Or(after, t.journal.Newest()))
	if err == nil {
		for _, follower := range t.options.Followers {
			err = errors.Join(err, follower.Follow(ctx, s, delta))
		}
	}
	if err != nil {
		t.options.Logger.Warn("a copy of the table is behind until a later write",
			"instant", delta.Instant, "error", err)
	}
	return err
}

// cleanPin returns the earliest commit whose files a follower needs, or "".
func (t *Table) cleanPin(ctx context.Context, tl *timeline.Timeline, retain string) (string, error) {
	return earliestPin(t.options.Followers, func(f Follower) (string, error) {
		s, err := t.snapshotOf(ctx, tl)
		if err != nil {
			return "", err
		}
		return f.Release(ctx, s, retain)
	})
}

// upkeepParticipants runs each even if another fails.
func (t *Table) upkeepParticipants(ctx context.Context, tl *timeline.Timeline) (err error) {
	for _, participant := range t.participants {
		err = errors.Join(err, participant.Upkeep(ctx, tl))
	}
	return err
}

// archivePin returns the earliest commit that a participant needs on the active timeline, or "".
func (t *Table) archivePin(ctx context.Context, tl *timeline.Timeline) (string, error) {
	return earliestPin(t.participants, func(p Participant) (string, error) { return p.ArchiveLimit(ctx, tl) })
}

func earliestPin[T any](holders []T, pinOf func(T) (string, error)) (string, error) {
	earliest := ""
	for _, holder := range holders {
		pin, err := pinOf(holder)
		if err != nil {
			return "", err
		}
		if pin != "" && (earliest == "" || pin < earliest) {
			earliest = pin
		}
	}
	return earliest, nil
}

// forUpkeep is the table as cleaning, rollback and savepoints see it.
func (t *Table) forUpkeep() upkeep.Table {
	return upkeep.Table{Journal: t.journal, Lister: t.lister, View: t.view, Complete: t.completeUpkeep}
}

func (t *Table) completeUpkeep(
	ctx context.Context, now *timeline.Timeline, d *timeline.Decision, delta fileview.Delta, body timeline.Body,
) error {
	c, err := t.prepare(ctx, now, delta)
	if err != nil {
		return err
	}
	defer c.close()
	return c.complete(ctx, now, d, body)
}
