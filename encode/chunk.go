package encode

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go/format"

	"github.com/weirlake/weir/memory"
)

// chunkFormat is what all data pages of a chunk share.
type chunkFormat struct {
	leaf     *Leaf
	codec    Codec
	encoding format.Encoding
	// packed means that the codec gains next to nothing on these pages.
	packed bool
}

// tellingBytes of a page say how the next ones will compress.
const tellingBytes = 4 << 10

func isPacked(compressed, uncompressed int64) bool { return compressed > uncompressed*97/100 }

func (f chunkFormat) indexed() bool { return f.encoding == format.RLEDictionary }

// pageShape is the layout of the chunk's decoded pages.
func (f chunkFormat) pageShape() shape {
	s := f.leaf.shape
	if f.indexed() {
		s.width = indexBytes
	}
	return s
}

// Chunk is one column of a row group: a list of pages, each either in memory
// or in the file that the chunk came from.
type Chunk struct {
	chunkFormat
	totals
	file       io.ReaderAt
	dictionary page
	pages      []page
	// unbounded marks an old chunk without a column index, which cannot
	// describe a page whose values are all NaN.
	unbounded bool
	buffers   [][]byte // behind the encoded pages
}

// Chunk reads the page index of a column that the file has.
func (f *File) Chunk(group int, l *Leaf) (*Chunk, error) {
	meta := &f.footer.RowGroups[group]
	entry := &meta.Columns[f.columns[l.identity]]
	m := &entry.Meta
	if len(m.Encodings) == 0 {
		return nil, l.wrap(errNotParquet)
	}
	encoding := m.Encodings[len(m.Encodings)-1]
	c := &Chunk{
		chunkFormat: chunkFormat{l, m.Codec, encoding, isPacked(m.CompressedSize, m.UncompressedSize)},
		totals:      totals{m.NumValues, m.UncompressedSize, m.Sizes.ByteArrayBytes},
		file:        f.in,
		dictionary:  page{offset: m.start(), size: int(m.DataPageOffset - m.start())},
		unbounded:   entry.ColumnIndexLength == 0,
	}
	err := c.locatePages(f, entry, meta.NumRows)
	if err == nil && !c.unbounded {
		err = c.describePages(f, entry)
	}
	if err != nil {
		return nil, l.wrap(fmt.Errorf("reading the page index: %w", err))
	}
	return c, nil
}

// locatePages reads the offset index.
func (c *Chunk) locatePages(f *File, entry *chunkEntry, rows int64) error {
	var index format.OffsetIndex
	if err := f.readIndex(entry.OffsetIndexOffset, entry.OffsetIndexLength, &index); err != nil {
		return err
	}
	inFile := func(p page) bool { return p.size >= 0 && p.offset >= 0 && int64(p.size) <= f.MetadataStart-p.offset }
	c.pages = make([]page, len(index.PageLocations))
	end := rows
	for i, at := range slices.Backward(index.PageLocations) {
		c.pages[i] = page{offset: at.Offset, size: int(at.CompressedPageSize), rows: int(end - at.FirstRowIndex)}
		if c.pages[i].rows <= 0 || !inFile(c.pages[i]) {
			return errNotParquet
		}
		end = at.FirstRowIndex
	}
	if end != 0 || !inFile(c.dictionary) {
		return errNotParquet
	}
	return nil
}

// describePages reads the column index.
func (c *Chunk) describePages(f *File, entry *chunkEntry) error {
	var index format.ColumnIndex
	if err := f.readIndex(entry.ColumnIndexOffset, entry.ColumnIndexLength, &index); err != nil {
		return err
	}
	if min(len(index.NullCounts), len(index.NullPages), len(index.MinValues), len(index.MaxValues)) != len(c.pages) {
		return errNotParquet
	}
	for i := range c.pages {
		p := &c.pages[i]
		p.nulls, p.allNull = index.NullCounts[i], index.NullPages[i]
		p.nans = unknownNaNs
		if i < len(index.NaNCounts) {
			p.nans = index.NaNCounts[i]
		}
		if p.allNull {
			continue
		}
		p.bounds = Bounds{notNil(index.MinValues[i]), notNil(index.MaxValues[i])}
		if width := c.leaf.width; width > 0 && (len(p.bounds.Min) != width || len(p.bounds.Max) != width) {
			return errNotParquet
		}
	}
	return nil
}

func notNil(b []byte) []byte {
	if b == nil {
		return []byte{}
	}
	return b
}

// PageInfo describes the rows [Lo, Hi) of a chunk.
type PageInfo struct {
	Lo, Hi int
	Bounds
}

// Pages describes the chunk's data pages.
func (c *Chunk) Pages() []PageInfo {
	infos := make([]PageInfo, len(c.pages))
	row := 0
	for i := range c.pages {
		infos[i] = PageInfo{row, row + c.pages[i].rows, c.pages[i].bounds}
		row = infos[i].Hi
	}
	return infos
}

// Bounds encloses the chunk's values.
func (c *Chunk) Bounds() (b Bounds) {
	for i := range c.pages {
		b = c.leaf.union(b, c.pages[i].bounds)
	}
	return b
}

// Size is the number of bytes that the chunk takes in a file.
func (c *Chunk) Size() int64 {
	size := c.dictionary.size
	for i := range c.pages {
		size += c.pages[i].size
	}
	return int64(size)
}

// join appends the pages of a later part of the same chunk.
func (c *Chunk) join(part *Chunk) {
	c.pages = append(c.pages, part.pages...)
	c.buffers = append(c.buffers, part.buffers...)
	c.add(part.totals, 1)
}

// release frees the encoded pages. What describes them stays.
func (c *Chunk) release() {
	for _, buf := range c.buffers {
		memory.Free(buf)
	}
	c.buffers = nil
}

func (l *Leaf) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("column %s: %w", strings.Join(l.Path, "."), err)
}
