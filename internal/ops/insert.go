package ops

import (
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/engine"
	"github.com/weirlake/weir/write"
)

var errInputSpent = errors.New("an insert keeps no input to try again with: send the rows again")

// Insert writes rows into new files, and looks no key up.
func Insert(streams []array.RecordReader) Operation {
	return Operation{
		name:    engine.OpInsert,
		streams: streams,
		reading: readInAttempt,
		rows:    write.Traits{StoresRows: true},
		before:  foldDeletes,
		attempt: insert,
	}
}

func insert(ctx context.Context, a *attempt) error {
	if a.input.prepared != nil { // for a dry run or a new table
		return a.mergeInto(ctx, nil)
	}
	if a.outcome.Attempts > 1 {
		return errInputSpent
	}
	seed, err := a.run.table.seed()
	if err != nil {
		return err
	}
	a.change.Written, err = a.writer.Insert(ctx, &a.input.request, seed, a.txn)
	if err != nil {
		return err
	}
	var partitions []string
	for _, written := range a.change.Written {
		partitions = append(partitions, written.File.Partition)
		a.outcome.Counts.Inserted += written.Inserted
	}
	if err := a.input.checkNesting(ctx, a.state, partitions); err != nil {
		return err
	}
	return a.commit(ctx)
}
