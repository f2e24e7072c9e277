package write

import (
	"cmp"
	"context"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/memory"
)

// oldRows decodes the old rows of cells that take the plain path. The cells of
// a split row group share one pass over it.
type oldRows struct {
	batches array.RecordReader
	taken   int64 // rows of its current batch
}

// read returns a cell's old rows, which the caller releases even on an error.
func (o *oldRows) read(ctx context.Context, m *fileMerge, c *cell, fields *arrow.Schema) (rows []arrow.RecordBatch, err error) {
	if c.lo == m.old.startOf(c.first) {
		if err := o.open(ctx, m.open, c, fields); err != nil {
			return nil, err
		}
	}
	for left := int64(c.oldRows()); left > 0; {
		if o.taken < 0 || o.taken == o.batches.RecordBatch().NumRows() {
			if o.taken = 0; !o.batches.Next() {
				return rows, cmp.Or(o.batches.Err(), io.ErrUnexpectedEOF)
			}
		}
		batch := o.batches.RecordBatch()
		n := min(left, batch.NumRows()-o.taken)
		rows = append(rows, batch.NewSlice(o.taken, o.taken+n))
		o.taken, left = o.taken+n, left-n
	}
	return rows, nil
}

func (o *oldRows) open(ctx context.Context, f *openFile, c *cell, fields *arrow.Schema) error {
	o.close()
	var groups []int
	for group := c.first; group < c.end; group++ {
		groups = append(groups, group)
	}
	batches, err := f.rows(ctx, memory.OffHeap, fields, groups)
	if err == nil {
		o.batches, o.taken = batches, -1
	}
	return err
}

func (o *oldRows) close() {
	if o.batches != nil {
		o.batches.Release()
		o.batches = nil
	}
}
