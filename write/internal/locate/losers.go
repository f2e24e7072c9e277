package locate

import (
	"cmp"
	"slices"

	"github.com/weirlake/weir/write/internal/keyed"
)

// loser is an input row that lost to another of its key. Losers are kept only
// where rows can keep values, which may then come from them.
type loser struct {
	winner uint32
	at     int // in the arena
}

// minLosers are gathered before the first pruning.
const minLosers = 4096

func (r *resolver) addLoser(l loser) {
	r.losers = append(r.losers, l)
	if len(r.losers) >= r.pruneAt {
		r.pruneLosers()
		r.compactArena()
		r.pruneAt = minLosers + len(r.winners) + 2*len(r.losers)
	}
}

// pruneLosers sorts the losers by key, the best first, and drops those that give
// nothing to the merged row. A key is left with at most one for each column and a
// delete, however often it changes.
func (r *resolver) pruneLosers() {
	slices.SortFunc(r.losers, func(a, b loser) int {
		return cmp.Or(cmp.Compare(a.winner, b.winner), r.compare(r.arena[b.at:], r.arena[a.at:]))
	})
	useful := r.losers[:0]
	var previous uint32
	for i, l := range r.losers {
		if i == 0 || l.winner != previous {
			best := r.keyOf(&r.winners[l.winner])
			r.blend.Start(best.Mask(), best.Has(keyed.Partial))
			previous = l.winner
		}
		k := keyed.Spooled(r.arena[l.at:])
		if r.blend.Takes(k.Mask(), k.Has(keyed.Partial)) {
			useful = append(useful, l)
		}
	}
	r.losers = useful
}

func (r *resolver) compactArena() {
	old := r.arena
	r.arena = nil
	for i := range r.winners {
		r.winners[i].at = r.keep(old[r.winners[i].at:])
	}
	for i := range r.losers {
		r.losers[i].at = r.keep(old[r.losers[i].at:])
	}
	for i := range r.deletes {
		for _, at := range []*int{&r.deletes[i].greatest, &r.deletes[i].reset} {
			if *at != none {
				*at = r.keep(old[*at:])
			}
		}
	}
}
