package ingest

import (
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/arrowutil"
)

const (
	// chunkBytes is the size at which the rows of a Buffer become an Arrow batch.
	chunkBytes = 512 << 10
	// columnOverheadBytes is about what an Arrow array takes besides its buffers. It
	// makes batches of a single row count for what they cost.
	columnOverheadBytes = 400
)

// Change is rows that commit together.
type Change struct {
	// Rows are upserted, as by Table.Upsert, or appended if the table has no key. The
	// writer retains the batch, so the caller may release it at once. Nil is for a
	// change that only moves Position.
	Rows arrow.RecordBatch
	// Delete makes the rows deletes, as by Table.Delete.
	Delete bool
	// Position is where the source stands after these rows. It is stored in the
	// same commit, under Options.Checkpoint. If another writer moves that
	// checkpoint, this one stops with table.ErrCheckpointMoved.
	Position string
	// Tag comes back in BadRow and Commit.
	Tag any
}

// Write adds a change to the next commit. It waits while the writer is full. After
// an error, nothing of the change was taken.
func (w *Writer) Write(ctx context.Context, change Change) (Receipt, error) {
	var rows arrow.RecordBatch
	if change.Rows != nil {
		endTurn, err := w.columns.check(ctx, change.Rows.Schema(), change.Delete)
		if err != nil {
			return Receipt{}, err
		}
		defer endTurn()
		rows, err = w.shaper.shape(change.Rows, change.Delete)
		if err != nil {
			return Receipt{}, err
		}
		defer rows.Release()
	}
	b, err := w.lockWithRoom(ctx, change.Position)
	if err != nil {
		return Receipt{}, err
	}
	defer w.mu.Unlock()

	w.sealBuffer(b)
	c := b.newChunk(change.Tag)
	var bytes int64
	if rows != nil && rows.NumRows() > 0 {
		c.rows = int(rows.NumRows())
		bytes = arrowutil.BatchBytes(rows, 0, c.rows) + rows.NumCols()*columnOverheadBytes
		w.keep(b, c, rows, bytes)
	}
	w.accept(b, c.rows, bytes+columnOverheadBytes, change.Position)
	return Receipt{writer: w, chunk: c, rows: c.rows}, nil
}

// Buffer gathers single rows into Arrow batches, for Writer.Fill. The writer calls
// it under its lock.
type Buffer interface {
	// Take returns the rows that were added since its last call, and starts afresh.
	// The writer releases the batch.
	Take() arrow.RecordBatch
}

// Fill is Write for callers with few rows at a time, for which an Arrow batch each
// would cost too much. Under the writer's lock, add appends rows to the buffer
// and returns their number and size. If it fails, it must leave the buffer as it
// was. The buffer must be comparable, as a pointer is.
func (w *Writer) Fill(
	ctx context.Context, buffer Buffer, position string, add func() (rows int, bytes int64, err error),
) (Receipt, error) {
	b, err := w.lockWithRoom(ctx, position)
	if err != nil {
		return Receipt{}, err
	}
	defer w.mu.Unlock()

	if b.buffer != buffer {
		w.sealBuffer(b)
	}
	rows, bytes, err := add()
	if err != nil {
		return Receipt{}, err
	}
	if b.buffer == nil {
		b.buffer = buffer
		b.newChunk(nil)
	}
	c := b.lastChunk()
	receipt := Receipt{writer: w, chunk: c, first: c.rows, rows: rows}
	c.rows += rows
	b.bufferBytes += bytes
	if b.bufferBytes >= chunkBytes {
		w.sealBuffer(b)
	}
	w.accept(b, rows, bytes, position)
	return receipt, nil
}

// lockWithRoom returns the pending batch once it is not full. On success it holds the lock.
func (w *Writer) lockWithRoom(ctx context.Context, position string) (*batch, error) {
	if position != "" && w.options.Checkpoint == "" {
		return nil, errors.New("a position needs a name to be stored under: set Options.Checkpoint")
	}
	for {
		w.mu.Lock()
		b := w.pending
		var err error
		switch {
		case w.failure != nil:
			err = w.failure
		case w.closed:
			err = ErrClosed
		case !b.full:
			return b, nil
		}
		w.mu.Unlock()
		if err != nil {
			return nil, err
		}
		select {
		case <-b.replaced:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// accept counts a change into its batch. It needs the lock.
func (w *Writer) accept(b *batch, rows int, bytes int64, position string) {
	b.rows += int64(rows)
	b.bytes += bytes
	if position != "" {
		b.position = position
	}
	w.startAgeing(b)
	if b.bytes >= w.options.FlushBytes {
		b.full = true
		w.makeDue(b)
	}
}

// sealBuffer moves the rows of the batch's buffer into its last chunk. It needs the lock.
func (w *Writer) sealBuffer(b *batch) {
	if b.buffer == nil {
		return
	}
	rows := b.buffer.Take()
	defer rows.Release()
	if rows.NumRows() > 0 {
		w.keep(b, b.lastChunk(), rows, b.bufferBytes)
	}
	b.buffer, b.bufferBytes = nil, 0
}

// keep stores a chunk's rows. Without a temporary directory the writer still works,
// in batches that fit its share of memory. It needs the lock.
func (w *Writer) keep(b *batch, c *chunk, rows arrow.RecordBatch, bytes int64) {
	if err := b.keep(c, rows, bytes); err != nil {
		w.log.Warn("committing early, since the rows cannot wait on disk", "error", err)
		b.full = true
		w.makeDue(b)
	}
}
