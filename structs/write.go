package structs

import (
	"context"
	"fmt"
	"iter"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/table"
)

const (
	batchBytes = 512 << 10
	// Batches start small, since nothing tells the size of a row before it is converted.
	firstRows = 16
	maxRows   = 8192
)

// Upsert is Table.Upsert of a slice.
func Upsert[T any](ctx context.Context, t *table.Table, rows []T, opts *table.WriteOptions) (*table.Result, error) {
	return upsert(ctx, t, cut(rows), opts)
}

// UpsertSeq is Table.Upsert of an iterator, which runs on another goroutine.
// Rows are converted after they are yielded, so as with slices.Collect the
// iterator must not reuse the memory behind a row's pointers, slices and maps.
func UpsertSeq[T any](ctx context.Context, t *table.Table, rows iter.Seq[T], opts *table.WriteOptions) (*table.Result, error) {
	return UpsertSeq2(ctx, t, func(yield func(T, error) bool) {
		rows(func(row T) bool { return yield(row, nil) })
	}, opts)
}

// UpsertSeq2 is UpsertSeq of an iterator that can fail. Its first error ends
// the write, and nothing is committed.
func UpsertSeq2[T any](ctx context.Context, t *table.Table, rows iter.Seq2[T, error], opts *table.WriteOptions) (*table.Result, error) {
	return upsert(ctx, t, collect(ctx, rows), opts)
}

// Reader returns a slice as Arrow batches, for the other writes of a table, such
// as Delete and Insert. The caller releases it.
func Reader[T any](rows []T) (array.RecordReader, error) { return newReader(cut(rows)) }

func upsert[T any](ctx context.Context, t *table.Table, rows batcher[T], opts *table.WriteOptions) (*table.Result, error) {
	reader, err := newReader(rows)
	if err != nil {
		return nil, err
	}
	defer reader.Release()
	return t.Upsert(ctx, reader, opts)
}

// A batcher makes batches of as many rows as size says at the time.
type batcher[T any] func(size *atomic.Int64) iter.Seq2[[]T, error]

func cut[T any](rows []T) batcher[T] {
	return func(size *atomic.Int64) iter.Seq2[[]T, error] {
		return func(yield func([]T, error) bool) {
			for rest := rows; len(rest) > 0; {
				n := min(len(rest), int(size.Load()))
				if !yield(rest[:n], nil) {
					return
				}
				rest = rest[n:]
			}
		}
	}
}

func collect[T any](ctx context.Context, rows iter.Seq2[T, error]) batcher[T] {
	return func(size *atomic.Int64) iter.Seq2[[]T, error] {
		return func(yield func([]T, error) bool) {
			batch := make([]T, 0, size.Load())
			for row, err := range rows {
				if err == nil {
					err = ctx.Err()
				}
				if err != nil {
					yield(nil, err)
					return
				}
				if batch = append(batch, row); len(batch) == cap(batch) {
					if !yield(batch, nil) {
						return
					}
					batch = make([]T, 0, size.Load())
				}
			}
			if len(batch) > 0 {
				yield(batch, nil)
			}
		}
	}
}

func newReader[T any](rows batcher[T]) (array.RecordReader, error) {
	s, err := Schema[T]()
	if err != nil {
		return nil, err
	}
	size := new(atomic.Int64)
	size.Store(firstRows)
	return array.ReaderFromIter(s, convertAll(rows(size), func(rows []T) (arrow.RecordBatch, error) {
		b, err := toBatch(rows)
		if err != nil {
			return nil, fmt.Errorf("convert %T: %w", rows[0], err)
		}
		fit := b.NumRows() * batchBytes / max(1, arrowutil.BatchBytes(b, 0, len(rows)))
		size.Store(max(1, min(fit, 4*b.NumRows(), maxRows)))
		return array.NewRecordBatch(s, b.Columns(), b.NumRows()), nil
	})), nil
}
