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

// emitFunc takes over a batch. An error ends the query that gave it.
type emitFunc func(arrow.RecordBatch) error

// Streams returns one stream for each range. A stream runs its query when it is
// first read. The source releases them when it is closed.
func (s *Source) Streams(ctx context.Context) []array.RecordReader {
	streams := make([]array.RecordReader, len(s.ranges))
	var ended, total atomic.Int64
	for i, rows := range s.ranges {
		streams[i] = s.newStream(s.schema, func(emit emitFunc) error {
			err := s.readRange(ctx, rows, func(batch arrow.RecordBatch) error {
				total.Add(batch.NumRows())
				return emit(batch)
			})
			if err != nil {
				return err
			}
			if ended.Add(1) < int64(len(streams)) {
				return nil
			}
			return s.checkTotal(total.Load())
		})
	}
	return streams
}

// newStream returns a reader of the batches that read emits.
func (s *Source) newStream(schema *arrow.Schema, read func(emitFunc) error) array.RecordReader {
	stream := array.ReaderFromIter(schema, func(yield func(arrow.RecordBatch, error) bool) {
		err := read(func(batch arrow.RecordBatch) error {
			if !yield(batch, nil) {
				return errReleased
			}
			return nil
		})
		if err != nil && !errors.Is(err, errReleased) {
			yield(nil, err)
		}
	})
	s.streams = append(s.streams, stream)
	return stream
}

// checkTotal fails the last stream, and so the write, if a query or a condition
// gave other rows from one run to the next.
func (s *Source) checkTotal(rows int64) error {
	whole := len(s.ranges) == 1 && len(s.options.Conditions) == 0
	if rows == s.rows || whole {
		return nil
	}
	return fmt.Errorf("%w: they gave %d rows of %d: "+
		"take the clock, random values and unordered limits out of the SQL, or read one range",
		ErrCoverage, rows, s.rows)
}

func (s *Source) readRange(ctx context.Context, rows condition, emit emitFunc) error {
	b, ok := s.batches.Get().(*batch)
	if !ok {
		b = newBatch(s.fields)
	}
	if err := s.read(ctx, rows, b, emit); err != nil {
		return err // the batch may hold half a row, so it is not used again
	}
	s.batches.Put(b)
	return nil
}

// read emits a batch's fields of the rows that meet a condition.
func (s *Source) read(ctx context.Context, rows condition, b *batch, emit emitFunc) error {
	columns := make([]string, len(b.fields))
	for i, f := range b.fields {
		columns[i] = quote(f.name) + f.cast
	}
	b.emit = emit
	if err := s.db.read(ctx, s.selecting(strings.Join(columns, ", "), rows), rows.args, b); err != nil {
		return err
	}
	return b.flush()
}
