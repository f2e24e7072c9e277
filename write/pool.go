package write

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weirlake/weir/internal/cpu"
)

// Pool runs merge tasks, and tunes how many run at once. Its level carries
// over from one write to the next.
type Pool struct {
	rule rule

	mu      sync.Mutex
	level   level
	running int
	freed   chan struct{} // closed when a task may be able to start
}

// Round is one measurement of the pool.
type Round struct {
	// Tasks is the most that could run at once.
	Tasks int `json:"tasks"`
	// Utilisation is the share of their time in which their merging and encoding
	// ran, rather than waited for storage, the budget or a core.
	Utilisation float64 `json:"utilisation"`
}

// NewPool returns a pool at its minimum.
func NewPool(minTasks, maxTasks int, probing bool) *Pool {
	return &Pool{rule: rule{maxTasks, probing}, level: level{tasks: minTasks}, freed: make(chan struct{})}
}

// Level is the number of tasks that may run at once now.
func (p *Pool) Level() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.level.tasks
}

// tally sums the finished tasks of a round.
type tally struct {
	tasks   int
	elapsed time.Duration
	cpu.Use
	work int64
}

// run calls do n times, and returns the rounds. do reports its amount of work.
func (p *Pool) run(ctx context.Context, queue *cpu.Queue, n int, do func(context.Context, *cpu.Lane, int) (int64, error)) ([]Round, error) {
	var rounds []Round
	var sum tally
	finished := 0
	tasks, running := errgroup.WithContext(ctx)
	for i := 0; i < n && p.enter(running); i++ {
		tasks.Go(func() error {
			lane, start := queue.Open(), time.Now()
			defer lane.Close()
			work, err := do(running, lane, i)
			use := lane.Use()

			p.mu.Lock()
			defer p.mu.Unlock()
			sum = tally{sum.tasks + 1, sum.elapsed + time.Since(start), cpu.Use{Active: sum.Active + use.Active, Work: sum.Work + use.Work}, sum.work + work}
			if finished++; err == nil && (sum.tasks >= p.level.tasks || finished == n) {
				rounds, sum = append(rounds, p.endRound(sum, queue.Workers())), tally{}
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
func (p *Pool) endRound(sum tally, workers int) Round {
	seconds, tasks := max(sum.elapsed.Seconds(), 1e-9), float64(p.level.tasks)
	o := observation{
		utilisation: sum.Active.Seconds() / seconds,
		full:        sum.tasks >= p.level.tasks,
		workersBusy: tasks * sum.Work.Seconds() / seconds / float64(workers),
		throughput:  tasks * float64(sum.work) / seconds,
	}
	round := Round{Tasks: p.level.tasks, Utilisation: o.utilisation}
	p.level = p.rule.next(p.level, o)
	return round
}
