package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/engine"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/keys"
	"github.com/weirlake/weir/write"
)

const (
	defaultBuckets = 64
	maxBuckets     = 4096
)

// JobOptions apply to one distributed upsert. A nil pointer means the defaults.
type JobOptions struct {
	// Buckets is the number of tasks that resolve keys, and of those that write
	// files: 64 by default, and at most 4096. Give each worker several.
	Buckets int
	// Checkpoint, Retype and Partial are as in WriteOptions.
	Checkpoint      *Checkpoint
	Retype, Partial bool
}

// Distribute is an Upsert of rows with the given schema whose work is done by
// other processes. It begins a job, and calls run with its name. run has those
// processes Join the job, and returns once one has called Worker.Finish.
//
// The write has a heartbeat for as long as run takes. It is then committed or,
// after any error but ErrCommitUnknown, rolled back. It is not tried again: a
// commit in between to a partition that may hold its keys gives ErrConflict.
func (t *Table) Distribute(ctx context.Context, rows *arrow.Schema, opts *JobOptions, run func(ctx context.Context, job string) error) (*Result, error) {
	o := *cmp.Or(opts, new(JobOptions))
	if o.Buckets = cmp.Or(o.Buckets, defaultBuckets); o.Buckets < 0 || o.Buckets > maxBuckets {
		return nil, fmt.Errorf("option Buckets is %d: give 1 to %d, or 0 for the default", o.Buckets, maxBuckets)
	}
	if rows == nil || run == nil {
		return nil, errors.New("a job needs the input's schema and a function that runs it")
	}
	empty, err := array.NewRecordReader(rows, nil)
	if err != nil {
		return nil, err
	}
	defer empty.Release()
	streams, release := keys.Derive(t.options.Allocator, t.engine.Last().Properties(), t.Schema(), []array.RecordReader{empty})
	defer release()
	c := t.newCall(engine.OpUpsert, streams, &WriteOptions{Checkpoint: o.Checkpoint, Retype: o.Retype, Partial: o.Partial})
	c.distributed = true
	return c.run(ctx, func(ctx context.Context, txn *engine.Txn) error {
		change, err := c.admit(ctx, txn.Snapshot())
		if err != nil {
			return err
		}
		job, err := c.share(ctx, txn, o.Buckets)
		if err != nil {
			return err
		}
		if err := run(ctx, txn.Instant()); err != nil {
			return err
		}
		return c.commitJob(ctx, txn, job, change)
	})
}

func (c *call) share(ctx context.Context, txn *engine.Txn, buckets int) (*write.Job, error) {
	files, err := txn.Snapshot().Files(ctx, nil)
	if err != nil {
		return nil, err
	}
	seed, err := c.seed()
	if err != nil {
		return nil, err
	}
	stored, err := c.observe(txn.Snapshot())
	if err != nil {
		return nil, err
	}
	job, err := c.writer.NewJob(&c.request, stored.Arrow(), files, buckets, write.PlanOptions{Seed: seed, Frozen: txn.Snapshot().Clustering})
	if err != nil {
		return nil, err
	}
	data, err := write.Marshal(job)
	if err != nil {
		return nil, err
	}
	return job, txn.Share(ctx, data)
}

func (c *call) commitJob(ctx context.Context, txn *engine.Txn, job *write.Job, change engine.Change) error {
	data, err := txn.Outcome(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("no worker has finished the job: wait for it to end, and do not submit it asynchronously")
	} else if err != nil {
		return err
	}
	o, err := write.Unmarshal[write.Outcome](data)
	if err != nil {
		return err
	}
	if err := c.checkNesting(ctx, txn.Snapshot(), o.Partitions); err != nil {
		return err
	}
	c.result.setCounts(o.Counts)
	c.request.Meter.Add(o.Copied, o.Encoded)

	// The input is not at hand, so any file that may hold one of its keys is taken to.
	mayHold := c.request.Scope(o.Partitions)
	change.Written, change.Read = o.Written, slices.DeleteFunc(slices.Clone(job.Files), func(f fileview.File) bool { return !mayHold(f) })
	change.Rivals = func(_ context.Context, files []fileview.File) error {
		if i := slices.IndexFunc(files, mayHold); i >= 0 {
			return fmt.Errorf("%w: another writer may have stored one of these keys in %s: pause it, and run the job again", ErrConflict, files[i].Path())
		}
		return nil
	}
	return c.commit(ctx, txn, change)
}
