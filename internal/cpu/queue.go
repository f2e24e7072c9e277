// Package cpu shares the cores between the jobs of all tasks.
package cpu

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
)

// Queue lends a fixed number of workers to jobs. Jobs run on their callers'
// goroutines, so an idle queue has none to stop.
type Queue struct {
	// OnUse, if set, hears +1 when the first lane opens and -1 when the last closes.
	OnUse func(sign int64)

	size   int
	rounds atomic.Int64

	mu      sync.Mutex
	lanes   int64
	idle    []*Worker
	waiting []*ticket // most urgent last
}

// Priority orders waiting jobs: the earliest round first, so that results can
// be assembled and freed in order, and within it the heaviest, so that no core
// is left alone with a long job at the end.
type Priority struct {
	Round  int64
	Weight int64
}

type ticket struct {
	Priority
	worker chan *Worker
}

// Worker is the right to use one core, with state that is reused between jobs.
type Worker struct {
	locals map[reflect.Type]any
}

// Local returns the worker's own value of type T, zero at first.
func Local[T any](w *Worker) *T {
	key := reflect.TypeFor[T]()
	local, ok := w.locals[key].(*T)
	if !ok {
		local = new(T)
		w.locals[key] = local
	}
	return local
}

// NewQueue returns a queue of the given number of workers.
func NewQueue(workers int) *Queue {
	q := &Queue{size: workers}
	for range workers {
		q.idle = append(q.idle, &Worker{locals: map[reflect.Type]any{}})
	}
	return q
}

// Workers returns the number of jobs that can run at once.
func (q *Queue) Workers() int { return q.size }

// NextRound returns a round later than all before it.
func (q *Queue) NextRound() int64 { return q.rounds.Add(1) }

func (q *Queue) acquire(p Priority) *Worker {
	q.mu.Lock()
	if last := len(q.idle) - 1; last >= 0 {
		w := q.idle[last]
		q.idle = q.idle[:last]
		q.mu.Unlock()
		return w
	}
	t := &ticket{Priority: p, worker: make(chan *Worker, 1)}
	at, _ := slices.BinarySearchFunc(q.waiting, t, func(a, b *ticket) int {
		return cmp.Or(cmp.Compare(b.Round, a.Round), cmp.Compare(a.Weight, b.Weight))
	})
	q.waiting = slices.Insert(q.waiting, at, t)
	q.mu.Unlock()
	return <-t.worker
}

func (q *Queue) release(w *Worker) {
	q.mu.Lock()
	defer q.mu.Unlock()
	last := len(q.waiting) - 1
	if last < 0 {
		q.idle = append(q.idle, w)
		return
	}
	q.waiting[last].worker <- w
	q.waiting = q.waiting[:last]
}

// Job is work for one core. It must not wait for another job.
type Job func(*Worker) error

// run turns a panic into an error: decoders panic on damaged files.
func (job Job) run(ctx context.Context, w *Worker) (err error) {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	defer func() {
		if r := recover(); r != nil {
			clear(w.locals)
			err = fmt.Errorf("malformed data: %v", r)
		}
	}()
	return job(w)
}
