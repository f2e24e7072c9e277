package files

import (
	"errors"
	"fmt"

	"github.com/klauspost/compress/gzip"

	"github.com/weirlake/weir/internal/basefile"
	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/textual"
)

// An error that matches one of these is mended by the option that it is named after.
var (
	ErrDecimal   = textual.ErrDecimalMark
	ErrDateOrder = textual.ErrDateOrder
	ErrZone      = textual.ErrTimeZone
	ErrEncoding  = errors.New("set the encoding")
)

// ErrChanged means that a file was cut short, extended or replaced while it was read.
var ErrChanged = errors.New("the file changed while it was read")

// ErrNoTypes means that a new table's files have a header and no rows.
var ErrNoTypes = errs.BadInput("no row shows the types of a new table's columns: add rows, or set the type of each")

// Error is a failure to read one file.
type Error struct {
	File string
	// Line counts from 1. It is 0 if the file is not text, or no one line is at fault.
	Line int
	Err  error
}

func (e *Error) Error() string {
	if e.Line > 0 {
		return fmt.Sprintf("%s: line %d: %v", e.File, e.Line, e.Err)
	}
	return e.File + ": " + e.Err.Error()
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// atLine makes an error of the input, whose file inFile names later.
func atLine(line int, err error) error {
	return &Error{Line: line, Err: errs.BadInput("%w", err)}
}

func inFile(name string, err error) error {
	if err == nil {
		return nil
	}
	if located, ok := errors.AsType[*Error](err); ok {
		return &Error{File: name, Line: located.Line, Err: located.Err}
	}
	if errors.Is(err, basefile.ErrDamaged) || errors.Is(err, gzip.ErrChecksum) {
		err = errs.BadInput("%w", err)
	}
	return &Error{File: name, Err: err}
}

// guard turns arrow-go's panics on damaged files into errors.
func guard(read func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = errs.BadInput("the file is damaged: %v", cause)
		}
	}()
	return read()
}
