package textual

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/errs"
)

// Each of these errors says which setting would let the input load.
var (
	ErrDecimalMark = errors.New("can be read in two ways: set the decimal mark to a point or a comma")
	ErrDateOrder   = errors.New("may have the day or the month first: set the date order to dmy or mdy")
	ErrTimeZone    = errors.New("has no time zone, and the column needs one: set the time zone")
	ErrEpochUnit   = errors.New("is a number, not a time: give it the type epoch_s, epoch_ms, epoch_us or epoch_ns")
	ErrMaybeText   = errors.New("or give the column the type string")
)

// ErrUnknownColumn means that the schema has no place for a value: it lacks a
// JSON object's member, has only the null type for it, or needs more room for
// a number. A survey of the value may give a schema that has.
var ErrUnknownColumn = errors.New("there is no such column")

// MisfitError is a value that its column cannot give back, though another type can.
type MisfitError struct {
	// Have is the column's type, and Need one that holds the value.
	Have, Need arrow.DataType
	// Convertible means that the value loads, changed, if Style.Declared is set.
	Convertible bool
	// Style is the column's.
	Style  Style
	reason string
	// widens means that Need is Have with more room.
	widens bool
}

// Is makes a value that only needs more room match ErrUnknownColumn.
func (e *MisfitError) Is(target error) bool { return e.widens && target == ErrUnknownColumn }

func (e *MisfitError) Error() string {
	return fmt.Sprintf("%s: it needs a column of %s, not %s", e.reason, TypeName(e.Need), TypeName(e.Have))
}

// ColumnError says in which column a value is wrong. It matches errs.ErrBadInput.
type ColumnError struct {
	// Path is the column's name, or a dotted path into it.
	Path string
	// Nested means that the path leads into a struct or a map.
	Nested bool
	Err    error
}

func (e *ColumnError) Error() string { return fmt.Sprintf("column %s: %v", Excerpt(e.Path), e.Err) }

// Unwrap returns the cause.
func (e *ColumnError) Unwrap() error { return e.Err }

// Is makes a ColumnError match errs.ErrBadInput.
func (e *ColumnError) Is(target error) bool { return target == errs.ErrBadInput }

// inColumn puts a name before the path of an error.
func inColumn(name string, err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*ColumnError](err); ok {
		return &ColumnError{Path: name + "." + inner.Path, Nested: true, Err: inner.Err}
	}
	return &ColumnError{Path: strings.Clone(name), Err: err}
}

// valueError makes a sentence of a value and an error such as "is not a number".
func valueError(text string, err error) error {
	if err == nil {
		return nil
	}
	return errs.BadInput("%s %w", Excerpt(text), err)
}

// Excerpt quotes a value for a message.
func Excerpt(text string) string {
	const most = 60
	if len(text) > most {
		return fmt.Sprintf("%.*q...", most, text)
	}
	return strconv.Quote(text)
}
