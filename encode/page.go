package encode

import (
	"bytes"
	"errors"
	"hash/crc32"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// decoderSlack lets the vectorised decoders read past the end of a page.
const decoderSlack = 64

var errChecksum = errors.New("a page fails its checksum")

// page is a data or dictionary page, header included.
type page struct {
	// A page is either encoded anew, or kept from offset in the old file.
	encoded []byte
	offset  int64
	size    int

	rows    int
	nulls   int64
	allNull bool
	bounds  Bounds
}

// totals are the sums over a chunk's pages that no page index records.
type totals struct {
	levels, uncompressed, byteArrayBytes int64
}

func (t *totals) add(o totals, sign int64) {
	t.levels += sign * o.levels
	t.uncompressed += sign * o.uncompressed
	t.byteArrayBytes += sign * o.byteArrayBytes
}

// pageCoder is one worker's state for turning vectors into pages and back.
type pageCoder struct {
	codecs
	plain, values, packed []byte
	header                bytes.Buffer
	headerEncoder         *thrift.Encoder
}

// appendPage appends a data page, or the dictionary page if dictionary is set.
func (c *pageCoder) appendPage(dst []byte, v *Vector, f chunkFormat, dictionary bool) (_ []byte, t totals, err error) {
	var header pageHeader
	if dictionary {
		f.encoding, f.packed, header.Type = format.Plain, false, format.DictionaryPage
		header.Dictionary.Set(format.DictionaryPageHeader{NumValues: int32(v.Len()), Encoding: format.Plain})
	} else {
		t.levels = int64(v.levels())
		header.Data.Set(dataPageHeader{int32(t.levels), f.encoding, format.RLE, format.RLE})
	}

	if c.plain, c.values, err = appendEncodedLevels(reuse(c.plain), reuse(c.values), v.rep, v.maxRep); err != nil {
		return dst, t, err
	}
	if c.plain, c.values, err = appendEncodedLevels(c.plain, c.values, v.def, v.maxDef); err != nil {
		return dst, t, err
	}
	if c.values, err = encodeValues(c.values, v, f.leaf.physical, f.encoding); err != nil {
		return dst, t, err
	}
	c.plain = append(c.plain, c.values...)
	if c.packed, err = c.compress(f.codec, reuse(c.packed), c.plain, f.packed); err != nil {
		return dst, t, err
	}

	header.UncompressedSize, header.CompressedSize = int32(len(c.plain)), int32(len(c.packed))
	header.CRC = int32(crc32.ChecksumIEEE(c.packed))
	if c.headerEncoder == nil {
		c.headerEncoder = thrift.NewEncoder(compact.NewWriter(&c.header))
	}
	c.header.Reset()
	if err = c.headerEncoder.Encode(&header); err != nil {
		return dst, t, err
	}
	t.uncompressed = int64(c.header.Len() + len(c.plain))
	return append(append(dst, c.header.Bytes()...), c.packed...), t, nil
}

// readPage decodes a page of an old chunk into an empty vector.
func (c *pageCoder) readPage(v *Vector, chunk *Chunk, p *page) (t totals, err error) {
	c.packed = slices.Grow(reuse(c.packed), p.size+decoderSlack)[:p.size]
	if err = readFull(chunk.file, c.packed, p.offset); err != nil {
		return t, err
	}
	var header pageHeader
	in := compact.NewReaderFromBytes(c.packed)
	if err = thrift.NewDecoder(in).Decode(&header); err != nil {
		return t, err
	}
	body, size := c.packed[in.BytesRead():], int(header.UncompressedSize)
	if int32(crc32.ChecksumIEEE(body)) != header.CRC {
		return t, errChecksum
	}
	if c.plain, err = c.decompress(chunk.codec, slices.Grow(reuse(c.plain), size+decoderSlack)[:size], body); err != nil {
		return t, err
	}
	t.uncompressed = int64(in.BytesRead() + size)
	if dictionary, ok := header.Dictionary.Get(); ok {
		return t, decodeValues(v, c.plain, int(dictionary.NumValues), chunk.leaf.physical, format.Plain)
	}

	n, rest := int(header.Data.V.NumValues), c.plain
	t.levels, v.rows = int64(n), p.rows
	if v.rep, rest, err = decodeLevels(v.rep, rest, n, v.maxRep); err != nil {
		return t, err
	}
	if v.def, rest, err = decodeLevels(v.def, rest, n, v.maxDef); err != nil {
		return t, err
	}
	if v.maxDef > 0 {
		n = bytes.Count(v.def, []byte{v.maxDef})
	}
	return t, decodeValues(v, rest, n, chunk.leaf.physical, header.Data.V.Encoding)
}
