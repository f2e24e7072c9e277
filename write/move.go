package write

import (
	"cmp"
	"slices"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/spill"
)

// moveBytes is what one move takes on its way through a task.
const moveBytes = 128

// move puts rows [lo, lo+n) of one of a cell's parcels at a position of the
// cell. With n = 0 it drops the row there. Below the first layer, n is 1.
type move struct{ position, parcel, lo, n, layer int32 }

func (m move) addTo(s *spill.Staging, c *cell) {
	c.moves++
	if m.layer > 0 {
		m.n = -m.layer
	}
	record{m.position, m.parcel, m.lo, m.n}.addTo(s, c.id)
}

func moveOf(r record) move {
	if r[3] < 0 {
		return move{position: r[0], parcel: r[1], lo: r[2], n: 1, layer: -r[3]}
	}
	return move{position: r[0], parcel: r[1], lo: r[2], n: r[3]}
}

func (m move) span() arrowutil.Span { return arrowutil.Span{Batch: m.parcel, Lo: m.lo, Hi: m.lo + m.n} }

func byPosition(a, b move) int {
	if a.position != b.position {
		return cmp.Compare(a.position, b.position)
	}
	return cmp.Compare(a.layer, b.layer)
}

// sortMoves sorts by position. Many moves are first counted into place, which
// leaves the comparing sort next to nothing to do.
func sortMoves(moves []move, positions int) []move {
	if len(moves) > positions/16 {
		next := make([]int32, positions+1)
		for _, m := range moves {
			next[m.position+1]++
		}
		for i := range positions {
			next[i+1] += next[i]
		}
		sorted := make([]move, len(moves))
		for _, m := range moves {
			sorted[next[m.position]] = m
			next[m.position]++
		}
		moves = sorted
	}
	slices.SortFunc(moves, byPosition)
	return moves
}
