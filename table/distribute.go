package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/ops"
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
func (t *Table) Distribute(
	ctx context.Context, rows *arrow.Schema, opts *JobOptions, run func(ctx context.Context, job string) error,
) (*Result, error) {
	o := *cmp.Or(opts, new(JobOptions))
	o.Buckets = cmp.Or(o.Buckets, defaultBuckets)
	if o.Buckets < 0 || o.Buckets > maxBuckets {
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
	options := &WriteOptions{Checkpoint: o.Checkpoint, Retype: o.Retype, Partial: o.Partial}
	return t.run(ctx, ops.Job(empty, o.Buckets, run), options)
}
