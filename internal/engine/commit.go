package engine

import (
	"cmp"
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
	OpCluster        = timeline.OpCluster
)

// Written is a base file that has been stored.
type Written = fileview.Written

// Checkpoint moves a named position. From is "" if it has none yet.
type Checkpoint struct{ Name, From, To string }

// Change is what a commit does. Files that were marked and are not in Written are deleted.
type Change struct {
	// Operation is one of the Op constants.
	Operation string
	// Schema is the table's Avro schema from now on; "" keeps it.
	Schema  string
	Written []Written
	// Replaced are the live files of groups that leave the table. An overwrite
	// conflicts with any rival in its partitions.
	Replaced []fileview.File
	// Read are files that decided the outcome without being rewritten.
	Read       []fileview.File
	Checkpoint *Checkpoint
	// Rivals gets the live files that others wrote since the snapshot, if there
	// are any. It returns ErrConflict if they hold one of this write's keys.
	Rivals func(context.Context, []fileview.File) error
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
	delta := c.delta(x.write.Time, x.snapshot.Schema())
	if err := x.settleFiles(ctx, c, delta); err != nil {
		return err
	}
	prepared, err := x.table.prepare(ctx, x.snapshot.timeline, delta)
	if err != nil {
		return err
	}
	unlock, err := x.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()

	body := commitBody(delta)
	due := false
	err = x.write.Commit(ctx, func(now *timeline.Timeline, d *timeline.Decision) error {
		due = upkeepDue(now)
		if err := x.check(ctx, c, body, now, &d.Ledger); err != nil {
			return err
		}
		return prepared.complete(ctx, now, d, body)
	})
	x.ended = err == nil || errors.Is(err, ErrCommitUnknown)
	if err == nil {
		x.committed = &delta
		x.upkeepDue = due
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

// check decides whether the change may follow now, and completes its body.
func (x *Txn) check(ctx context.Context, c Change, body *timeline.CommitBody, now *timeline.Timeline, ledger *timeline.Ledger) error {
	log := x.table.journal
	facts, err := log.Facts(ctx, now)
	if err != nil {
		return err
	}
	if err := x.table.refuseTimeline(ctx, now, facts); err != nil {
		return err
	}
	moved := map[string]string{}
	if c.Checkpoint != nil {
		if err := c.Checkpoint.movedIn(facts); err != nil {
			return err
		}
		moved[c.Checkpoint.Name] = c.Checkpoint.To
	}
	proposal := timeline.Proposal{Time: x.write.Time, Body: body, Base: x.snapshot.timeline, Facts: x.snapshot.facts}
	for _, f := range c.Read {
		proposal.Read = append(proposal.Read, f.Group())
	}
	rivals, err := log.Check(ctx, proposal, now, facts)
	if err != nil {
		return err
	}
	facts.Carry(body, ledger, moved)
	if files := fileview.WrittenBy(rivals); len(files) > 0 && c.Rivals != nil {
		return c.Rivals(ctx, files)
	}
	return nil
}

// delta describes the change as the commit at an instant. schema is the table's so far.
func (c Change) delta(instant, schema string) fileview.Delta {
	delta := fileview.Delta{
		Action:    timeline.Commit,
		Instant:   instant,
		Operation: cmp.Or(c.Operation, OpUpsert),
		Schema:    cmp.Or(c.Schema, schema),
		Written:   c.Written,
		Replaced:  c.Replaced,
	}
	if len(c.Replaced) > 0 || timeline.Overwrites(c.Operation) {
		delta.Action = timeline.Replace
	}
	return delta
}

// commitBody spells a commit as Hudi does.
func commitBody(delta fileview.Delta) *timeline.CommitBody {
	body := &timeline.CommitBody{
		Written:   map[string][]timeline.WriteStat{},
		Extra:     map[string]string{timeline.SchemaKey: delta.Schema},
		Operation: delta.Operation,
	}
	for _, w := range delta.Written {
		f := w.File
		stat := timeline.WriteStat{
			FileID: f.ID, Path: f.Path(), Partition: f.Partition, PrevCommit: "null",
			Size: f.Size, BytesWritten: f.Size,
			Rows: w.Rows, Inserted: w.Inserted, Updated: w.Updated, Deleted: w.Deleted,
		}
		if w.Replaces != nil {
			stat.PrevCommit = w.Replaces.Instant
			stat.PrevBaseFile = w.Replaces.Name
		}
		body.Written[f.Partition] = append(body.Written[f.Partition], stat)
	}
	if delta.Action == timeline.Replace {
		body.Replaced = map[string][]string{}
	}
	for _, f := range delta.Replaced {
		body.Replaced[f.Partition] = append(body.Replaced[f.Partition], f.ID)
	}
	return body
}

func (x *Txn) replacePlan(c Change) *timeline.ReplacePlan {
	if c.Operation != OpCluster {
		return &timeline.ReplacePlan{}
	}
	group := timeline.ClusteringGroup{Metrics: map[string]float64{}, Outputs: len(c.Written)}
	for _, f := range c.Replaced {
		group.Slices = append(group.Slices, timeline.PlannedSlice{
			Path: f.Absolute(x.table.store), FileID: f.ID, Partition: f.Partition, Logs: []string{},
		})
	}
	plan := &timeline.ClusteringPlan{
		Groups:       []timeline.ClusteringGroup{group},
		Extra:        map[string]string{},
		KeepMetadata: true,
	}
	// What Spark would run, should it find the plan after a crash.
	plan.Strategy.Class = "org.apache.hudi.client.clustering.run.strategy.SparkSortAndSizeExecutionStrategy"
	plan.Strategy.Params = map[string]string{}
	own := map[string]string{timeline.OwnPlanKey: "true"}
	return &timeline.ReplacePlan{Operation: OpCluster, Clustering: plan, Extra: own}
}
