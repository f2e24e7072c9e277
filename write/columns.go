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
func (l *Layout) columns(rows *encode.Selection, meta metaValues) []encode.Column {
	columns := make([]encode.Column, len(l.parquet.Leaves))
	columns[commitTimeColumn] = encode.Column{New: encode.Constant(meta.instant)}
	columns[seqnoColumn] = encode.Column{New: meta.seqno, Unique: true}
	columns[recordKeyColumn] = encode.Column{New: l.newKeys(rows), Stable: true, Unique: true}
	columns[partitionColumn] = encode.Column{New: encode.Constant(meta.partition), Everywhere: true}
	columns[fileNameColumn] = encode.Column{New: encode.Constant(meta.fileName), Everywhere: true}
	for i := metaColumns; i < len(columns); i++ {
		leaf := l.parquet.Leaves[i]
		columns[i] = encode.Column{New: rows.Column(leaf, leaf.Field-metaColumns), Stable: slices.Contains(l.keyLeaves, leaf)}
		if leaf == l.twin {
			columns[i].SameAs = recordKeyColumn
		}
	}
	return columns
}

func (l *Layout) newKeys(rows *encode.Selection) encode.Source {
	return rows.Column(l.recordKey(), l.stashedKey)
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
