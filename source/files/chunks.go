package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weirlake/weir/internal/textual"
)

const (
	chunkBytes = 1 << 20
	// maxRecordBytes stops a quote that is never closed from taking all memory.
	maxRecordBytes = 64 << 20
)

var chunkBuffers = sync.Pool{New: func() any { return new([]byte) }}

// chunk is whole records of a text file.
type chunk struct {
	text        string
	line, lines int
	last        bool
	buffer      *[]byte
}

func (c chunk) release() { chunkBuffers.Put(c.buffer) }

// text returns a file's content as UTF-8.
func (f *file) text(r io.ReaderAt) (io.Reader, error) {
	content, err := f.content(r)
	if err != nil {
		return nil, err
	}
	return transform.NewReader(content, unicode.BOMOverride(f.encoding.NewDecoder())), nil
}

// eachChunk cuts a file's records into chunks, which visit takes over.
func (f *file) eachChunk(r io.ReaderAt, visit func(chunk) error) error {
	text, err := f.text(r)
	if err != nil {
		return err
	}
	if _, err := io.CopyN(io.Discard, text, int64(f.header.bytes)); err != nil {
		return err
	}
	var rest []byte
	for line, ended := 1+f.header.lines, false; !ended; {
		buffer := chunkBuffers.Get().(*[]byte)
		// Doubling keeps the search for the end of a long record linear.
		*buffer, ended, err = fill(append((*buffer)[:0], rest...), text, max(chunkBytes, 2*len(rest)))
		if err != nil {
			return err
		}
		end := len(*buffer)
		if !ended {
			end = f.dialect.wholeRecords(textual.View(*buffer))
		}
		if rest = append(rest[:0], (*buffer)[end:]...); len(rest) >= maxRecordBytes {
			return atLine(line, fmt.Errorf("a row has over %d MiB: is a quote not closed?", maxRecordBytes>>20))
		}
		c := chunk{textual.View((*buffer)[:end]), line, bytes.Count((*buffer)[:end], []byte{f.dialect.newline}), ended, buffer}
		if err := visit(c); err != nil {
			return err
		}
		line += c.lines
	}
	return nil
}

// fill reads up to a size. io.ReadFull would take a cut gzip stream for the end.
func fill(buffer []byte, r io.Reader, size int) (_ []byte, ended bool, err error) {
	buffer = slices.Grow(buffer, size-len(buffer))
	for n := 0; len(buffer) < size && err == nil; buffer = buffer[:len(buffer)+n] {
		n, err = r.Read(buffer[len(buffer):size])
	}
	if err == io.EOF {
		return buffer, true, nil
	}
	return buffer, false, err
}

func (c chunk) checkEncoding(newline byte) error {
	if utf8.ValidString(c.text) {
		return nil
	}
	lines := strings.Split(c.text, string(newline))
	bad := slices.IndexFunc(lines, func(line string) bool { return !utf8.ValidString(line) })
	return atLine(c.line+bad, errors.New("the text is not UTF-8: save it so, or set the encoding, such as windows-1252"))
}

// eachLine passes the lines of a chunk that are not blank.
func (c chunk) eachLine(newline byte, visit func(line string) error) error {
	number := c.line
	for line := range strings.SplitSeq(c.text, string(newline)) {
		if line = strings.TrimSpace(line); line != "" {
			if err := visit(line); err != nil {
				return atLine(number, err)
			}
		}
		number++
	}
	return nil
}

func atLine(line int, err error) error { return fmt.Errorf("line %d: %w", line, err) }
