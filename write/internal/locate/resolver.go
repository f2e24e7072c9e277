package locate

import (
	"bytes"
	"cmp"
	"errors"
	"math/bits"

	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/internal/hudi/ordering"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/write/internal/keyed"
	"github.com/weirlake/weir/write/internal/segment"
	"github.com/weirlake/weir/write/internal/verdict"
)

// resolver joins the keys of one pass. It is a hash table of the winning input
// row of each key, which a worker reuses.
type resolver struct {
	join     *join
	segments []*segment.Segment // by id
	scoped   bool
	masked   bool
	// logs means that the table can have logs.
	logs bool

	slots   []uint32 // index of a winner + 1, or 0
	winners []winner
	arena   []byte // spooled keys
	// copies are the stored rows beyond the first that have a winner's key. Inserts
	// that look nothing up leave them.
	copies  []storedCopy
	losers  []loser
	deletes []deletes
	ghosts  []ghost
	pruneAt int

	hashes keyed.HashSet   // for checkDistinct
	layers []keyed.Spooled // for layersOf
	blend  ordering.Blend

	counts verdict.Counts
	out    verdict.Writer
	// These take stored rows to fetch, and new tombstones.
	moving, burying spill.Staging
}

type winner struct {
	hash uint32
	late bool
	// deletes is the place of the key's among the resolver's + 1, or 0.
	deletes int32
	// ghost is the same for the key's last ghost.
	ghost int32
	// at and storedAt are where the arena has the input's key and the stored one.
	// The latter is kept only if there are losers.
	at, storedAt int
	stored       storedRow
}

type storedRow struct{ group, row int32 }

var notStored = storedRow{group: -1}

type storedCopy struct {
	winner uint32
	row    storedRow
}

func (r *resolver) begin(j *join, w *cpu.Worker) {
	r.join = j
	r.segments = j.request.Rows.ByID
	r.scoped = j.request.Hasher.Scoped
	r.masked = j.request.Rows.Layout.Masked()
	r.logs = j.verdicts.DroppedKeys != nil
	r.winners, r.arena = r.winners[:0], r.arena[:0]
	r.copies, r.losers = r.copies[:0], r.losers[:0]
	r.deletes, r.ghosts = r.deletes[:0], r.ghosts[:0]
	r.pruneAt = minLosers
	r.counts = verdict.Counts{}
	r.out.Begin(j.verdicts, cpu.Local[spill.Staging](w))
	r.moving.Begin(j.moving)
}

// end frees the tables of a large pass, which the budget no longer covers.
func (r *resolver) end() error {
	err := errors.Join(r.out.End(), r.moving.End())
	r.join, r.segments = nil, nil
	if max(cap(r.arena), r.hashes.Bytes()) > 2*cachedKeyBytes {
		*r = resolver{}
	}
	return err
}

var errNeedsJoin = errors.New("a key repeats or deletes")

// checkDistinct returns errNeedsJoin unless every row is a plain one with a key of
// its own. It looks only at hashes: two that are equal count as a repeat.
func (r *resolver) checkDistinct(lo, hi int) error {
	keys := r.join.request.Keys
	most := int(keys.Size(lo, hi) / keyed.HeaderBytes)
	if most > keyed.MaxHashes {
		return errNeedsJoin
	}
	r.hashes.Reset(most)
	distinct := true
	err := keyed.Each(keys, lo, hi, func(k keyed.Spooled) {
		distinct = distinct && !k.Has(^keyed.Flags(0)) && r.hashes.Add(k.Hash())
	})
	if err == nil && !distinct {
		return errNeedsJoin
	}
	return err
}

// match finds the winner of each key in buckets [lo, hi), and its stored rows.
func (r *resolver) match(lo, hi int) error {
	const typicalEntryBytes = 48
	keys := r.join.request.Keys
	size := int(min(keys.Size(lo, hi), 16*cachedKeyBytes))
	if cap(r.arena) < size {
		r.arena = make([]byte, 0, size+size/4)
		r.winners = make([]winner, 0, size/typicalEntryBytes)
	}
	r.rehash(size / typicalEntryBytes)

	if r.join.request.HasResets {
		if err := keyed.Each(keys, lo, hi, r.addReset); err != nil {
			return err
		}
	}
	if err := keyed.Each(keys, lo, hi, r.addInput); err != nil {
		return err
	}
	r.pruneLosers()
	if err := keyed.Each(r.join.tombstones, lo, hi, r.addTombstone); err != nil {
		return err
	}
	return keyed.Each(r.join.stored, lo, hi, r.addStored)
}

func (r *resolver) rehash(keys int) {
	r.slots = append(r.slots[:0], make([]uint32, 2<<bits.Len(uint(keys)))...)
	mask := uint32(len(r.slots) - 1)
	for i := range r.winners {
		slot := r.winners[i].hash & mask
		for r.slots[slot] != 0 {
			slot = (slot + 1) & mask
		}
		r.slots[slot] = uint32(i + 1)
	}
}

