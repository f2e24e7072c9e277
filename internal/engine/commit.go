package engine

import (
	"context"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/weirlake/weir/internal/fanout"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/timeline"
)

// Hudi's names for what a commit does.
const (
	OpUpsert         = "UPSERT"
	OpInsert         = "INSERT"
	OpDelete         = "DELETE"
	OpOverwrite      = timeline.OpOverwrite
	OpOverwriteTable = timeline.OpOverwriteTable
	OpDropPartition  = timeline.OpDropPartition
	OpCompact        = timeline.OpCompact
	OpCluster        = timeline.OpCluster
)

// Checkpoint moves a named position. From is "" if it has none yet.
type Checkpoint struct{ Name, From, To string }

// Change is what a commit does. Files that were marked and are not in Written are deleted.
type Change struct {
	// Operation is one of the Op constants.
	Operation string
	// Schema is the table's Avro schema from now on; "" keeps it.
	Schema  string
	Written []fileview.Written
	// Replaced are the live files of groups that leave the table. An overwrite
	// conflicts with any rival in its partitions.
	Replaced []fileview.File
	// Read are files that decided the outcome without being rewritten.
	Read       []fileview.File
	Checkpoint *Checkpoint
	// Rivals gets the live slices whose rows others changed since the snapshot, if
	// there are any. It returns ErrConflict if they hold one of this write's keys.
	Rivals func(context.Context, []fileview.Slice) error

	// State adds and retires files of Weir's own.
	State StateChange
	// RivalState is Rivals for the state files that others added.
	RivalState func(context.Context, []fileview.StateFile) error
	// Described are files of the snapshot that had no Keys, with the Rows and Keys
	// of their footers. The list of live files remembers them.
	Described []fileview.File
}

// Commit publishes a change. Nil means durable and visible. Every error but
// ErrCommitUnknown means that the table is as it was.
func (x *Txn) Commit(ctx context.Context, c Change) error {
	if err := x.checkCheckpoint(c.Checkpoint); err != nil {
		return err
	}
	if _, err := x.begin(ctx, nil); err != nil {
		return err
	}
	delta := c.delta(x.write.Time, x.snapshot)
	if err := x.checkPlans(ctx, delta); err != nil {
		return err
	}
	if err := x.creating.Wait(); err != nil {
		return err
	}
	if err := x.settleFiles(ctx, c, delta); err != nil {
		return err
	}
	p, err := x.propose(ctx, c, delta)
	defer p.completion.close()
	if err != nil {
		return err
	}
	unlock, err := x.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()

	var followed *timeline.Timeline
	var decided *timeline.Decision
	err = x.write.Commit(ctx, func(now *timeline.Timeline, d *timeline.Decision) error {
		followed, decided = now, d
		return p.decide(ctx, now, d)
	})
	x.ended = err == nil || errors.Is(err, ErrCommitUnknown)
	if err != nil {
		return err
	}
	x.upkeepDue = upkeepDue(followed, x.snapshot.facts.OwnCompactions)
	if decided.Result() != nil {
		delta.Before = followed.Version()
	}
	x.followErr = x.table.follow(ctx, decided.Result(), delta)
	return nil
}

// checkPlans refuses a change that a plan in the attempt's own snapshot rules out.
func (x *Txn) checkPlans(ctx context.Context, delta fileview.Delta) error {
	facts := x.snapshot.facts
	if len(facts.Compacting) == 0 {
		return nil
	}
	plan, err := timeline.Proposal{Time: delta.Instant, Body: commitBody(delta)}.CheckPlans(facts)
	if plan != "" {
		return x.blocked(ctx, plan, err)
	}
	return err
}

// settleFiles deletes the marked files that the change leaves out, and turns the
// write into a replacecommit if it is one.
func (x *Txn) settleFiles(ctx context.Context, c Change, delta fileview.Delta) error {
	keep := map[string]bool{}
	for _, w := range c.Written {
		keep[w.File.Path()] = true
	}
	if x.shared {
		if err := x.seal(ctx, keep); err != nil {
			return err
		}
	}
	for _, f := range c.State.Added {
		keep[f.Path()] = true
	}
	if err := x.write.Discard(ctx, keep); err != nil {
		return err
	}
	if delta.Action == timeline.Replace {
		return x.write.Replace(ctx, x.replacePlan(c))
	}
	return nil
}

// lock takes the table's lock, unless the attempt holds it. Meanwhile it searches
// storage once more for features that Weir cannot write.
func (x *Txn) lock(ctx context.Context) (unlock func(), err error) {
	unlock = func() {}
	err = fanout.All(
		func() error { return x.table.refuseStored(ctx) },
		func() error {
			if x.locked {
				return nil
			}
			release, err := x.table.journal.Lock(ctx)
			if err == nil {
				unlock = release
			}
			return err
		})
	if err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

func (x *Txn) checkCheckpoint(c *Checkpoint) error {
	if c == nil {
		return nil
	}
	if c.Name == "" || !utf8.ValidString(c.Name) || !utf8.ValidString(c.To) {
		return fmt.Errorf("checkpoint %q: it needs a name, and name and value must be UTF-8", c.Name)
	}
	err := c.movedIn(x.snapshot.facts)
	x.retryIsFutile.Store(err != nil)
	return err
}

func (c *Checkpoint) movedIn(facts *timeline.Facts) error {
	if at := facts.Checkpoints[c.Name]; at != c.From {
		return fmt.Errorf("%w: checkpoint %q is at %q, not %q", ErrConflict, c.Name, at, c.From)
	}
	return nil
}
