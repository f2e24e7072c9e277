package spill

import (
	"fmt"
	"slices"
	"sync"

	"github.com/weirlake/weir/memory"
)

const (
	// blockBytes is how much a Staging gathers before it is full.
	blockBytes = 1 << 20
	// endsShare is the part of the budget in which spilled blocks keep their
	// bucket tables, which spares a read each time.
	endsShare = 32
)

// Spool sorts entries into numbered buckets. Within a bucket they are in no
// set order. All writes must end before the first read.
type Spool struct {
	budget *memory.Budget
	file   *File

	mu             sync.Mutex
	blocks         []block
	sizes          []int64 // of each bucket
	held, endBytes int64
}

// NewSpool returns an empty spool. Without a file it overdraws the budget
// rather than spill.
func NewSpool(budget *memory.Budget, file *File) *Spool {
	return &Spool{budget: budget, file: file}
}

// Staging gathers one goroutine's entries for a spool.
type Staging struct {
	spool   *Spool
	data    []byte
	entries []bucketEnd
	next    []int32
	err     error
}

// Begin points the staging, emptied, at a spool.
func (s *Staging) Begin(spool *Spool) *Staging {
	s.spool, s.err = spool, nil
	s.data, s.entries = s.data[:0], s.entries[:0]
	return s
}

// Add returns room for an entry, valid until the next call.
func (s *Staging) Add(bucket, size int) []byte {
	if len(s.data)+size > blockBytes {
		s.flush()
	}
	start := len(s.data)
	if start+size > cap(s.data) {
		s.data = append(make([]byte, 0, max(start+size, min(8*start, blockBytes))), s.data...)
	}
	s.data = s.data[:start+size]
	s.entries = append(s.entries, bucketEnd{int32(bucket), int32(len(s.data))})
	return s.data[start:]
}

// End hands over the last entries, and reports any failure since Begin.
func (s *Staging) End() error {
	s.flush()
	s.spool = nil
	return s.err
}

func (s *Staging) flush() {
	if len(s.entries) > 0 && s.err == nil {
		s.err = s.spool.add(s.sort())
	}
	s.data, s.entries = s.data[:0], s.entries[:0]
}

func (s *Staging) sort() block {
	s.next = s.next[:0]
	var start, used int32
	for _, e := range s.entries {
		if missing := int(e.bucket) + 1 - len(s.next); missing > 0 {
			s.next = append(s.next, make([]int32, missing)...)
		}
		if s.next[e.bucket] == 0 {
			used++
		}
		s.next[e.bucket] += e.end - start
		start = e.end
	}
	b := block{data: memory.Alloc(len(s.data)), ends: make([]bucketEnd, 0, used)}
	start = 0
	for bucket, size := range s.next {
		if size > 0 {
			s.next[bucket] = start
			start += size
			b.ends = append(b.ends, bucketEnd{int32(bucket), start})
		}
	}
	start = 0
	for _, e := range s.entries {
		s.next[e.bucket] += int32(copy(b.data[s.next[e.bucket]:], s.data[start:e.end]))
		start = e.end
	}
	return b
}

func (s *Spool) add(b block) (err error) {
	size, endBytes := int64(cap(b.data)), 2*8*int64(len(b.ends)) // ends are on the heap, so double
	s.mu.Lock()
	if missing := int(b.ends[len(b.ends)-1].bucket) + 1 - len(s.sizes); missing > 0 {
		s.sizes = append(s.sizes, make([]int64, missing)...)
	}
	var start int32
	for _, e := range b.ends {
		s.sizes[e.bucket] += int64(e.end - start)
		start = e.end
	}
	s.endBytes += endBytes
	keepEnds := s.endBytes <= s.budget.Total()/endsShare
	s.mu.Unlock()

	charge := size + endBytes
	switch {
	case s.file == nil:
		s.budget.Hold(memory.Index, charge)
	case !s.budget.TryHold(memory.Index, charge):
		err = b.spill(s.file, keepEnds)
		charge = 2 * 8 * int64(len(b.ends))
		s.budget.Hold(memory.Index, charge)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held += charge
	s.blocks = append(s.blocks, b)
	return err
}

// FileBytes is the size of the file that the spool spills to, which others may share.
func (s *Spool) FileBytes() int64 { return s.file.Size() }

// Size is the bytes in buckets [lo, hi).
func (s *Spool) Size(lo, hi int) (bytes int64) {
	for _, size := range s.sizes[min(lo, len(s.sizes)):min(hi, len(s.sizes))] {
		bytes += size
	}
	return bytes
}

// Each passes the entries of buckets [lo, hi) to visit, some at a time. The
// bytes are valid during the call.
func (s *Spool) Each(lo, hi int, visit func(entries []byte)) error {
	var buf []byte
	for i := range s.blocks {
		b := &s.blocks[i]
		start, end, err := b.locate(s.file, lo, hi)
		switch {
		case err != nil:
			return fmt.Errorf("reading spilled keys: %w", err)
		case start == end:
		case b.data != nil:
			visit(b.data[start:end])
		default:
			buf = slices.Grow(buf[:0], end-start)[:end-start]
			if _, err := s.file.reader(b.spilled).ReadAt(buf, int64(start)); err != nil {
				return fmt.Errorf("reading spilled keys: %w", err)
			}
			visit(buf)
		}
	}
	return nil
}

// Close frees the entries. It may be called again.
func (s *Spool) Close() {
	for _, b := range s.blocks {
		memory.Free(b.data)
	}
	s.budget.Drop(memory.Index, s.held)
	s.blocks, s.held = nil, 0
}
