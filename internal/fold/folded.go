package fold

import (
	"bytes"
	"context"
	"errors"
	"math"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/zeebo/xxh3"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/logfile"
	"github.com/weirlake/weir/internal/hudi/ordering"
	"github.com/weirlake/weir/store"
)

// Folded is the survivors of a slice's logs, numbered from 0. It holds their keys
// and ordering values, and reads their rows on demand. It is safe for concurrent use.
type Folded struct {
	*logs
	survivors []survivor
	text      []byte // their keys and values
	// slots is a hash table. A slot has the low half of a key's hash, and its survivor's number plus one.
	slots []uint64
	// beneath has, for a partial survivor, the rest of its stack.
	beneath map[int32]stack
	blend   ordering.Blend
}

type survivor struct {
	place
	keyAt, orderingAt         int
	keyLength, orderingLength int32
	deleted                   bool
}

// entry is a row or a delete in a log.
type entry struct {
	place
	key      []byte
	ordering ordering.Value
	deleted  bool
}

// Open folds the logs of a slice that has some. The caller closes the result.
func Open(ctx context.Context, st store.Store, slice fileview.Slice, o Options) (*Folded, error) {
	l, err := openLogs(ctx, st, slice, o)
	if err != nil {
		return nil, err
	}
	f, err := l.fold(ctx, o.Keep, math.MaxInt64)
	if err != nil {
		l.Close()
		return nil, err
	}
	l.charge(f.bytes())
	return f, nil
}

var errTooMany = errors.New("the keys do not fit")

// fold folds the entries whose keys are kept. It returns errTooMany if they take more than limit.
func (l *logs) fold(ctx context.Context, keep func(key []byte) bool, limit int64) (*Folded, error) {
	if l.Rule.err != nil {
		return nil, l.Rule.err
	}
	const firstSlots = 1 << 8
	f := &Folded{logs: l, slots: make([]uint64, firstSlots), beneath: map[int32]stack{}}
	return f, l.eachEntry(ctx, keep, func(e entry) error {
		f.add(e)
		if len(f.survivors) > 1 && f.bytes() > limit {
			return errTooMany
		}
		return nil
	})
}

func (f *Folded) bytes() int64 {
	const stackBytes = 64
	survivors := cap(f.survivors) * int(unsafe.Sizeof(survivor{}))
	return int64(survivors + cap(f.text) + 8*len(f.slots) + stackBytes*len(f.beneath))
}

// eachEntry visits the entries whose keys are kept, in order. Each is valid during its call.
func (l *logs) eachEntry(ctx context.Context, keep func(key []byte) bool, visit func(entry) error) error {
	var e entry
	reader := &rowReader{ctx: ctx, mem: memory.DefaultAllocator, want: l.Rule.judged, buffer: l.buffer}
	reader.visit = func(batch arrow.RecordBatch) error {
		rows, err := l.Rule.rowsOf(batch)
		for row := 0; row < int(batch.NumRows()) && err == nil; row++ {
			e.key = rows.key(row)
			if keep == nil || keep(e.key) {
				e.ordering, e.deleted = rows.ordering(e.ordering, row), rows.deleted(row)
				err = visit(e)
			}
			e.row++
		}
		return err
	}
	visitDelete := func(d logfile.Delete) (err error) {
		if keep != nil && !keep(d.Key) {
			return nil
		}
		e.key, e.deleted = d.Key, true
		e.ordering, err = l.Rule.orderingOfDelete(e.ordering, d.Ordering)
		if err != nil {
			return err
		}
		return visit(e)
	}
	for i, b := range l.blocks {
		e.place = place{block: int32(i)}
		if b.Type == logfile.DeleteBlock {
			if err := b.EachDelete(visitDelete); err != nil {
				return b.file.Blame(err)
			}
			continue
		}
		if err := reader.read(b, nil); err != nil {
			return err
		}
		if err := reader.flush(); err != nil {
			return b.file.Blame(err)
		}
	}
	return nil
}

