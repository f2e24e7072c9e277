// Package plain holds the rules that every store shares.
package plain

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
)

// ErrFinished reports the use of an upload after Commit or Abort.
var ErrFinished = errors.New("the upload is already committed or aborted")

// CheckName refuses a call whose context has ended, or whose name could leave
// the table's root or mean different objects on different stores.
func CheckName(ctx context.Context, name string) error {
	if name == "." || !fs.ValidPath(name) {
		return fmt.Errorf(`object name %q must be UTF-8 with no empty, "." or ".." segment: %w`, name, fs.ErrInvalid)
	}
	return ctx.Err()
}

// CheckDir is CheckName for a directory, where "" is the root.
func CheckDir(ctx context.Context, dir string) error {
	if dir == "" {
		return ctx.Err()
	}
	return CheckName(ctx, dir)
}

// ticketSuffix keeps a ticket from passing for a file of its object's kind.
const ticketSuffix = ".staged"

// Ticket names what a staged upload keeps below dir.
func Ticket(dir, name string) string { return dir + "/" + name + ticketSuffix }

// Ticketed undoes Ticket, for a name relative to dir.
func Ticketed(ticket string) (name string, ok bool) { return strings.CutSuffix(ticket, ticketSuffix) }

// CheckRange refuses a range that is not inside an object of the given size.
func CheckRange(name string, offset, length, size int64) error {
	if offset < 0 || length < 0 || offset > size-length {
		return fmt.Errorf("%d bytes at offset %d lie outside the %d bytes of %s: %w", length, offset, size, name,
			fs.ErrInvalid)
	}
	return nil
}

// Truncated reports an object that ends before the size it was opened with.
func Truncated(name string, size int64) error {
	return fmt.Errorf("%s is shorter than the expected %d bytes: %w", name, size, io.ErrUnexpectedEOF)
}

// ReadAt implements io.ReaderAt for an object of the given size, on top of a
// function that fills a slice lying wholly inside the object.
func ReadAt(ctx context.Context, p []byte, offset, size int64, fill func(p []byte, offset int64) error) (int, error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	if offset < 0 {
		return 0, fmt.Errorf("read at offset %d: %w", offset, fs.ErrInvalid)
	}
	n := int(max(0, min(int64(len(p)), size-offset)))
	if n > 0 {
		if err := fill(p[:n], offset); err != nil {
			return 0, err
		}
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// Fill reads exactly len(p) bytes. It never returns io.EOF, which a caller
// could take for a normal end.
func Fill(from io.ReaderAt, p []byte, offset int64) error {
	n, err := from.ReadAt(p, offset)
	switch {
	case n == len(p):
		return nil
	case err == io.EOF:
		return fmt.Errorf("the source ends before offset %d: %w", offset+int64(len(p)), io.ErrUnexpectedEOF)
	}
	return err
}
