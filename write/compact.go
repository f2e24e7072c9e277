package write

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/google/uuid"

	"github.com/weirlake/weir/internal/engine"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/scan"
)

// Compactable returns, for each partition where that makes fewer files, the
// small files to rewrite together. The files are sorted by partition.
func (w *Writer) Compactable(files []fileview.File, frozen func(fileview.File) bool) (groups [][]fileview.File) {
	for _, partition := range fileview.ByPartition(files) {
		var small []fileview.File
		var bytes int64
		for _, f := range partition {
			if f.Size < w.smallBytes() && !frozen(f) {
				small, bytes = append(small, f), bytes+f.Size
			}
		}
		if len(small) > 1 && ceilDiv(bytes, w.FileBytes) < int64(len(small)) {
			groups = append(groups, small)
		}
	}
	return groups
}

// Compact writes the rows of each group of files, with their commit times, into
// new file groups.
func (w *Writer) Compact(ctx context.Context, l *Layout, groups [][]fileview.File, seed uuid.UUID, marker Marker, meter *Meter) (written []engine.Written, err error) {
	fields := l.Schema.WithMeta().Fields()
	stored := arrow.NewSchema(append(fields[:partitionColumn], fields[metaColumns:]...), nil)
	options := PlanOptions{Seed: seed, number: numbering(0, 1)}
	for _, files := range groups {
		rows, err := scan.New(ctx, w.Store, files, stored, scan.Options{Allocator: w.Allocator, Budget: w.Budget})
		if err != nil {
			return nil, err
		}
		in, err := w.Prepare(ctx, &Request{Layout: l, Traits: Traits{StoresRows: true, KeepsMeta: true}, Streams: []array.RecordReader{rows}, Meter: meter, partition: files[0].Partition})
		rows.Release()
		if err != nil {
			return nil, err
		}
		made, err := in.writeNew(ctx, options, marker)
		in.Close()
		if err != nil {
			return nil, err
		}
		written = append(written, made...)
	}
	return written, nil
}
