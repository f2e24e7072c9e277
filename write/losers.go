package write

import (
	"cmp"
	"slices"
)

// loser is an input row that lost to another of its key. Losers are kept only
// where rows can keep values, which may then come from them.
type loser struct {
	winner uint32
	at     int
}

// minLosers are gathered before the first pruning.
const minLosers = 4096

func (r *resolver) addLoser(l loser) {
	if r.losers = append(r.losers, l); len(r.losers) >= r.pruneAt {
		r.pruneLosers()
		r.compactArena()
		r.pruneAt = minLosers + len(r.winners) + 2*len(r.losers)
	}
}

// pruneLosers sorts the losers by key, the best first, and drops those that
// have no value that every better row keeps. A key is left with at most one for
// each column and a delete, however often it changes.
func (r *resolver) pruneLosers() {
	slices.SortFunc(r.losers, func(a, b loser) int {
		return cmp.Or(cmp.Compare(a.winner, b.winner), r.compare(r.arena[b.at:], r.arena[a.at:]))
	})
	var open []byte // the columns that the rows so far all keep
	var ended bool
	useful, previous := r.losers[:0], uint32(0)
	for i, l := range r.losers {
		if i == 0 || l.winner != previous {
			best := r.keyOf(&r.winners[l.winner])
			open, ended, previous = append(open[:0], best.mask()...), best.flags()&keepsValues == 0, l.winner
		}
		if k := spooledKey(r.arena[l.at:]); !ended && (closes(open, k.mask()) || k.flags()&keepsValues == 0) {
			useful, ended = append(useful, l), k.flags()&keepsValues == 0
		}
	}
	r.losers = useful
}

// closes clears the open columns that a mask does not keep, and reports any.
func closes(open, mask []byte) (some bool) {
	for i := range mask {
		some = some || open[i]&^mask[i] != 0
		open[i] &= mask[i]
	}
	return some
}

func (r *resolver) compactArena() {
	old := r.arena
	r.arena = nil
	for i := range r.winners {
		k := spooledKey(old[r.winners[i].at:])
		r.winners[i].at = r.keep(k[:k.size()])
	}
	for i := range r.losers {
		k := spooledKey(old[r.losers[i].at:])
		r.losers[i].at = r.keep(k[:k.size()])
	}
}
