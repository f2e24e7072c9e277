package ops

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/engine"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/write"
)

// Overwrite replaces all rows of the table with those of the streams.
func Overwrite(streams []array.RecordReader) Operation {
	return Operation{
		name:          engine.OpOverwriteTable,
		streams:       streams,
		reading:       readFirst,
		rows:          write.Traits{LooksUp: true, StoresRows: true},
		replacesTable: true,
		overwrites:    true,
		attempt:       overwriteTable,
	}
}

func overwriteTable(ctx context.Context, a *attempt) (err error) {
	a.change.Replaced, err = a.state.files(ctx)
	if err != nil {
		return err
	}
	a.change.State.Retired = a.state.tombstones()
	return a.mergeInto(ctx, nil)
}

// OverwritePartitions replaces the partitions that the streams have rows for. A
// key that is stored in another partition is upserted, so it moves.
func OverwritePartitions(streams []array.RecordReader) Operation {
	return Operation{
		name:       engine.OpOverwrite,
		streams:    streams,
		reading:    readFirst,
		rows:       write.Traits{LooksUp: true, StoresRows: true},
		overwrites: true,
		attempt:    overwritePartitions,
	}
}

func overwritePartitions(ctx context.Context, a *attempt) error {
	slices, err := a.candidates(ctx)
	if err != nil {
		return err
	}
	var kept []fileview.Slice
	for _, slice := range slices {
		if a.input.prepared.HasPartition(slice.Partition) {
			a.change.Replaced = append(a.change.Replaced, slice.Files()...)
		} else {
			kept = append(kept, slice)
		}
	}
	return a.mergeInto(ctx, kept)
}
