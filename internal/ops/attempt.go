package ops

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/engine"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/internal/predicate"
	"github.com/weirlake/weir/write"
)

// attempt is one try at an operation, on one snapshot.
type attempt struct {
	run    *run
	writer *write.Writer
	state  State
	// txn is nil in a dry run, which must plan its files and write none.
	txn *engine.Txn
	// input is the run's, or the one that prepare read. It may be nil.
	input *input
	// schema is what the commit makes the table's columns.
	schema *schema.Schema
	// conversion is set if the operation alters columns.
	conversion *write.Conversion
	// change is what commit publishes. The operation fills in its files.
	change  engine.Change
	outcome *Outcome
	// checkCounts, if set, can refuse what the located keys would do.
	checkCounts func(write.Counts) error
	// dropping, if set, chooses stored rows to delete, and the input has none.
	dropping *predicate.Predicate
}

// attempt checks that the run still applies to a state, and lets the operation try.
func (r *run) attempt(ctx context.Context, state State, txn *engine.Txn) (err error) {
	r.outcome.Attempts++
	a := &attempt{run: r, writer: r.table.Writer, state: state, txn: txn, input: r.input, outcome: &r.outcome}
	defer func() {
		if a.input != r.input {
			a.input.close()
		}
	}()
	a.change.Operation = r.op.name
	a.change.Checkpoint, err = r.options.Checkpoint.step(state)
	if err != nil {
		return err
	}
	if r.input == nil {
		a.schema, _, err = r.schemaFor(ctx, state, nil)
	} else {
		a.schema, err = r.stillFitting(ctx, r.input, state)
	}
	if err != nil {
		return err
	}
	return r.op.attempt(ctx, a)
}

// dryRun reports whether the attempt only plans.
func (a *attempt) dryRun() bool { return a.txn == nil }

// prepare reads rows that hold for this attempt's snapshot alone, such as those
// that match a predicate, and makes them the attempt's input. Call it once.
func (a *attempt) prepare(ctx context.Context, streams ...array.RecordReader) error {
	in, err := a.run.openInput(ctx, a.state, streams)
	if err != nil {
		return err
	}
	a.input, a.schema = in, in.schema()
	return a.run.prepare(ctx, a.state, in)
}

// planOptions seed the ids of new files, and say what each file group may get.
func (a *attempt) planOptions() (write.PlanOptions, error) {
	seed, err := a.run.table.seed()
	options := write.PlanOptions{Seed: seed, Frozen: a.state.frozen}
	// Logs would leave in place the base files that the new columns need rewritten.
	if a.state.Snapshot != nil && a.state.Properties.MergeOnRead() && a.schema.ReadsFilesOf(a.state.Schema) {
		options.Logs = true
		options.Compacting = a.state.Snapshot.Compacting
	}
	if !a.dryRun() {
		options.Shadowed = a.txn.Shadowed
	}
	return options, err
}

// commit publishes the change, unless it is empty or this is a dry run.
func (a *attempt) commit(ctx context.Context) error {
	if err := a.rewriteOtherFiles(ctx); err != nil {
		return err
	}
	clock, outcome := &a.run.clock, a.outcome
	clock.lap(ctx, "merge", &outcome.Stages.Merge)
	defer clock.lap(ctx, "commit", &outcome.Stages.Commit)

	if err := a.state.Properties.CheckLateRows(outcome.Counts.Late); err != nil {
		return err
	}
	outcome.Files = len(a.change.Written)
	outcome.Replaced = len(a.change.Replaced)
	outcome.BytesWritten = 0
	outcome.Logs = 0
	for _, written := range a.change.Written {
		outcome.BytesWritten += written.File.Size
		if written.File.IsLog() {
			outcome.Logs++
		}
	}
	if (isEmpty(a.change) && a.conversion == nil) || a.dryRun() {
		return nil
	}
	if err := a.run.meter.Err(); err != nil {
		return err
	}
	a.change.Schema = a.schema.Avro()
	if err := a.txn.Commit(ctx, a.change); err != nil {
		return err
	}
	outcome.Instant = a.txn.Instant()
	outcome.MirrorError = a.txn.FollowErr()
	if !a.run.op.keepsRows {
		a.run.table.remember(a.schema)
	}
	return nil
}

// isEmpty reports whether a commit of the change would leave the table as it is.
func isEmpty(c engine.Change) bool {
	changesState := len(c.State.Added) > 0 || len(c.State.Retired) > 0
	moves := c.Checkpoint != nil && c.Checkpoint.From != c.Checkpoint.To
	return len(c.Written) == 0 && len(c.Replaced) == 0 && !changesState && !moves
}
