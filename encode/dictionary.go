package encode

import (
	"bytes"
	"errors"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"
)

const indexBytes = 4

// errNoDictionary has a chunk built anew, when its dictionary is full or empty.
var errNoDictionary = errors.New("a dictionary does not suit the chunk")

// dictionary maps a chunk's distinct values to indices. It grows at its end,
// so that old pages stay valid.
type dictionary struct {
	entries Vector
	// slots is a hash table over the first len(tags) entries.
	slots []int32 // index + 1
	tags  []uint64

	// lastUse is, for each entry, the latest call of markUsed that met it.
	lastUse []uint32
	calls   uint32
	used    int
}

func (d *dictionary) reset(l *Leaf) {
	*d = dictionary{entries: d.entries, slots: reuse(d.slots), tags: reuse(d.tags), lastUse: reuse(d.lastUse)}
	d.entries.reset(shape{width: l.width})
}

// tag is a hash that, for values shorter than eight bytes or of a fixed width
// up to eight, is also the value itself, which spares the comparison.
func (d *dictionary) tag(value []byte) (tag uint64, exact bool) {
	switch {
	case len(value) < 8:
		return head(value) | uint64(len(value)), true
	case d.entries.width == 8:
		return head(value), true
	default:
		return xxh3.Hash(value) | 0xff, false
	}
}

func (d *dictionary) slotOf(tag uint64) int {
	return int((tag ^ tag>>32) * 0x9e3779b97f4a7c15 >> (bits.LeadingZeros64(uint64(len(d.slots)-1)) & 63))
}

// rehash sizes the table for the entries, with room to grow.
func (d *dictionary) rehash() {
	n := d.entries.Len()
	size := max(1024, 4<<bits.Len(uint(n))/2)
	d.slots = slices.Grow(d.slots[:0], size)[:size]
	clear(d.slots)
	for i := range n {
		if i == len(d.tags) {
			tag, _ := d.tag(d.entries.Value(i))
			d.tags = append(d.tags, tag)
		}
		slot := d.slotOf(d.tags[i])
		for d.slots[slot] != 0 {
			slot = (slot + 1) & (size - 1)
		}
		d.slots[slot] = int32(i + 1)
	}
}

// index makes dst the rows of src as indices, adding the values that are new.
func (d *dictionary) index(dst, src *Vector) {
	if len(d.slots) == 0 {
		d.rehash()
	}
	dst.copyLevels(src, indexBytes)
	extend(&dst.data, src.Len()*indexBytes)
	indices := dst.indices()
	for i := range indices {
		value := src.Value(i)
		tag, exact := d.tag(value)
		for slot := d.slotOf(tag); ; slot = (slot + 1) & (len(d.slots) - 1) {
			at := d.slots[slot] - 1
			if at < 0 {
				indices[i] = d.add(slot, tag, value)
				break
			}
			if d.tags[at] == tag && (exact || bytes.Equal(d.entries.Value(int(at)), value)) {
				indices[i] = at
				break
			}
		}
	}
}

func (d *dictionary) add(slot int, tag uint64, value []byte) int32 {
	d.entries.appendValue(value)
	d.tags = append(d.tags, tag)
	d.slots[slot] = int32(len(d.tags))
	if 2*len(d.tags) > len(d.slots) {
		d.rehash()
	}
	return int32(len(d.tags) - 1)
}

// expand makes dst the rows of src as values.
func (d *dictionary) expand(dst, src *Vector) {
	dst.copyLevels(src, d.entries.width)
	for _, i := range src.indices() {
		dst.appendValue(d.entries.Value(int(i)))
	}
}

// byteArrayBytes sums the lengths of the byte arrays that v stands for.
func (d *dictionary) byteArrayBytes(v *Vector) (sum int64) {
	if offsets := d.entries.offsets; d.entries.width == 0 {
		for _, i := range v.indices() {
			sum += int64(offsets[i+1] - offsets[i])
		}
	}
	return sum
}

// markUsed notes the entries that v refers to, and makes distinct their values.
func (d *dictionary) markUsed(v, distinct *Vector) {
	d.lastUse = append(d.lastUse, make([]uint32, d.entries.Len()-len(d.lastUse))...)
	d.calls++
	distinct.reset(d.entries.shape)
	lastUse, call := d.lastUse, d.calls
	for _, i := range v.indices() {
		if lastUse[i] != call {
			if lastUse[i] == 0 {
				d.used++
			}
			lastUse[i] = call
			distinct.appendValue(d.entries.Value(int(i)))
		}
	}
}

func (d *dictionary) allUsed() bool { return d.used == d.entries.Len() }

// purge drops the entries that markUsed never met, and returns the new index
// of each old one.
func (d *dictionary) purge(l *Leaf, scratch *Vector) []int32 {
	renumbered := make([]int32, d.entries.Len())
	scratch.reset(d.entries.shape)
	for i, use := range d.lastUse {
		if use != 0 {
			renumbered[i] = int32(scratch.Len())
			scratch.appendValue(d.entries.Value(i))
		}
	}
	d.reset(l)
	d.entries, *scratch = *scratch, d.entries
	return renumbered
}
