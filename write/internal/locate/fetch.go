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
		if len(slice.Logs) > 0 {
			if err := j.fetchByKey(ctx, int32(group), wanted, &out); err != nil {
				return err
			}
			continue
		}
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
	batches, err := open.Decode(ctx, memory.OffHeap, j.fetchedFields(), nil)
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
		if err := j.addFetched([]arrow.RecordBatch{batch}, spans, wanted[:n], out); err != nil {
			return err
		}
		first, wanted = end, wanted[n:]
	}
	return batches.Err()
}

// fetchByKey is fetch for a group with logs.
func (j *join) fetchByKey(ctx context.Context, group int32, wanted []verdict.Verdict, out *verdict.Writer) error {
	table, slice := j.request.Rows.Layout.Table, j.request.Slices[group]
	footprint := oldfile.FetchBytes + 3*j.verdicts.DroppedKeys.Size(group)
	return j.env.Reserved(ctx, footprint, func() error {
		dropped, err := j.verdicts.DroppedKeys.Of(group)
		if err != nil {
			return err
		}
		for some := range slices.Chunk(wanted, segment.MaxRows) {
			keys := make([]string, len(some))
			for i, v := range some {
				for dropped[0].Row != v.Row { // each row that moves is dropped
					dropped = dropped[1:]
				}
				keys[i] = string(dropped[0].Key)
			}
			batches, spans, err := oldfile.Fetch(ctx, j.env, table, slice, j.fetchedFields(), keys)
			if err != nil {
				return err
			}
			err = j.addFetched(batches, spans, some, out)
			spill.Release(batches)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (j *join) fetchedFields() *arrow.Schema {
	held := j.request.Rows.Layout
	return arrow.NewSchema(held.Schema.Fields()[:held.MaskColumn], nil)
}

// addFetched makes a segment of some rows, and gives each its verdict.
func (j *join) addFetched(
	batches []arrow.RecordBatch, spans []arrowutil.Span, verdicts []verdict.Verdict, out *verdict.Writer,
) error {
	if len(verdicts) == 0 {
		return nil
	}
	picked, err := arrowutil.Gather(memory.OffHeap, batches[0].Schema(), batches, spans)
	if err != nil {
		return err
	}
	defer picked.Release()
	input, rows := j.request.Rows, len(verdicts)
	masked := input.Layout.Assemble(j.env.Allocator, picked, nil, input.Layout.NewMasks(rows))
	defer masked.Release()
	spilled, err := input.Spill(masked, j.request.Scratch)
	if err != nil {
		return err
	}
	id := int32(len(input.ByID) + len(j.verdicts.Fetched))
	seg := &segment.Segment{ID: id, Rows: rows, Batch: spilled, Sizes: segment.Measure(masked)}
	j.verdicts.Fetched = append(j.verdicts.Fetched, seg)
	for row, v := range verdicts {
		v.Row = int32(row)
		out.Add(seg, v)
	}
	return nil
}
