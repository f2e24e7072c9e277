package basefile

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"
)

const (
	decimalBytes = 16
	// decoderSlack lets the vectorised decoders read past the end of a page.
	decoderSlack = 64
)

// pageBytes is a page on its way to being decoded.
type pageBytes struct{ packed, plain []byte }

var spareBytes = sync.Pool{New: func() any { return new(pageBytes) }}

func resized[T any](buffer []T, length int) []T {
	return slices.Grow(buffer[:0], length+decoderSlack)[:length]
}

// readPage decodes the next page, which may be the dictionary.
func (c *flatColumn) readPage() error {
	s := c.pages
	if s.valuesLeft == 0 {
		return damaged("it cannot be read to the end of its row group")
	}
	if err := s.readHeader(); err != nil {
		return err
	}
	b := spareBytes.Get().(*pageBytes)
	defer spareBytes.Put(b)
	b.packed, b.plain = resized(b.packed, s.bodyLeft), resized(b.plain, int(s.header.UncompressedSize))
	if err := s.readBody(b.packed); err != nil {
		return err
	}
	if len(b.plain) > 0 {
		if err := decompress(s.codec, b.plain, b.packed); err != nil {
			return err
		}
	}
	switch s.header.Type {
	case dictionaryPage:
		err := c.decode(&c.dictionary, b.plain, int(s.header.Dictionary.Values), format.Plain)
		if c.width == 0 { // an empty entry at the end stands for null
			c.dictionary.offsets = append(c.dictionary.offsets, uint32(len(c.dictionary.data)))
		}
		return err
	case dataPage:
		return c.decodePage(b.plain, int(s.header.Data.Values), format.Encoding(s.header.Data.Encoding))
	}
	return damaged("a page is of a type that its writer never makes")
}

func (c *flatColumn) decodePage(src []byte, rows int, encoding format.Encoding) (err error) {
	n := rows // of values
	if c.optional {
		end := 4 + binary.LittleEndian.Uint32(src)
		c.present, err = (&rle.Encoding{BitWidth: 1}).DecodeLevels(c.present, src[4:end])
		if err != nil || len(c.present) < rows {
			return damaged("a page has too few levels")
		}
		c.present, src = c.present[:rows], src[end:]
		n = bytes.Count(c.present, []byte{1})
	}
	c.next, c.rows, c.hasNulls = 0, rows, n < rows
	c.indexed = encoding == format.RLEDictionary && c.width == 0
	if encoding == format.RLEDictionary {
		err = c.decodeIndices(src, n)
	} else {
		err = c.decode(&c.page, src, n, encoding)
	}
	if err == nil && c.hasNulls {
		c.spreadPage()
	}
	return err
}

// decodeIndices also looks up values of a fixed width.
func (c *flatColumn) decodeIndices(src []byte, n int) (err error) {
	if n > 0 {
		c.indices, err = new(rle.DictionaryEncoding).DecodeInt32(c.indices, src)
	}
	if err != nil || len(c.indices) < n {
		return damaged("a page has too few indices")
	}
	c.indices, c.page.data = c.indices[:n], resized(c.page.data, n*c.width)
	switch c.width {
	case 1:
		lookUp[byte](c.page.data, c.dictionary.data, c.indices)
	case 4:
		lookUp[uint32](c.page.data, c.dictionary.data, c.indices)
	case 8:
		lookUp[uint64](c.page.data, c.dictionary.data, c.indices)
	case decimalBytes:
		lookUp[[2]uint64](c.page.data, c.dictionary.data, c.indices)
	}
	return nil
}

func lookUp[T any](dst, dictionary []byte, indices []int32) {
	out, entries := unsafecast.Slice[T](dst)[:len(indices)], unsafecast.Slice[T](dictionary)
	for i, index := range indices {
		out[i] = entries[index]
	}
}

