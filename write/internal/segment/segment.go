// Package segment holds the rows of a write, as runs of a few megabytes that are
// each in memory or in a temporary file.
package segment

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/write/internal/layout"
	"github.com/weirlake/weir/write/internal/work"
)

// A segment's limits depend neither on the budget nor on timing, which keeps the
// files the same on every run.
const (
	MaxBytes = 4 << 20
	MaxRows  = 1 << 16 // a spooled key has 16 bits for its row
	// HeldRowBytes is what planning adds to the cost of holding one row.
	HeldRowBytes = 16
)

// Segment is some consecutive rows of one stream.
type Segment struct {
	// ID follows the order of arrival, which differs from run to run. Rank is the
	// segment's place in the concatenation of the streams.
	ID, Rank int32
	Stream   int
	FirstRow int64
	Rows     int

	// Batch is nil if only the keys of the rows matter.
	Batch *spill.Batch
	Sizes Sizes
	// PartitionOf gives a row's partition. It is nil if the rows have several and
	// their spooled keys say which.
	PartitionOf  func(row int) int32
	OnePartition bool
}

// Set is the rows of one call. Its methods that add to it are safe for concurrent use.
type Set struct {
	Layout     *layout.Rows
	Partitions Partitions
	// ByID and InOrder have the same segments. Finish fills in InOrder.
	ByID, InOrder []*Segment
	Rows          int64

	batches *spill.Batches
	mu      sync.Mutex
}

// NewSet returns an empty set that spills to a file. The caller closes it.
func NewSet(env *work.Env, rows *layout.Rows, file *spill.File) *Set {
	return &Set{Layout: rows, batches: spill.NewBatches(env.Budget, file, rows.Schema)}
}

// Add adds a segment, which has no batch yet.
func (s *Set) Add(stream int, firstRow int64, rows int) *Segment {
	s.mu.Lock()
	defer s.mu.Unlock()
	seg := &Segment{ID: int32(len(s.ByID)), Stream: stream, FirstRow: firstRow, Rows: rows}
	s.ByID = append(s.ByID, seg)
	s.Rows += int64(rows)
	return seg
}

// Hold gives a segment its batch, which spills if the budget has no room.
func (s *Set) Hold(seg *Segment, batch arrow.RecordBatch) (err error) {
	seg.Sizes = Measure(batch)
	seg.Batch, err = s.batches.Put(batch, seg.charge())
	return err
}

// HoldInMemory is Hold for a caller that watches Full instead of spilling.
func (s *Set) HoldInMemory(seg *Segment, batch arrow.RecordBatch) {
	seg.Sizes = Measure(batch)
	seg.Batch = s.batches.Keep(batch, seg.charge())
}

// charge counts the batch double, because it is on the garbage-collected heap.
func (s *Segment) charge() int64 { return 2*s.Sizes.Total + HeldRowBytes*int64(s.Rows) }

// Full reports whether the budget has had no room for a batch.
func (s *Set) Full() bool { return s.batches.Full() }

// Spill writes rows of the set's layout to a file that may not live as long as the set.
func (s *Set) Spill(batch arrow.RecordBatch, to *spill.File) (*spill.Batch, error) {
	return s.batches.Spill(batch, to)
}

// Finish puts the segments in order, once all have been added.
func (s *Set) Finish() {
	s.InOrder = slices.SortedFunc(slices.Values(s.ByID), func(a, b *Segment) int {
		return cmp.Or(cmp.Compare(a.Stream, b.Stream), cmp.Compare(a.FirstRow, b.FirstRow))
	})
	for rank, seg := range s.InOrder {
		seg.Rank = int32(rank)
	}
}

// Close releases the batches.
func (s *Set) Close() { s.batches.Close() }

// Load returns the rows of batches, and reads spilled ones in parallel. The caller
// releases them.
func Load(ctx context.Context, lane *cpu.Lane, batches []*spill.Batch) ([]arrow.RecordBatch, error) {
	var shares [][]*spill.Batch
	var start int
	var bytes int64
	for i, batch := range batches {
		bytes += batch.LoadBytes()
		if bytes >= MaxBytes/2 || i == len(batches)-1 {
			shares = append(shares, batches[start:i+1])
			start, bytes = i+1, 0
		}
	}
	loaded := make([][]arrow.RecordBatch, len(shares))
	err := work.RunJobs(ctx, lane, cpu.Urgent, len(shares), func(_ *cpu.Worker, i int) (err error) {
		loaded[i], err = spill.Load(shares[i])
		return err
	})
	all := slices.Concat(loaded...)
	if err != nil {
		spill.Release(all)
		return nil, err
	}
	return all, nil
}
