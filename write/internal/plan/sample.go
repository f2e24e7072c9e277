package plan

import (
	"context"
	"slices"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/write/internal/layout"
	"github.com/weirlake/weir/write/internal/oldfile"
	"github.com/weirlake/weir/write/internal/segment"
)

const (
	// MaxStoredPerByte bounds what a decoded byte takes in a file, with the key
	// written twice.
	MaxStoredPerByte = 2
	// sampleBytes are taken from each of three segments.
	sampleBytes = 256 << 10
)

// measureCompression returns Plan.StoredPerByte. It encodes a few rows from across
// the input, unless that is too small for its size on storage to matter.
func (b *builder) measureCompression(ctx context.Context) (float64, error) {
	var segments []*segment.Segment
	var total int64
	for _, seg := range b.request.Rows.InOrder {
		if seg.Batch != nil {
			segments = append(segments, seg)
			total += seg.Sizes.Total
		}
	}
	if total*MaxStoredPerByte <= b.request.Sizes.FileBytes/8 {
		return MaxStoredPerByte, nil
	}

	var sampled []*spill.Batch
	var spans []arrowutil.Span
	var rows int
	var decoded int64
	for _, i := range slices.Compact([]int{0, len(segments) / 2, len(segments) - 1}) {
		seg, n := segments[i], 0
		for end := decoded + sampleBytes; n < seg.Rows && decoded < end; n++ {
			decoded += seg.Sizes.Of(int32(n))
		}
		spans = append(spans, arrowutil.Span{Batch: int32(len(sampled)), Hi: int32(n)})
		sampled = append(sampled, seg.Batch)
		rows += n
	}
	batches, err := spill.Load(sampled)
	if err != nil {
		return 0, err
	}
	defer spill.Release(batches)
	stored, err := b.encodedSize(ctx, encode.NewSelection(batches, spans), rows)
	return max(float64(stored)/float64(decoded), 1.0/oldfile.MaxExpansion), err
}

// encodedSize is what the keys and the data of some rows take in a file.
func (b *builder) encodedSize(ctx context.Context, selection *encode.Selection, rows int) (bytes int64, err error) {
	held := b.plan.Layout
	columns := held.Columns(selection, layout.Meta{})
	change := encode.Change{Appended: rows}
	group := encode.StartRowGroup(ctx, b.env.Lane, held.Table.Parquet, b.request.Sizes.Encoding, change, columns)
	defer group.Release()
	for i := range columns {
		chunk, err := group.Chunk(i)
		if err != nil {
			return 0, err
		}
		if i == layout.RecordKey || i >= layout.MetaColumns {
			bytes += chunk.Size()
		}
	}
	return bytes, nil
}
