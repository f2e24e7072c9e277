package basefile

import (
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/arrowutil"
)

// Rows streams row groups (nil means all) in the canonical schema want, which may
// name meta columns. Columns that the file lacks are null, and older types are
// widened. No batch spans two row groups.
func (r *Reader) Rows(
	ctx context.Context, mem memory.Allocator, want *arrow.Schema, groups []int,
) (array.RecordReader, error) {
	if groups == nil {
		for group := range r.footer.RowGroups {
			groups = append(groups, group)
		}
	}
	for _, group := range groups {
		if group < 0 || group >= len(r.footer.RowGroups) {
			return nil, fmt.Errorf("the file has no row group %d", group)
		}
	}
	return arrowutil.ReaderOf(want, func(emit func(arrow.RecordBatch) error) (err error) {
		defer Recover(&err)
		return r.conformGroups(ctx, mem, want, groups, emit)
	}), nil
}

func (r *Reader) conformGroups(
	ctx context.Context, mem memory.Allocator, want *arrow.Schema, groups []int, emit func(arrow.RecordBatch) error,
) error {
	var conformer *arrowutil.Conformer
	var row int64
	conform := func(stored arrow.RecordBatch) (err error) {
		if conformer == nil {
			options := arrowutil.ConformOptions{FillMissing: true, IgnoreExtra: true, Stored: true}
			conformer, err = arrowutil.NewConformer(stored.Schema(), want, options)
			if err != nil {
				return err
			}
		}
		batch, err := conformer.Conform(mem, stored, row)
		if err != nil {
			return err
		}
		row += batch.NumRows()
		return emit(batch)
	}
	for _, group := range groups {
		if err := r.eachBatch(ctx, mem, group, r.wantedFields(want), nil, conform); err != nil {
			return err
		}
	}
	return nil
}

// Batches passes some top-level fields of a row group as they are stored, which
// is as Schema has them. visit must retain a batch to keep it. A batch has about
// batchBytes, and stays near that even if a dictionary's long values all come late.
func (r *Reader) Batches(
	ctx context.Context, group int, fields []int, batchBytes int64, visit func(arrow.RecordBatch) error,
) error {
	const (
		worstGrowth = 8
		leastRows   = 16 // so that one huge value does not make every batch a single row
	)
	limit := func(d *groupDecoder) {
		d.batchBytes = batchBytes
		if widest := r.widestRow(group, r.leavesOf(fields)); widest > 0 {
			d.mostRows = max(worstGrowth*batchBytes/widest, leastRows)
		}
	}
	return r.eachBatch(ctx, memory.DefaultAllocator, group, fields, limit, visit)
}

func (r *Reader) eachBatch(
	ctx context.Context, mem memory.Allocator, group int, fields []int,
	adjust func(*groupDecoder), visit func(arrow.RecordBatch) error,
) (err error) {
	if r.footer.RowGroups[group].NumRows == 0 {
		return nil
	}
	decoder, err := r.openGroup(ctx, mem, group, fields)
	if err != nil {
		return err
	}
	defer decoder.close()
	if adjust != nil {
		adjust(decoder)
	}
	if r.window != nil {
		if err := r.window.begin(decoder); err != nil {
			return err
		}
	}
	return decoder.each(ctx, visit)
}
