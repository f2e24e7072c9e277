package ops

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/engine"
	"github.com/weirlake/weir/write"
)

// staleAfter is the age at which a snapshot is worth a round trip to refresh,
// rather than a lost race and a second attempt.
const staleAfter = time.Second

// ErrNoReader refuses a nil reader, or one without a schema.
var ErrNoReader = errors.New("the input's reader is nil")

// run is one call of Run. It holds what outlasts an attempt.
type run struct {
	table   *Table
	op      Operation
	options Options
	meter   *write.Meter
	clock   stopwatch
	outcome Outcome
	// earlier is what the operation did before its attempts.
	earlier Outcome
	// input is the caller's streams. It is nil if the operation takes none.
	input *input
}

// Run applies an operation to the table, in one commit.
func (t *Table) Run(ctx context.Context, op Operation, options Options) (*Outcome, error) {
	if err := op.check(options); err != nil {
		return nil, err
	}
	r := t.newRun(op, options)
	err := r.run(ctx)
	switch {
	case errors.Is(err, errReplayed):
		return &Outcome{Replayed: true}, nil
	case errors.Is(err, errInputSpent):
		// Only now may it be a conflict, which the engine would have tried again.
		return nil, errors.Join(engine.ErrConflict, err)
	case err != nil:
		return nil, err
	}
	r.outcome.Costs = r.meter.Costs()
	r.outcome.add(r.earlier)
	return &r.outcome, nil
}

func (t *Table) newRun(op Operation, options Options) *run {
	return &run{
		table:   t,
		op:      op,
		options: options,
		meter:   &write.Meter{Progress: options.Progress},
		clock:   t.newStopwatch(),
	}
}

// check refuses the calls that are wrong whatever the table holds.
func (op Operation) check(options Options) error {
	isNil := func(stream array.RecordReader) bool { return stream == nil || stream.Schema() == nil }
	switch {
	case slices.ContainsFunc(op.streams, isNil), slices.ContainsFunc(options.Unchanged, isNil):
		return ErrNoReader
	case options.Partial && !op.merges:
		return errors.New("option Partial is for upserts only")
	}
	return cmp.Or(op.checkDeleteMissing(options), options.Checkpoint.check(options.DeleteMissing))
}

func (r *run) run(ctx context.Context) error {
	state, err := r.table.Current(ctx)
	if err != nil {
		return err
	}
	if err := r.admit(ctx, state); err != nil {
		return err
	}
	if state.Properties.Keyless() {
		r.op, err = r.op.withoutKey()
		if err != nil {
			return err
		}
	}
	if r.op.before != nil && state.Snapshot != nil {
		state, err = r.op.before(ctx, r, state)
		if err != nil {
			return err
		}
	}
	r.meter.Begin("read", 0)
	if r.op.reading != noStreams {
		r.input, err = r.openInput(ctx, state, r.op.streams)
		if err != nil {
			return err
		}
		defer r.input.close()
	}
	// A dry run must not write as it reads, and bad input must not leave a new
	// table behind. So these two cases read first, whatever the operation.
	mustReadFirst := r.options.DryRun || state.Snapshot == nil
	if r.op.reading == readFirst || (r.op.reading == readInAttempt && mustReadFirst) {
		if err := r.prepare(ctx, state, r.input); err != nil {
			return err
		}
	}
	if r.options.DryRun {
		return r.attempt(ctx, state, nil)
	}
	first, err := r.firstSnapshot(ctx, state)
	if err != nil {
		return err
	}
	return r.table.Engine.Write(ctx, first, func(ctx context.Context, txn *engine.Txn) error {
		state, err := r.table.Observe(txn.Snapshot())
		if err != nil {
			return err
		}
		return r.attempt(ctx, state, txn)
	})
}

// admit ends a write that cannot or need not go ahead, before its input is read.
func (r *run) admit(ctx context.Context, state State) error {
	if state.Snapshot != nil {
		if err := state.Snapshot.CheckWritable(ctx); err != nil {
			return err
		}
	}
	_, err := r.options.Checkpoint.step(state)
	if errors.Is(err, errReplayed) && !r.options.DryRun {
		// The first writer may have died between deciding the commit and publishing
		// it. A replay must not succeed before every engine can see that commit.
		if err := state.Snapshot.Recover(ctx); err != nil {
			return err
		}
	}
	return err
}

// firstSnapshot returns the snapshot for the first attempt. It creates a missing table.
func (r *run) firstSnapshot(ctx context.Context, state State) (*engine.Snapshot, error) {
	switch {
	case state.Snapshot == nil:
		return r.table.create(ctx, state)
	case r.outcome.Stages.Prepare > staleAfter:
		return r.table.Engine.Snapshot(ctx)
	}
	return state.Snapshot, nil
}
