package write

import (
	"bytes"
	"cmp"
	"context"
	"math/bits"
	"sync"

	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/internal/spill"
)

// verdict is one effect of an input row: it is inserted into a partition, or
// it replaces or drops a stored row. A row without a verdict changes nothing.
type verdict struct {
	row  int32
	kind verdictKind
	// target is the partition of an insert, or else the old file.
	target, oldRow int32
}

type verdictKind = int32

const (
	insertRow verdictKind = iota + 1
	replaceRow
	dropRow
)

// cachedKeyBytes of keys are resolved at once if they are few, so that their
// table stays in the processor's cache.
const cachedKeyBytes = 512 << 10

// resolve joins the input's keys with the stored ones, some buckets at a time.
func (l *Located) resolve(ctx context.Context, stored *spill.Spool) error {
	// Each pass over a spilled spool reads a little of every block, so a large
	// input gets no more passes than the budget forces.
	passBytes := max(cachedKeyBytes, min(l.file.Size()/256, l.Budget.Total()/64))
	var starts []int
	for bucket, bytes := 0, passBytes; bucket < keyBuckets; bucket++ {
		if bytes >= passBytes {
			starts, bytes = append(starts, bucket), 0
		}
		bytes += l.keys.Size(bucket, bucket+1)
	}
	starts = append(starts, keyBuckets)

	var counting sync.Mutex
	return forEach(ctx, len(starts)-1, l.Queue.Workers(), func(ctx context.Context, i int) error {
		lo, hi := starts[i], starts[i+1]
		return l.reserved(ctx, l.meter, 4*l.keys.Size(lo, hi), func() error {
			return l.lane.Do(ctx, urgent, func(w *cpu.Worker) error {
				counts, err := cpu.Local[resolver](w).run(l, stored, lo, hi, &keyScratchOf(w, l.layout).staging)
				counting.Lock()
				defer counting.Unlock()
				l.Counts = Counts{l.Inserted + counts.Inserted, l.Updated + counts.Updated, l.Deleted + counts.Deleted, l.Late + counts.Late}
				return err
			})
		})
	})
}

// resolver is a hash table of the winning input row of each key.
type resolver struct {
	*Located
	slots   []uint32 // index of a winner + 1
	winners []winner
	arena   []byte // the winners' spooled keys
	// copies are the stored rows beyond the first that have a winner's key.
	// Plain inserts leave them.
	copies []storedCopy
}

type winner struct {
	hash   uint32
	late   bool
	at     int // in the arena
	stored storedRow
}

type storedRow struct{ file, row int32 }

var notStored = storedRow{file: -1}

type storedCopy struct {
	winner uint32
	storedRow
}

