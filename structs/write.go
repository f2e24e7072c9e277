package structs

import (
	"context"
	"iter"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/table"
)

const (
	// A table would copy batches of under 1 MiB together, which costs as much as making them.
	batchBytes = 1536 << 10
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
func UpsertSeq[T any](
	ctx context.Context, t *table.Table, rows iter.Seq[T], opts *table.WriteOptions,
) (*table.Result, error) {
	return UpsertSeq2(ctx, t, func(yield func(T, error) bool) {
		rows(func(row T) bool { return yield(row, nil) })
	}, opts)
}

// UpsertSeq2 is UpsertSeq of an iterator that can fail. Its first error ends
// the write, and nothing is committed.
func UpsertSeq2[T any](
	ctx context.Context, t *table.Table, rows iter.Seq2[T, error], opts *table.WriteOptions,
) (*table.Result, error) {
	return upsert(ctx, t, collect(ctx, rows), opts)
}

// Reader returns a slice as Arrow batches, for the other writes of a table, such
// as Delete and Insert. The caller releases it.
func Reader[T any](rows []T) (array.RecordReader, error) { return newReader(cut(rows)) }

func upsert[T any](
	ctx context.Context, t *table.Table, rows batcher[T], opts *table.WriteOptions,
) (*table.Result, error) {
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
				batch = append(batch, row)
				if len(batch) == cap(batch) {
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

// run is the rows of one batch, and the number of the first among all rows.
type run[T any] struct {
	rows  []T
	first int64
}

func numbered[T any](batches iter.Seq2[[]T, error]) iter.Seq2[run[T], error] {
	return func(yield func(run[T], error) bool) {
		var first int64
		for rows, err := range batches {
			if !yield(run[T]{rows, first}, err) {
				return
			}
			first += int64(len(rows))
		}
	}
}

// rowReader is rows as Arrow batches.
type rowReader struct {
	array.RecordReader
	row *structCodec
}

// SetKey is called by a table, before it reads the rows.
func (r rowReader) SetKey(fields []string) { r.row.setKey(fields) }

func newReader[T any](rows batcher[T]) (array.RecordReader, error) {
	row, err := rowCodec[T]()
	if err != nil {
		return nil, err
	}
	size := new(atomic.Int64)
	size.Store(firstRows)
	// An encoder that has made a batch knows how much room the next one needs.
	encoders := sync.Pool{New: func() any { return newEncoder[T](row) }}
	convert := func(r run[T]) (arrow.RecordBatch, error) {
		e := encoders.Get().(*encoder[T])
		if err := e.add(r.rows, r.first); err != nil {
			return nil, err
		}
		defer encoders.Put(e)
		fit := len(r.rows) * batchBytes / max(1, e.columns.bytes())
		size.Store(int64(max(1, min(fit, 4*len(r.rows), maxRows))))
		return e.Take(), nil
	}
	return rowReader{array.ReaderFromIter(row.schema(), convertAll(numbered(rows(size)), convert)), row}, nil
}
