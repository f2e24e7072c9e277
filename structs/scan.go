package structs

import (
	"context"
	"fmt"
	"iter"
	"reflect"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/table"
)

// Scan is Table.Scan into structs. It reads the columns that T has fields for,
// all of which must exist, or else only opts.Columns. A null leaves its field
// zero. An error is the last thing yielded.
func Scan[T any](ctx context.Context, t *table.Table, opts *table.ScanOptions) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for rows, err := range scanBatches[T](ctx, t, opts) {
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, row := range rows {
				if !yield(row, nil) {
					return
				}
			}
		}
	}
}

func scanBatches[T any](ctx context.Context, t *table.Table, opts *table.ScanOptions) iter.Seq2[[]T, error] {
	row, err := rowCodec[T]()
	if err != nil {
		return func(yield func([]T, error) bool) { yield(nil, err) }
	}
	return convertAll(read(ctx, t, row.schema(), opts), func(b arrow.RecordBatch) ([]T, error) {
		defer b.Release()
		return decode[T](row, b)
	})
}

// FromBatch returns the rows of a batch that a table or a writer has handed out,
// such as ingest.BadRow's. A field without a column stays zero.
func FromBatch[T any](b arrow.RecordBatch) ([]T, error) {
	row, err := rowCodec[T]()
	if err != nil {
		return nil, err
	}
	return decode[T](row, b)
}

func decode[T any](row *structCodec, b arrow.RecordBatch) ([]T, error) {
	stored := array.RecordToStructArray(b)
	defer stored.Release()
	read, err := row.readerAt(stored, row.positionsIn(stored.DataType()))
	rows := make([]T, b.NumRows())
	for i := 0; err == nil && i < len(rows); i++ {
		err = read(i, unsafe.Pointer(&rows[i]))
	}
	if err != nil {
		return nil, fmt.Errorf("scan into %s: %w", reflect.TypeFor[T](), err)
	}
	return rows, nil
}

// read yields batches that the receiver releases.
func read(
	ctx context.Context, t *table.Table, fields *arrow.Schema, opts *table.ScanOptions,
) iter.Seq2[arrow.RecordBatch, error] {
	var o table.ScanOptions
	if opts != nil {
		o = *opts
	}
	if len(o.Columns) == 0 {
		o.Columns = nil
		for _, f := range fields.Fields() {
			if f.Name != schema.IsDeleted { // false in every stored row
				o.Columns = append(o.Columns, f.Name)
			}
		}
	}
	return func(yield func(arrow.RecordBatch, error) bool) {
		reader, err := t.Scan(ctx, &o)
		if err != nil {
			yield(nil, err)
			return
		}
		defer reader.Release()
		for reader.Next() {
			batch := reader.RecordBatch()
			batch.Retain()
			if !yield(batch, nil) {
				return
			}
		}
		if err := reader.Err(); err != nil {
			yield(nil, err)
		}
	}
}
