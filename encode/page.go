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

// maxPageBytes is above any page that we write. The checksum leaves out a page's header.
const maxPageBytes = 1 << 30

var errChecksum = errors.New("a page fails its checksum")

// page is a data or dictionary page, header included.
type page struct {
	// A page is either encoded anew, or kept from offset in the old file.
	encoded []byte
	offset  int64
	size    int

	rows    int
	nulls   int64
	nans    int64 // or unknownNaNs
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
	lengths               []int32
	header                bytes.Buffer
	headerEncoder         *thrift.Encoder
}

// appendPage appends a data page, or the dictionary page if dictionary is set.
// If shared is given, v has only the rest of each value.
func (c *pageCoder) appendPage(
	dst []byte, v *Vector, shared []int32, f chunkFormat, dictionary bool,
) (_ []byte, t totals, err error) {
	var header pageHeader
	if dictionary {
		f.encoding, f.packed = format.Plain, false
		header.Type = format.DictionaryPage
		header.Dictionary.Set(format.DictionaryPageHeader{NumValues: int32(v.Len()), Encoding: format.Plain})
	} else {
		t.levels = int64(v.levels())
		header.Data.Set(dataPageHeader{int32(t.levels), f.encoding, format.RLE, format.RLE})
	}

	c.plain, c.values, err = appendEncodedLevels(reuse(c.plain), reuse(c.values), v.rep, v.maxRep)
	if err != nil {
		return dst, t, err
	}
	c.plain, c.values, err = appendEncodedLevels(c.plain, c.values, v.def, v.maxDef)
	if err != nil {
		return dst, t, err
	}
	if shared != nil {
		c.values, err = deltaInts.EncodeInt32(c.values, shared)
		if err != nil {
			return dst, t, err
		}
		c.plain, f.encoding = append(c.plain, c.values...), format.DeltaLengthByteArray
	}
	if err = c.appendValues(v, f.leaf.physical, f.encoding); err != nil {
		return dst, t, err
	}
	c.packed, err = c.compress(f.codec, reuse(c.packed), c.plain, f.packed)
	if err != nil {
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
	return append(append(grow(dst, c.header.Len()+len(c.packed)), c.header.Bytes()...), c.packed...), t, nil
}

// readPage decodes a page of an old chunk into an empty vector.
func (c *pageCoder) readPage(v *Vector, chunk *Chunk, p *page) (totals, error) {
	n, values, t, err := c.readLevels(v, chunk, p)
	if err != nil {
		return t, err
	}
	encoding := chunk.encoding
	if p == &chunk.dictionary {
		encoding = format.Plain
	}
	return t, decodeValues(v, values, n, chunk.leaf.physical, encoding)
}

// readLevels stops short of a page's n values, and returns them encoded.
func (c *pageCoder) readLevels(v *Vector, chunk *Chunk, p *page) (n int, values []byte, t totals, err error) {
	header, t, err := c.readPlain(chunk, p)
	if dictionary, ok := header.Dictionary.Get(); ok || err != nil {
		return int(dictionary.NumValues), c.plain, t, err
	}
	n, v.rows = int(header.Data.V.NumValues), p.rows
	v.rep, values, err = decodeLevels(v.rep, c.plain, n, v.maxRep)
	if err == nil {
		v.def, values, err = decodeLevels(v.def, values, n, v.maxDef)
	}
	if v.maxDef > 0 {
		n = bytes.Count(v.def, []byte{v.maxDef})
	}
	return n, values, t, err
}

// readPlain decompresses a page into plain.
func (c *pageCoder) readPlain(chunk *Chunk, p *page) (header pageHeader, t totals, err error) {
	c.packed = slices.Grow(reuse(c.packed), p.size+decoderSlack)[:p.size]
	if err = readFull(chunk.file, c.packed, p.offset); err != nil {
		return header, t, err
	}
	in := compact.NewReaderFromBytes(c.packed)
	if err = thrift.NewDecoder(in).Decode(&header); err != nil {
		return header, t, err
	}
	body, size := c.packed[in.BytesRead():], int(header.UncompressedSize)
	if int32(crc32.ChecksumIEEE(body)) != header.CRC {
		return header, t, errChecksum
	}
	if size < 0 || size > maxPageBytes {
		return header, t, errNotParquet
	}
	c.plain, err = c.decompress(chunk.codec, slices.Grow(reuse(c.plain), size+decoderSlack)[:size], body)
	return header, totals{levels: int64(header.Data.V.NumValues), uncompressed: int64(in.BytesRead() + size)}, err
}
