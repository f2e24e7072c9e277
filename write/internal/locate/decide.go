package locate

import (
	"slices"

	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/hudi/ordering"
	"github.com/weirlake/weir/write/internal/keyed"
	"github.com/weirlake/weir/write/internal/layout"
	"github.com/weirlake/weir/write/internal/verdict"
)

// decide gives the verdicts on the keys that match has gathered.
func (r *resolver) decide() error {
	losers := r.losers
	for i := range r.winners {
		n := 0
		for n < len(losers) && int(losers[n].winner) == i {
			n++
		}
		if err := r.decideKey(&r.winners[i], losers[:n]); err != nil {
			return err
		}
		losers = losers[n:]
	}
	for _, c := range r.copies {
		if w := &r.winners[c.winner]; !w.late {
			r.counts.Deleted++
			r.drop(r.keyOf(w), c.row)
			r.join.verdicts.Groups[c.row.group].MarkNeedsBase() // a log reaches only one copy of a key
		}
	}
	r.burying.Begin(r.join.additions.Spool)
	r.leaveTombstones()
	return r.burying.End()
}

func (r *resolver) decideKey(w *winner, losers []loser) error {
	k, isStored := r.keyOf(w), w.stored != notStored
	switch {
	case k.Has(keyed.OnlyAlive):
		return nil
	case w.late:
		r.counts.Late++
		return nil
	case k.Has(keyed.Deletes), r.isBuried(w, k):
		if isStored {
			r.counts.Deleted++
			r.drop(k, w.stored)
		} else if !k.Has(keyed.Deletes) {
			r.counts.Late++
		}
		return nil
	case isStored:
		r.counts.Updated++
	default:
		r.counts.Inserted++
	}
	return r.place(w, losers)
}

// place replaces a winner's stored row, or inserts the new one where it belongs.
func (r *resolver) place(w *winner, losers []loser) error {
	layers, onStored := r.layersOf(w, losers)
	partition, stays := layers[0].Partition(), onStored
	setsPartition := func(k keyed.Spooled) bool { return !k.Has(keyed.KeepsPartition) }
	if i := slices.IndexFunc(layers, setsPartition); i >= 0 {
		partition = layers[i].Partition()
		stays = onStored && r.join.partitions[w.stored.group] == partition
	}
	keepsValues := layers[len(layers)-1].Has(keyed.Partial)
	if stays && w.stored.row >= 0 {
		if r.logs && keepsValues {
			r.join.verdicts.Groups[w.stored.group].Partial.Add(1)
		}
		v := verdict.Verdict{Kind: verdict.Replace, Group: w.stored.group, OldRow: w.stored.row}
		r.addLayers(v, layers)
		return nil
	}

	if !onStored && layers[0].Has(keyed.NeedsStored) {
		if err := r.checkRequired(layers); err != nil {
			return err
		}
	}
	if w.stored != notStored {
		r.drop(layers[0], w.stored)
		if r.join.partitions[w.stored.group] == partition { // a log would leave a ghost beside the new row
			r.join.verdicts.Groups[w.stored.group].MarkNeedsBase()
		}
	}
	if w.ghost != 0 && r.settleGhosts(w, layers, partition) {
		return nil
	}
	v := verdict.Verdict{Kind: verdict.Insert, Partition: partition}
	takesStored := onStored && keepsValues
	if takesStored || len(layers) > 1 {
		v.Stack = r.join.verdicts.Stacks.Add(1)
	}
	r.addLayers(v, layers)
	if takesStored {
		v.Row, v.Layer = w.stored.row, int32(len(layers))
		r.moving.AddRecord(int(w.stored.group), v.Record())
	}
	return nil
}

// layersOf returns the rows that make up a key's new row, the winner first, and
// whether the stored row lies under them.
func (r *resolver) layersOf(w *winner, losers []loser) (layers []keyed.Spooled, onStored bool) {
	r.layers = append(r.layers[:0], r.keyOf(w))
	onStored = w.stored != notStored && !r.isReset(w)
	for _, l := range losers {
		k := keyed.Spooled(r.arena[l.at:])
		if onStored && ordering.IsLate(k.Ordering(), keyed.Spooled(r.arena[w.storedAt:]).Ordering()) {
			break
		}
		if k.Has(keyed.Deletes) || r.isBuried(w, k) {
			return r.layers, false
		}
		r.layers = append(r.layers, k)
	}
	return r.layers, onStored
}

// checkRequired refuses a new row whose layers all keep a required column.
func (r *resolver) checkRequired(layers []keyed.Spooled) error {
	for _, required := range r.join.required {
		sets := func(k keyed.Spooled) bool {
			return required.Column != layout.Absent && !k.Mask().Keeps(required.Column)
		}
		if !slices.ContainsFunc(layers, sets) {
			seg := r.segments[layers[0].Holder()]
			row := seg.FirstRow + int64(layers[0].Arrival())
			return &errs.RowError{Stream: seg.Stream, Row: row, Column: required.Name, Err: layout.ErrRequired}
		}
	}
	return nil
}

func (r *resolver) addLayers(v verdict.Verdict, layers []keyed.Spooled) {
	for layer, k := range layers {
		v.Row, v.Layer = k.Row(), int32(layer)
		r.out.Add(r.segments[k.Holder()], v)
	}
}

func (r *resolver) drop(k keyed.Spooled, old storedRow) {
	v := verdict.Verdict{Kind: verdict.Drop, Row: k.Row(), Group: old.group, OldRow: old.row}
	r.out.Add(r.segments[k.Holder()], v)
	r.rememberDropped(k, old)
}
