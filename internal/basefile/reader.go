// Package basefile reads any writer's Parquet files as Arrow batches, through
// arrow-go: a table's base files, and the files that are loaded into one. The flat
// columns of Weir's own files have a quicker decoder.
package basefile

import (
	"io"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/weirlake/weir/store"
)

// readAhead is the buffer for each open column. Larger pages are read past it.
const readAhead = 4 << 10

// Reader is a file with its footer read. It is safe for concurrent use.
type Reader struct {
	source io.ReaderAt
	size   int64
	footer *metadata.FileMetaData
	// decoded is the schema that arrow-go is given, in which INT96 is bytes.
	decoded     *schema.Schema
	arrowSchema func() (*arrow.Schema, error)
	fields      map[string]int // the position of each top-level column
	leaves      [][]int        // of each top-level column

	direct  bool // flat columns need no arrow-go
	workers int
	buffer  int64
	window  *window // nil to read whole row groups
}

// Open reads the footer. The caller closes the source after the last read.
func Open(source io.ReaderAt, size int64) (_ *Reader, err error) {
	defer Recover(&err)
	r := &Reader{source: source, size: size, fields: map[string]int{}, workers: 1, buffer: readAhead}
	r.footer, err = readFooter(source, size)
	if err != nil {
		return nil, err
	}
	r.indexColumns()
	r.direct = r.ByWeir()
	r.decoded, err = rewrite(r.footer.Schema, int96AsBytes)
	if err != nil {
		return nil, err
	}
	withMicros, err := rewrite(r.footer.Schema, int96AsMicros)
	if err != nil {
		return nil, err
	}
	r.arrowSchema = sync.OnceValues(func() (_ *arrow.Schema, err error) {
		defer Recover(&err)
		return pqarrow.FromParquet(withMicros, nil, nil)
	})
	return r, r.checkGroups()
}

func (r *Reader) indexColumns() {
	s := r.footer.Schema
	r.leaves = make([][]int, s.Root().NumFields())
	leaf := 0
	for i := range r.leaves {
		node := s.Root().Field(i)
		r.fields[node.Name()] = i
		for ; leaf < s.NumColumns() && s.ColumnRoot(leaf) == node; leaf++ {
			r.leaves[i] = append(r.leaves[i], leaf)
		}
	}
}

// Schema returns the columns as they are stored. INT96 is microseconds in UTC.
func (r *Reader) Schema() (*arrow.Schema, error) { return r.arrowSchema() }

// ByWeir reports whether Weir's encoder wrote the file.
func (r *Reader) ByWeir() bool { return strings.HasPrefix(r.footer.GetCreatedBy(), "weir") }

// Independent returns a reader that leaves all decoding to arrow-go, which shares
// nothing with Weir's encoder and so can judge it.
func (r *Reader) Independent() *Reader {
	independent := *r
	independent.direct = false
	return &independent
}

// Tuned returns a reader of the same file that decodes up to workers columns at
// once, and whose open columns share about bufferBytes for reading ahead.
func (r *Reader) Tuned(workers int, bufferBytes int64, want *arrow.Schema) *Reader {
	tuned := *r
	tuned.workers = workers
	tuned.buffer = max(bufferBytes/int64(len(r.wantedLeaves(want))+1), readAhead)
	return &tuned
}

// Footprint estimates the memory that Rows needs for a row group: a batch in the
// making, and a decoder for each column.
func (r *Reader) Footprint(want *arrow.Schema, group int) int64 {
	bytes := int64(2 * BatchBytes)
	for _, field := range r.wantedFields(want) {
		bytes += r.DecoderBytes(group, field)
	}
	return bytes
}

// DecoderBytes estimates the memory that one top-level field of a row group holds
// while it is read: a page, compressed and not, and a dictionary, decoded and not.
func (r *Reader) DecoderBytes(group, field int) (bytes int64) {
	const page = 1 << 20 // the default of Spark and pyarrow; ours are smaller
	for _, leaf := range r.leaves[field] {
		chunk := r.footer.RowGroups[group].Columns[leaf].MetaData
		unpacked := max(chunk.TotalUncompressedSize, 0)
		bytes += readAhead + min(unpacked, 2*page) + min(chunk.TotalCompressedSize, page)
		if chunk.IsSetDictionaryPageOffset() {
			bytes += min(unpacked, page)
		}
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

// Parquet opens the file for reading pages, with none of this package's checks.
func (r *Reader) Parquet() (*file.Reader, error) {
	return openParquet(io.NewSectionReader(r.source, 0, r.size), r.footer, r.buffer)
}

func (r *Reader) wantedFields(want *arrow.Schema) (fields []int) {
	for i := range want.NumFields() {
		if field, ok := r.fields[want.Field(i).Name]; ok {
			fields = append(fields, field)
		}
	}
	return fields
}

func (r *Reader) leavesOf(fields []int) (leaves []int) {
	for _, field := range fields {
		leaves = append(leaves, r.leaves[field]...)
	}
	return leaves
}

func (r *Reader) wantedLeaves(want *arrow.Schema) []int { return r.leavesOf(r.wantedFields(want)) }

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
		if r.window != nil {
			ranges = append(ranges, r.window.parts[leaf]...)
			continue
		}
		ranges = append(ranges, r.ChunkRange(group, leaf))
	}
	return ranges
}

// Bounds returns the statistics of a top-level string column in a row group. They
// may be wider than its values.
func (r *Reader) Bounds(column string, group int) (lo, hi []byte, ok bool) {
	field, found := r.fields[column]
	if !found || len(r.leaves[field]) != 1 {
		return nil, nil, false
	}
	stats := r.footer.RowGroups[group].Columns[r.leaves[field][0]].MetaData.Statistics
	if stats == nil {
		return nil, nil, false
	}
	return stats.MinValue, stats.MaxValue, stats.MinValue != nil && stats.MaxValue != nil
}
