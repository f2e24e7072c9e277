package write

import (
	"cmp"
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/memory"
)

// fetchMoving reads the stored rows that a partial update moves to another
// partition. They join the input as segments, each row the last layer of its key.
func (l *Located) fetchMoving(ctx context.Context, moving *spill.Spool) error {
	var staging spill.Staging
	staging.Begin(l.verdicts)
	for _, f := range l.files {
		var wanted []verdict
		err := eachRecord(moving, int(f.index), func(r record) { wanted = append(wanted, verdictOf(r)) })
		if err == nil && len(wanted) > 0 {
			slices.SortFunc(wanted, func(a, b verdict) int { return cmp.Compare(a.row, b.row) })
			err = l.reserved(ctx, l.meter, plainReadBytes+4*tailBytes(f.Size), func() error { return l.fetch(ctx, f, wanted, &staging) })
		}
		if err != nil {
			return inFile(f.File, err)
		}
	}
	return staging.End()
}

func (l *Located) fetch(ctx context.Context, f *oldFile, wanted []verdict, out *spill.Staging) error {
	open, err := l.open(ctx, f.File)
	if err != nil {
		return err
	}
	defer open.close()
	fields := arrow.NewSchema(l.stashed.schema.Fields()[:l.stashed.mask], nil)
	batches, err := open.rows(ctx, memory.OffHeap, fields, nil)
	if err != nil {
		return err
	}
	defer batches.Release()
	for first := int32(0); len(wanted) > 0 && batches.Next(); {
		batch := batches.RecordBatch()
		seg := &segment{id: int32(len(l.segments) + len(l.fetched))}
		var spans []arrowutil.Span
		for ; len(wanted) > 0 && wanted[0].row < first+int32(batch.NumRows()); wanted = wanted[1:] {
			v := wanted[0]
			spans = arrowutil.AppendSpan(spans, arrowutil.Span{Lo: v.row - first, Hi: v.row - first + 1})
			v.row, seg.rows = int32(seg.rows), seg.rows+1
			v.addTo(out, seg.id)
		}
		if first += int32(batch.NumRows()); seg.rows > 0 {
			if err := l.stashFetched(seg, batch, spans); err != nil {
				return err
			}
		}
	}
	return batches.Err()
}

func (l *Located) stashFetched(seg *segment, batch arrow.RecordBatch, spans []arrowutil.Span) error {
	rows, err := arrowutil.Gather(memory.OffHeap, batch.Schema(), []arrow.RecordBatch{batch}, spans)
	if err != nil {
		return err
	}
	defer rows.Release()
	mask := l.stashed.newMasks(seg.rows).array(l.Allocator)
	defer mask.Release()
	masked := l.stashed.assemble(l.Allocator, rows, nil, mask)
	defer masked.Release()
	seg.measure(masked)
	seg.parcel, err = l.stash.Spill(masked, l.scratch)
	l.fetched = append(l.fetched, seg)
	return err
}
