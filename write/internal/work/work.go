// Package work has what all stages of one call share: storage, memory and cores.
package work

import (
	"context"

	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
	"golang.org/x/sync/errgroup"

	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/store"
)

// Env is the resources of one call.
type Env struct {
	Store     store.Store
	Budget    *memory.Budget
	Allocator arrowmemory.Allocator
	TempDir   string
	Meter     *Meter
	Queue     *cpu.Queue
	// Lane takes the call's jobs, apart from those of the pool's tasks.
	Lane *cpu.Lane
}

// Open returns a copy of the resources for one call. The caller closes it.
func (e Env) Open(meter *Meter) *Env {
	e.Meter = meter
	e.Lane = e.Queue.Open()
	return &e
}

// Close ends the call.
func (e *Env) Close() { e.Lane.Close() }

// Remote reports whether each read of the store is a round trip.
func (e *Env) Remote() bool { return e.Store.Traits().Remote }

// Reserve waits until the budget has room for a task. The task must not reserve
// again before it calls release.
func (e *Env) Reserve(ctx context.Context, bytes int64) (release func(), err error) {
	leave, err := e.Budget.Reserve(ctx, bytes)
	if err != nil {
		return nil, err
	}
	e.Meter.reserve(bytes)
	return func() {
		e.Meter.reserve(-bytes)
		leave()
	}, nil
}

// Reserved runs a task under a reservation of its footprint.
func (e *Env) Reserved(ctx context.Context, bytes int64, task func() error) error {
	release, err := e.Reserve(ctx, bytes)
	if err != nil {
		return err
	}
	defer release()
	return task()
}

// NewSpillFile returns a temporary file, which the caller gives to CloseSpillFile.
func (e *Env) NewSpillFile() *spill.File { return spill.NewFile(e.TempDir) }

// CloseSpillFile closes a file, and counts what was spilled to it.
func (e *Env) CloseSpillFile(f *spill.File) {
	e.Meter.record(func(c *Costs) { c.Spilled += f.Size() })
	f.Close()
}

// RunJobs runs n jobs on the lane's workers, all at one priority.
func RunJobs(ctx context.Context, lane *cpu.Lane, p cpu.Priority, n int, job func(w *cpu.Worker, i int) error) error {
	return ForEach(ctx, n, 2*lane.Workers(), func(ctx context.Context, i int) error {
		return lane.Do(ctx, p, func(w *cpu.Worker) error { return job(w, i) })
	})
}

// ForEach calls do n times, at most limit at once. The first error cancels the rest.
func ForEach(ctx context.Context, n, limit int, do func(ctx context.Context, i int) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	for i := 0; i < n && running.Err() == nil; i++ {
		group.Go(func() error { return do(running, i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// CeilDiv divides, and rounds up.
func CeilDiv[T int | int64](a, b T) T { return (a + b - 1) / b }