// find returns the key's slot, which holds 0 if the key is new.
func (r *resolver) find(k keyed.Spooled) *uint32 {
	hash, mask := uint32(k.Hash()), uint32(len(r.slots)-1)
	for slot := hash & mask; ; slot = (slot + 1) & mask {
		found := &r.slots[slot]
		if *found == 0 {
			return found
		}
		w := &r.winners[*found-1]
		if w.hash != hash {
			continue
		}
		held := r.keyOf(w)
		if bytes.Equal(held.Key(), k.Key()) && (!r.scoped || held.Partition() == k.Partition()) {
			return found
		}
	}
}

func (r *resolver) keyOf(w *winner) keyed.Spooled { return r.arena[w.at:] }

// keep copies a key to the arena.
func (r *resolver) keep(k keyed.Spooled) (at int) {
	at = len(r.arena)
	r.arena = append(r.arena, k[:k.Size()]...)
	return at
}

// findOrAdd returns the number of a key's winner, which is k if the key is new.
func (r *resolver) findOrAdd(k keyed.Spooled) (number uint32, isNew bool) {
	slot := r.find(k)
	if *slot != 0 {
		return *slot - 1, false
	}
	r.winners = append(r.winners, winner{hash: uint32(k.Hash()), at: r.keep(k), stored: notStored})
	*slot = uint32(len(r.winners))
	if 2*len(r.winners) >= len(r.slots) {
		r.rehash(len(r.winners))
	}
	return uint32(len(r.winners) - 1), true
}

func (r *resolver) addInput(k keyed.Spooled) {
	if k.Has(keyed.Resets) {
		return
	}
	number, isNew := r.findOrAdd(k)
	if k.Has(keyed.Deletes) && len(k.Ordering()) > 0 {
		r.keepGreater(&r.deletesOf(&r.winners[number]).greatest, k)
	}
	if !isNew {
		r.addRepeat(number, k)
	}
}

// addRepeat takes another input row of a winner's key.
func (r *resolver) addRepeat(number uint32, k keyed.Spooled) {
	w := &r.winners[number]
	held := r.keyOf(w)
	if k.Has(keyed.OnlyAlive) {
		return
	}
	if held.Has(keyed.OnlyAlive) {
		w.at = r.keep(k)
		return
	}
	r.counts.Repeated++
	wins := r.compare(k, held) > 0
	switch {
	case r.isWiped(w, k):
	case held.Has(keyed.Resets):
		w.at = r.keep(k)
	case r.masked:
		lost := r.keep(k)
		if wins {
			lost, w.at = w.at, lost
		}
		r.addLoser(loser{number, lost})
	case wins:
		r.overwrite(&w.at, k)
	}
}

// compare orders two input rows: by ordering value, and then by place in the input.
func (r *resolver) compare(a, b keyed.Spooled) int {
	return cmp.Or(ordering.Compare(a.Ordering(), b.Ordering()), r.comparePlaces(a, b))
}

func (r *resolver) comparePlaces(a, b keyed.Spooled) int {
	return cmp.Or(
		cmp.Compare(r.segments[a.Holder()].Rank, r.segments[b.Holder()].Rank),
		cmp.Compare(a.Arrival(), b.Arrival()),
	)
}

func (r *resolver) addStored(k keyed.Spooled) {
	slot, row := *r.find(k), storedRow{k.Holder(), k.Row()}
	if slot == 0 {
		if r.join.request.DeleteMissing && !k.Has(keyed.Deletes) {
			r.counts.Deleted++
			r.out.AddRowlessDrop(row.group, row.row)
			r.rememberDropped(k, row)
		}
		return
	}
	w := &r.winners[slot-1]
	input := r.keyOf(w)
	r.join.verdicts.Groups[row.group].MarkHit()
	if input.Has(keyed.OnlyAlive) {
		return
	}
	if k.Has(keyed.Deletes) {
		r.addGhost(w, k)
		return
	}
	if r.logs && len(k.Ordering()) == 0 && len(input.Ordering()) > 0 { // Spark cannot compare with a null
		r.join.verdicts.Groups[row.group].MarkNeedsBase()
	}
	w.late = w.late || (ordering.IsLate(input.Ordering(), k.Ordering()) && !r.isReset(w))
	if w.stored == notStored || r.prefers(row, w.stored, input.Partition()) {
		w.stored, row = row, w.stored
		if len(r.losers) > 0 {
			w.storedAt = r.keep(k)
		}
	}
	if row != notStored {
		r.copies = append(r.copies, storedCopy{slot - 1, row})
	}
}

// prefers chooses which of two stored copies of a key is replaced: one in the new
// row's partition, or else the first.
func (r *resolver) prefers(a, b storedRow, partition int32) bool {
	aStays := r.join.partitions[a.group] == partition
	bStays := r.join.partitions[b.group] == partition
	if aStays != bStays {
		return aStays
	}
	return cmp.Or(cmp.Compare(a.group, b.group), cmp.Compare(a.row, b.row)) < 0
}
