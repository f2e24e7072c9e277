package locate

import (
	"cmp"
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/write/internal/oldfile"
	"github.com/weirlake/weir/write/internal/segment"
	"github.com/weirlake/weir/write/internal/verdict"
)

// fetchMoving reads the stored rows that a partial update moves to another
// partition. They join the input as segments, each row the last layer of its key.
func (j *join) fetchMoving(ctx context.Context) error {
	var out verdict.Writer
	out.Begin(j.verdicts, new(spill.Staging))
	for group, slice := range j.request.Slices {
		var wanted []verdict.Verdict
		err := j.moving.EachRecord(group, func(r spill.Record) { wanted = append(wanted, verdict.FromRecord(r)) })
		if err != nil {
			return err
		}
		if len(wanted) == 0 {
			continue
		}
		slices.SortFunc(wanted, func(a, b verdict.Verdict) int { return cmp.Compare(a.Row, b.Row) })
		file := *slice.Base
		footprint := oldfile.DecoderBytes + 4*oldfile.Tail(file.Size).Length
		err = j.env.Reserved(ctx, footprint, func() error { return j.fetch(ctx, file, wanted, &out) })
		if err != nil {
			return oldfile.Blame(file, err)
		}
	}
	return out.End()
}

// fetch takes verdicts whose rows are those of a file, in order.
func (j *join) fetch(ctx context.Context, file fileview.File, wanted []verdict.Verdict, out *verdict.Writer) error {
	open, err := j.request.Opener.Open(ctx, file)
	if err != nil {
		return err
	}
	defer open.Close()
	held := j.request.Rows.Layout
	fields := arrow.NewSchema(held.Schema.Fields()[:held.MaskColumn], nil)
	batches, err := open.Decode(ctx, memory.OffHeap, fields, nil)
	if err != nil {
		return err
	}
	defer batches.Release()
	for first := int32(0); len(wanted) > 0 && batches.Next(); {
		batch := batches.RecordBatch()
		end := first + int32(batch.NumRows())
		var spans []arrowutil.Span
		n := 0
		for ; n < len(wanted) && wanted[n].Row < end; n++ {
			row := wanted[n].Row - first
			spans = arrowutil.AppendSpan(spans, arrowutil.Span{Lo: row, Hi: row + 1})
		}
		if n > 0 {
			seg, err := j.addFetched(batch, spans)
			if err != nil {
				return err
			}
			for row, v := range wanted[:n] {
				v.Row = int32(row)
				out.Add(seg, v)
			}
		}
		first, wanted = end, wanted[n:]
	}
	return batches.Err()
}

// addFetched makes a segment of some rows of a batch.
func (j *join) addFetched(batch arrow.RecordBatch, spans []arrowutil.Span) (*segment.Segment, error) {
	picked, err := arrowutil.Gather(memory.OffHeap, batch.Schema(), []arrow.RecordBatch{batch}, spans)
	if err != nil {
		return nil, err
	}
	defer picked.Release()
	input, rows := j.request.Rows, int(picked.NumRows())
	masked := input.Layout.Assemble(j.env.Allocator, picked, nil, input.Layout.NewMasks(rows))
	defer masked.Release()
	spilled, err := input.Spill(masked, j.request.Scratch)
	if err != nil {
		return nil, err
	}
	id := int32(len(input.ByID) + len(j.verdicts.Fetched))
	seg := &segment.Segment{ID: id, Rows: rows, Batch: spilled, Sizes: segment.Measure(masked)}
	j.verdicts.Fetched = append(j.verdicts.Fetched, seg)
	return seg, nil
}