// decode replaces v with n values.
func (c *flatColumn) decode(v *values, src []byte, n int, encoding format.Encoding) (err error) {
	v.data, v.offsets = v.data[:0], append(v.offsets[:0], 0)
	var integers delta.BinaryPackedEncoding
	switch {
	case n == 0:
	case encoding == format.DeltaBinaryPacked && c.physical == parquet.Types.Int32:
		v.data, err = decodeIntegers(v.data, src, integers.DecodeInt32)
	case encoding == format.DeltaBinaryPacked && c.physical == parquet.Types.Int64:
		v.data, err = decodeIntegers(v.data, src, integers.DecodeInt64)
	case encoding == format.DeltaLengthByteArray && c.width == 0:
		v.data, v.offsets, err = new(delta.LengthByteArrayEncoding).DecodeByteArray(v.data, src, v.offsets)
	case encoding == format.DeltaByteArray && c.width == 0:
		v.data, v.offsets, err = new(delta.ByteArrayEncoding).DecodeByteArray(v.data, src, v.offsets)
	case encoding == format.Plain:
		c.decodePlain(v, src[:len(src):len(src)], n)
	default:
		return damaged("a page has an encoding that its writer never uses")
	}
	if err != nil || (c.width == 0 && len(v.offsets) != n+1) || (c.width > 0 && len(v.data) != n*c.width) {
		return damaged("a page does not have as many values as it counts")
	}
	return nil
}

func decodeIntegers[T int32 | int64](dst, src []byte, decode func([]T, []byte) ([]T, error)) ([]byte, error) {
	integers, err := decode(unsafecast.Slice[T](dst), src)
	return unsafecast.Slice[byte](integers), err
}

func (c *flatColumn) decodePlain(v *values, src []byte, n int) {
	switch c.physical {
	case parquet.Types.ByteArray:
		for range n {
			end := 4 + binary.LittleEndian.Uint32(src)
			v.data, src = append(v.data, src[4:end]...), src[end:]
			v.offsets = append(v.offsets, uint32(len(v.data)))
		}
	case parquet.Types.Boolean:
		for i := range n {
			v.data = append(v.data, src[i/8]>>(i%8)&1)
		}
	case parquet.Types.FixedLenByteArray:
		src, v.data = src[:n*c.storedWidth], resized(v.data, n*decimalBytes)
		for i := range n {
			number := bigEndian(src[i*c.storedWidth:][:c.storedWidth])
			binary.LittleEndian.PutUint64(v.data[i*decimalBytes:], number.LowBits())
			binary.LittleEndian.PutUint64(v.data[i*decimalBytes+8:], uint64(number.HighBits()))
		}
	default:
		v.data = append(v.data, src...)
	}
}

// spreadPage gives each null a slot.
func (c *flatColumn) spreadPage() {
	switch {
	case c.indexed:
		c.indices = spread(c.indices, c.present, int32(len(c.dictionary.offsets)-2))
	case c.width == 0:
		last := len(c.page.offsets) - 1
		offsets := slices.Grow(c.page.offsets, c.rows)[:c.rows+1]
		for row := c.rows; row > 0; row-- {
			offsets[row] = offsets[last]
			last -= int(c.present[row-1])
		}
		c.page.offsets = offsets
	case c.width == 1:
		c.page.data = spread(c.page.data, c.present, 0)
	case c.width == 4:
		c.page.data = spreadBytes[uint32](c.page.data, c.present)
	case c.width == 8:
		c.page.data = spreadBytes[uint64](c.page.data, c.present)
	default:
		c.page.data = spreadBytes[[2]uint64](c.page.data, c.present)
	}
}

// spread moves values, in place, to the rows that are present.
func spread[T any](dense []T, present []byte, null T) []T {
	next := len(dense)
	slots := slices.Grow(dense, len(present)-next)[:len(present)]
	for row := len(present) - 1; row >= next; row-- {
		if present[row] == 0 {
			slots[row] = null
		} else {
			next--
			slots[row] = slots[next]
		}
	}
	return slots
}

func spreadBytes[T any](dense, present []byte) []byte {
	var null T
	return unsafecast.Slice[byte](spread(unsafecast.Slice[T](dense), present, null))
}
