package locate

import (
	"github.com/weirlake/weir/internal/hudi/ordering"
	"github.com/weirlake/weir/write/internal/keyed"
)

// deletes is what is known of a key's deletes, apart from its winner. Each field is
// a place in the arena, or none.
type deletes struct {
	// greatest is the input's delete with the greatest ordering value.
	greatest int
	// reset is the input's last delete by key alone, where there may be rows after it.
	reset     int
	tombstone int
}

const none = -1

// deletesOf returns a winner's deletes, and adds them if it has none.
func (r *resolver) deletesOf(w *winner) *deletes {
	if w.deletes == 0 {
		r.deletes = append(r.deletes, deletes{none, none, none})
		w.deletes = int32(len(r.deletes))
	}
	return &r.deletes[w.deletes-1]
}

func (r *resolver) orderingAt(at int) ordering.Value {
	if at == none {
		return nil
	}
	return keyed.Spooled(r.arena[at:]).Ordering()
}

// keepGreater puts a key at a place in the arena, unless the one there is as great.
func (r *resolver) keepGreater(at *int, k keyed.Spooled) {
	if *at == none || ordering.IsLate(r.orderingAt(*at), k.Ordering()) {
		r.overwrite(at, k)
	}
}

// overwrite puts a key at a place in the arena, or moves the place if it does not fit.
func (r *resolver) overwrite(at *int, k keyed.Spooled) {
	if *at != none && len(k) <= keyed.Spooled(r.arena[*at:]).Size() {
		copy(r.arena[*at:], k)
		return
	}
	*at = r.keep(k)
}

// addReset takes a delete by key alone. Those go in before all other rows.
func (r *resolver) addReset(k keyed.Spooled) {
	if !k.Has(keyed.Resets) {
		return
	}
	number, isNew := r.findOrAdd(k)
	d := r.deletesOf(&r.winners[number])
	if !isNew {
		r.counts.Repeated++
	}
	if isNew || r.compare(k, r.arena[d.reset:]) > 0 {
		r.overwrite(&d.reset, k)
	}
}

// isReset reports whether a delete by key alone has wiped out a winner's stored row.
func (r *resolver) isReset(w *winner) bool {
	return w.deletes != 0 && r.deletes[w.deletes-1].reset != none
}

// isWiped reports whether an input row comes before a delete by key alone. A delete
// with an ordering value outlives that, as its tombstone would.
func (r *resolver) isWiped(w *winner, k keyed.Spooled) bool {
	return r.isReset(w) && !k.Has(keyed.Deletes) && r.comparePlaces(k, r.arena[r.deletesOf(w).reset:]) < 0
}

func (r *resolver) addTombstone(k keyed.Spooled) {
	if slot := *r.find(k); slot != 0 {
		r.keepGreater(&r.deletesOf(&r.winners[slot-1]).tombstone, k)
	}
}

// isBuried reports whether a row is older than its key's tombstone. A tombstone says
// nothing about a key that has been stored since.
func (r *resolver) isBuried(w *winner, k keyed.Spooled) bool {
	if w.deletes == 0 || k.Has(keyed.Deletes) || (w.stored != notStored && !r.isReset(w)) {
		return false
	}
	return ordering.IsLate(k.Ordering(), r.orderingAt(r.deletesOf(w).tombstone))
}

// leaveTombstones remembers each key's greatest delete. One that loses to a row counts
// too, since a delete by key alone may take that row away.
func (r *resolver) leaveTombstones() {
	for _, d := range r.deletes {
		if d.greatest == none {
			continue
		}
		if d.tombstone == none || ordering.IsLate(r.orderingAt(d.tombstone), r.orderingAt(d.greatest)) {
			r.join.additions.Add(&r.burying, r.join.digester, r.arena[d.greatest:])
		}
	}
}
