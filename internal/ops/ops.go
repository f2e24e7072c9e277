// Package ops defines the operations that change a table, one in each file,
// and runs them.
//
// An Operation says how it reads its input and what one attempt does. Run does
// the rest, in the same way for all of them:
//
//  1. It checks that the table can be written and that the checkpoint is due.
//  2. It reads the input, if one reading serves every attempt.
//  3. It creates the table, if that is still missing.
//  4. It makes attempts, each on a fresh snapshot, until one commits.
//
// A dry run skips the third step, and makes one attempt that has no transaction.
package ops

import (
	"cmp"
	"context"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/write"
)

// Operation is one change to a table, with its arguments.
type Operation struct {
	// name is Hudi's name for the operation, which goes into the commit.
	name string
	// streams are the caller's rows, and reading says when they are read.
	streams []array.RecordReader
	reading reading
	// rows tells the write stages what to do with the rows.
	rows write.Traits
	// merges says that the input's rows are merged with stored ones, which the
	// option Partial needs.
	merges bool
	// generatesKeys gives each row a new key, in a table that has none.
	generatesKeys bool
	// replacesTable says that no stored row stays, so the input gives the table its columns.
	replacesTable bool
	// overwrites says that the rows are stored however old they are, even where a
	// tombstone would make them late.
	overwrites bool
	// keepsRows says that the operation only moves rows between files. It may run in the
	// background, and so end after a write that changed the table's columns.
	keepsRows bool
	// before runs ahead of the attempts, and may make commits of its own. It returns the state after those.
	before func(ctx context.Context, r *run, state State) (State, error)
	// attempt makes the change on one snapshot. It ends with a.commit.
	attempt func(ctx context.Context, a *attempt) error
}

// reading says when an operation's rows are read.
type reading int

const (
	// noStreams means that the caller gives no rows. An attempt may take some
	// from its own snapshot, and hand them to attempt.prepare.
	noStreams reading = iota
	// readFirst prepares the rows once, for all attempts.
	readFirst
	// readInAttempt leaves the streams to the attempt, so there can be only one.
	readInAttempt
)

// Name returns Hudi's name for the operation.
func (op Operation) Name() string { return op.name }

// Options apply to one run. Package table documents them, as WriteOptions.
type Options struct {
	Checkpoint    *Checkpoint
	Retype        bool
	Partial       bool
	DeleteMissing bool
	Unchanged     []array.RecordReader
	DryRun        bool
	Progress      func(stage string, done, total int64)
	OnBadRow      func(*errs.RowError) error
}

// Outcome says what a run did. Package table documents it, as Result.
type Outcome struct {
	Instant  string
	Replayed bool
	Attempts int
	// MirrorError says why the Iceberg mirror does not show the commit.
	MirrorError error

	Counts write.Counts
	Costs  write.Costs
	Stages Stages

	Files        int
	BytesWritten int64
	Replaced     int
	Logs, Folded int
	Plan         []write.Planned
}

// add counts in the files of an earlier commit of the same run.
func (o *Outcome) add(earlier Outcome) {
	o.Instant = cmp.Or(o.Instant, earlier.Instant)
	o.Files += earlier.Files
	o.BytesWritten += earlier.BytesWritten
	o.Folded += earlier.Folded
	o.Plan = append(earlier.Plan, o.Plan...)
	o.Stages.Merge += earlier.Stages.Merge
	o.Stages.Commit += earlier.Stages.Commit
}

// Stages is the time that a run spent on each step, over all its attempts.
type Stages struct {
	Prepare, Locate, Plan, Merge, Commit time.Duration
}
