package pool

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/write/internal/work"
)

func TestTheRule(t *testing.T) {
	waiting := observation{utilisation: 0.3, full: true, workersBusy: 0.3, throughput: 100}
	with := func(change func(*observation)) observation {
		o := waiting
		change(&o)
		return o
	}
	for name, c := range map[string]struct {
		probing bool
		from    level
		seen    observation
		want    int
	}{
		"80% rises by two":        {false, level{tasks: 2}, with(func(o *observation) { o.utilisation = 0.8 }), 4},
		"up to the maximum":       {false, level{tasks: 15}, with(func(o *observation) { o.utilisation = 1 }), 16},
		"below 80% stays":         {false, level{tasks: 2}, with(func(o *observation) { o.utilisation = 0.79 }), 2},
		"idle workers probe":      {true, level{tasks: 2}, waiting, 4},
		"a gain probes on":        {true, level{tasks: 8, before: 80}, waiting, 12},
		"no gain stops":           {true, level{tasks: 8, before: 98}, waiting, 8},
		"busy workers stop":       {true, level{tasks: 2}, with(func(o *observation) { o.workersBusy = 0.95 }), 2},
		"too little work is mute": {true, level{tasks: 2}, with(func(o *observation) { o.full = false }), 2},
	} {
		if got := (rule{max: 16, probing: c.probing}).next(c.from, c.seen); got.tasks != c.want {
			t.Errorf("%s: %d tasks", name, got.tasks)
		}
	}
}

func TestRoundsAndTheLevelCarryOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, queue := New(1, 4, false), cpu.NewQueue(8)
		busy := func(ctx context.Context, lane *cpu.Lane, _ int) (int64, error) {
			time.Sleep(time.Second)
			return 1, lane.Do(ctx, cpu.Urgent, func(*cpu.Worker) error { time.Sleep(9 * time.Second); return nil })
		}
		for _, want := range []string{"[{1 0.9} {3 0.9}]", "[{4 0.9}]"} {
			if rounds, err := pool.Run(t.Context(), queue, 3, busy); err != nil || fmt.Sprint(rounds) != want {
				t.Fatalf("got %v, %v; want %s", rounds, err, want)
			}
		}
	})
}

func TestAFailedTaskEndsTheRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failure := errors.New("disk full")
		var started atomic.Int32
		task := func(ctx context.Context, _ *cpu.Lane, i int) (int64, error) {
			started.Add(1)
			if i == 3 {
				time.Sleep(time.Second)
				return 0, failure
			}
			<-ctx.Done()
			return 0, ctx.Err()
		}
		_, err := New(16, 16, false).Run(t.Context(), cpu.NewQueue(2), 1000, task)
		if !errors.Is(err, failure) || started.Load() > 17 {
			t.Fatalf("%v after %d tasks", err, started.Load())
		}
	})
}

// simulatedStore has a latency for each request and one pipe that all share.
type simulatedStore struct {
	name         string
	latency      time.Duration
	mibPerSecond float64
	// settlesBelow is the level that the pool must stay under, if any.
	settlesBelow int
}

// simulate returns the virtual time of the last of some commits of 64 files.
func (s simulatedStore) simulate(t *testing.T, pool *Pool, cores int) (took time.Duration) {
	var mu sync.Mutex
	var pipeFree time.Time
	transfer := func(mib float64) {
		time.Sleep(s.latency)
		mu.Lock()
		done := time.Now()
		if pipeFree.After(done) {
			done = pipeFree
		}
		done = done.Add(time.Duration(mib / s.mibPerSecond * float64(time.Second)))
		pipeFree = done
		mu.Unlock()
		time.Sleep(time.Until(done))
	}
	queue := cpu.NewQueue(cores)
	for range 4 {
		start := time.Now()
		_, err := pool.Run(t.Context(), queue, 64, func(ctx context.Context, lane *cpu.Lane, i int) (int64, error) {
			jobs := 12 + i*7%9 // each of 5 ms, on half a MiB
			transfer(0.1)
			transfer(float64(jobs) / 2)
			err := work.RunJobs(ctx, lane, cpu.Priority{Round: lane.NextRound()}, jobs, func(*cpu.Worker, int) error {
				time.Sleep(5 * time.Millisecond)
				return nil
			})
			transfer(float64(jobs) / 2)
			return int64(jobs), err
		})
		took = time.Since(start)
		if err != nil {
			t.Fatal(err)
		}
	}
	return took
}

// With -v this prints the simulated figures of docs/memory.md.
func TestSimulatedPoolSettlesNearTheBestFixedCount(t *testing.T) {
	for _, cores := range []int{2, 16, 64} {
		for _, s := range []simulatedStore{
			{"disk", 100 * time.Microsecond, 2000, 16},
			{"latency", 50 * time.Millisecond, 1e6, 33},
			{"bandwidth", time.Millisecond, 100, 16},
		} {
			synctest.Test(t, func(t *testing.T) {
				best, bestCount := time.Hour, 0
				for _, count := range []int{1, 2, 4, 8, 16, 32} {
					if took := s.simulate(t, New(count, count, false), cores); took < best {
						best, bestCount = took, count
					}
				}
				pool := New(1, 32, true)
				ratio := float64(s.simulate(t, pool, cores)) / float64(best)
				t.Logf("%d cores, %s: %d tasks take %.2fx the time of the best fixed count, %d",
					cores, s.name, pool.Level(), ratio, bestCount)
				if ratio > 1.1 || pool.Level() >= s.settlesBelow {
					t.Fail()
				}
			})
		}
	}
}
