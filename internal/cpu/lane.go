package cpu

import (
	"context"
	"sync"
	"time"
)

// Lane submits the jobs of one task to a queue, and measures how long they ran.
type Lane struct {
	queue *Queue

	mu      sync.Mutex
	running int
	changed time.Time
	use     Use
}

// Use is the time that a lane's jobs ran.
type Use struct {
	// Active is the time during which at least one of them ran.
	Active time.Duration
	// Work is their run times, summed.
	Work time.Duration
}

// Open returns a new lane, which the caller closes.
func (q *Queue) Open() *Lane {
	q.countLanes(+1)
	return &Lane{queue: q}
}

// Close ends the lane.
func (l *Lane) Close() { l.queue.countLanes(-1) }

// Workers returns the number of jobs that can run at once.
func (l *Lane) Workers() int { return l.queue.size }

// NextRound returns a round later than all that the queue's lanes have had.
func (l *Lane) NextRound() int64 { return l.queue.rounds.Add(1) }

func (q *Queue) countLanes(sign int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	wasIdle := q.lanes == 0
	q.lanes += sign
	if (wasIdle || q.lanes == 0) && q.OnUse != nil {
		q.OnUse(sign)
	}
}

// Do waits for a worker and runs the job on it.
func (l *Lane) Do(ctx context.Context, p Priority, job Job) (err error) {
	l.queue.run(p, func(w *Worker) {
		l.count(+1)
		err = job.run(ctx, w)
		l.count(-1)
	})
	return err
}

// Use reports the lane's times so far.
func (l *Lane) Use() Use { return l.count(0) }

func (l *Lane) count(change int) Use {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if l.running > 0 {
		l.use.Active += now.Sub(l.changed)
		l.use.Work += now.Sub(l.changed) * time.Duration(l.running)
	}
	l.running += change
	l.changed = now
	return l.use
}
