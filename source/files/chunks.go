package files

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/encoding"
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
	text   string
	line   int // on which it starts
	last   bool
	buffer *[]byte
}

func (c chunk) release() { chunkBuffers.Put(c.buffer) }

// badRowFunc decides about a bad row. If it returns nil, reading goes on.
type badRowFunc func(line int, text string, cause error) error

func failOnBadRow(line int, _ string, cause error) error { return atLine(line, cause) }

// text returns a file's content as UTF-8.
func (f *file) text(r io.ReaderAt) (io.Reader, error) {
	content, err := f.content(r)
	if err != nil {
		return nil, err
	}
	if !f.transcoded && !f.hasUTF8Mark {
		return content, nil // spares three copies of every byte
	}
	decoder := cmp.Or(f.encoding, encoding.Nop).NewDecoder()
	return transform.NewReader(content, unicode.BOMOverride(decoder)), nil
}

// checkEncoding refuses what is not Unicode. A decoder puts U+FFFD for that.
func (f *file) checkEncoding(text string) error {
	if !utf8.ValidString(text) {
		return fmt.Errorf("the text is not UTF-8: save it so, or %w, such as windows-1252", ErrEncoding)
	}
	if f.transcoded && strings.ContainsRune(text, utf8.RuneError) {
		return fmt.Errorf("the text has bytes that its encoding lacks: save it as UTF-8, or %w", ErrEncoding)
	}
	return nil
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
	var rest []byte // the start of a record that the last chunk did not finish
	line := 1 + f.header.lines
	for ended := false; !ended; {
		buffer := chunkBuffers.Get().(*[]byte)
		// Doubling keeps the search for the end of a long record linear.
		size := max(chunkBytes, 2*len(rest))
		*buffer, ended, err = fill(append((*buffer)[:0], rest...), text, size)
		if err != nil {
			return err
		}
		c := chunk{text: textual.View(*buffer), line: line, last: ended, buffer: buffer}
		if !ended {
			c.text = c.text[:f.header.wholeRecords(c.text)]
		}
		rest = append(rest[:0], (*buffer)[len(c.text):]...)
		if len(rest) >= maxRecordBytes {
			return atLine(line, fmt.Errorf("a row has over %d MiB: is a quote not closed?", maxRecordBytes>>20))
		}
		line += countLines(c.text)
		if err := visit(c); err != nil {
			return err
		}
	}
	return nil
}

// fill reads up to a size. io.ReadFull would take a cut gzip stream for the end.
func fill(buffer []byte, r io.Reader, size int) (_ []byte, ended bool, err error) {
	buffer = slices.Grow(buffer, size-len(buffer))
	for len(buffer) < size && err == nil {
		var n int
		n, err = r.Read(buffer[len(buffer):size])
		buffer = buffer[:len(buffer)+n]
	}
	if errors.Is(err, io.EOF) {
		return buffer, true, nil
	}
	return buffer, false, err
}

// eachLine passes the lines of a chunk of JSON that are not blank. One that is bad,
// or that visit refuses, goes to onBad.
func (f *file) eachLine(c chunk, visit func(line int, text string) error, onBad badRowFunc) error {
	encodingIsBad := f.checkEncoding(c.text) != nil
	hasReturns := strings.IndexByte(c.text, '\r') >= 0
	for at, line := 0, c.line; at < len(c.text); line++ {
		end := len(c.text)
		if hasReturns {
			end = fieldEnd(c.text, at, '\n')
		} else if length := strings.IndexByte(c.text[at:], '\n'); length >= 0 {
			end = at + length
		}
		text := strings.TrimSpace(c.text[at:end])
		at = skipLineEnd(c.text, end)
		var err error
		if encodingIsBad {
			err = f.checkEncoding(text)
		}
		if err == nil && text != "" {
			err = visit(line, text)
		}
		if err != nil {
			if err := onBad(line, text, err); err != nil {
				return err
			}
		}
	}
	return nil
}
