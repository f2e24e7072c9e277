package write

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/google/uuid"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/scan"
	"github.com/weirlake/weir/write/internal/layout"
	"github.com/weirlake/weir/write/internal/oldfile"
	"github.com/weirlake/weir/write/internal/plan"
	"github.com/weirlake/weir/write/internal/prepare"
	"github.com/weirlake/weir/write/internal/work"
)

// Compactable returns, for each partition where that makes fewer files, the small
// files to rewrite together. The files are sorted by partition.
func (w *Writer) Compactable(files []fileview.File, frozen func(fileview.File) bool) (groups [][]fileview.File) {
	for _, partition := range fileview.ByPartition(files) {
		var small []fileview.File
		var bytes int64
		for _, f := range partition {
			if f.Size < w.sizes().SmallFileBytes() && !frozen(f) {
				small = append(small, f)
				bytes += f.Size
			}
		}
		fewer := len(small) > 1 && work.CeilDiv(bytes, w.FileBytes) < int64(len(small))
		if fewer || (len(small) == 1 && small[0].Keys == oldfile.NoKeys) {
			groups = append(groups, small)
		}
	}
	return groups
}

// Compact writes the rows of each group of files, with their commit times, into new
// file groups.
func (w *Writer) Compact(
	ctx context.Context, l *Layout, groups [][]fileview.File, seed uuid.UUID, marker Marker, meter *Meter,
) (written []fileview.Written, err error) {
	env := w.resources().Open(meter)
	defer env.Close()
	numbers := &plan.Numbers{Step: 1}
	for _, files := range groups {
		in, err := w.prepareStored(ctx, env, l, files)
		if err != nil {
			return nil, err
		}
		scratch := env.NewSpillFile()
		request := plan.Request{Rows: in.Rows, Seed: seed, Numbers: numbers, Scratch: scratch}
		made, err := w.writeNew(ctx, env, request, marker)
		env.CloseSpillFile(scratch)
		in.Close()
		if err != nil {
			return nil, err
		}
		written = append(written, made...)
	}
	return written, nil
}

// prepareStored reads files of one partition, without the meta columns that say
// where a row is stored.
func (w *Writer) prepareStored(
	ctx context.Context, env *work.Env, l *Layout, files []fileview.File,
) (*prepare.Input, error) {
	fields := slices.Delete(l.Schema.WithMeta().Fields(), layout.PartitionPath, layout.MetaColumns)
	options := scan.Options{Allocator: w.Allocator, Budget: w.Budget}
	rows, err := scan.New(ctx, w.Store, fileview.Slices(files), arrow.NewSchema(fields, nil), options)
	if err != nil {
		return nil, err
	}
	defer rows.Release()
	return prepare.Run(ctx, env, &prepare.Request{
		Table:     l.table,
		Traits:    Traits{StoresRows: true, KeepsMeta: true},
		Streams:   []array.RecordReader{rows},
		Partition: files[0].Partition,
	})
}
