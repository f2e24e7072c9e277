package ops

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/engine"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/write"
)

// Job is an upsert whose rows other processes read and write. The reader gives
// only their schema. work gets the job's name, and returns once a worker has
// finished the job.
func Job(rows array.RecordReader, buckets int, work func(ctx context.Context, job string) error) Operation {
	return Operation{
		name:    engine.OpUpsert,
		streams: []array.RecordReader{rows},
		reading: readInAttempt,
		rows:    write.Traits{LooksUp: true, StoresRows: true},
		merges:  true,
		attempt: func(ctx context.Context, a *attempt) error {
			live, err := shareJob(ctx, a, buckets)
			if err != nil {
				return err
			}
			if err := work(ctx, a.txn.Instant()); err != nil {
				return err
			}
			return commitJob(ctx, a, live)
		},
	}
}

// shareJob stores the job where workers can join it, and returns the slices in it.
func shareJob(ctx context.Context, a *attempt, buckets int) ([]fileview.Slice, error) {
	live, err := a.state.slices(ctx, nil)
	if err != nil {
		return nil, err
	}
	options, err := a.planOptions()
	if err != nil {
		return nil, err
	}
	options.Logs = false
	job, err := a.writer.NewJob(&a.input.request, write.JobOptions{
		Slices: live, Stored: a.state.Schema.Arrow(), Tombstones: a.tombstones(),
		Buckets: buckets, Plan: options,
	})
	if err != nil {
		return nil, err
	}
	return live, a.txn.Share(ctx, job)
}

// commitJob commits what the workers have reported.
func commitJob(ctx context.Context, a *attempt, live []fileview.Slice) error {
	data, err := a.txn.Outcome(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("no worker has finished the job: wait for it to end, and do not submit it asynchronously")
	}
	if err != nil {
		return err
	}
	done, err := write.ParseOutcome(data)
	if err != nil {
		return err
	}
	if err := a.input.checkNesting(ctx, a.state, done.Partitions); err != nil {
		return err
	}
	a.outcome.Counts = done.Counts
	a.run.meter.Add(done.Copied, done.Encoded)

	// The input is not at hand, so any file that may hold one of its keys is taken to.
	mayHold := a.input.request.Layout.MayHold(done.Partitions)
	a.change.Written = done.Written
	for _, f := range fileview.AllFiles(live) {
		if mayHold(f.Partition) {
			a.change.Read = append(a.change.Read, f)
		}
	}
	a.change.Rivals = func(_ context.Context, changed []fileview.Slice) error {
		for _, f := range fileview.AllFiles(changed) {
			if mayHold(f.Partition) {
				return fmt.Errorf("%w: another writer may have stored one of these keys in %s: "+
					"pause it, and run the job again", engine.ErrConflict, f.Path())
			}
		}
		return nil
	}
	a.changeTombstones(done.Tombstones)
	a.change.RivalState = func(_ context.Context, added []fileview.StateFile) error {
		if len(added) == 0 {
			return nil
		}
		return fmt.Errorf("%w: another writer may have deleted one of these keys: pause it, and run the job again",
			engine.ErrConflict)
	}
	return a.commit(ctx)
}
