package table

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/write"
)

// WriteOptions apply to one write. A nil pointer means none.
type WriteOptions struct {
	// Checkpoint makes the write happen exactly once.
	Checkpoint *Checkpoint
	// Retype lets the input turn a column of integers into doubles, which rounds
	// those above 2^53, or into text. Other evolution needs no option.
	Retype bool
}

// Upsert inserts the rows whose keys are new, and replaces those stored that do
// not have a greater ordering value. A row whose _hoodie_is_deleted column is
// true deletes instead. Columns match by name.
func (t *Table) Upsert(ctx context.Context, rows array.RecordReader, opts *WriteOptions) (*Result, error) {
	return t.UpsertStreams(ctx, []array.RecordReader{rows}, opts)
}

// UpsertStreams is an Upsert of the streams' concatenation. It reads several at
// once, so each must be able to end without another being read.
func (t *Table) UpsertStreams(ctx context.Context, streams []array.RecordReader, opts *WriteOptions) (*Result, error) {
	return t.write(ctx, write.Upsert, streams, opts)
}

// Delete removes the rows with the given keys. If the input has the ordering
// fields too, a stored row with a greater value stays. It needs the partition
// fields only where keys are per partition, and other columns are ignored.
func (t *Table) Delete(ctx context.Context, keys array.RecordReader, opts *WriteOptions) (*Result, error) {
	return t.DeleteStreams(ctx, []array.RecordReader{keys}, opts)
}

// DeleteStreams is a Delete of the streams' concatenation.
func (t *Table) DeleteStreams(ctx context.Context, streams []array.RecordReader, opts *WriteOptions) (*Result, error) {
	return t.write(ctx, write.Delete, streams, opts)
}

// Insert writes rows as they arrive, into new files. It looks no key up, so the
// caller must know that each is new: a repeated key makes a second row.
func (t *Table) Insert(ctx context.Context, streams []array.RecordReader, opts *WriteOptions) (*Result, error) {
	return t.write(ctx, write.Insert, streams, opts)
}
