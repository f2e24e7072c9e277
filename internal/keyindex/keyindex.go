// Package keyindex tells in which rows of a base file a key can be, so that a search
// for a few keys reads a few pages.
//
// The index is a part of the file that it describes, after the last row group. So it
// cannot be stale, and it goes when the file does. It holds 32 bits of each key's hash
// at most, and is built anew when a row is deleted. A search does without one that is
// missing or damaged. Numbers are little-endian, and checksums are CRC-32C:
//
//	entries     bucket after bucket: 18 bits of a hash | the zone of its row (14 bits)
//	directory   for each bucket: the number of entries up to its end (4) | their checksum (4)
//
// The first bits of a hash choose its bucket, and the next ones are in its entry. An
// entry of the footer holds the Place.
package keyindex

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/weirlake/weir/encode"
)

const (
	// FooterKey names the entry of the footer.
	FooterKey = "weir.key.index.1"

	zoneBits = 14
	zoneMask = 1<<zoneBits - 1
	// ZoneRows rows make a zone, which is smaller than a usual page.
	ZoneRows = 256
	// MaxRows is the most rows that an index covers.
	MaxRows = ZoneRows << zoneBits

	bucketEntries  = 256
	entryBytes     = 4
	bucketRefBytes = 8
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// Hash is the same in every process, and must stay so.
func Hash(key []byte) uint32 { return uint32(xxh3.Hash(key) >> 32) }

// Place is where a file has its index.
type Place struct {
	Offset int64
	// Rows is the number of leading rows that the index covers. Others were appended since.
	Rows int
	// Checksum is the directory's.
	Checksum uint32
}

// PlaceIn returns the place of a file's index, if it has one.
func PlaceIn(footer *encode.File) (p Place, ok bool) {
	if !footer.Ours() { // another writer may have copied the entry, but not the bytes
		return p, false
	}
	return parsePlace(footer.Value(FooterKey), footer.MetadataStart)
}

func parsePlace(text []byte, end int64) (p Place, ok bool) {
	if len(text) == 0 {
		return p, false
	}
	_, err := fmt.Sscan(string(text), &p.Offset, &p.Rows, &p.Checksum)
	sane := err == nil && p.Offset >= 0 && p.Rows >= 0 && p.Rows <= MaxRows
	return p, sane && p.Range().Length == end-p.Offset
}

// Entry returns the entry for the footer.
func (p Place) Entry() encode.KeyValue {
	return encode.KeyValue{Key: FooterKey, Value: fmt.Appendf(nil, "%d %d %d", p.Offset, p.Rows, p.Checksum)}
}

// Range returns the bytes of the whole index.
func (p Place) Range() encode.Range {
	return encode.Range{Offset: p.Offset, Length: entryBytes*int64(p.Rows) + p.directory().Length}
}

func (p Place) directory() encode.Range {
	return encode.Range{Offset: p.Offset + entryBytes*int64(p.Rows), Length: bucketRefBytes << p.bucketBits()}
}

func (p Place) bucketBits() int { return bits.Len(uint(max(p.Rows-1, 0) / bucketEntries)) }

// split returns a hash's bucket, and its part of an entry.
func split(hash uint32, bucketBits int) (bucket, fingerprint uint32) {
	return uint32(uint64(hash) << bucketBits >> 32), hash << bucketBits &^ zoneMask
}
