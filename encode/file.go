package encode

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const (
	magic       = "PAR1"
	trailerSize = 4 + len(magic)
	// createdBy has the form that Java readers must parse to trust statistics.
	// Only files with its first word keep the promises that editing rests on.
	createdBy = "weir version 1.0.0 (build go)"
)

var errNotParquet = errors.New("not a whole Parquet file")

// File is the footer of a Parquet file by any writer.
type File struct {
	in      io.ReaderAt
	footer  footer
	leaves  []leafDescription
	columns map[string]int // by identity; empty for another writer's file
	indexes []byte         // the page indexes of our own file
	// MetadataStart is where the page indexes and the footer begin.
	MetadataStart int64
}

// Range is a run of bytes in a file.
type Range struct{ Offset, Length int64 }

// Group describes a row group.
type Group struct {
	Rows int
	Range
	// PlainBytes is the size of the decoded values.
	PlainBytes int64
	Codec      Codec
}

// OpenFile reads a footer.
func OpenFile(in io.ReaderAt, size int64) (*File, error) {
	var trailer [trailerSize]byte
	end := size - int64(trailerSize)
	if end < int64(len(magic)) {
		return nil, errNotParquet
	}
	if err := readFull(in, trailer[:], end); err != nil {
		return nil, err
	}
	length := int64(binary.LittleEndian.Uint32(trailer[:]))
	if !bytes.HasSuffix(trailer[:], []byte(magic)) || length > end {
		return nil, errNotParquet
	}
	f := &File{in: in, MetadataStart: end - length}
	if err := f.readThrift(Range{end - length, length}, &f.footer); err != nil {
		return nil, fmt.Errorf("reading the footer: %w", err)
	}
	f.leaves = describeLeaves(f.footer.Schema)
	for _, group := range f.footer.RowGroups {
		if len(group.Columns) != len(f.leaves) || len(f.leaves) == 0 || group.NumRows < 0 {
			return nil, errNotParquet
		}
		for i := range group.Columns {
			if c := &group.Columns[i]; c.OffsetIndexLength > 0 {
				f.MetadataStart = min(f.MetadataStart, c.OffsetIndexOffset-int64(c.ColumnIndexLength))
			}
		}
	}
	if !f.Ours() {
		return f, nil
	}
	f.columns = columnsOf(f.leaves)
	if f.MetadataStart < 0 {
		return nil, errNotParquet
	}
	f.indexes = make([]byte, end-length-f.MetadataStart)
	return f, readFull(in, f.indexes, f.MetadataStart)
}

func columnsOf(leaves []leafDescription) map[string]int {
	columns := make(map[string]int, len(leaves))
	for i, leaf := range leaves {
		columns[leaf.identity] = i
	}
	return columns
}

// On returns the footer with another reader of the same file.
func (f *File) On(in io.ReaderAt) *File {
	other := *f
	other.in = in
	return &other
}

// Chunks is the number of column chunks.
func (f *File) Chunks() int { return len(f.footer.RowGroups) * len(f.leaves) }

// Ours reports whether this package wrote the file.
func (f *File) Ours() bool { return strings.HasPrefix(f.footer.CreatedBy, "weir ") }

// Value returns an entry of the footer's metadata, or nil.
func (f *File) Value(key string) []byte {
	for _, entry := range f.footer.KeyValues {
		if entry.Key == key {
			return entry.Value
		}
	}
	return nil
}

// Groups describes the row groups, leaving the first skip columns out of their
// plain size.
func (f *File) Groups(skip int) []Group {
	groups := make([]Group, len(f.footer.RowGroups))
	for i, meta := range f.footer.RowGroups {
		g := &groups[i]
		g.Rows, g.Offset, g.Codec = int(meta.NumRows), meta.Columns[0].Meta.start(), meta.Columns[0].Meta.Codec
		for column := range meta.Columns {
			m := &meta.Columns[column].Meta
			g.Length += m.CompressedSize
			if column >= skip {
				g.PlainBytes += f.plainBytes(m, f.leaves[column].width)
			}
		}
	}
	return groups
}

// plainBytes is what a chunk's values and levels take once decoded. Another
// writer's chunk may not say: then its bounds stand for its values or, where
// long values have left it without exact ones, its dictionary does.
func (f *File) plainBytes(m *chunkMeta, width int) int64 {
	switch s := &m.Statistics; {
	case m.Type != format.ByteArray:
		return m.NumValues * int64(width)
	case m.Sizes.ByteArrayBytes > 0 || f.Ours():
		return m.Sizes.ByteArrayBytes + offsetBytes*m.NumValues
	default:
		typical := int64(len(s.Min.V)+len(s.Max.V)) / 2
		if !s.Max.Valid || len(s.Max.V) >= exactBytes {
			typical = max(typical, f.dictionaryEntryBytes(m))
		}
		return max(m.UncompressedSize, typical*(m.NumValues-s.NullCount)+offsetBytes*m.NumValues)
	}
}

// dictionaryEntryBytes is 0 without a readable dictionary; decoding reports damage.
func (f *File) dictionaryEntryBytes(m *chunkMeta) int64 {
	const mostHeaderBytes = 64
	var header format.PageHeader
	if m.DictionaryOffset <= 0 || f.readThrift(Range{m.DictionaryOffset, mostHeaderBytes}, &header) != nil {
		return 0
	}
	return int64(header.UncompressedPageSize / max(1, header.DictionaryPageHeader.V.NumValues))
}

// Bounds returns a chunk's statistics.
func (f *File) Bounds(group, column int) Bounds {
	s := &f.footer.RowGroups[group].Columns[column].Meta.Statistics
	if !s.Min.Valid || !s.Max.Valid {
		return Bounds{}
	}
	return Bounds{notNil(s.Min.V), notNil(s.Max.V)}
}

// FieldRanges returns where a row group keeps the chunks of a top-level field.
func (f *File) FieldRanges(group int, field string) (ranges []Range) {
	for i := range f.footer.RowGroups[group].Columns {
		if m := &f.footer.RowGroups[group].Columns[i].Meta; len(m.Path) > 0 && m.Path[0] == field {
			ranges = append(ranges, Range{m.start(), m.CompressedSize})
		}
	}
	return ranges
}

// Has reports whether Chunk finds the leaf: this package wrote the file, and
// the column has had the same type since.
func (f *File) Has(l *Leaf) bool {
	_, ok := f.columns[l.identity]
	return ok
}

func (f *File) readThrift(r Range, into any) error {
	buf := make([]byte, r.Length)
	if err := readFull(f.in, buf, r.Offset); err != nil {
		return err
	}
	return decodeThrift(buf, into)
}

func (f *File) readIndex(offset int64, length int32, into any) error {
	start := offset - f.MetadataStart
	if length < 0 || start < 0 || start+int64(length) > int64(len(f.indexes)) {
		return errNotParquet
	}
	return decodeThrift(f.indexes[start:][:length], into)
}

func decodeThrift(data []byte, into any) error {
	return thrift.NewDecoder(compact.NewReaderFromBytes(data)).Decode(into)
}

func readFull(in io.ReaderAt, buf []byte, offset int64) error {
	if n, err := in.ReadAt(buf, offset); n < len(buf) {
		return fmt.Errorf("reading %d bytes at %d: %w", len(buf), offset, err)
	}
	return nil
}
