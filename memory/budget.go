// Package memory keeps writes and scans inside a byte budget.
package memory

import (
	"context"
	"slices"
	"sync"
	"time"
)

// Purpose says what held bytes are for.
type Purpose int

// The purposes of memory that is held outside tasks.
const (
	Input Purpose = iota // rows waiting to be merged
	Index                // keys, stored and new, and the decisions made about them
	Scan                 // batches read ahead
	Cache                // footers and key fingerprints kept between commits
	Codec                // the encode workers' state
	purposes
)

// Budget is a byte semaphore that any number of tables and calls can share.
//
// Two rules rule out deadlock. A task reserves once and never waits again
// while it holds bytes, and one task is always admitted. Everything else holds
// at most half the budget, and spills or evicts instead of waiting.
type Budget struct {
	total int64

	mu       sync.Mutex
	tasks    int
	reserved int64
	held     [purposes]int64
	heldSum  int64
	peak     int64
	waited   time.Duration
	waiters  []*waiter // first come, first served
}

type waiter struct {
	bytes    int64
	admitted chan struct{}
}

// Usage is a budget's state at one moment, in bytes.
type Usage struct {
	Total                                   int64
	Tasks, Input, Index, Scan, Cache, Codec int64
	// Peak is the most that was ever charged at once.
	Peak int64
	// Waited is the time that tasks have spent waiting for room, summed.
	Waited time.Duration
}

// NewBudget returns a budget of the given size. With too little for two tasks
// it runs one at a time.
func NewBudget(bytes int64) *Budget { return &Budget{total: max(bytes, 0)} }

// Total returns the budget's size.
func (b *Budget) Total() int64 { return b.total }

// Usage reports what is charged now, by purpose.
func (b *Budget) Usage() Usage {
	b.mu.Lock()
	defer b.mu.Unlock()
	return Usage{
		Total: b.total, Tasks: b.reserved, Peak: b.peak, Waited: b.waited,
		Input: b.held[Input], Index: b.held[Index], Scan: b.held[Scan], Cache: b.held[Cache], Codec: b.held[Codec],
	}
}

// Reserve waits until a task of the given footprint fits, or no other task
// runs. The caller must not reserve again before it calls release.
func (b *Budget) Reserve(ctx context.Context, bytes int64) (release func(), err error) {
	w := &waiter{bytes: bytes, admitted: make(chan struct{})}
	release = sync.OnceFunc(func() { b.update(func() { b.leave(w) }) })
	b.update(func() { b.waiters = append(b.waiters, w) })
	select {
	case <-w.admitted:
		return release, nil
	default:
	}

	start := time.Now()
	defer b.update(func() { b.waited += time.Since(start) })
	select {
	case <-w.admitted:
		return release, nil
	case <-ctx.Done():
		release()
		return nil, context.Cause(ctx)
	}
}

// TryHold charges bytes if there is room, and never waits.
func (b *Budget) TryHold(p Purpose, bytes int64) (ok bool) {
	b.update(func() {
		ok = b.heldSum+bytes <= b.total/2 && b.fits(bytes)
		if ok {
			b.hold(p, bytes)
		}
	})
	return ok
}

// Hold charges bytes that are already in use, even past the budget.
func (b *Budget) Hold(p Purpose, bytes int64) { b.update(func() { b.hold(p, bytes) }) }

// Drop returns bytes charged by TryHold or Hold.
func (b *Budget) Drop(p Purpose, bytes int64) { b.Hold(p, -bytes) }

// update applies a change, then admits the tasks that it made room for.
func (b *Budget) update(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
	for len(b.waiters) > 0 && (b.tasks == 0 || b.fits(b.waiters[0].bytes)) {
		w := b.waiters[0]
		b.waiters = b.waiters[1:]
		b.tasks++
		b.reserved += w.bytes
		close(w.admitted)
	}
	b.peak = max(b.peak, b.reserved+b.heldSum)
}

func (b *Budget) fits(bytes int64) bool { return b.reserved+b.heldSum+bytes <= b.total }

func (b *Budget) hold(p Purpose, bytes int64) {
	b.held[p] += bytes
	b.heldSum += bytes
}

func (b *Budget) leave(w *waiter) {
	if i := slices.Index(b.waiters, w); i >= 0 {
		b.waiters = slices.Delete(b.waiters, i, i+1)
		return
	}
	b.tasks--
	b.reserved -= w.bytes
}
