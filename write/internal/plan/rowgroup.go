package plan

import (
	"cmp"
	"slices"

	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/write/internal/verdict"
	"github.com/weirlake/weir/write/internal/work"
)

// maxRowGroupRows limits a row group of narrow rows, for engines that read row
// groups in parallel.
const maxRowGroupRows = 1 << 18

// RowGroup is the plan of one row group of a new file. Its positions are its old
// rows, from zero, and then the appended ones.
type RowGroup struct {
	// The old rows are rows [Lo, Hi) of the old file, within its row groups [First, End).
	Lo, Hi     int
	First, End int
	// Whole means that they are one whole row group, whose pages can be edited, and
	// Split that they are a part of one.
	Whole, Split bool
	// OldBytes and NewBytes are the decoded sizes of the old rows and the incoming ones.
	OldBytes, NewBytes int64

	Replaced, Dropped, Appended int
	// Batches hold the incoming rows, and Placements counts what says where they go.
	Batches    []*spill.Batch
	Placements int

	appendedBytes int64
	bucket        int
}

// OldRows is the number of old rows.
func (g *RowGroup) OldRows() int { return g.Hi - g.Lo }

// layOut plans the row groups of a stored file. Each stays as it is, unless it is
// or becomes too large and is split, or is small and joins its neighbours.
func layOut(old *verdict.Group, targetBytes int64) (planned []*RowGroup) {
	lo := 0
	for i, stored := range old.Shape.RowGroups {
		g := &RowGroup{Lo: lo, Hi: lo + stored.Rows, First: i, End: i + 1, Whole: true, OldBytes: stored.PlainBytes}
		lo = g.Hi
		bytes := max(g.OldBytes, old.IncomingBytes(g.Lo, g.Hi))
		tooLarge := stored.Rows > 1 && (bytes > 2*targetBytes || stored.Rows > maxRowGroupRows)
		switch {
		case stored.Rows == 0:
		case tooLarge:
			planned = append(planned, split(old, g, targetBytes)...)
		case len(planned) > 0 && canJoin(old, planned[len(planned)-1], g, targetBytes):
			last := planned[len(planned)-1]
			last.Hi, last.End = g.Hi, g.End
			last.Whole = false
			last.OldBytes += g.OldBytes
		default:
			planned = append(planned, g)
		}
	}
	return planned
}

// canJoin reports whether two neighbours together make at most half a row group.
func canJoin(old *verdict.Group, last, next *RowGroup, targetBytes int64) bool {
	adjacent := last.End == next.First && old.Shape.FirstRowOf(last.First) == last.Lo
	if !adjacent || next.Hi-last.Lo > maxRowGroupRows/2 {
		return false
	}
	return max(last.OldBytes+next.OldBytes, old.IncomingBytes(last.Lo, next.Hi)) <= targetBytes/2
}

// split cuts a row group into parts of about the target size.
func split(old *verdict.Group, whole *RowGroup, targetBytes int64) (parts []*RowGroup) {
	oldRowBytes := work.CeilDiv(whole.OldBytes, int64(whole.OldRows()))
	maxRows := work.CeilDiv(whole.OldRows(), work.CeilDiv(whole.OldRows(), maxRowGroupRows))
	lo, bytes := whole.Lo, int64(0)
	for hi := whole.Lo + 1; hi <= whole.Hi; hi++ {
		bytes += max(oldRowBytes, old.IncomingBytes(hi-1, hi))
		if bytes >= targetBytes || hi-lo == maxRows || hi == whole.Hi {
			parts = append(parts, &RowGroup{
				Lo: lo, Hi: hi, First: whole.First, End: whole.End, Split: true, OldBytes: oldRowBytes * int64(hi-lo),
			})
			lo, bytes = hi, 0
		}
	}
	return parts
}

// rowGroupOf returns the row group that holds an old row.
func (t *Task) rowGroupOf(row int) *RowGroup {
	// Most are as large as the first, and a search mispredicts its branches.
	groups := t.RowGroups
	guess := groups[min(row/max(groups[0].Hi, 1), len(groups)-1)]
	if guess.Lo <= row && row < guess.Hi {
		return guess
	}
	i, _ := slices.BinarySearchFunc(groups, row+1, func(g *RowGroup, end int) int { return cmp.Compare(g.Hi, end) })
	return groups[i]
}