func (r *resolver) run(l *Located, stored *spill.Spool, lo, hi int, out *spill.Staging) (Counts, error) {
	r.Located, r.winners, r.arena, r.copies = l, r.winners[:0], r.arena[:0], r.copies[:0]
	defer func() {
		if r.Located = nil; cap(r.arena) > 2*cachedKeyBytes {
			*r = resolver{}
		}
	}()
	const typicalEntryBytes = 48
	size := int(min(l.keys.Size(lo, hi), 16*cachedKeyBytes))
	if cap(r.arena) < size {
		r.arena, r.winners = make([]byte, 0, size+size/4), make([]winner, 0, size/typicalEntryBytes)
	}
	r.rehash(size / typicalEntryBytes)

	if err := eachKey(l.keys, lo, hi, r.addInput); err != nil {
		return Counts{}, err
	}
	if err := eachKey(stored, lo, hi, r.addStored); err != nil {
		return Counts{}, err
	}
	counts := r.decide(out.Begin(l.verdicts))
	return counts, out.End()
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
func (r *resolver) find(k spooledKey) *uint32 {
	hash, mask := uint32(k.hash()), uint32(len(r.slots)-1)
	for slot := hash & mask; ; slot = (slot + 1) & mask {
		found := &r.slots[slot]
		if *found == 0 {
			return found
		}
		if w := &r.winners[*found-1]; w.hash == hash {
			if held := r.keyOf(w); bytes.Equal(held.key(), k.key()) && (!r.scoped || held.partition() == k.partition()) {
				return found
			}
		}
	}
}

func (r *resolver) keyOf(w *winner) spooledKey { return r.arena[w.at:] }

func (r *resolver) addInput(k spooledKey) {
	slot := r.find(k)
	if *slot == 0 {
		r.winners = append(r.winners, winner{hash: uint32(k.hash()), at: len(r.arena), stored: notStored})
		r.arena = append(r.arena, k...)
		if *slot = uint32(len(r.winners)); 2*len(r.winners) >= len(r.slots) {
			r.rehash(len(r.winners))
		}
		return
	}
	w := &r.winners[*slot-1]
	switch held := r.keyOf(w); {
	case !r.beats(k, held):
	case len(k) <= held.size():
		copy(held, k)
	default:
		w.at, r.arena = len(r.arena), append(r.arena, k...)
	}
}

// beats compares two input rows: by ordering value, and then by place.
func (r *resolver) beats(a, b spooledKey) bool {
	order := bytes.Compare(a.ordering(), b.ordering())
	if len(a.ordering()) == 0 || len(b.ordering()) == 0 {
		order = -order // a delete by key alone always deletes
	}
	return cmp.Or(order, cmp.Compare(r.segments[a.holder()].rank, r.segments[b.holder()].rank), cmp.Compare(a.row(), b.row())) > 0
}

func (r *resolver) addStored(k spooledKey) {
	slot := *r.find(k)
	if slot == 0 {
		return
	}
	w := &r.winners[slot-1]
	input, row := r.keyOf(w), storedRow{k.holder(), k.row()}
	r.files[row.file].hit.Store(true)
	w.late = w.late || len(input.ordering()) > 0 && bytes.Compare(input.ordering(), k.ordering()) < 0
	if w.stored == notStored {
		w.stored = row
		return
	}
	if r.prefers(row, w.stored, input.partition()) {
		w.stored, row = row, w.stored
	}
	r.copies = append(r.copies, storedCopy{slot - 1, row})
}

// prefers chooses which of two stored copies of a key is replaced.
func (r *resolver) prefers(a, b storedRow, partition int32) bool {
	if stays := r.files[a.file].partition == partition; stays != (r.files[b.file].partition == partition) {
		return stays
	}
	return cmp.Or(cmp.Compare(a.file, b.file), cmp.Compare(a.row, b.row)) < 0
}

func (r *resolver) decide(out *spill.Staging) (counts Counts) {
	for i := range r.winners {
		w := &r.winners[i]
		k := r.keyOf(w)
		switch {
		case w.late:
			counts.Late++
		case w.stored == notStored && k.deletes():
		case w.stored == notStored:
			counts.Inserted++
			r.insert(out, k)
		case k.deletes():
			counts.Deleted++
			r.edit(out, k, dropRow, w.stored)
		case r.files[w.stored.file].partition == k.partition():
			counts.Updated++
			r.edit(out, k, replaceRow, w.stored)
		default: // the row moves
			counts.Updated++
			r.edit(out, k, dropRow, w.stored)
			r.insert(out, k)
		}
	}
	for _, c := range r.copies {
		if w := &r.winners[c.winner]; !w.late {
			counts.Deleted++
			r.edit(out, r.keyOf(w), dropRow, c.storedRow)
		}
	}
	return counts
}

func (r *resolver) insert(out *spill.Staging, k spooledKey) {
	record{k.row(), insertRow, k.partition()}.addTo(out, int(k.holder()))
}

func (r *resolver) edit(out *spill.Staging, k spooledKey, kind verdictKind, old storedRow) {
	file := r.files[old.file]
	file.edited.Store(true)
	if kind == replaceRow {
		file.incoming()[old.row/growthRows].Add(r.segments[k.holder()].rowBytes())
	}
	record{k.row(), kind, old.file, old.row}.addTo(out, int(k.holder()))
}

// eachVerdict visits the verdicts on a segment's rows, in no set order.
func (l *Located) eachVerdict(seg *segment, visit func(verdict)) error {
	if l.operation != Insert {
		return eachRecord(l.verdicts, int(seg.id), func(r record) { visit(verdict{r[0], r[1], r[2], r[3]}) })
	}
	for row := range seg.rows {
		visit(verdict{row: int32(row), kind: insertRow, target: seg.partitionOf(row)})
	}
	return nil
}
