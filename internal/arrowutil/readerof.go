package arrowutil

import (
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

var errReleased = errors.New("the reader was released")

// ReaderOf turns a function that emits batches into a reader. The function starts
// at the first Next, and emit takes over each batch. If the reader is released
// early, emit returns an error, and Release waits for the function to return.
func ReaderOf(schema *arrow.Schema, produce func(emit func(arrow.RecordBatch) error) error) array.RecordReader {
	batches := func(yield func(arrow.RecordBatch, error) bool) {
		released := false
		err := produce(func(batch arrow.RecordBatch) error {
			if released {
				batch.Release()
				return errReleased
			}
			released = !yield(batch, nil)
			if released {
				return errReleased
			}
			return nil
		})
		if err != nil && !released {
			yield(nil, err)
		}
	}
	return keepsError{array.ReaderFromIter(schema, batches)}
}

// keepsError stops at an error, which arrow-go's reader forgets at the next call of Next.
type keepsError struct{ array.RecordReader }

func (r keepsError) Next() bool { return r.Err() == nil && r.RecordReader.Next() }
