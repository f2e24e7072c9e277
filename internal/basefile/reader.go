// Package basefile reads any writer's base files as Arrow batches, through arrow-go.
package basefile

import (
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/weirlake/weir/store"
)

// readAhead is the buffer for each open column. Larger pages are read past it.
const readAhead = 4 << 10

// Reader is a file with its footer read. It is safe for concurrent use.
type Reader struct {
	source store.File
	size   int64
	footer *metadata.FileMetaData
	leaves map[string][]int // of each top-level column

	workers int
	buffer  int64
}

// Open reads the footer. The caller closes f after the last read.
func Open(f store.File, size int64) (_ *Reader, err error) {
	defer Recover(&err)
	pf, err := file.NewParquetReader(io.NewSectionReader(f, 0, size))
	if err != nil {
		return nil, err
	}
	footer := pf.MetaData()
	if footer.Schema, err = standardLists(footer.Schema); err != nil {
		return nil, err
	}
	footer.WriterVersion() // cached on first use, which must not be concurrent
	r := &Reader{source: f, size: size, footer: footer, leaves: map[string][]int{}, workers: 1, buffer: readAhead}
	for leaf := range footer.Schema.NumColumns() {
		name := footer.Schema.ColumnRoot(leaf).Name()
		r.leaves[name] = append(r.leaves[name], leaf)
	}
	return r, r.checkGroups()
}

// Recover, when deferred, turns arrow-go's panics on damaged files into errors.
func Recover(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("damaged Parquet file: %v", cause)
	}
}

func (r *Reader) checkGroups() error {
	var rows int64
	for i, group := range r.footer.RowGroups {
		if rows += group.NumRows; group.NumRows < 0 || len(group.Columns) != r.footer.Schema.NumColumns() {
			return fmt.Errorf("damaged Parquet file: row group %d does not match the schema", i)
		}
		for leaf := range group.Columns {
			if at := r.ChunkRange(i, leaf); at.Offset < 0 || at.Length < 0 || at.Length > r.size-at.Offset {
				return fmt.Errorf("damaged Parquet file: a chunk of row group %d lies outside it", i)
			}
		}
	}
	if rows != r.footer.NumRows {
		return errors.New("damaged Parquet file: its row groups do not add up to its row count")
	}
	return nil
}

// Tuned returns a reader of the same file that decodes up to workers columns at
// once, and whose open columns share about bufferBytes for reading ahead.
func (r *Reader) Tuned(workers int, bufferBytes int64, want *arrow.Schema) *Reader {
	tuned := *r
	tuned.workers, tuned.buffer = workers, max(bufferBytes/int64(len(r.wantedLeaves(want))+1), readAhead)
	return &tuned
}

// Footprint estimates the memory that Rows needs for a row group: a batch in the
// making, and for each column a dictionary and a page, compressed and not.
func (r *Reader) Footprint(want *arrow.Schema, group int) int64 {
	const page = 1 << 20 // the default of Spark's files; ours are smaller
	bytes := int64(2 * BatchBytes)
	for _, leaf := range r.wantedLeaves(want) {
		chunk := r.footer.RowGroups[group].Columns[leaf].MetaData
		bytes += readAhead + min(chunk.TotalUncompressedSize, 2*page) + min(chunk.TotalCompressedSize, page)
	}
	return bytes
}

// Footer returns the file's metadata, with lists in the standard three levels.
func (r *Reader) Footer() *metadata.FileMetaData { return r.footer }

// Value returns a key of the footer, or "".
func (r *Reader) Value(key string) string {
	if value := r.footer.KeyValueMetadata().FindValue(key); value != nil {
		return *value
	}
	return ""
}

// Parquet opens the file for reading pages.
func (r *Reader) Parquet() (*file.Reader, error) { return r.open(r.source) }

func (r *Reader) open(source io.ReaderAt) (*file.Reader, error) {
	// Page buffers stay on the Go heap: arrow-go frees them by finalizer.
	settings := parquet.NewReaderProperties(memory.DefaultAllocator)
	settings.BufferedStreamEnabled, settings.BufferSize = true, r.buffer
	settings.MaxCompressedPageSize, settings.MaxUncompressedPageSize = math.MaxInt32, math.MaxInt32
	return file.NewParquetReader(io.NewSectionReader(source, 0, r.size), file.WithReadProps(settings), file.WithMetadata(r.footer))
}

func (r *Reader) wantedLeaves(want *arrow.Schema) []int {
	var leaves []int
	for i := range want.NumFields() {
		leaves = append(leaves, r.leaves[want.Field(i).Name]...)
	}
	return leaves
}

// ChunkRange returns the bytes of a column chunk.
func (r *Reader) ChunkRange(group, leaf int) store.Range {
	chunk := r.footer.RowGroups[group].Columns[leaf].MetaData
	start := chunk.DataPageOffset
	if dictionary := chunk.GetDictionaryPageOffset(); dictionary > 0 {
		start = min(start, dictionary)
	}
	return store.Range{Offset: start, Length: chunk.TotalCompressedSize}
}

// Ranges returns the bytes that Rows reads of a row group, for File.Load.
func (r *Reader) Ranges(want *arrow.Schema, group int) []store.Range {
	var ranges []store.Range
	for _, leaf := range r.wantedLeaves(want) {
		ranges = append(ranges, r.ChunkRange(group, leaf))
	}
	return ranges
}

// Bounds returns the statistics of a top-level string column in a row group. They
// may be wider than its values.
func (r *Reader) Bounds(column string, group int) (lo, hi []byte, ok bool) {
	if leaves := r.leaves[column]; len(leaves) == 1 {
		if stats := r.footer.RowGroups[group].Columns[leaves[0]].MetaData.Statistics; stats != nil {
			return stats.MinValue, stats.MaxValue, stats.MinValue != nil && stats.MaxValue != nil
		}
	}
	return nil, nil, false
}
