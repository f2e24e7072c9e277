package encode

import (
	"bufio"
	"encoding/binary"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// Sink receives a new file.
type Sink interface {
	io.Writer
	// Copy appends a range of the old file.
	Copy(Range) error
}

// Writer assembles row groups into a file, in order.
type Writer struct {
	// Copied and Encoded count the bytes of the pages written, by origin.
	Copied, Encoded int64

	sink    Sink
	schema  *Schema
	offset  int64
	copying Range // kept pages not yet passed on, so that neighbours make one copy
	groups  []rowGroupMeta
	indexes []byte // the page indexes, whose offsets count from their start until Close
}

// NewWriter starts a file.
func NewWriter(sink Sink, s *Schema) (*Writer, error) {
	w := &Writer{sink: sink, schema: s}
	return w, w.write([]byte(magic))
}

// Write appends a row group, each chunk as soon as it is built.
func (w *Writer) Write(g *RowGroup) error {
	meta := rowGroupMeta{NumRows: int64(g.rows), FileOffset: w.offset, Columns: make([]chunkEntry, len(g.columns))}
	for i, pending := range g.columns {
		chunk, err := g.Chunk(i)
		if err != nil {
			return err
		}
		entry := &meta.Columns[i]
		if err := w.writeChunk(entry, chunk); err != nil {
			return err
		}
		entry.Meta.Path = w.schema.Leaves[i].Path
		meta.TotalByteSize += chunk.uncompressed
		if pending.lastUse == i {
			chunk.release()
		}
	}
	meta.CompressedSize = w.offset - meta.FileOffset
	w.groups = append(w.groups, meta)
	return w.flushCopy()
}

func (w *Writer) writeChunk(entry *chunkEntry, c *Chunk) error {
	entry.Meta = c.describe()
	if c.indexed() {
		entry.Meta.DictionaryOffset = w.offset
		if err := w.writePage(&c.dictionary); err != nil {
			return err
		}
	}
	entry.Meta.DataPageOffset = w.offset
	locations := make([]format.PageLocation, len(c.pages))
	var row int64
	for i := range c.pages {
		p := &c.pages[i]
		locations[i] = format.PageLocation{Offset: w.offset, CompressedPageSize: int32(p.size), FirstRowIndex: row}
		row += int64(p.rows)
		if err := w.writePage(p); err != nil {
			return err
		}
	}

	var err error
	if index, ok := c.columnIndex(); ok {
		entry.ColumnIndexOffset, entry.ColumnIndexLength, err = w.addIndex(index)
		if err != nil {
			return err
		}
	}
	entry.OffsetIndexOffset, entry.OffsetIndexLength, err = w.addIndex(&format.OffsetIndex{PageLocations: locations})
	return err
}

func (w *Writer) writePage(p *page) error {
	if p.encoded != nil {
		w.Encoded += int64(p.size)
		return w.write(p.encoded)
	}
	if p.offset != w.copying.Offset+w.copying.Length {
		if err := w.flushCopy(); err != nil {
			return err
		}
		w.copying.Offset = p.offset
	}
	w.copying.Length += int64(p.size)
	w.Copied += int64(p.size)
	w.offset += int64(p.size)
	return nil
}

func (w *Writer) flushCopy() error {
	r := w.copying
	w.copying = (Range{})
	if r.Length == 0 {
		return nil
	}
	return w.sink.Copy(r)
}

func (w *Writer) write(data []byte) error {
	if err := w.flushCopy(); err != nil {
		return err
	}
	w.offset += int64(len(data))
	_, err := w.sink.Write(data)
	return err
}

func (w *Writer) addIndex(index any) (offset int64, length int32, err error) {
	encoded, err := thrift.Marshal(compact, index)
	offset = int64(len(w.indexes))
	w.indexes = append(grow(w.indexes, len(encoded)), encoded...)
	return offset, int32(len(encoded)), err
}

// Size is the number of bytes written.
func (w *Writer) Size() int64 { return w.offset }

// Close writes the page indexes and the footer, and returns them as OpenFile
// would, but on no reader.
func (w *Writer) Close(metadata []KeyValue) (*File, error) {
	metadata = append(slices.Clip(metadata), gregorianMark)
	f := footer{Version: 2, Schema: w.schema.elements, RowGroups: w.groups, KeyValues: metadata, CreatedBy: createdBy}
	for range w.schema.Leaves {
		f.ColumnOrders = append(f.ColumnOrders, format.ColumnOrder{Value: &format.TypeDefinedOrder{}})
	}
	for _, group := range w.groups {
		f.NumRows += group.NumRows
		for i := range group.Columns {
			entry := &group.Columns[i]
			entry.OffsetIndexOffset += w.offset
			if entry.ColumnIndexLength > 0 {
				entry.ColumnIndexOffset += w.offset
			}
		}
	}
	file := &File{
		footer: f, leaves: w.schema.described, columns: w.schema.columns,
		indexes: w.indexes, MetadataStart: w.offset,
	}
	if err := w.write(w.indexes); err != nil {
		return nil, err
	}
	// The footer is streamed, since its bloom filter can take megabytes.
	start := w.offset
	out := bufio.NewWriter(writerFunc(w.write))
	if err := thrift.NewEncoder(compact.NewWriter(out)).Encode(&f); err != nil {
		return nil, err
	}
	if err := out.Flush(); err != nil {
		return nil, err
	}
	return file, w.write(append(binary.LittleEndian.AppendUint32(nil, uint32(w.offset-start)), magic...))
}

// gregorianMark tells Spark 3 that dates are in the proleptic Gregorian calendar. Without
// it, one time before 1900, such as Go's zero time, makes Spark refuse to read the file.
var gregorianMark = KeyValue{Key: "org.apache.spark.version", Value: []byte("3.1.0")}

type writerFunc func([]byte) error

func (f writerFunc) Write(data []byte) (int, error) { return len(data), f(data) }
