package scan

import (
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/memory"
)

// queue puts the batches of concurrent tasks in order and bounds what they hold.
// Work that the consumer is waiting for always goes ahead, overdrawing the budget
// if it must; all else waits for the consumer, never for the budget.
type queue struct {
	budget *memory.Budget
	limit  int64
	// anyOrder lets lanes overtake once the queue has been full, so that tasks need not wait.
	anyOrder bool

	mu      sync.Mutex
	changed sync.Cond
	held    int64
	lanes   []*lane // in the order of delivery
	active  int     // lanes still being filled
	ended   bool    // no lane follows
	filled  bool    // a task has had to wait for room
	err     error   // what follows the last lane
	stopped error
}

// lane is the output of one row group.
type lane struct {
	batches []charged
	done    bool
	err     error
}

func (l *lane) ready() bool { return len(l.batches) > 0 || l.done }

type charged struct {
	batch arrow.RecordBatch
	bytes int64
}

func newQueue(budget *memory.Budget, limit int64, anyOrder bool) *queue {
	q := &queue{budget: budget, limit: limit, anyOrder: anyOrder}
	q.changed.L = &q.mu
	return q
}

// update runs a change under the lock and wakes all who wait.
func (q *queue) update(change func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	change()
	q.changed.Broadcast()
}

// hold charges bytes if there is room or if they are needed. The caller has the lock.
func (q *queue) hold(bytes int64, needed bool) bool {
	if needed {
		q.budget.Hold(memory.Scan, bytes)
	} else if q.held+bytes > q.limit || !q.budget.TryHold(memory.Scan, bytes) {
		return false
	}
	q.held += bytes
	return true
}

// release gives bytes back. The caller has the lock.
func (q *queue) release(bytes int64) {
	q.held -= bytes
	q.budget.Drop(memory.Scan, bytes)
}

func (q *queue) charge(bytes int64, needed bool) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.hold(bytes, needed)
}

func (q *queue) refund(bytes int64) { q.update(func() { q.release(bytes) }) }

// open waits until a task may start, and charges it `ample` bytes or, if it is
// next to be delivered and they are not to be had, `least`. It returns nil if stopped.
func (q *queue) open(tasks int, ample, least int64) (_ *lane, bytes int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for ; q.stopped == nil; q.changed.Wait() {
		switch {
		case q.active < tasks && len(q.lanes) < maxLanes*tasks && q.hold(ample, false):
			bytes = ample
		case len(q.lanes) == 0 && q.hold(least, true):
			bytes = least
		default:
			continue
		}
		q.lanes, q.active = append(q.lanes, new(lane)), q.active+1
		return q.lanes[len(q.lanes)-1], bytes
	}
	return nil, 0
}

// maxLanes, per task, bounds the finished row groups that wait with few or no rows.
const maxLanes = 4

// push takes over a batch once there is room for it. It is false if stopped.
func (q *queue) push(l *lane, b arrow.RecordBatch) bool {
	bytes := arrowutil.BatchBytes(b, 0, int(b.NumRows()))
	q.mu.Lock()
	defer q.mu.Unlock()
	for ; q.stopped == nil; q.changed.Wait() {
		if q.hold(bytes, l == q.lanes[0] && len(l.batches) == 0) {
			l.batches = append(l.batches, charged{b, bytes})
			q.changed.Broadcast()
			return true
		}
		q.filled = true
	}
	b.Release()
	return false
}

func (q *queue) finish(l *lane, bytes int64, err error) {
	q.update(func() {
		l.done, l.err = true, err
		q.active--
		q.release(bytes)
	})
}

func (q *queue) end(err error)  { q.update(func() { q.ended, q.err = true, err }) }
func (q *queue) stop(err error) { q.update(func() { q.stopped = err }) }

// pop returns the next batch, or nil at the end or on an error.
func (q *queue) pop() (arrow.RecordBatch, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.stopped == nil {
		if len(q.lanes) == 0 && q.ended {
			return nil, q.err
		}
		if q.anyOrder && q.filled {
			if i := slices.IndexFunc(q.lanes, (*lane).ready); i > 0 {
				q.lanes[0], q.lanes[i] = q.lanes[i], q.lanes[0]
			}
		}
		if len(q.lanes) == 0 || !q.lanes[0].ready() {
			q.changed.Wait()
			continue
		}
		q.changed.Broadcast()
		head := q.lanes[0]
		if len(head.batches) > 0 {
			next := head.batches[0]
			head.batches[0], head.batches = charged{}, head.batches[1:]
			q.release(next.bytes)
			return next.batch, nil
		}
		if head.err != nil {
			return nil, head.err
		}
		q.lanes = q.lanes[1:]
	}
	return nil, q.stopped
}

// drain frees what was never delivered, once all tasks have ended.
func (q *queue) drain() {
	q.update(func() {
		for _, l := range q.lanes {
			for _, c := range l.batches {
				c.batch.Release()
				q.release(c.bytes)
			}
		}
		q.lanes = nil
	})
}
