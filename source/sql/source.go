// Package sqlsource reads a table or a query of PostgreSQL or SQLite as ranges
// of one snapshot, for table.UpsertStreams.
//
// PostgreSQL needs the driver github.com/jackc/pgx/v5/stdlib. Its ranges are
// read in parallel, each on a connection that it holds only while it is read.
// SQLite cannot share a snapshot, so its ranges share one connection.
package sqlsource

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/table"
)

// MaxRanges is the most ranges that a source is split into.
const MaxRanges = 100_000

// Options say what to read, and how to split it.
type Options struct {
	// Table names a table or a view. Query is a SELECT. Give one of them.
	Table, Query string
	// Key names the columns that identify a row. The default is the key of the
	// target table, or else the primary key.
	Key []string
	// OrderBy names the ordering columns of a target that does not exist yet, so
	// that Open can refuse one which would be compared as text by accident.
	OrderBy []string

	// SplitBy is the column whose sampled quantiles bound the ranges. On a
	// PostgreSQL table it may be "ctid", which splits by position on disk. The
	// default is the first column of the primary key, or else of Key; where the
	// rows on disk do not follow that column's order, it is "ctid".
	SplitBy string
	// Ranges defaults to the number of cores for a small table. A larger one gets
	// at least twice that, with about 40,000 rows in each.
	Ranges int
	// Conditions lists the ranges as SQL, in place of SplitBy and Ranges. Open
	// fails unless every row meets exactly one.
	Conditions []string

	// Watermark is a column that rises whenever a row changes. With it, a source
	// has only the rows that changed since the target table's checkpoint.
	Watermark string
	// Lookback is how far below the watermark's highest value a PostgreSQL row may
	// still arrive: an interval such as "15 minutes", or a number. Without it,
	// Open waits up to two seconds for the transactions that are open.
	Lookback string
	// Name tells this source's checkpoint from that of a clone of its database.
	Name string

	// DeleteMissing deletes the table's rows whose keys the source no longer has.
	// It takes effect through Source.WriteOptions.
	DeleteMissing bool
}

func (o *Options) check() error {
	switch {
	case (o.Table == "") == (o.Query == ""):
		return errors.New("give either a table or a query")
	case o.Ranges < 0 || max(o.Ranges, len(o.Conditions)) > MaxRanges:
		return fmt.Errorf("the number of ranges must be from 1 to %d", MaxRanges)
	case len(o.Conditions) > 0 && (o.SplitBy != "" || o.Ranges > 0):
		return errors.New("range conditions take the place of a split column and a number of ranges: " +
			"give one or the other")
	case o.Watermark == "" && (o.Lookback != "" || o.Name != ""):
		return errors.New("a lookback or a checkpoint name needs a watermark column")
	}
	return nil
}

// Source is one snapshot of a table or a query.
type Source struct {
	options Options
	db      database
	conn    *sql.Conn // holds the snapshot
	from    string    // the FROM clause

	fields []*field
	schema *arrow.Schema
	key    []*field
	// watermark is nil without that option.
	watermark *field

	// rows is the number of rows in the ranges.
	rows       int64
	ranges     []condition
	checkpoint *table.Checkpoint
	// standsStill means that the watermark and its window are as the last run left them.
	standsStill bool
	// identifying is set if the keys of all rows must be read beside the ranges.
	identifying []*field

	// streams are those that were handed out, and batches is the buffers that
	// one range leaves to the next.
	streams []array.RecordReader
	batches sync.Pool
}

// Open takes a snapshot and plans its ranges. target is the table that the rows
// are for, or nil if it does not exist yet. The caller closes the source.
func Open(ctx context.Context, db *sql.DB, target *table.Table, options Options) (*Source, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	s := &Source{options: options, conn: conn}
	if err := s.open(ctx, db, target); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Source) open(ctx context.Context, db *sql.DB, target *table.Table) (err error) {
	s.db, err = identify(ctx, db, s.conn)
	if err != nil {
		return err
	}
	if err := s.takeSnapshot(ctx); err != nil {
		return err
	}
	primary, err := s.primaryKey(ctx)
	if err != nil {
		return err
	}
	if err := s.chooseKey(target, primary); err != nil {
		return err
	}
	if err := s.checkOrdering(target); err != nil {
		return err
	}
	changed, err := s.changed(ctx, target)
	if err != nil {
		return err
	}
	if s.options.DeleteMissing && changed.text != everyRow.text {
		if err := s.findIdentifying(target); err != nil {
			return err
		}
	}
	if err := s.planRanges(ctx, changed, primary); err != nil {
		return err
	}
	return s.db.checkSnapshot(ctx)
}

// takeSnapshot finds the source and its columns, and takes a snapshot of its rows.
func (s *Source) takeSnapshot(ctx context.Context) (err error) {
	s.from, err = s.fromClause(ctx)
	if err != nil {
		return err
	}
	release, err := s.db.lock(ctx, s.from)
	if err != nil {
		return fmt.Errorf("opening the source: %w", err)
	}
	defer release()
	if err := s.describe(ctx); err != nil {
		return err
	}
	if s.options.Watermark != "" {
		s.watermark, err = s.field(s.options.Watermark)
		if err != nil {
			return err
		}
	}
	if err := s.db.snapshot(ctx, s.from, s.watermark, s.options.Lookback); err != nil {
		return fmt.Errorf("taking a snapshot of the source: %w", err)
	}
	return nil
}

// fromClause returns the table or the query as it stands after FROM.
func (s *Source) fromClause(ctx context.Context) (string, error) {
	if s.options.Table == "" {
		// The line break ends a trailing comment.
		return "(" + strings.TrimRight(s.options.Query, "; \t\r\n") + "\n) AS source", nil
	}
	quoted, err := s.db.quoteTable(ctx, s.options.Table)
	if err != nil {
		return "", fmt.Errorf("finding the table %q: %w", s.options.Table, err)
	}
	return quoted, nil
}

// Schema returns the columns of the streams.
func (s *Source) Schema() *arrow.Schema { return s.schema }

// Key returns the columns that identify a row.
func (s *Source) Key() []string { return headersOf(s.key) }

// Rows returns the number of rows in all the streams.
func (s *Source) Rows() int64 { return s.rows }

// Checkpoint returns what the write must carry, as WriteOptions does. It is nil
// without a watermark, and when nothing has changed.
func (s *Source) Checkpoint() *table.Checkpoint {
	if s.rows == 0 {
		return nil
	}
	return s.checkpoint
}

// Close ends the snapshot and releases the streams, none of which may be in a
// call. It leaves the sql.DB open.
func (s *Source) Close() {
	for _, stream := range s.streams {
		stream.Release()
	}
	s.streams = nil
	end(s.conn)
}