func (f *Folded) add(e entry) {
	hash := uint32(xxh3.Hash(e.key))
	slot, i := f.search(e.key, hash)
	if i < 0 {
		f.slots[slot] = uint64(hash)<<32 | uint64(len(f.survivors)+1)
		f.survivors = append(f.survivors, survivor{keyAt: len(f.text), keyLength: int32(len(e.key))})
		f.text = append(f.text, e.key...)
		f.replace(len(f.survivors)-1, e)
		if 2*len(f.survivors) > len(f.slots) {
			f.grow()
		}
		return
	}
	old := f.survivors[i]
	stillDeleted := e.deleted && old.deleted && old.orderingLength == 0
	wins := !stillDeleted && !ordering.IsLate(e.ordering, f.Ordering(i))
	bothRows := !e.deleted && !old.deleted
	switch {
	case wins && bothRows && f.blocks[e.block].partial():
		f.beneath[int32(i)] = f.useful(append(stack{e.place}, f.stackOf(i)...))[1:]
		if len(e.ordering) == 0 {
			e.ordering = f.Ordering(i)
		}
		f.replace(i, e)
	case wins:
		delete(f.beneath, int32(i))
		f.replace(i, e)
	case bothRows && f.blocks[old.block].partial():
		f.beneath[int32(i)] = f.useful(append(f.stackOf(i), e.place))[1:]
	}
}

func (f *Folded) replace(i int, e entry) {
	s := &f.survivors[i]
	if len(e.ordering) > int(s.orderingLength) {
		s.orderingAt = len(f.text)
		f.text = append(f.text, e.ordering...)
	} else {
		copy(f.text[s.orderingAt:], e.ordering)
	}
	s.place, s.orderingLength, s.deleted = e.place, int32(len(e.ordering)), e.deleted
}

func (f *Folded) stackOf(i int) stack {
	return append(stack{f.survivors[i].place}, f.beneath[int32(i)]...)
}

// useful drops, in place, the rows of a stack that give no column.
func (f *Folded) useful(s stack) stack {
	top, kept := f.blocks[s[0].block], s[:1]
	f.blend.Start(top.lacks, top.partial())
	for _, p := range s[1:] {
		if b := f.blocks[p.block]; f.blend.Takes(b.lacks, b.partial()) {
			kept = append(kept, p)
		}
	}
	return kept
}

// search returns a key's survivor or, with -1, the free slot for it.
func (f *Folded) search(key []byte, hash uint32) (slot uint32, i int) {
	mask := uint32(len(f.slots) - 1)
	for slot = hash & mask; f.slots[slot] != 0; slot = (slot + 1) & mask {
		i := int(uint32(f.slots[slot])) - 1
		if uint32(f.slots[slot]>>32) == hash && bytes.Equal(f.Key(i), key) {
			return slot, i
		}
	}
	return slot, -1
}

func (f *Folded) grow() {
	old := f.slots
	f.slots = make([]uint64, 2*len(old))
	mask := uint32(len(f.slots) - 1)
	for _, taken := range old {
		if taken == 0 {
			continue
		}
		slot := uint32(taken>>32) & mask
		for f.slots[slot] != 0 {
			slot = (slot + 1) & mask
		}
		f.slots[slot] = taken
	}
}

// Len is the number of survivors.
func (f *Folded) Len() int { return len(f.survivors) }

// Find returns the survivor of a record key.
func (f *Folded) Find(key []byte) (i int, ok bool) {
	_, i = f.search(key, uint32(xxh3.Hash(key)))
	return i, i >= 0
}

// Key returns a survivor's record key, which must not be changed.
func (f *Folded) Key(i int) []byte {
	s := &f.survivors[i]
	return f.text[s.keyAt:][:s.keyLength:s.keyLength]
}

// Ordering returns a survivor's value, which must not be changed. An unconditional delete has none.
func (f *Folded) Ordering(i int) ordering.Value {
	s := &f.survivors[i]
	return f.text[s.orderingAt:][:s.orderingLength:s.orderingLength]
}

// Deleted reports whether a survivor is a delete.
func (f *Folded) Deleted(i int) bool { return f.survivors[i].deleted }

// Beats reports whether a survivor replaces or deletes the base row, which has an ordering value.
func (f *Folded) Beats(i int, base ordering.Value) bool { return !ordering.IsLate(f.Ordering(i), base) }

// Keeps reports whether a survivor is partial, and leaves a column as the base row has it.
func (f *Folded) Keeps(i int, column string) bool {
	return f.blocks[f.survivors[i].block].partial() && f.supplier(f.stackOf(i), f.columnNumber(column)) < 0
}

// Rows returns the rows of survivors that are no deletes, in the order given and in the
// canonical schema want. A column that a row Keeps is null. The caller releases the batch.
func (f *Folded) Rows(
	ctx context.Context, mem memory.Allocator, want *arrow.Schema, survivors []int32,
) (arrow.RecordBatch, error) {
	stacks := make([]stack, len(survivors))
	tops := make(stack, len(survivors))
	for k, i := range survivors {
		tops[k] = f.survivors[i].place
		stacks[k] = append(tops[k:k+1:k+1], f.beneath[i]...)
	}
	return f.assemble(ctx, mem, want, stacks)
}
