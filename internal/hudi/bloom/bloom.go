// Package bloom is the key index in a base file's footer: Hudi's bloom filter
// and the order of its key range.
package bloom

import (
	"encoding/base64"
	"encoding/binary"
	"math"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/bitutil"
)

// Keys of a Parquet footer, and the values of TypeKey.
const (
	FooterKey = "org.apache.hudi.bloomfilter"
	TypeKey   = "hoodie_bloom_filter_type_code"
	MinKey    = "hoodie_min_record_key"
	MaxKey    = "hoodie_max_record_key"

	TypeSimple  = "SIMPLE"
	TypeDynamic = "DYNAMIC_V0"
)

const (
	// These give 0.9% false positives, and room for a quarter more keys.
	newHashes, bitsPerKey = 3, 13
	// In a filter of few bits the rate swings widely with the luck of the keys.
	minBits = 4096
	// growthHashes is the most hashes at which adding keys beats a new filter.
	growthHashes = 7
	// growthRate leaves a margin below the promised 2%.
	growthRate = 0.016
)

// Filter answers whether a file may hold a record key.
type Filter struct {
	hashes int
	size   uint32 // bits in a row
	// A key is in any one row. A SIMPLE filter has one.
	rows    [][]byte
	raw     []byte // as stored, rows included
	dynamic bool
	adding  sync.Mutex
}

// New returns a SIMPLE filter for so many keys.
func New(keys int) *Filter {
	size := uint32(min(max(int64(keys)*bitsPerKey, minBits), math.MaxInt32))
	raw := make([]byte, headerBytes+rowBytes(size))
	clear(raw) // a fresh page that is read before it is written faults twice
	binary.BigEndian.PutUint32(raw, version)
	binary.BigEndian.PutUint32(raw[4:], newHashes)
	raw[8] = murmurHash
	binary.BigEndian.PutUint32(raw[9:], size)
	return &Filter{hashes: newHashes, size: size, rows: [][]byte{raw[headerBytes:]}, raw: raw}
}

// Add records a key. It is safe beside other calls of Add, and beside Adders.
func (f *Filter) Add(key []byte) {
	var h uint32
	positions := make([]uint32, 0, growthHashes)
	for range f.hashes {
		h = murmur(key, h)
		positions = append(positions, f.position(h))
	}
	f.set(positions)
}

func (f *Filter) set(positions []uint32) {
	f.adding.Lock()
	defer f.adding.Unlock()
	row := f.rows[0]
	for _, at := range positions {
		row[at/8] |= 1 << (at % 8)
	}
}

// MayContain is false only for a key that was never added.
func (f *Filter) MayContain(key []byte) bool {
	for _, row := range f.rows {
		if f.inRow(row, key) {
			return true
		}
	}
	return false
}

func (f *Filter) inRow(row []byte, key []byte) bool {
	var h uint32
	for range f.hashes {
		h = murmur(key, h)
		if at := f.position(h); row[at/8]&(1<<(at%8)) == 0 {
			return false
		}
	}
	return true
}

// position is Java's Math.abs(h % size) of a signed h.
func (f *Filter) position(h uint32) uint32 {
	sign := uint32(int32(h) >> 31)
	return ((h ^ sign) - sign) % f.size
}

// HasRoom reports whether the filter can take more keys and stay under 2% false
// positives. If not, the file needs a new one.
func (f *Filter) HasRoom(more int) bool {
	if f.dynamic || f.hashes > growthHashes || f.size < minBits {
		return false
	}
	set := bitutil.CountSetBits(f.rows[0], 0, int(f.size))
	size, hashes := float64(f.size), float64(f.hashes)
	unset := (1 - float64(set)/size) * math.Exp(-hashes*float64(more)/size)
	return math.Pow(1-unset, hashes) <= growthRate
}

// AppendBase64 appends the filter's footer value.
func (f *Filter) AppendBase64(dst []byte) []byte { return base64.StdEncoding.AppendEncode(dst, f.raw) }

const multiplier = 0x5bd1e995

// murmur is Hadoop's MurmurHash2, whose last bytes are signed and reversed.
func murmur(key []byte, seed uint32) uint32 {
	length := uint32(len(key))
	h := seed ^ length
	for ; len(key) >= 4; key = key[4:] {
		h = h*multiplier ^ mix(binary.LittleEndian.Uint32(key))
	}
	return finish(h, length, tailOf(key))
}

func mix(block uint32) uint32 {
	block *= multiplier
	return (block ^ block>>24) * multiplier
}

func tailOf(rest []byte) (tail uint32) {
	for _, b := range rest {
		tail = tail<<8 ^ uint32(int8(b))
	}
	return tail
}

func finish(h, length, tail uint32) uint32 {
	if length%4 != 0 {
		h = (h ^ tail) * multiplier
	}
	h = (h ^ h>>13) * multiplier
	return h ^ h>>15
}
