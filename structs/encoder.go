package structs

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/table"
)

// encoder gathers rows into Arrow batches. They are on the Go heap, so a batch
// that is never released is no leak.
type encoder[T any] struct {
	schema  *arrow.Schema
	columns *structColumn
}

func newEncoder[T any](row *structCodec) *encoder[T] {
	return &encoder[T]{schema: row.schema(), columns: row.newStructColumn()}
}

// add appends rows. An error numbers them from firstRow, and is to be followed by a truncate.
func (e *encoder[T]) add(rows []T, firstRow int64) (err error) {
	i := 0
	defer func() {
		// A method of one of the caller's types may be running on a goroutine of ours.
		if cause := recover(); cause != nil {
			err = &table.RowError{Row: firstRow + int64(i), Err: fmt.Errorf("panic: %v", cause)}
		}
	}()
	for ; i < len(rows); i++ {
		if err := e.columns.add(unsafe.Pointer(&rows[i])); err != nil {
			field, _ := errors.AsType[*fieldError](err) // a struct's column names the field
			return &table.RowError{Row: firstRow + int64(i), Column: field.path, Err: field.err}
		}
	}
	return nil
}

// Take returns the rows that were added, and starts afresh.
func (e *encoder[T]) Take() arrow.RecordBatch {
	return array.RecordFromStructArray(array.NewStructData(e.columns.take()), e.schema)
}
