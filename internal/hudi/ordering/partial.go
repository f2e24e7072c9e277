package ordering

import "slices"

// Mask has a bit for each column of a partial update. It is set where the row
// keeps the value that it finds.
type Mask []byte

// MaskBytes is the length of a mask for so many columns.
func MaskBytes(columns int) int { return (columns + 7) / 8 }

// Keep sets a column's bit.
func (m Mask) Keep(column int) { m[column/8] |= 1 << (column % 8) }

// Keeps reports whether a column's bit is set.
func (m Mask) Keeps(column int) bool { return m[column/8]&(1<<(column%8)) != 0 }

// KeepsAny reports whether any bit is set.
func (m Mask) KeepsAny() bool { return slices.ContainsFunc(m, func(b byte) bool { return b != 0 }) }

// Blend follows the rows of one key from the winner down, and tells which of
// them give something to the merged row. It can be used again and again.
type Blend struct {
	unset    Mask // the columns that all rows so far keep
	complete bool
}

// Start begins with the winner. A row is partial if it keeps any value, also one
// of a column that its mask does not cover. A delete is never partial.
func (b *Blend) Start(mask Mask, partial bool) {
	b.unset = append(b.unset[:0], mask...)
	b.complete = !partial
}

// Takes adds the next best row, and reports whether the result depends on it.
func (b *Blend) Takes(mask Mask, partial bool) bool {
	if b.complete {
		return false
	}
	setsMore := false
	for i := range mask {
		setsMore = setsMore || b.unset[i]&^mask[i] != 0
		b.unset[i] &= mask[i]
	}
	b.complete = !partial
	return setsMore || !partial
}
