package files

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/klauspost/compress/gzip"

	"github.com/weirlake/weir/internal/textual"
)

// headBytes are enough to tell a format.
const headBytes = 512

type format int

const (
	emptyFile format = iota
	parquetFile
	arrowFile
	arrowStream
	csvFile
	jsonLines
)

// file is one input, with what is known of it before its rows are read.
type file struct {
	object
	*settings
	// workers and memory are the file's share of the options'.
	workers int
	memory  int64

	format  format
	gzipped bool
	// stored is the schema of a Parquet or an Arrow file.
	stored *arrow.Schema

	// The rest is for text.
	transcoded  bool
	hasUTF8Mark bool
	header      header
	// survey has a member for each of JSON's, or for each position in a CSV header.
	survey *textual.Survey
	// sampled means that the survey has seen only the first rows.
	sampled bool
}

func (f *file) isText() bool { return f.format == csvFile || f.format == jsonLines }

// use opens the file for one pass. The pass fails if the file is not, at its
// end, the one that was located.
func (f *file) use(ctx context.Context, read func(io.ReaderAt) error) error {
	size := f.size
	opened, err := f.open(ctx)
	if err != nil {
		return err
	}
	err = guard(func() error { return read(wholeReads{opened, size}) })
	// A change explains whatever else went wrong.
	err = cmp.Or(opened.checkUnchanged(), err)
	return cmp.Or(err, opened.Close())
}

// wholeReads keeps a file that was cut short from looking like one that ends there.
type wholeReads struct {
	source io.ReaderAt
	size   int64
}

func (w wholeReads) ReadAt(p []byte, offset int64) (int, error) {
	n, err := w.source.ReadAt(p, offset)
	if errors.Is(err, io.EOF) && offset+int64(n) < w.size {
		return n, ErrChanged
	}
	return n, err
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
	f.gzipped = bytes.HasPrefix(head, []byte("\x1f\x8b"))
	if err != nil || !f.gzipped {
		return head, err
	}
	content, err := f.content(r)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(content, headBytes))
}

// identify tells a file's format from its first bytes, and reads its schema or its first rows.
func (in *Input) identify(ctx context.Context, f *file) error {
	return f.use(ctx, func(r io.ReaderAt) error {
		head, err := f.head(r)
		if err != nil {
			return err
		}
		isParquet := bytes.HasPrefix(head, []byte("PAR1\x15"))
		isArrowFile := bytes.HasPrefix(head, []byte("ARROW1\x00"))
		switch {
		case f.gzipped && (isParquet || isArrowFile):
			return in.unzip(ctx, f, r)
		case isParquet:
			f.format = parquetFile
			f.stored, err = f.parquetSchema(r)
		case isArrowFile:
			f.format = arrowFile
			f.stored, err = f.arrowFileSchema(r)
		case bytes.HasPrefix(head, []byte(arrowContinuation)):
			f.format = arrowStream
			f.stored, err = f.arrowStreamSchema(r)
		default:
			err = f.identifyText(r, head)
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
		return err
	}
	plain.directory = f.directory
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
