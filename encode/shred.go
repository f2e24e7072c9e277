package encode

import (
	"encoding/binary"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/format"

	"github.com/weirlake/weir/internal/arrowutil"
)

// view is the buffers of one Arrow array.
type view struct {
	step
	offset  int
	valid   []byte   // nil without nulls
	offsets []uint32 // of a list, map or byte array
	values  []byte
}

func appendViews(views []view, data arrow.ArrayData, l *Leaf) []view {
	for depth, step := range l.steps {
		buffer := func(i int) []byte { return arrowutil.BufferBytes(data, i) }
		v := view{step: step, offset: data.Offset()}
		if valid := buffer(0); step.nullable && data.NullN() != 0 && len(valid) > 0 {
			v.valid = valid
		}
		isLeaf := depth == len(l.steps)-1
		switch {
		case step.repeated:
			v.offsets = unsafecast.Slice[uint32](buffer(1))
		case isLeaf && l.width == 0:
			v.offsets, v.values = unsafecast.Slice[uint32](buffer(1)), buffer(2)
		case isLeaf:
			v.values = buffer(1)
		}
		views = append(views, v)
		if !isLeaf {
			data = data.Children()[step.child]
		}
	}
	return views
}

// shredder turns Arrow arrays into levels and values, a run at a time.
type shredder struct {
	dst  *Vector
	leaf *Leaf
}

// place is where a run of slots sits in its row.
type place struct {
	def      byte // reached by the slots' parent
	firstRep byte // of the run's first slot
	rep      byte // of the others
}

// slots appends slots [lo, hi) of path[0].
func (s shredder) slots(path []view, lo, hi int, at place) {
	a := &path[0]
	lo, hi = lo+a.offset, hi+a.offset
	if a.valid != nil && len(path) == 1 && hi-lo >= bulkSlots {
		s.leafSlots(a, lo, hi, at)
		return
	}
	for lo < hi {
		end, valid := hi, true
		if a.valid != nil {
			end, valid = runEnd(a.valid, lo, hi)
		}
		if valid {
			s.validSlots(path, lo, end, at)
		} else {
			s.dst.appendLevels(end-lo, at.def, at.firstRep, at.rep)
		}
		lo, at.firstRep = end, at.rep
	}
}

// bulkSlots are enough to repay taking their levels straight from the bitmap.
const bulkSlots = 16

// leafSlots appends slots of a leaf that has nulls.
func (s shredder) leafSlots(a *view, lo, hi int, at place) {
	s.dst.appendLevels(hi-lo, 0, at.firstRep, at.rep)
	unpackBits(s.dst.def[len(s.dst.def)-(hi-lo):], a.valid, lo, at.def)
	for lo < hi {
		end, valid := runEnd(a.valid, lo, hi)
		if valid {
			s.values(a, lo, end)
		}
		lo = end
	}
}

// validSlots takes positions in the array's buffers, past its offset.
func (s shredder) validSlots(path []view, lo, hi int, at place) {
	a := &path[0]
	if a.nullable {
		at.def++
	}
	switch {
	case len(path) == 1:
		s.dst.appendLevels(hi-lo, at.def, at.firstRep, at.rep)
		s.values(a, lo, hi)
	case a.repeated:
		for i := lo; i < hi; i++ {
			if first, end := int(a.offsets[i]), int(a.offsets[i+1]); first < end {
				s.slots(path[1:], first, end, place{at.def + 1, at.firstRep, at.rep + 1})
			} else {
				s.dst.appendLevels(1, at.def, at.firstRep, at.rep)
			}
			at.firstRep = at.rep
		}
	default:
		s.slots(path[1:], lo, hi, at)
	}
}

func (s shredder) values(a *view, lo, hi int) {
	dst, width := s.dst, s.leaf.width
	switch s.leaf.physical {
	case format.ByteArray:
		dst.appendByteArrays(a.values, a.offsets[lo:hi+1])
	case format.Boolean:
		unpackBits(extend(&dst.data, hi-lo), a.values, lo, 0)
	case format.FixedLenByteArray:
		appendDecimals(dst, a.values[lo*arrow.Decimal128SizeBytes:hi*arrow.Decimal128SizeBytes])
	default:
		dst.data = append(dst.data, a.values[lo*width:hi*width]...)
	}
}

// appendDecimals narrows little-endian 128-bit values to big-endian ones.
func appendDecimals(dst *Vector, values []byte) {
	const slack = 8 // each store writes a whole word, and the next overwrites its end
	width := dst.width
	out := extend(&dst.data, len(values)/arrow.Decimal128SizeBytes*width+slack)
	dst.data = dst.data[:len(dst.data)-slack]
	for ; len(values) > 0; values, out = values[arrow.Decimal128SizeBytes:], out[width:] {
		low := binary.LittleEndian.Uint64(values)
		if width <= 8 {
			binary.BigEndian.PutUint64(out, low<<(64-8*width))
			continue
		}
		binary.BigEndian.PutUint64(out, binary.LittleEndian.Uint64(values[8:])<<(128-8*width))
		binary.BigEndian.PutUint64(out[width-8:], low)
	}
}

// unpackBits fills dst with bits of a bitmap, each added to base.
func unpackBits(dst, bitmap []byte, first int, base byte) {
	const ones = 0x0101010101010101
	for len(dst) > 0 {
		bits := bitmap[first/8]
		if first%8 != 0 || len(dst) < 8 {
			dst[0], dst, first = base+bits>>(first%8)&1, dst[1:], first+1
			continue
		}
		// Each byte of the word keeps its own bit, which the sum carries to its top.
		spread := (uint64(bits)*ones&0x8040201008040201 + 0x7f*ones) >> 7 & ones
		binary.LittleEndian.PutUint64(dst, spread+uint64(base)*ones)
		dst, first = dst[8:], first+8
	}
}

// runEnd finds where the run of equal bits that starts at lo ends.
func runEnd(bitmap []byte, lo, hi int) (end int, set bool) {
	var flip uint64
	set = bitutil.BitIsSet(bitmap, lo)
	if set {
		flip = ^flip
	}
	for end = lo; end < hi; {
		rest := bitmap[end/8:]
		word, width := uint64(rest[0]), 8
		if len(rest) >= 8 {
			word, width = binary.LittleEndian.Uint64(rest), 64
		}
		width -= end % 8
		run := bits.TrailingZeros64((word ^ flip) >> (end % 8))
		end += min(run, width)
		if run < width {
			break
		}
	}
	return min(end, hi), set
}
