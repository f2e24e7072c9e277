// Package pool runs the tasks that write files, and tunes how many run at once.
package pool

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/write/internal/work"
)

// Pool limits the tasks of all writes to one table. Its level carries over from
// one write to the next.
type Pool struct {
	rule rule

	mu      sync.Mutex
	level   level
	running int
	freed   chan struct{} // closed when a task may be able to start
}

// New returns a pool at its minimum. With probing, it also tries more tasks when
// they mostly wait for storage.
func New(minTasks, maxTasks int, probing bool) *Pool {
	return &Pool{rule: rule{maxTasks, probing}, level: level{tasks: minTasks}, freed: make(chan struct{})}
}

// Level is the number of tasks that may run at once now.
func (p *Pool) Level() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.level.tasks
}

// MaxLevel is the highest that the level can rise.
func (p *Pool) MaxLevel() int { return p.rule.max }

// Task runs the i-th task with its jobs on a lane, and reports its amount of work.
type Task func(ctx context.Context, lane *cpu.Lane, i int) (work int64, err error)

// tally sums the finished tasks of a round.
type tally struct {
	tasks   int
	elapsed time.Duration
	use     cpu.Use
	work    int64
}

func (t *tally) add(elapsed time.Duration, use cpu.Use, work int64) {
	t.tasks++
	t.elapsed += elapsed
	t.use.Active += use.Active
	t.use.Work += use.Work
	t.work += work
}

// Run runs n tasks, until one fails, and returns what it measured.
func (p *Pool) Run(ctx context.Context, queue *cpu.Queue, n int, do Task) ([]work.Round, error) {
	var rounds []work.Round
	var sum tally
	finished := 0
	tasks, running := errgroup.WithContext(ctx)
	for i := 0; i < n && p.enter(running); i++ {
		tasks.Go(func() error {
			lane, start := queue.Open(), time.Now()
			defer lane.Close()
			done, err := do(running, lane, i)
			use := lane.Use()

			p.mu.Lock()
			defer p.mu.Unlock()
			sum.add(time.Since(start), use, done)
			finished++
			if err == nil && (sum.tasks >= p.level.tasks || finished == n) {
				rounds = append(rounds, p.endRound(sum, queue.Workers()))
				sum = tally{}
			}
			p.running--
			close(p.freed)
			p.freed = make(chan struct{})
			return err
		})
	}
	if err := tasks.Wait(); err != nil {
		return nil, err
	}
	return rounds, context.Cause(ctx)
}

// enter waits for a task's turn, and fails if the context ends first.
func (p *Pool) enter(ctx context.Context) bool {
	for ctx.Err() == nil {
		p.mu.Lock()
		freed, admitted := p.freed, p.running < p.level.tasks
		if admitted {
			p.running++
		}
		p.mu.Unlock()
		if admitted {
			return true
		}
		select {
		case <-freed:
		case <-ctx.Done():
		}
	}
	return false
}

// endRound takes rates from the tasks' own times (Little's law), which unlike
// the round's length do not depend on when the tasks happened to end.
func (p *Pool) endRound(sum tally, workers int) work.Round {
	seconds, tasks := max(sum.elapsed.Seconds(), 1e-9), float64(p.level.tasks)
	o := observation{
		utilisation: sum.use.Active.Seconds() / seconds,
		full:        sum.tasks >= p.level.tasks,
		workersBusy: tasks * sum.use.Work.Seconds() / seconds / float64(workers),
		throughput:  tasks * float64(sum.work) / seconds,
	}
	round := work.Round{Tasks: p.level.tasks, Utilisation: o.utilisation}
	p.level = p.rule.next(p.level, o)
	return round
}
