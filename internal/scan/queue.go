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
	// anyOrder lets outputs overtake once the queue has been full, so that tasks need not wait.
	anyOrder bool

	mu      sync.Mutex
	changed sync.Cond
	held    int64
	outputs []*output // in the order of delivery
	active  int       // outputs still being filled
	ended   bool      // no output follows
	filled  bool      // a task has had to wait for room
	err     error     // what follows the last output
	stopped error
}

// output holds the batches of one row group.
type output struct {
	batches []charged
	done    bool
	err     error
}

func (out *output) ready() bool { return len(out.batches) > 0 || out.done }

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
func (q *queue) open(tasks int, ample, least int64) (_ *output, bytes int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for ; q.stopped == nil; q.changed.Wait() {
		switch {
		case q.active < tasks && len(q.outputs) < maxOutputs*tasks && q.hold(ample, false):
			bytes = ample
		case len(q.outputs) == 0 && q.hold(least, true):
			bytes = least
		default:
			continue
		}
		q.outputs = append(q.outputs, new(output))
		q.active++
		return q.outputs[len(q.outputs)-1], bytes
	}
	return nil, 0
}

// maxOutputs, per task, bounds the finished row groups that wait with few or no rows.
const maxOutputs = 4

// push takes over a batch once there is room for it. It is false if stopped.
func (q *queue) push(out *output, b arrow.RecordBatch) bool {
	bytes := arrowutil.BatchBytes(b, 0, int(b.NumRows()))
	q.mu.Lock()
	defer q.mu.Unlock()
	for ; q.stopped == nil; q.changed.Wait() {
		if q.hold(bytes, out == q.outputs[0] && len(out.batches) == 0) {
			out.batches = append(out.batches, charged{b, bytes})
			q.changed.Broadcast()
			return true
		}
		q.filled = true
	}
	b.Release()
	return false
}

func (q *queue) finish(out *output, bytes int64, err error) {
	q.update(func() {
		out.done = true
		out.err = err
		q.active--
		q.release(bytes)
	})
}

func (q *queue) end(err error) {
	q.update(func() {
		q.ended = true
		q.err = err
	})
}

func (q *queue) stop(err error) { q.update(func() { q.stopped = err }) }

// pop returns the next batch, or nil at the end or on an error.
func (q *queue) pop() (arrow.RecordBatch, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.stopped == nil {
		if len(q.outputs) == 0 && q.ended {
			return nil, q.err
		}
		if q.anyOrder && q.filled {
			if i := slices.IndexFunc(q.outputs, (*output).ready); i > 0 {
				q.outputs[0], q.outputs[i] = q.outputs[i], q.outputs[0]
			}
		}
		if len(q.outputs) == 0 || !q.outputs[0].ready() {
			q.changed.Wait()
			continue
		}
		q.changed.Broadcast()
		head := q.outputs[0]
		if len(head.batches) > 0 {
			next := head.batches[0]
			head.batches[0] = charged{}
			head.batches = head.batches[1:]
			q.release(next.bytes)
			return next.batch, nil
		}
		if head.err != nil {
			return nil, head.err
		}
		q.outputs = q.outputs[1:]
	}
	return nil, q.stopped
}

// drain frees what was never delivered, once all tasks have ended.
func (q *queue) drain() {
	q.update(func() {
		for _, out := range q.outputs {
			for _, c := range out.batches {
				c.batch.Release()
				q.release(c.bytes)
			}
		}
		q.outputs = nil
	})
}
