// Package ingest is a writer for a running service. Any number of goroutines add
// upserts and deletes, and the writer commits them in batches, by size or by
// age. It fills the next batch while one commits, retries conflicts and outages,
// and applies each row once.
//
// This package takes Arrow batches. Package structs has the same writer for Go
// structs.
package ingest

import (
	"cmp"
	"errors"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/table"
)

const (
	defaultFlushBytes    = 256 << 20
	defaultFlushInterval = 10 * time.Second
)

// Options tune a writer. A nil pointer and zero fields mean the defaults. The
// memory budget, the temporary directory and the logger are the table's.
//
// The functions are called one at a time, while a commit waits for them. They
// must not call the writer.
type Options struct {
	// FlushBytes is the size, as Arrow, at which a batch commits (256 MiB). Callers
	// wait while one batch is full and the one before it is still committing.
	FlushBytes int64
	// FlushInterval is the age of its first row at which a batch commits (10 s).
	FlushInterval time.Duration
	// RetryFor is how long a commit is retried before the writer stops. By default
	// only Close ends the retries.
	RetryFor time.Duration

	// Checkpoint is the name under which the table stores Change.Position.
	Checkpoint string
	// Write applies to each commit. The writer sets its Checkpoint and OnBadRow.
	Write table.WriteOptions

	// OnBadRow hears of each row that the table refuses, before the other rows
	// commit. An error stops the writer, and nothing of that batch is committed.
	OnBadRow func(BadRow) error
	// BeforeCommit runs before a batch goes to the table. An error stops the writer.
	BeforeCommit func() error
	// OnRetry hears of each failure that the writer is going to retry.
	OnRetry func(error)
	// OnCommit hears of each commit, in order.
	OnCommit func(Commit)
}

// BadRow is a row that the table refused.
type BadRow struct {
	// Tag is that of the row's change, and Row is the row's index in the change.
	Tag any
	Row int
	// Values holds the one row. It is valid during the call, unless it is retained.
	Values arrow.RecordBatch
	// Column is the column at fault, if a single one is.
	Column string
	Err    error
}

// Commit describes a batch that is durable.
type Commit struct {
	// Result is the table's. Its counts are zero if the commit's reply was lost.
	Result *table.Result
	// Position is the source position that the table now stores.
	Position string
	// Rows were committed, and BadRows were refused.
	Rows, BadRows int64
	// Tags are those of the changes that had one, in order.
	Tags []any
	// Took includes the retries.
	Took time.Duration
}

func withDefaults(given *Options) (Options, error) {
	var o Options
	if given != nil {
		o = *given
	}
	switch {
	case o.FlushBytes < 0 || o.FlushInterval < 0 || o.RetryFor < 0:
		return o, errors.New("options FlushBytes, FlushInterval and RetryFor cannot be negative")
	case o.Write.Checkpoint != nil || o.Write.OnBadRow != nil:
		return o, errors.New("the writer sets Write.Checkpoint and Write.OnBadRow: use its own options of those names")
	case o.Write.DeleteMissing || len(o.Write.Unchanged) > 0:
		return o, errors.New(
			"with Write.DeleteMissing, each batch would delete the rows of the others: use Table.Upsert",
		)
	case o.Write.DryRun:
		return o, errors.New("a writer has no dry run: use Table.Upsert")
	}
	o.FlushBytes = cmp.Or(o.FlushBytes, defaultFlushBytes)
	o.FlushInterval = cmp.Or(o.FlushInterval, defaultFlushInterval)
	return o, nil
}
