package basefile

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
)

// flatColumn decodes a column of Weir's own that is neither nested nor repeated. It
// goes from pages straight to Arrow's buffers, which is far quicker than arrow-go.
type flatColumn struct {
	*pageBuffers
	pages    *pageStream
	typ      arrow.DataType
	physical parquet.Type
	// The bytes of a value in Parquet and in Arrow. Both are 0 for text, and 1 for a boolean.
	storedWidth, width int
	optional           bool

	// Rows [next, rows) of the page are yet to be read.
	next, rows int
	hasNulls   bool
	// indexed means that the page is text, and only its indices are decoded.
	indexed bool
	// textBytes is the size of a row of text, going by the last batch.
	textBytes float64
}

// values are back to back. Text has offsets, which start with 0.
type values struct {
	data    []byte
	offsets []uint32
}

// pageBuffers hold a decoded page, with a slot for each row, null or not.
type pageBuffers struct {
	page, dictionary values
	indices          []int32
	present          []byte // 1 or 0 for each row
}

var sparePages = sync.Pool{New: func() any { return new(pageBuffers) }}

// openFlat returns nil if a top-level field is for arrow-go to read.
func (r *Reader) openFlat(group, field int, typ arrow.DataType) *flatColumn {
	if !r.direct || len(r.leaves[field]) != 1 {
		return nil
	}
	leaf := r.leaves[field][0]
	stored := r.footer.Schema.Column(leaf)
	c := &flatColumn{typ: typ, physical: stored.PhysicalType(), optional: stored.MaxDefinitionLevel() > 0}
	switch id := typ.ID(); {
	case id == arrow.STRING || id == arrow.BINARY:
	case id == arrow.BOOL:
		c.storedWidth, c.width = 1, 1
	case id == arrow.INT32 || id == arrow.DATE32 || id == arrow.FLOAT32:
		c.storedWidth, c.width = 4, 4
	case id == arrow.INT64 || id == arrow.FLOAT64 || (id == arrow.TIMESTAMP && c.physical == parquet.Types.Int64):
		c.storedWidth, c.width = 8, 8
	case id == arrow.DECIMAL128 && c.physical == parquet.Types.FixedLenByteArray && stored.TypeLength() <= decimalBytes:
		c.storedWidth, c.width = stored.TypeLength(), decimalBytes
	default:
		return nil
	}
	c.pages, c.pageBuffers = r.openPages(group, leaf), sparePages.Get().(*pageBuffers)
	c.dictionary = values{c.dictionary.data[:0], c.dictionary.offsets[:0]}
	return c
}

func (c *flatColumn) close() {
	const keptBytes = 1 << 20
	if cap(c.page.data)+cap(c.dictionary.data) <= keptBytes {
		sparePages.Put(c.pageBuffers)
	}
	c.pageBuffers = nil
}

// each passes the next rows, as ranges of the current page.
func (c *flatColumn) each(rows int, visit func(lo, hi int) error) error {
	for rows > 0 {
		if c.next == c.rows {
			if err := c.readPage(); err != nil {
				return err
			}
			continue
		}
		n := min(rows, c.rows-c.next)
		if err := visit(c.next, c.next+n); err != nil {
			return err
		}
		c.next, rows = c.next+n, rows-n
	}
	return nil
}

func (c *flatColumn) skip(rows int) error { return c.each(rows, func(int, int) error { return nil }) }

// flatArray is an array in the making, of which so many rows are filled.
type flatArray struct {
	mem                 memory.Allocator
	valid, slots, text  *memory.Buffer
	length, rows, nulls int
}

func (a *flatArray) allocate(bytes int) *memory.Buffer {
	buffer := memory.NewResizableBuffer(a.mem)
	buffer.Resize(bytes)
	return buffer
}

func (a *flatArray) release() {
	for _, buffer := range []*memory.Buffer{a.valid, a.slots, a.text} {
		if buffer != nil {
			buffer.Release()
		}
	}
}

