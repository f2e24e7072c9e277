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
// file groups to rewrite together. The slices are sorted by partition.
func (w *Writer) Compactable(live []fileview.Slice, frozen func(fileview.Group) bool) (groups [][]fileview.Slice) {
	for _, small := range smallByPartition(live, w.sizes().SmallFileBytes(), frozen) {
		var bytes int64
		for _, slice := range small {
			bytes += slice.Base.Size
		}
		fewer := len(small) > 1 && work.CeilDiv(bytes, w.FileBytes) < int64(len(small))
		if fewer || (len(small) == 1 && small[0].Base.Keys == oldfile.NoKeys) {
			groups = append(groups, small)
		}
	}
	return groups
}

// crowd is the number of small files in a partition that are worth joining unasked.
const crowd = 12

// Crowded is Compactable for the upkeep of a merge-on-read table, whose inserts stop
// filling a file early. It returns only the partitions that have many such files.
func (w *Writer) Crowded(live []fileview.Slice, frozen func(fileview.Group) bool) [][]fileview.Slice {
	groups := smallByPartition(live, w.FileBytes/2, frozen)
	return slices.DeleteFunc(groups, func(small []fileview.Slice) bool { return len(small) < crowd })
}

// smallByPartition returns each partition's slices whose base files are below a size.
func smallByPartition(live []fileview.Slice, size int64, frozen func(fileview.Group) bool) (runs [][]fileview.Slice) {
	for _, slice := range live {
		if slice.Base == nil || slice.Base.Size >= size || frozen(slice.Group) {
			continue
		}
		if len(runs) == 0 || runs[len(runs)-1][0].Partition != slice.Partition {
			runs = append(runs, nil)
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], slice)
	}
	return runs
}

// CompactionDue reports whether a slice's logs cost its readers enough to be folded in.
func CompactionDue(slice fileview.Slice) bool { return plan.Overgrown(slice, 1) }

// Compact writes the rows of each group of slices, with their commit times, into new
// file groups.
func (w *Writer) Compact(
	ctx context.Context, l *Layout, groups [][]fileview.Slice, seed uuid.UUID, marker Marker, meter *Meter,
) (written []fileview.Written, err error) {
	env := w.resources().Open(meter)
	defer env.Close()
	numbers := &plan.Numbers{Step: 1}
	for _, group := range groups {
		in, err := w.prepareStored(ctx, env, l, group)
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

// prepareStored reads slices of one partition, without the meta columns that say
// where a row is stored.
func (w *Writer) prepareStored(
	ctx context.Context, env *work.Env, l *Layout, group []fileview.Slice,
) (*prepare.Input, error) {
	fields := slices.Delete(l.Schema.WithMeta().Fields(), layout.PartitionPath, layout.MetaColumns)
	options := scan.Options{Allocator: w.Allocator, Budget: w.Budget, Rule: l.table.Rule}
	rows, err := scan.New(ctx, w.Store, group, arrow.NewSchema(fields, nil), options)
	if err != nil {
		return nil, err
	}
	defer rows.Release()
	return prepare.Run(ctx, env, &prepare.Request{
		Table:     l.table,
		Traits:    Traits{StoresRows: true, KeepsMeta: true},
		Streams:   []array.RecordReader{rows},
		Partition: group[0].Partition,
	})
}
