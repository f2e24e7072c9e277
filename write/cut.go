package write

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/memory"
)

// Segments depend on the input alone, never on the budget or on timing, which
// keeps the files the same on every run.
const (
	segmentBytes = 4 << 20
	segmentRows  = 1 << 16 // all that keyEntry.arrival can number
	// Batches under both smallBytes and smallRows are copied together, up to
	// maxSlices of them.
	smallBytes = 1 << 20
	smallRows  = 1 << 12
	maxSlices  = 1024
	// maxRowBytes keeps every page far below Parquet's 32-bit sizes.
	maxRowBytes = 256 << 20
	inHandShare = 12
)

// rawSegment is consecutive rows of one stream, as its reader gave them.
type rawSegment struct {
	slices   []arrow.RecordBatch
	firstRow int64
	rows     int
	bytes    int64
}

// cutSegments reads a stream to its end. emit takes over each segment's slices.
func (w *Writer) cutSegments(ctx context.Context, stream array.RecordReader, emit func(rawSegment) error) (err error) {
	var next rawSegment
	var inHand int64 // the charge for the reader's current batch
	defer func() {
		w.Budget.Drop(memory.Input, inHand)
		spill.Release(next.slices)
		// The reader is the caller's code, on a goroutine that it cannot guard.
		if r := recover(); r != nil {
			err = fmt.Errorf("reading the input: panic: %v", r)
		}
	}()
	flush := func() error {
		full := next
		if next = (rawSegment{firstRow: full.firstRow + int64(full.rows)}); full.rows == 0 {
			return nil
		}
		return emit(full)
	}

	for ctx.Err() == nil && stream.Next() {
		batch := stream.RecordBatch()
		// The caller made this batch, but with many readers they add up. It is on
		// the heap, so double; a huge one says more about the caller than about us.
		charge := min(2*arrowutil.BatchBytes(batch, 0, int(batch.NumRows())), w.Budget.Total()/inHandShare)
		w.Budget.Hold(memory.Input, charge-inHand)
		inHand = charge
		for lo, rows := 0, int(batch.NumRows()); lo < rows; {
			hi, bytes := segmentEnd(batch, lo)
			if bytes > maxRowBytes {
				return badRow(next.firstRow+int64(next.rows), nil,
					"it has %d bytes, and the limit is %d MiB: store large values elsewhere", bytes, maxRowBytes>>20)
			}
			alone := bytes >= smallBytes || hi-lo >= smallRows
			if alone || next.rows+hi-lo > segmentRows {
				if err := flush(); err != nil {
					return err
				}
			}
			next.slices = append(next.slices, batch.NewSlice(int64(lo), int64(hi)))
			next.rows, next.bytes, lo = next.rows+hi-lo, next.bytes+bytes, hi
			if alone || next.bytes >= smallBytes || len(next.slices) == maxSlices {
				if err := flush(); err != nil {
					return err
				}
			}
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err := stream.Err(); err != nil {
		return fmt.Errorf("reading the input after %d rows: %w", next.firstRow+int64(next.rows), err)
	}
	return flush()
}

// segmentEnd takes as many rows from lo as a segment holds, and at least one.
func segmentEnd(batch arrow.RecordBatch, lo int) (hi int, bytes int64) {
	n := min(int(batch.NumRows())-lo, segmentRows)
	for {
		if bytes = arrowutil.BatchBytes(batch, lo, lo+n); bytes <= segmentBytes || n == 1 {
			return lo + n, bytes
		}
		n = max(1, int(int64(n)*(segmentBytes-segmentBytes/16)/bytes))
	}
}

// eachStream reads the streams with as many readers as the pool allows.
func (w *Writer) eachStream(ctx context.Context, streams int, read func(ctx context.Context, stream int) error) error {
	readers := ReaderCount(streams, w.Pool.Level(), w.Pool.rule.max)
	return forEach(ctx, readers, max(1, readers), func(ctx context.Context, reader int) error {
		for stream := reader; stream < streams; stream += readers {
			if err := read(ctx, stream); err != nil {
				return err
			}
		}
		return nil
	})
}

// inStream names the stream that an error comes from, if there are several.
func (r *Request) inStream(err error, stream int) error {
	if bad, ok := errors.AsType[*errs.RowError](err); ok {
		bad.Stream = stream
		return err
	}
	if err == nil || len(r.Streams) == 1 || errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("input %d of %d: %w", stream+1, len(r.Streams), err)
}

// badRow blames a row, and a column too if only one can be at fault.
func badRow(row int64, suspects []string, format string, args ...any) error {
	bad := &errs.RowError{Row: row, Err: fmt.Errorf(format, args...)}
	if len(suspects) == 1 {
		bad.Column = suspects[0]
	}
	return bad
}
