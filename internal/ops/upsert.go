package ops

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/engine"
	"github.com/weirlake/weir/write"
)

// Upsert inserts the rows whose keys are new, and merges the others with the stored ones.
func Upsert(streams []array.RecordReader) Operation {
	return Operation{
		name:    engine.OpUpsert,
		streams: streams,
		reading: readFirst,
		rows:    write.Traits{LooksUp: true, StoresRows: true},
		merges:  true,
		attempt: applyByKey,
	}
}

// applyByKey applies each row of the input to the stored row with its key.
func applyByKey(ctx context.Context, a *attempt) error {
	slices, err := a.candidates(ctx)
	if err != nil {
		return err
	}
	return a.mergeInto(ctx, slices)
}
