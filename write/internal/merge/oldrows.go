package merge

import (
	"cmp"
	"context"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/write/internal/oldfile"
	"github.com/weirlake/weir/write/internal/plan"
)

// oldRows decodes the old rows whose pages cannot be edited. The parts of a split
// row group share one pass over it.
type oldRows struct {
	batches array.RecordReader
	left    int64 // rows of its current batch that have not been taken
}

// read returns a row group's old rows, which the caller releases even on an error.
func (o *oldRows) read(
	ctx context.Context, f *oldfile.File, shape *oldfile.Shape, g *plan.RowGroup, fields *arrow.Schema,
) (rows []arrow.RecordBatch, err error) {
	if g.Lo == shape.FirstRowOf(g.First) {
		if err := o.open(ctx, f, g, fields); err != nil {
			return nil, err
		}
	}
	for wanted := int64(g.OldRows()); wanted > 0; {
		if o.left == 0 {
			if !o.batches.Next() {
				return rows, cmp.Or(o.batches.Err(), io.ErrUnexpectedEOF)
			}
			o.left = o.batches.RecordBatch().NumRows()
		}
		batch := o.batches.RecordBatch()
		start, n := batch.NumRows()-o.left, min(wanted, o.left)
		rows = append(rows, batch.NewSlice(start, start+n))
		o.left -= n
		wanted -= n
	}
	return rows, nil
}

func (o *oldRows) open(ctx context.Context, f *oldfile.File, g *plan.RowGroup, fields *arrow.Schema) error {
	o.close()
	var stored []int
	for i := g.First; i < g.End; i++ {
		stored = append(stored, i)
	}
	batches, err := f.Decode(ctx, memory.OffHeap, fields, stored)
	if err == nil {
		o.batches, o.left = batches, 0
	}
	return err
}

func (o *oldRows) close() {
	if o.batches != nil {
		o.batches.Release()
		o.batches = nil
	}
}
