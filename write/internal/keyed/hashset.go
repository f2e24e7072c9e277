package keyed

import "math/bits"

// HashSet finds repeats among the hashes of a few buckets. It can be used again and again.
type HashSet struct{ slots []uint64 }

// MaxHashes are so many for one set that a key must be repeating.
const MaxHashes = 1 << 20

// Reset empties the set, and makes room for so many hashes.
func (s *HashSet) Reset(hashes int) {
	s.slots = append(s.slots[:0], make([]uint64, 1<<bits.Len(uint(hashes)))...)
}

// Bytes is the memory that the set holds.
func (s *HashSet) Bytes() int { return 8 * cap(s.slots) }

// Add reports whether a hash is new.
func (s *HashSet) Add(hash uint64) bool {
	hash |= 1 << 63 // never 0, the mark of a free slot
	slots, mask := s.slots, uint64(len(s.slots)-1)
	slot := hash & mask
	for slots[slot] != 0 {
		if slots[slot] == hash {
			return false
		}
		slot = (slot + 1) & mask
	}
	slots[slot] = hash
	return true
}
