// Package errs defines the errors that tell bad input from every other failure.
// It lies below all stages and sources, so that each of them can return these.
package errs

import (
	"errors"
	"fmt"
)

// ErrBadInput marks an error that the input caused. Sending the same input
// again fails in the same way.
var ErrBadInput = errors.New("bad input")

// BadInput formats an error as fmt.Errorf does, and marks it as ErrBadInput.
func BadInput(format string, args ...any) error {
	return badInput{fmt.Errorf(format, args...)}
}

type badInput struct{ error }

func (e badInput) Unwrap() error        { return e.error }
func (e badInput) Is(target error) bool { return target == ErrBadInput }

// RowError says which row of a write's input is bad. It matches ErrBadInput.
type RowError struct {
	// Stream is the index of the reader that gave the row.
	Stream int
	// Row counts from 0, over all batches of that reader.
	Row int64
	// Column is the column's name, or a dotted path into a struct. It is empty
	// if no single column is at fault.
	Column string
	// Err says what is wrong with the value.
	Err error
}

func (e *RowError) Error() string {
	place := fmt.Sprintf("row %d", e.Row)
	if e.Column != "" {
		place = fmt.Sprintf("column %q, %s", e.Column, place)
	}
	if e.Stream > 0 {
		place = fmt.Sprintf("stream %d, %s", e.Stream, place)
	}
	return place + ": " + e.Err.Error()
}

// Unwrap returns the cause.
func (e *RowError) Unwrap() error { return e.Err }

// Is makes a RowError match ErrBadInput.
func (e *RowError) Is(target error) bool { return target == ErrBadInput }
