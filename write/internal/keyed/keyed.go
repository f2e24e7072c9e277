// Package keyed sorts keys into buckets by their hash. The keys of the input and
// those of the table go into two such spools, which are then joined a few buckets
// at a time, so that the join needs little memory however many keys there are.
package keyed

import (
	"encoding/binary"
	"hash/maphash"

	"github.com/weirlake/weir/internal/hudi/ordering"
	"github.com/weirlake/weir/internal/spill"
)

const (
	// BucketBits is the number of leading bits of a hash that choose its bucket.
	BucketBits = 10
	Buckets    = 1 << BucketBits
	// MaxBytes limits a record key, and a row's ordering value.
	MaxBytes = 1<<15 - 1
)

// Hasher hashes keys. Its hashes mean nothing to another process.
type Hasher struct {
	Seed maphash.Seed
	// Scoped means that a key is one key only within its partition.
	Scoped bool
}

// Hash hashes a key in a partition. It is the sum of Bare and Scope.
func (h Hasher) Hash(key []byte, partition int32) uint64 { return h.Bare(key) + h.Scope(partition) }

// Bare hashes a key alone, which gives the same result in every call on a table.
func (h Hasher) Bare(key []byte) uint64 { return maphash.Bytes(h.Seed, key) }

// Scope is what a partition adds to the hashes of its keys.
func (h Hasher) Scope(partition int32) uint64 {
	if !h.Scoped {
		return 0
	}
	return uint64(partition) * 0x9e3779b97f4a7c15
}

// BucketOf returns the bucket of a hash.
func BucketOf(hash uint64) int { return int(hash >> (64 - BucketBits)) }

// Flags say what a row does to its key.
type Flags byte

// A row without flags replaces the stored one whole.
const (
	Deletes Flags = 1 << iota
	// Partial marks a row that keeps some stored values.
	Partial
	// KeepsPartition marks a partial row that keeps all partition fields.
	KeepsPartition
	// NeedsStored marks a partial row that keeps required columns, and has a value
	// for none of them.
	NeedsStored
	// Resets marks a delete by key alone among rows with ordering values.
	Resets
	// OnlyAlive marks a key that changes nothing, but is not missing from the input.
	OnlyAlive
)

// Entry is a key of the input or of the table.
type Entry struct {
	Hash uint64
	// Holder is the segment, or the file group, that has the key at Row.
	Holder, Row int32
	// Arrival is where an input row stood in its segment before it was regrouped.
	Arrival   uint16
	Partition int32
	Flags     Flags
	Key       []byte
	Ordering  ordering.Value
	Mask      ordering.Mask
}

// The offsets of an entry's fields in a spool. The key, the ordering value and the
// mask follow the header.
const (
	holderAt      = 8
	rowAt         = 12
	partitionAt   = 16
	keyLenAt      = 20
	orderingLenAt = 22
	flagsAt       = 24
	maskLenAt     = 25
	arrivalAt     = 27
	// HeaderBytes is the least that an entry takes.
	HeaderBytes = 29
)

var le = binary.LittleEndian

// AddTo spools the entry.
func (e *Entry) AddTo(s *spill.Staging) {
	buf := s.Add(BucketOf(e.Hash), HeaderBytes+len(e.Key)+len(e.Ordering)+len(e.Mask))
	header := (*[HeaderBytes]byte)(buf)
	le.PutUint64(header[:], e.Hash)
	le.PutUint32(header[holderAt:], uint32(e.Holder))
	le.PutUint32(header[rowAt:], uint32(e.Row))
	le.PutUint32(header[partitionAt:], uint32(e.Partition))
	le.PutUint16(header[keyLenAt:], uint16(len(e.Key)))
	le.PutUint16(header[orderingLenAt:], uint16(len(e.Ordering)))
	header[flagsAt] = byte(e.Flags)
	le.PutUint16(header[maskLenAt:], uint16(len(e.Mask)))
	le.PutUint16(header[arrivalAt:], e.Arrival)
	buf = buf[HeaderBytes:]
	buf = buf[copy(buf, e.Key):]
	buf = buf[copy(buf, e.Ordering):]
	copy(buf, e.Mask)
}

// Spooled reads the Entry at the front of some bytes. It has a method for each field.
type Spooled []byte

// Hash returns the entry's Hash.
func (k Spooled) Hash() uint64 { return le.Uint64(k) }

// Holder returns the entry's Holder.
func (k Spooled) Holder() int32 { return int32(le.Uint32(k[holderAt:])) }

// Row returns the entry's Row.
func (k Spooled) Row() int32 { return int32(le.Uint32(k[rowAt:])) }

// Arrival returns the entry's Arrival.
func (k Spooled) Arrival() uint16 { return le.Uint16(k[arrivalAt:]) }

// Partition returns the entry's Partition.
func (k Spooled) Partition() int32 { return int32(le.Uint32(k[partitionAt:])) }

// Has reports whether the entry has any of the flags.
func (k Spooled) Has(f Flags) bool { return Flags(k[flagsAt])&f != 0 }

// Key returns the entry's Key.
func (k Spooled) Key() []byte { return k[HeaderBytes:k.keyEnd()] }

// Ordering returns the entry's Ordering.
func (k Spooled) Ordering() ordering.Value { return k[k.keyEnd():k.orderingEnd()] }

// Mask returns the entry's Mask.
func (k Spooled) Mask() ordering.Mask { return ordering.Mask(k[k.orderingEnd():k.Size()]) }

// Size is the number of bytes that the entry takes.
func (k Spooled) Size() int { return k.orderingEnd() + int(le.Uint16(k[maskLenAt:])) }

func (k Spooled) keyEnd() int      { return HeaderBytes + int(le.Uint16(k[keyLenAt:])) }
func (k Spooled) orderingEnd() int { return k.keyEnd() + int(le.Uint16(k[orderingLenAt:])) }

// Each visits the entries in buckets [lo, hi) of a spool. Each is valid during its visit.
func Each(s *spill.Spool, lo, hi int, visit func(Spooled)) error {
	return s.Each(lo, hi, func(entries []byte) {
		for len(entries) > 0 {
			size := Spooled(entries).Size()
			visit(entries[:size])
			entries = entries[size:]
		}
	})
}

// Passes cuts the buckets of a spool into runs of about so many bytes. Pass i has
// the buckets from starts[i] to starts[i+1].
func Passes(s *spill.Spool, passBytes int64) (starts []int) {
	bytes := passBytes
	for bucket := range Buckets {
		if bytes >= passBytes {
			starts = append(starts, bucket)
			bytes = 0
		}
		bytes += s.Size(bucket, bucket+1)
	}
	return append(starts, Buckets)
}
