package write

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/internal/spill"
)

// metaValues are the meta columns of the rows that a task writes.
type metaValues struct {
	instant, partition, fileName string
	seqno                        encode.Counter
}

// columns returns each leaf's new values: the meta values, and prepared rows.
func (in *Input) columns(rows *encode.Selection, meta metaValues) []encode.Column {
	l := in.layout
	columns := make([]encode.Column, len(l.parquet.Leaves))
	for i, leaf := range l.parquet.Leaves {
		col := encode.Column{New: in.stashed.source(rows, leaf), Stable: slices.Contains(l.keyLeaves, leaf)}
		switch {
		case i == recordKeyColumn:
			col.Stable, col.Unique = true, true
		case leaf == l.twin:
			col.SameAs = recordKeyColumn
		case col.New != nil:
		case i == commitTimeColumn:
			col.New = encode.Constant(meta.instant)
		case i == seqnoColumn:
			col.New, col.Unique = meta.seqno, true
		case i == partitionColumn:
			col.New, col.Everywhere = encode.Constant(meta.partition), true
		case i == fileNameColumn:
			col.New, col.Everywhere = encode.Constant(meta.fileName), true
		default: // a partial update leaves it alone
			col.New, col.Stable = encode.Nulls{}, true
		}
		columns[i] = col
	}
	return columns
}

// loadParcels returns the parcels' batches, reading spilled ones in parallel.
func loadParcels(ctx context.Context, lane *cpu.Lane, parcels []*spill.Parcel) ([]arrow.RecordBatch, error) {
	var shares [][]*spill.Parcel
	start, bytes := 0, int64(0)
	for i, parcel := range parcels {
		if bytes += parcel.LoadBytes(); bytes >= segmentBytes/2 || i == len(parcels)-1 {
			shares, start, bytes = append(shares, parcels[start:i+1]), i+1, 0
		}
	}
	loaded := make([][]arrow.RecordBatch, len(shares))
	err := runJobs(ctx, lane, urgent, len(shares), func(_ *cpu.Worker, i int) (err error) {
		loaded[i], err = spill.Load(shares[i])
		return err
	})
	batches := slices.Concat(loaded...)
	if err != nil {
		spill.Release(batches)
		return nil, err
	}
	return batches, nil
}
