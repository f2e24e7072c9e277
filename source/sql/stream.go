package sqlsource

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

var errReleased = errors.New("the stream was released")

// Streams returns one stream for each range. A stream runs its query when it is
// first read. The source releases them when it is closed.
func (s *Source) Streams(ctx context.Context) []array.RecordReader {
	streams := make([]array.RecordReader, len(s.ranges))
	var ended, total atomic.Int64
	for i, rows := range s.ranges {
		streams[i] = array.ReaderFromIter(s.schema, func(yield func(arrow.RecordBatch, error) bool) {
			err := s.read(ctx, rows, func(batch arrow.RecordBatch) error {
				if total.Add(batch.NumRows()); !yield(batch, nil) {
					return errReleased
				}
				return nil
			})
			if err == nil && ended.Add(1) == int64(len(streams)) {
				err = s.checkTotal(total.Load())
			}
			if err != nil && !errors.Is(err, errReleased) {
				yield(nil, err)
			}
		})
	}
	s.streams = append(s.streams, streams...)
	return streams
}

// checkTotal fails the last stream, and so the write, if a query or a condition
// gave other rows from one run to the next.
func (s *Source) checkTotal(rows int64) error {
	if rows == s.rows || len(s.ranges) == 1 && len(s.options.Conditions) == 0 {
		return nil
	}
	return fmt.Errorf("%w: they gave %d rows of %d: take the clock, random values and unordered limits out of the SQL, or read one range",
		ErrCoverage, rows, s.rows)
}

func (s *Source) read(ctx context.Context, rows condition, emit func(arrow.RecordBatch) error) error {
	columns := make([]string, len(s.fields))
	for i, f := range s.fields {
		columns[i] = quote(f.name) + f.cast
	}
	b, ok := s.batches.Get().(*batch)
	if !ok {
		b = newBatch(s.schema, s.fields)
	}
	b.emit = emit
	if err := s.db.read(ctx, s.selecting(strings.Join(columns, ", "), rows), rows.args, b); err != nil {
		return err
	}
	defer s.batches.Put(b)
	return b.flush()
}
