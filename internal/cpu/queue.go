// Package cpu shares the cores between the jobs of all tasks.
package cpu

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

// Queue lends a fixed number of workers to jobs. An idle queue has no
// goroutine to stop.
type Queue struct {
	// OnUse, if set, hears +1 when the first lane opens and -1 when the last closes.
	OnUse func(sign int64)

	size   int
	rounds atomic.Int64

	mu      sync.Mutex
	lanes   int64
	idle    []*Worker
	waiting []*waitingJob // most urgent last
}

// Priority orders waiting jobs: the earliest round first, so that results can
// be assembled and freed in order, and within it the heaviest, so that no core
// is left alone with a long job at the end.
type Priority struct {
	Round  int64
	Weight int64
}

// Urgent is the priority of a job that other jobs wait for.
var Urgent Priority

// waitingJob is a job for which no worker was idle.
type waitingJob struct {
	Priority
	do   func(*Worker)
	done chan struct{}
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

// run calls do with a worker, at once if one is idle.
func (q *Queue) run(p Priority, do func(*Worker)) {
	q.mu.Lock()
	if last := len(q.idle) - 1; last >= 0 {
		w := q.idle[last]
		q.idle = q.idle[:last]
		q.mu.Unlock()
		do(w)
		if waiting := q.next(w); waiting != nil {
			go q.drain(w, waiting)
		}
		return
	}
	t := &waitingJob{Priority: p, do: do, done: make(chan struct{})}
	at, _ := slices.BinarySearchFunc(q.waiting, t, func(a, b *waitingJob) int {
		return cmp.Or(cmp.Compare(b.Round, a.Round), cmp.Compare(a.Weight, b.Weight))
	})
	q.waiting = slices.Insert(q.waiting, at, t)
	q.mu.Unlock()
	<-t.done
}

// next takes the most urgent waiting job, or else makes the worker idle.
func (q *Queue) next(w *Worker) *waitingJob {
	q.mu.Lock()
	defer q.mu.Unlock()
	last := len(q.waiting) - 1
	if last < 0 {
		q.idle = append(q.idle, w)
		return nil
	}
	job := q.waiting[last]
	q.waiting[last] = nil
	q.waiting = q.waiting[:last]
	return job
}

// drain runs waiting jobs on one goroutine, because growing a new stack for the
// codec takes longer than a small job.
func (q *Queue) drain(w *Worker, t *waitingJob) {
	for ; t != nil; t = q.next(w) {
		t.do(w)
		close(t.done)
		runtime.Gosched() // the job's owner may have a file to write, or more jobs
	}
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
