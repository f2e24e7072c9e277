package encode

import (
	"bytes"
	"errors"
	"math/bits"

	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/zeebo/xxh3"
)

const (
	indexBytes = 4
	// Up to about sparseEntries, a table is kept emptier, as collisions cost more
	// than its cache misses.
	sparseEntries = 8 << 10
	hashedTag     = 0x80 // the low byte of any other tag is a length below eight
	// lookupBlock values are looked up before the new ones among them are added.
	lookupBlock = 256
)

// errNoDictionary has a chunk built anew, when its dictionary is full or empty.
var errNoDictionary = errors.New("a dictionary does not suit the chunk")

// dictionary maps a chunk's distinct values to indices. It grows at its end,
// so that old pages stay valid.
type dictionary struct {
	entries Vector
	// slots is a hash table over the first len(tags) entries.
	slots  []int32 // index + 1
	tags   []uint64
	wanted []uint64 // the tags being looked up

	used, seen         []byte // a mark for each entry
	listed, renumbered []int32
}

func (d *dictionary) reset(l *Leaf) {
	d.slots, d.tags, d.used = reuse(d.slots), reuse(d.tags), reuse(d.used)
	d.entries.reset(shape{width: l.width})
}

// appendTags appends a hash of each value from the first on. For a value
// shorter than eight bytes, or of a fixed width up to eight, it is the value
// itself, which spares the comparison.
func appendTags(tags []uint64, v *Vector, first int) []uint64 {
	switch v.width {
	case 8:
		return append(tags, unsafecast.Slice[uint64](v.data)[first:]...)
	case 4:
		for _, value := range unsafecast.Slice[uint32](v.data)[first:] {
			tags = append(tags, uint64(value)<<8)
		}
		return tags
	}
	for i, n := first, v.Len(); i < n; i++ {
		if value := v.Value(i); len(value) < 8 {
			tags = append(tags, head(value)|uint64(len(value)))
		} else {
			tags = append(tags, xxh3.Hash(value)|hashedTag)
		}
	}
	return tags
}

// slotOf takes the shift that leaves as many bits as the table has.
func slotOf(tag uint64, shift int) int {
	return int((tag ^ tag>>32) * 0x9e3779b97f4a7c15 >> (shift & 63))
}

func (d *dictionary) shift() int { return bits.LeadingZeros64(uint64(len(d.slots) - 1)) }

// rehash sizes the table for n entries.
func (d *dictionary) rehash(n int) {
	d.tags = appendTags(grow(d.tags, n+n/8-len(d.tags)), &d.entries, len(d.tags))
	d.slots = append(d.slots[:0], make([]int32, max(1024, 2<<bits.Len(uint(n+min(3*n, sparseEntries)))))...)
	slots, shift := d.slots, d.shift()
	for i, tag := range d.tags {
		slot := slotOf(tag, shift)
		for slots[slot] != 0 {
			slot = (slot + 1) & (len(slots) - 1)
		}
		slots[slot] = int32(i + 1)
	}
}

// index makes dst the rows of src as indices, adding the values that are new.
func (d *dictionary) index(dst, src *Vector) {
	dst.copyLevels(src, indexBytes)
	if src.Len() == 0 {
		return
	}
	if len(d.slots) == 0 {
		d.rehash(d.entries.Len())
	}
	d.wanted = appendTags(d.wanted[:0], src, 0)
	indices := unsafecast.Slice[int32](extend(&dst.data, len(d.wanted)*indexBytes))
	if len(d.tags) == 0 {
		d.findOrAdd(d.wanted[0], src.Value(0))
	}
	var unknown [lookupBlock]int32
	for lo := 0; lo < len(indices); lo += lookupBlock {
		hi := min(lo+lookupBlock, len(indices))
		for _, i := range d.findKnown(indices[lo:hi], d.wanted[lo:hi], &unknown) {
			at := lo + int(i)
			indices[at] = d.findOrAdd(d.wanted[at], src.Value(at))
		}
	}
}

