package table

import (
	"context"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/engine"
	"github.com/weirlake/weir/internal/ops"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/write"
)

// ErrJobEnded means that a worker's job has been committed or rolled back.
var ErrJobEnded = engine.ErrEnded

// Emit hands a part to the engine, which may keep it, and must bring together
// all parts with the same number. Calls come from the goroutine of the task.
type Emit func(to int, part []byte) error

// Worker runs the tasks of a job that Distribute began. An engine schedules them
// and carries their bytes:
//
//	Split, for each input    \
//	                          > group > Resolve, for each bucket > group > Write, for each target
//	Search, for each file    /
//
// and then Finish. Any task may run more than once, and parts may come in any
// order or twice, provided that an input has the same rows each time it is read.
// If it comes in other batches, a mix of two attempts' parts may fail the job.
// A Worker is safe for concurrent use, and lasts as long as its table is open.
type Worker struct {
	joined *engine.Joined
	tasks  *write.Worker
}

// Join returns a worker that has this table's budget, temporary directory and
// cores. The sizes and the codec of files are those of the job's own table.
func (t *Table) Join(ctx context.Context, job string) (*Worker, error) {
	joined, err := t.engine.Join(job)
	if err != nil {
		return nil, err
	}
	data, err := joined.Job(ctx)
	if err != nil {
		return nil, err
	}
	tasks, err := t.writer.Join(data)
	if err != nil {
		return nil, err
	}
	return &Worker{joined, tasks}, nil
}

// Added returns the job's columns in which no stored row has a value, apart from
// those that key, order or partition rows. A null in one erases nothing.
func (w *Worker) Added() []arrow.Field { return w.tasks.Added() }

// Split sends the rows of one input to buckets, and returns their partitions.
// The job's input is all of them in the order of their positions; inputs with
// equal positions are in no set order.
func (w *Worker) Split(
	ctx context.Context, position int64, rows array.RecordReader, emit Emit,
) (partitions []string, report []byte, err error) {
	if rows == nil || rows.Schema() == nil {
		return nil, nil, errNoReader
	}
	return w.tasks.Split(ctx, position, rows, emit)
}

// Searches returns the files to Search, given the partitions from every Split.
func (w *Worker) Searches(partitions []string) (files []int) { return w.tasks.Searches(partitions) }

// Search sends the keys of one base file to buckets.
func (w *Worker) Search(ctx context.Context, file int, emit Emit) (report []byte, err error) {
	return w.tasks.Search(ctx, file, emit)
}

// Resolve takes all parts of one bucket, and sends the winning rows to targets.
func (w *Worker) Resolve(
	ctx context.Context, bucket int, parts iter.Seq[[]byte], emit Emit,
) (report []byte, err error) {
	if err := w.joined.CheckOpen(ctx); err != nil {
		return nil, err
	}
	return w.tasks.Resolve(ctx, bucket, parts, emit)
}

// Write takes all parts of one target, and writes its base files.
func (w *Worker) Write(ctx context.Context, target int, parts iter.Seq[[]byte]) (report []byte, err error) {
	if err := w.joined.CheckOpen(ctx); err != nil {
		return nil, err
	}
	err = w.joined.Attempt(ctx, target, func(txn *engine.Txn, st store.Store) (err error) {
		report, err = w.tasks.Write(ctx, target, parts, st, txn, ops.TombstoneNamer(txn))
		return err
	})
	if err != nil {
		return nil, err
	}
	return report, nil
}

// Finish takes the partitions from every Split and at least one report of every
// task, and leaves their sum for Distribute to commit. It fails if a part was lost.
func (w *Worker) Finish(ctx context.Context, partitions []string, reports iter.Seq[[]byte]) error {
	outcome, err := w.tasks.Sum(partitions, reports)
	if err != nil {
		return err
	}
	return w.joined.Report(ctx, outcome)
}
