package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding"

	"github.com/weirlake/weir/internal/textual"
)

const headBytes = 512

// file is one input, with what is known of it before its rows are read.
type file struct {
	object
	gzipped bool
	workers int
	schema  *arrow.Schema
	padded  *arrow.Schema // with the columns that later files add
	split   func(ctx context.Context, r io.ReaderAt, start func(part) error) error

	// The rest is for text.
	encoding encoding.Encoding
	empty    bool
	dialect  dialect
	header   header
	survey   textual.Survey
	styles   map[string]textual.Style // by column
}

// use opens the file for one pass.
func (f *file) use(ctx context.Context, read func(io.ReaderAt) error) error {
	r, err := f.open(ctx)
	if err != nil {
		return err
	}
	return errors.Join(guard(func() error { return read(r) }), r.Close())
}

// content returns the file's bytes from the start, unzipped.
func (f *file) content(r io.ReaderAt) (io.Reader, error) {
	buffer := int64(64 << 10)
	if f.remote {
		buffer = 4 << 20
	}
	buffered := bufio.NewReaderSize(io.NewSectionReader(r, 0, f.size), int(min(buffer, f.size)))
	if f.gzipped {
		return gzip.NewReader(buffered)
	}
	return buffered, nil
}

// head returns the first bytes of the content.
func (f *file) head(r io.ReaderAt) ([]byte, error) {
	head, err := io.ReadAll(io.NewSectionReader(r, 0, min(f.size, headBytes)))
	if f.gzipped = bytes.HasPrefix(head, []byte("\x1f\x8b")); err != nil || !f.gzipped {
		return head, err
	}
	content, err := f.content(r)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(content, headBytes))
}

// identify tells a file's format from its first bytes, and reads its schema.
func (in *Input) identify(ctx context.Context, f *file) error {
	return f.use(ctx, func(r io.ReaderAt) error {
		head, err := f.head(r)
		if err != nil {
			return err
		}
		isParquet, isArrowFile := bytes.HasPrefix(head, []byte("PAR1\x15")), bytes.HasPrefix(head, []byte("ARROW1\x00"))
		switch {
		case f.gzipped && (isParquet || isArrowFile):
			return in.unzip(ctx, f, r)
		case isParquet:
			f.split = f.splitParquet
			f.schema, err = f.parquetSchema(r)
		case isArrowFile:
			f.split = f.splitArrowFile
			f.schema, err = f.arrowFileSchema(r)
		case bytes.HasPrefix(head, []byte("\xff\xff\xff\xff")):
			f.split = f.splitArrowStream
			f.schema, err = f.arrowStreamSchema(r)
		default:
			err = in.identifyText(f, r)
		}
		return err
	})
}

// unzip serves the formats that are read from their end.
func (in *Input) unzip(ctx context.Context, f *file, r io.ReaderAt) error {
	content, err := f.content(r)
	if err != nil {
		return err
	}
	plain, err := in.spool(ctx, f.name, content)
	if err != nil {
		return errors.Unwrap(err)
	}
	f.object = plain
	return in.identify(ctx, f)
}

// counting adds up the bytes that are read.
type counting struct {
	io.ReaderAt
	bytes *atomic.Int64
}

func (c counting) ReadAt(p []byte, offset int64) (int, error) {
	n, err := c.ReaderAt.ReadAt(p, offset)
	c.bytes.Add(int64(n))
	return n, err
}
