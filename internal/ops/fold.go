package ops

import (
	"context"

	"github.com/weirlake/weir/internal/engine"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/write"
)

// This file makes Table the engine's Compactor, and folds logs in on request.

// Due implements engine.Compactor.
func (t *Table) Due(slice fileview.Slice) bool { return write.CompactionDue(slice) }

// Fold implements engine.Compactor.
func (t *Table) Fold(ctx context.Context, txn *engine.Txn, planned []fileview.Slice) error {
	_, err := t.fold(ctx, txn, planned, new(write.Meter))
	return err
}

// JoinSmallFiles implements engine.Compactor.
func (t *Table) JoinSmallFiles(ctx context.Context) error {
	_, err := t.Run(ctx, clustering((*write.Writer).Crowded), Options{})
	return err
}

func (t *Table) fold(
	ctx context.Context, txn *engine.Txn, planned []fileview.Slice, meter *write.Meter,
) (Outcome, error) {
	r := t.newRun(Operation{name: engine.OpCompact, keepsRows: true}, Options{})
	r.meter = meter
	r.op.attempt = func(ctx context.Context, a *attempt) error {
		if err := a.rewrite(ctx, planned); err != nil {
			return err
		}
		return a.commit(ctx)
	}
	// The snapshot may be older than the one that the table has last observed.
	snapshot := txn.Snapshot()
	columns, err := schema.FromCommits(snapshot.Schema(), snapshot.OwnSchema())
	if err != nil {
		return Outcome{}, err
	}
	err = r.attempt(ctx, State{Snapshot: snapshot, Properties: snapshot.Properties(), Schema: columns}, txn)
	r.outcome.Folded = countLogs(planned)
	return r.outcome, err
}

// foldAllLogs makes a compaction of every slice with logs, as the first commit of a run.
func foldAllLogs(ctx context.Context, r *run, state State) (State, error) {
	if !state.Properties.MergeOnRead() {
		return state, nil
	}
	if r.options.DryRun {
		live, err := state.slices(ctx, nil)
		r.earlier = planFolding(live)
		return state, err
	}
	if err := r.table.Engine.Compact(ctx, r.foldEarlier); err != nil {
		return state, err
	}
	return r.table.Current(ctx)
}

// foldDeletes precedes an insert, which looks no key up. A key that a log has deleted is
// still in its base file. If it came into a second one, Spark's next upsert would write to both.
func foldDeletes(ctx context.Context, r *run, state State) (State, error) {
	if !state.Properties.MergeOnRead() || state.Properties.Keyless() || r.options.DryRun {
		return state, nil
	}
	err := r.table.Engine.CompactDeletes(ctx, state.Snapshot, r.foldEarlier)
	if err != nil || r.earlier.Instant == "" {
		return state, err
	}
	return r.table.Current(ctx)
}

// foldEarlier is an engine.Fold whose commit counts towards the run's outcome.
func (r *run) foldEarlier(ctx context.Context, txn *engine.Txn, planned []fileview.Slice) error {
	outcome, err := r.table.fold(ctx, txn, planned, r.meter)
	if err == nil {
		r.earlier = outcome
	}
	r.clock = r.table.newStopwatch()
	return err
}

// planFolding takes a new base file to be as large as the old one.
func planFolding(live []fileview.Slice) Outcome {
	outcome := Outcome{Folded: countLogs(live)}
	for _, slice := range live {
		if len(slice.Logs) > 0 {
			first := slice.Files()[0]
			outcome.Plan = append(outcome.Plan, write.Planned{
				Partition: slice.Partition, Replaces: first.Path(), Bytes: first.Size,
			})
		}
	}
	return outcome
}

func countLogs(live []fileview.Slice) (logs int) {
	for _, slice := range live {
		logs += len(slice.Logs)
	}
	return logs
}
