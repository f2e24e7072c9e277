package write

import (
	"bytes"
	"slices"

	"github.com/weirlake/weir/internal/spill"
)

// verdict is one effect of an input row: it is inserted into a partition, or
// it replaces or drops a stored row. A row without a verdict changes nothing.
type verdict struct {
	row  int32
	kind verdictKind
	// layer orders the rows that make up one new row, from 0 for the winner. A
	// column that one keeps comes from the next, and at last from the old row.
	layer int32
	// For an insert, target is the partition, and old is nonzero and equal in the
	// layers of one row. Otherwise they are the old file and the row in it.
	target, old int32
}

type verdictKind = int32

const (
	insertRow verdictKind = iota + 1
	replaceRow
	dropRow
	kindBits = 2
)

func (v verdict) addTo(s *spill.Staging, bucket int32) {
	record{v.row, v.kind | v.layer<<kindBits, v.target, v.old}.addTo(s, int(bucket))
}

func verdictOf(r record) verdict {
	return verdict{row: r[0], kind: r[1] & (1<<kindBits - 1), layer: r[1] >> kindBits, target: r[2], old: r[3]}
}

// eachVerdict visits the verdicts on a segment's rows, in no set order.
func (l *Located) eachVerdict(seg *segment, visit func(verdict)) error {
	if !l.allInserted {
		return eachRecord(l.verdicts, int(seg.id), func(r record) { visit(verdictOf(r)) })
	}
	for row := range seg.rows {
		visit(verdict{row: int32(row), kind: insertRow, target: seg.partitionOf(row)})
	}
	return nil
}

// decide gives the verdicts on the keys in the table.
func (r *resolver) decide() (counts Counts) {
	counts.Repeated = r.repeated
	losers := r.losers
	for i := range r.winners {
		n := 0
		for n < len(losers) && int(losers[n].winner) == i {
			n++
		}
		r.decideKey(&r.winners[i], losers[:n], &counts)
		losers = losers[n:]
	}
	for _, c := range r.copies {
		if w := &r.winners[c.winner]; !w.late {
			counts.Deleted++
			r.edit(r.keyOf(w), verdict{kind: dropRow}, c.storedRow)
		}
	}
	return counts
}

func (r *resolver) decideKey(w *winner, losers []loser, counts *Counts) {
	k, isStored := r.keyOf(w), w.stored != notStored
	switch {
	case w.late:
		counts.Late++
		return
	case k.flags() == deletes:
		if isStored {
			counts.Deleted++
			r.edit(k, verdict{kind: dropRow}, w.stored)
		}
		return
	case isStored:
		counts.Updated++
	default:
		counts.Inserted++
	}

	layers, onStored := r.layersOf(w, losers)
	partition, stays := k.partition(), onStored
	if i := slices.IndexFunc(layers, func(k spooledKey) bool { return k.flags()&keepsPartition == 0 }); i >= 0 {
		partition = layers[i].partition()
		stays = onStored && r.files[w.stored.file].partition == partition
	}
	if stays {
		for layer, k := range layers {
			r.edit(k, verdict{kind: replaceRow, layer: int32(layer)}, w.stored)
		}
		return
	}

	if isStored {
		r.edit(k, verdict{kind: dropRow}, w.stored)
	}
	v := verdict{kind: insertRow, target: partition}
	needsStored := onStored && layers[len(layers)-1].flags()&keepsValues != 0
	if needsStored || len(layers) > 1 {
		v.old = r.layered.Add(1)
	}
	for _, k := range layers {
		v.row = k.row()
		v.addTo(r.out, k.holder())
		v.layer++
	}
	if needsStored {
		v.row = w.stored.row
		v.addTo(&r.moving, w.stored.file)
	}
}

// layersOf returns the rows that make up a key's new row, the winner first, and
// whether the stored row lies under them.
func (r *resolver) layersOf(w *winner, losers []loser) (layers []spooledKey, onStored bool) {
	r.layers, onStored = append(r.layers[:0], r.keyOf(w)), w.stored != notStored
	for _, l := range losers {
		k := spooledKey(r.arena[l.at:])
		if onStored && isLate(k, r.arena[w.storedAt:]) {
			break
		}
		if k.flags() == deletes {
			return r.layers, false
		}
		r.layers = append(r.layers, k)
	}
	return r.layers, onStored
}

func isLate(input, stored spooledKey) bool {
	return len(input.ordering()) > 0 && bytes.Compare(input.ordering(), stored.ordering()) < 0
}

func (r *resolver) edit(k spooledKey, v verdict, old storedRow) {
	v.row, v.target, v.old = k.row(), old.file, old.row
	r.files[old.file].expect(v, r.segments[k.holder()])
	v.addTo(r.out, k.holder())
}

// expect notes an edit by a row of a segment. Its size matters only where the
// file is described, and so can be planned.
func (f *oldFile) expect(v verdict, seg *segment) {
	raise(&f.edited)
	if v.kind == replaceRow && f.incoming != nil {
		f.incoming()[v.old/growthRows].Add(seg.rowBytes(v.row))
	}
}
