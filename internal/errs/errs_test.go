package errs

import (
	"errors"
	"io"
	"testing"
)

func TestBadInputKeepsItsCauseAndNamesItsPlace(t *testing.T) {
	for want, err := range map[string]error{
		"no header: EOF":                    BadInput("no header: %w", io.EOF),
		"row 0: EOF":                        &RowError{Err: io.EOF},
		`stream 2, column "id", row 7: EOF`: &RowError{Stream: 2, Row: 7, Column: "id", Err: io.EOF},
	} {
		if err.Error() != want {
			t.Errorf("got %q, want %q", err, want)
		}
		if !errors.Is(err, ErrBadInput) || !errors.Is(err, io.EOF) {
			t.Errorf("%q does not match both ErrBadInput and its cause", err)
		}
	}
}
