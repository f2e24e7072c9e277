package prepare

import (
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/write/internal/segment"
)

const (
	// Batches under both smallBytes and smallRows are copied together, up to
	// maxSlices of them.
	smallBytes = 1 << 20
	smallRows  = 1 << 12
	maxSlices  = 1024
	// maxRowBytes keeps every page far below Parquet's 32-bit sizes.
	maxRowBytes = 256 << 20
	// currentBatchShare limits the charge for a reader's current batch to this part
	// of the budget. The caller made the batch, and a huge one is not ours to bound.
	currentBatchShare = 12
)

// rawSegment is consecutive rows of one stream, as its reader gave them.
type rawSegment struct {
	slices   []arrow.RecordBatch
	firstRow int64
	rows     int
	bytes    int64
}

func (r *rawSegment) endRow() int64 { return r.firstRow + int64(r.rows) }

// cutter gathers slices of batches into segments.
type cutter struct {
	next rawSegment
	emit func(rawSegment) error
}

// cutSegments reads a stream to its end. emit takes over each segment's slices.
func cutSegments(
	ctx context.Context, budget *memory.Budget, reader array.RecordReader, emit func(rawSegment) error,
) (err error) {
	c := &cutter{emit: emit}
	var charged int64
	defer func() {
		budget.Drop(memory.Input, charged)
		spill.Release(c.next.slices)
		// The reader is the caller's code, on a goroutine that the caller cannot guard.
		if r := recover(); r != nil {
			err = fmt.Errorf("reading the input: panic: %v", r)
		}
	}()

	for ctx.Err() == nil && reader.Next() {
		// With many readers their current batches add up. On the heap, they count double.
		batch := reader.RecordBatch()
		charge := min(2*arrowutil.BatchBytes(batch, 0, int(batch.NumRows())), budget.Total()/currentBatchShare)
		budget.Hold(memory.Input, charge-charged)
		charged = charge
		if err := c.add(batch); err != nil {
			return err
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err := reader.Err(); err != nil {
		return fmt.Errorf("reading the input after %d rows: %w", c.next.endRow(), err)
	}
	return c.flush()
}

func (c *cutter) add(batch arrow.RecordBatch) error {
	for lo := 0; lo < int(batch.NumRows()); {
		hi, bytes := segmentEnd(batch, lo)
		if bytes > maxRowBytes {
			return badRow(c.next.endRow(), nil,
				"it has %d bytes, and the limit is %d MiB: store large values elsewhere", bytes, maxRowBytes>>20)
		}
		alone := bytes >= smallBytes || hi-lo >= smallRows
		if alone || c.next.rows+hi-lo > segment.MaxRows {
			if err := c.flush(); err != nil {
				return err
			}
		}
		c.next.slices = append(c.next.slices, batch.NewSlice(int64(lo), int64(hi)))
		c.next.rows += hi - lo
		c.next.bytes += bytes
		if alone || c.next.bytes >= smallBytes || len(c.next.slices) == maxSlices {
			if err := c.flush(); err != nil {
				return err
			}
		}
		lo = hi
	}
	return nil
}

func (c *cutter) flush() error {
	full := c.next
	if full.rows == 0 {
		return nil
	}
	c.next = rawSegment{firstRow: full.endRow()}
	return c.emit(full)
}

// segmentEnd takes as many rows from lo as a segment holds, and at least one.
func segmentEnd(batch arrow.RecordBatch, lo int) (hi int, bytes int64) {
	const aimBytes = segment.MaxBytes - segment.MaxBytes/16 // a little less, since rows differ
	n := min(int(batch.NumRows())-lo, segment.MaxRows)
	for {
		bytes = arrowutil.BatchBytes(batch, lo, lo+n)
		if bytes <= segment.MaxBytes || n == 1 {
			return lo + n, bytes
		}
		n = max(1, int(int64(n)*aimBytes/bytes))
	}
}
