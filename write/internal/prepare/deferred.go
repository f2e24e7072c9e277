package prepare

import (
	"context"
	"encoding/binary"
	"errors"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/write/internal/keyed"
	"github.com/weirlake/weir/write/internal/layout"
	"github.com/weirlake/weir/write/internal/segment"
	"github.com/weirlake/weir/write/internal/work"
)

const (
	hashBytes = 8
	// cachedHashBytes are checked at once if they are in memory, so that their set stays in the processor's cache.
	cachedHashBytes = 64 << 10
	// A set has up to four slots for each hash, and is on the heap.
	setBytesPerHashByte = 8
)

// deferredKeys stands in for the keys of a load into an empty table, which only has
// to show that no key repeats. Hashes do that in a ninth of the bytes of a UUID's
// entry. If keys are needed after all, they are read from the held rows.
type deferredKeys struct {
	hashes *spill.Spool

	mu       sync.Mutex
	segments []deferredSegment
	// err lasts, because a failure leaves only some of the keys spooled.
	err error
}

type deferredSegment struct {
	*segment.Segment
	stream  *stream
	arrival []int32 // by place; nil if the rows were not regrouped
}

// mayDefer is false for mixed partitions once rows spill, as each row's would stay in memory.
func (j *segmentJob) mayDefer() bool {
	return j.in.deferred != nil && (j.seg.OnePartition || !j.in.Rows.Full())
}

// deferKeys spools only the hashes of some plain rows.
func (j *segmentJob) deferKeys(k *Keyed, staging *spill.Staging) error {
	d, hasher := j.in.deferred, j.in.Hasher
	staging.Begin(d.hashes)
	for row := range j.seg.Rows {
		hash := hasher.Bare(k.Key(row))
		if hasher.Scoped {
			hash += hasher.Scope(j.partitionOf(row))
		}
		binary.LittleEndian.PutUint64(staging.Add(keyed.BucketOf(hash), hashBytes), hash)
	}
	if err := staging.End(); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.segments = append(d.segments, deferredSegment{j.seg, j.stream, j.regrouping.rowAt})
	return nil
}

var errRepeat = errors.New("a hash repeats")

// SurelyDistinct reports whether all keys were deferred, and no two have one hash.
// Every row is then a plain one, whose segment knows its partition.
func (in *Input) SurelyDistinct(ctx context.Context) (bool, error) {
	if in.deferred == nil || len(in.deferred.segments) < len(in.Rows.ByID) {
		return false, nil
	}
	hashes := in.deferred.hashes
	// Each pass over a spilled spool reads a little of every block, so those are few.
	passes := keyed.Passes(hashes, max(cachedHashBytes, min(hashes.FileBytes()/1024, in.env.Budget.Total()/256)))
	err := work.ForEach(ctx, len(passes)-1, in.env.Lane.Workers(), func(ctx context.Context, i int) error {
		lo, hi := passes[i], passes[i+1]
		if hashes.Size(lo, hi) > hashBytes*keyed.MaxHashes {
			return errRepeat
		}
		return in.env.Reserved(ctx, setBytesPerHashByte*hashes.Size(lo, hi), func() error {
			return in.env.Lane.Do(ctx, cpu.Urgent, func(w *cpu.Worker) error {
				return findRepeat(cpu.Local[keyed.HashSet](w), hashes, lo, hi)
			})
		})
	})
	if errors.Is(err, errRepeat) {
		return false, nil
	}
	return err == nil, err
}

// findRepeat returns errRepeat if buckets [lo, hi) have a hash twice.
func findRepeat(set *keyed.HashSet, hashes *spill.Spool, lo, hi int) error {
	set.Reset(2 * int(hashes.Size(lo, hi)/hashBytes))
	distinct := true
	err := hashes.Each(lo, hi, func(entries []byte) {
		for ; distinct && len(entries) >= hashBytes; entries = entries[hashBytes:] {
			distinct = set.Add(binary.LittleEndian.Uint64(entries))
		}
	})
	if set.Bytes() > setBytesPerHashByte*cachedHashBytes {
		*set = keyed.HashSet{} // the budget no longer covers it
	}
	if err == nil && !distinct {
		return errRepeat
	}
	return err
}

// SpoolDeferred completes Keys. It may be called again, but not by two goroutines at once.
func (in *Input) SpoolDeferred(ctx context.Context) error {
	d := in.deferred
	if d == nil {
		return nil
	}
	if len(d.segments) == 0 {
		return d.err
	}
	segments := d.segments
	d.segments = nil
	d.hashes.Close()
	d.err = work.ForEach(ctx, len(segments), in.env.Lane.Workers(), func(ctx context.Context, i int) error {
		seg := segments[i]
		return in.env.Reserved(ctx, seg.Batch.LoadBytes(), func() error {
			return in.env.Lane.Do(ctx, cpu.Urgent, func(w *cpu.Worker) error {
				held, err := spill.Load([]*spill.Batch{seg.Batch})
				if err != nil {
					return err
				}
				defer spill.Release(held)
				return in.spoolHeld(w, seg, held[0])
			})
		})
	})
	return d.err
}

// spoolHeld spools the keys of a deferred segment's rows.
func (in *Input) spoolHeld(w *cpu.Worker, seg deferredSegment, held arrow.RecordBatch) error {
	local := scratchOf(w, seg.stream)
	k := &Keyed{Batch: held, values: local.vectors}
	k.setKeys(held.Column(in.Rows.Layout.ColumnOf[layout.RecordKey]).(*array.String))
	if err := seg.stream.readOrdering(k, seg.FirstRow); err != nil {
		return err
	}
	staging := cpu.Local[spill.Staging](w).Begin(in.Keys)
	for place := range seg.Rows {
		local.ordering = k.AppendOrdering(local.ordering[:0], place)
		e := keyed.Entry{
			Holder: seg.ID, Row: int32(place), Arrival: uint16(place), Partition: seg.PartitionOf(place),
			Key: k.Key(place), Ordering: local.ordering,
		}
		if seg.arrival != nil {
			e.Arrival = uint16(seg.arrival[place])
		}
		e.Hash = in.Hasher.Hash(e.Key, e.Partition)
		e.AddTo(staging)
	}
	return staging.End()
}