// findKnown looks up the tags that are their own value and lie in their first slot, and
// lists the places of the others. It has no branch on them, so its cache misses overlap.
func (d *dictionary) findKnown(indices []int32, wanted []uint64, unknown *[lookupBlock]int32) []int32 {
	slots, tags, shift, inexact := d.slots, d.tags, d.shift(), d.inexact()
	indices = indices[:len(wanted)]
	for i, tag := range wanted {
		// An empty slot leads to the first entry, which is as good a guess as any.
		indices[i] = max(slots[slotOf(tag, shift)], 1) - 1
	}
	var n uint
	for i, tag := range wanted {
		unknown[n%lookupBlock] = int32(i)
		n += uint(oneIf((tags[indices[i]]^tag)|(tag&inexact) != 0))
	}
	return unknown[:n]
}

// inexact is the bit that marks a tag as a hash.
func (d *dictionary) inexact() uint64 {
	if d.entries.width == 8 {
		return 0
	}
	return hashedTag
}

func (d *dictionary) findOrAdd(tag uint64, value []byte) int32 {
	for slot := slotOf(tag, d.shift()); ; slot = (slot + 1) & (len(d.slots) - 1) {
		at := d.slots[slot] - 1
		if at < 0 {
			return d.add(slot, tag, value)
		}
		if d.tags[at] == tag && (tag&d.inexact() == 0 || bytes.Equal(d.entries.Value(int(at)), value)) {
			return at
		}
	}
}

func (d *dictionary) add(slot int, tag uint64, value []byte) int32 {
	d.entries.appendValue(value)
	d.tags = append(grow(d.tags, 1), tag)
	d.slots[slot] = int32(len(d.tags))
	if n := len(d.tags); 2*(n+min(3*n, sparseEntries)) > len(d.slots) {
		d.rehash(len(d.tags))
	}
	return int32(len(d.tags) - 1)
}

// expand makes dst the rows of src as values.
func (d *dictionary) expand(dst, src *Vector) {
	dst.copyLevels(src, d.entries.width)
	dst.appendValuesAt(&d.entries, src.indices())
}

// distinct makes dst the values that v refers to, some perhaps repeated.
func (d *dictionary) distinct(dst, v *Vector) {
	dst.reset(d.entries.shape)
	indices := v.indices()
	if n := d.entries.Len(); n < len(indices)/2 {
		d.seen = append(d.seen[:0], make([]byte, n)...)
		mark(d.seen, indices)
		indices = d.list(d.seen)
	}
	dst.appendValuesAt(&d.entries, indices)
}

func mark(marks []byte, indices []int32) {
	for _, i := range indices {
		marks[i] = 1
	}
}

// markUsed notes the entries that v refers to, and reports whether all are used.
func (d *dictionary) markUsed(v *Vector) bool {
	d.used = append(d.used, make([]byte, d.entries.Len()-len(d.used))...)
	mark(d.used, v.indices())
	return bytes.IndexByte(d.used, 0) < 0
}

// purged returns the new index of each entry if those that markUsed never met
// are dropped, and the number left.
func (d *dictionary) purged() (renumbered []int32, left int) {
	d.renumbered = grow(d.renumbered[:0], len(d.used))
	for _, used := range d.used {
		d.renumbered = append(d.renumbered, int32(left))
		left += int(used)
	}
	return d.renumbered, left
}

// usedEntries makes dst the entries that markUsed met.
func (d *dictionary) usedEntries(dst *Vector) {
	dst.reset(d.entries.shape)
	dst.appendValuesAt(&d.entries, d.list(d.used))
}

func (d *dictionary) list(marks []byte) []int32 {
	d.listed = grow(d.listed[:0], len(marks))[:len(marks)]
	n := 0
	for i, marked := range marks {
		d.listed[n] = int32(i)
		n += int(marked)
	}
	return d.listed[:n]
}
