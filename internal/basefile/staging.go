package basefile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
)

// chunkSpacing is how far apart the chunks of a staged file lie.
const chunkSpacing = 1 << 40

// stagedFile is what arrow-go reads in the place of the real file: one row group
// whose chunks are page streams. arrow-go has no hook between a file and its
// decoders, but it reads each chunk in order, so an offset tells which stream is meant.
type stagedFile struct {
	chunks []*pageStream
	// firstError is kept because arrow-go can take a failed read for the end of a chunk.
	firstError atomic.Pointer[error]
}

// stage opens some leaves of a row group in an empty staged file.
func (r *Reader) stage(staged *stagedFile, group int, leaves []int) (*file.Reader, error) {
	rowGroup := *r.footer.RowGroups[group]
	rowGroup.Columns = slices.Clone(rowGroup.Columns)
	for i, leaf := range leaves {
		staged.chunks = append(staged.chunks, r.openPages(group, leaf))
		chunk := *rowGroup.Columns[leaf]
		meta := *chunk.MetaData
		meta.DictionaryPageOffset = nil
		meta.DataPageOffset = int64(i) * chunkSpacing
		meta.TotalCompressedSize = chunkSpacing / 2
		// Buffers are sized from this, so a damaged footer must not claim more.
		meta.TotalUncompressedSize = min(meta.TotalUncompressedSize, min(rowGroup.NumRows, math.MaxInt32)*BatchBytes)
		convertInto(&meta.Type, r.decoded.Column(leaf).PhysicalType())
		if compress.Compression(meta.Codec) == compress.Codecs.Lz4 {
			convertInto(&meta.Codec, compress.Codecs.Uncompressed)
		}
		chunk.MetaData = &meta
		rowGroup.Columns[leaf] = &chunk
	}

	content := *r.footer.FileMetaData
	content.RowGroups = append(content.RowGroups[:0:0], &rowGroup)
	// Without Arrow's own schema, which has no checks against damage, the types are Parquet's.
	content.KeyValueMetadata = nil
	footer := *r.footer
	footer.FileMetaData = &content
	footer.Schema = r.decoded
	footer.SetSourceFileSize(math.MaxInt64)
	return openParquet(io.NewSectionReader(staged, 0, math.MaxInt64), &footer, readAhead)
}

// convertInto sets a field whose type is internal to arrow-go.
func convertInto[To, From ~int64](to *To, from From) { *to = To(from) }

func openParquet(source *io.SectionReader, footer *metadata.FileMetaData, buffer int64) (*file.Reader, error) {
	// Page buffers stay on the Go heap: arrow-go frees them by finalizer.
	settings := parquet.NewReaderProperties(memory.DefaultAllocator)
	settings.BufferedStreamEnabled = true
	settings.BufferSize = buffer
	settings.MaxCompressedPageSize = math.MaxInt32
	settings.MaxUncompressedPageSize = math.MaxInt32
	return file.NewParquetReader(source, file.WithReadProps(settings), file.WithMetadata(footer))
}

func (f *stagedFile) ReadAt(p []byte, offset int64) (int, error) {
	chunk := f.chunks[offset/chunkSpacing]
	if offset%chunkSpacing != chunk.served {
		return 0, f.fail(fmt.Errorf("a column chunk was read at byte %d, not in order", offset%chunkSpacing))
	}
	n, err := chunk.fill(p)
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, f.fail(err)
	}
	return n, err
}

func (f *stagedFile) fail(err error) error {
	f.firstError.CompareAndSwap(nil, &err)
	return err
}

// cause returns the first failed read if there was one, since err may only follow from it.
func (f *stagedFile) cause(err error) error { return *cmp.Or(f.firstError.Load(), &err) }

// watchedSource records a failure of the storage as it is, before it is taken for damage.
type watchedSource struct {
	io.ReaderAt
	staged *stagedFile
}

func (w watchedSource) ReadAt(p []byte, offset int64) (int, error) {
	n, err := w.ReaderAt.ReadAt(p, offset)
	if n == len(p) {
		return n, nil
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return 0, w.staged.fail(err)
}