func (c *flatColumn) read(mem memory.Allocator, rows int) (arrow.Array, error) {
	a := &flatArray{mem: mem, length: rows}
	defer a.release()
	switch c.width {
	case 0:
		a.slots, a.text = a.allocate(4*(rows+1)), memory.NewResizableBuffer(mem)
	case 1:
		a.slots = a.allocate((rows + 7) / 8)
	default:
		a.slots = a.allocate(c.width * rows)
	}
	err := c.each(rows, func(lo, hi int) (err error) {
		c.addValidity(a, lo, hi)
		switch c.width {
		case 0:
			err = c.addText(a, lo, hi)
		case 1:
			packBits(a.slots.Bytes(), a.rows, c.page.data[lo:hi])
		default:
			copy(a.slots.Bytes()[c.width*a.rows:], c.page.data[c.width*lo:c.width*hi])
		}
		a.rows += hi - lo
		return err
	})
	if err != nil {
		return nil, err
	}
	buffers := []*memory.Buffer{a.valid, a.slots}
	if a.text != nil {
		buffers = append(buffers, a.text)
		c.textBytes = float64(a.text.Len()) / float64(rows)
	}
	data := array.NewData(c.typ, rows, buffers, nil, a.nulls, 0)
	defer data.Release()
	return array.MakeFromData(data), nil
}

func (c *flatColumn) addValidity(a *flatArray, lo, hi int) {
	if c.hasNulls && a.valid == nil {
		a.valid = a.allocate((a.length + 7) / 8)
		bitutil.SetBitsTo(a.valid.Bytes(), 0, int64(a.rows), true)
	}
	if c.hasNulls {
		packBits(a.valid.Bytes(), a.rows, c.present[lo:hi])
		a.nulls += bytes.Count(c.present[lo:hi], []byte{0})
	} else if a.valid != nil {
		bitutil.SetBitsTo(a.valid.Bytes(), int64(a.rows), int64(hi-lo), true)
	}
}

// packBits sets bits of a zeroed bitmap, from one on, to flags that are 0 or 1.
func packBits(bitmap []byte, at int, flags []byte) {
	for len(flags) > 0 {
		if at%8 == 0 && len(flags) >= 8 {
			// The product has the lowest bit of each byte in its top byte.
			bitmap[at/8] = byte(binary.LittleEndian.Uint64(flags) * 0x0102040810204080 >> 56)
			flags, at = flags[8:], at+8
			continue
		}
		bitmap[at/8] |= flags[0] << (at % 8)
		flags, at = flags[1:], at+1
	}
}

func (c *flatColumn) addText(a *flatArray, lo, hi int) error {
	ends, start := arrow.GetData[int32](a.slots.Bytes())[a.rows+1:][:hi-lo], a.text.Len()
	end := start
	if c.indexed {
		offsets := c.dictionary.offsets
		for i, index := range c.indices[lo:hi] {
			end += int(offsets[index+1] - offsets[index])
			ends[i] = int32(end)
		}
	} else {
		shift := uint32(start) - c.page.offsets[lo]
		for i, offset := range c.page.offsets[lo+1 : hi+1] {
			ends[i] = int32(offset + shift)
		}
		end += int(c.page.offsets[hi] - c.page.offsets[lo])
	}
	if end > math.MaxInt32-wordBytes {
		return damaged("a batch has over 2 GiB of text")
	}
	if filled := a.rows + hi - lo; end+wordBytes > a.text.Cap() {
		// Room for the rows to come, if they are like those so far, spares a copy.
		const spare = 1.03
		perRow := max(c.textBytes, float64(end)/float64(filled))
		a.text.Reserve(end + wordBytes + min(int(spare*perRow*float64(a.length-filled)), end+4*BatchBytes))
	}
	a.text.ResizeNoShrink(end)
	if c.indexed {
		c.copyEntries(a.text.Buf()[start:], c.indices[lo:hi])
	} else {
		copy(a.text.Bytes()[start:], c.page.data[c.page.offsets[lo]:c.page.offsets[hi]])
	}
	return nil
}

// wordBytes are copied at once for a short entry. Both sides have that much to spare.
const wordBytes = 16

func (c *flatColumn) copyEntries(dst []byte, indices []int32) {
	data, offsets := slices.Grow(c.dictionary.data, wordBytes), c.dictionary.offsets
	c.dictionary.data, data = data, data[:cap(data)]
	at := 0
	for _, index := range indices {
		from, to := offsets[index], offsets[index+1]
		if to-from <= wordBytes {
			*(*[wordBytes]byte)(dst[at:]) = [wordBytes]byte(data[from:])
		} else {
			copy(dst[at:], data[from:to])
		}
		at += int(to - from)
	}
}
