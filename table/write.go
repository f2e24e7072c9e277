package table

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/ops"
	"github.com/weirlake/weir/internal/outage"
	"github.com/weirlake/weir/write"
)

// WriteOptions apply to one write. A nil pointer means none.
type WriteOptions struct {
	// Checkpoint makes the write happen exactly once.
	Checkpoint *Checkpoint
	// Retype lets the input turn a column of integers into doubles, which rounds
	// those above 2^53, or into text. Other evolution needs no option.
	Retype bool
	// Partial makes an upsert change only the values that it brings: a column
	// that the input lacks, and a null, keep what is stored. The input needs the
	// key and the ordering fields. Changes to one key add up, oldest first.
	Partial bool
	// DeleteMissing makes an upsert delete, in the same commit, the stored rows
	// whose keys its input lacks. An empty input is refused.
	DeleteMissing bool
	// Unchanged gives DeleteMissing more keys to spare: those of rows that the
	// input leaves out only because they have not changed. The readers need the
	// columns that Delete does, and the caller releases them.
	Unchanged []array.RecordReader
	// DryRun stops before the first file, and fills Result.Plan.
	DryRun bool
	// Progress hears of the write's steps. It must return quickly.
	Progress func(Progress)
	// OnBadRow is given each row that the table cannot take, such as one with a
	// null key. If it returns nil the write goes on without that row; an error
	// fails the write. Calls do not overlap, and those of a stream are in order.
	// The input is then checked twice, which takes Stages.Prepare again.
	OnBadRow func(*RowError) error
}

// Progress is how far a write has come.
type Progress struct {
	// Stage is "read" or "merge", which count rows, or "locate", which counts files.
	Stage string
	// Total is 0 while it is unknown.
	Done, Total int64
}

// KeepColumn names an optional input column of an upsert, a list of strings. It
// holds, for each row, the columns whose stored values stay. Send null in them:
// that is what a new key gets.
const KeepColumn = write.KeepColumn

// Upsert inserts the rows whose keys are new, and replaces those stored that do
// not have a greater ordering value. A row whose _hoodie_is_deleted column is
// true deletes instead. Columns match by name.
func (t *Table) Upsert(ctx context.Context, rows array.RecordReader, opts *WriteOptions) (*Result, error) {
	return t.UpsertStreams(ctx, []array.RecordReader{rows}, opts)
}

// UpsertStreams is an Upsert of the streams' concatenation. It reads several at
// once, so each must be able to end without another being read.
func (t *Table) UpsertStreams(ctx context.Context, streams []array.RecordReader, opts *WriteOptions) (*Result, error) {
	return t.run(ctx, ops.Upsert(streams), opts)
}

// Delete removes the rows with the given keys. If the input has the ordering
// fields too, a stored row with a greater value stays. It needs the partition
// fields only where keys are per partition, and other columns are ignored.
func (t *Table) Delete(ctx context.Context, keys array.RecordReader, opts *WriteOptions) (*Result, error) {
	return t.DeleteStreams(ctx, []array.RecordReader{keys}, opts)
}

// DeleteStreams is a Delete of the streams' concatenation.
func (t *Table) DeleteStreams(ctx context.Context, streams []array.RecordReader, opts *WriteOptions) (*Result, error) {
	return t.run(ctx, ops.Delete(streams), opts)
}

// Insert writes rows as they arrive, into new files. It looks no key up, so the
// caller must know that each is new: a repeated key makes a second row.
// In a table without a key it appends, and fills small files first.
func (t *Table) Insert(ctx context.Context, streams []array.RecordReader, opts *WriteOptions) (*Result, error) {
	return t.run(ctx, ops.Insert(streams), opts)
}

// Overwrite replaces all rows of the table with those of the streams.
func (t *Table) Overwrite(ctx context.Context, streams []array.RecordReader, opts *WriteOptions) (*Result, error) {
	return t.run(ctx, ops.Overwrite(streams), opts)
}

// OverwritePartitions replaces the partitions that the streams have rows for.
// Where keys are unique in the table, one stored in another partition is upserted.
func (t *Table) OverwritePartitions(
	ctx context.Context, streams []array.RecordReader, opts *WriteOptions,
) (*Result, error) {
	return t.run(ctx, ops.OverwritePartitions(streams), opts)
}

// DropPartitions removes the partitions at the given paths, such as
// "city=Oslo", and those below them. A path without rows is an error.
func (t *Table) DropPartitions(ctx context.Context, paths []string, opts *WriteOptions) (*Result, error) {
	return t.run(ctx, ops.DropPartitions(paths), opts)
}

// Compact rewrites the small files of each partition as fewer files, in a Hudi
// clustering commit. In a merge-on-read table it first folds all logs into base
// files, in a commit of its own. The rows keep their commit times.
func (t *Table) Compact(ctx context.Context, opts *WriteOptions) (*Result, error) {
	return t.run(ctx, ops.Compact(), opts)
}

// run applies an operation, and reports it to the logger, tracer and meter.
func (t *Table) run(ctx context.Context, op ops.Operation, opts *WriteOptions) (result *Result, err error) {
	ctx = outage.Watching(ctx, t.options.Logger)
	ctx, end := t.telemetry.startWrite(ctx, t.store.URL(), op.Name())
	defer func() { end(result, err) }()
	outcome, err := t.ops.Run(ctx, op, opts.internal())
	if err != nil {
		return nil, err
	}
	return t.result(ctx, outcome, opts), nil
}

func (o *WriteOptions) internal() ops.Options {
	if o == nil {
		return ops.Options{}
	}
	options := ops.Options{
		Retype:        o.Retype,
		Partial:       o.Partial,
		DeleteMissing: o.DeleteMissing,
		Unchanged:     o.Unchanged,
		DryRun:        o.DryRun,
		OnBadRow:      o.OnBadRow,
	}
	if c := o.Checkpoint; c != nil {
		options.Checkpoint = &ops.Checkpoint{Name: c.Name, From: c.From, To: c.To, Numbered: c.numbered}
	}
	if report := o.Progress; report != nil {
		options.Progress = func(stage string, done, total int64) { report(Progress{stage, done, total}) }
	}
	return options
}
