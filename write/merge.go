package write

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/internal/engine"
	"github.com/weirlake/weir/internal/fileview"
)

// maxSyncs is the number of written files that may be waiting for a disk.
const maxSyncs = 16

// Marker announces files before they are written, and names them.
type Marker interface {
	Mark(context.Context, []engine.Target) ([]fileview.File, error)
}

// Merge writes the plan's files, the largest first.
func (p *Plan) Merge(ctx context.Context, marker Marker) ([]engine.Written, error) {
	if len(p.tasks) == 0 {
		return nil, nil
	}
	tasks := slices.SortedStableFunc(slices.Values(p.tasks), func(a, b *task) int { return cmp.Compare(b.work(), a.work()) })
	targets := make([]engine.Target, len(tasks))
	for i, t := range tasks {
		if targets[i] = (engine.Target{Partition: t.partition, ID: t.id}); t.old != nil {
			targets[i].Replaces = &t.old.File
		}
	}
	files, err := marker.Mark(ctx, targets)
	if err != nil {
		return nil, err
	}

	p.beginProgress()
	written := make([]engine.Written, len(tasks))
	// A file can outlive its task, and so the pool's own context.
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var syncs errgroup.Group
	syncs.SetLimit(maxSyncs)
	rounds, _ := p.Pool.run(ctx, p.Queue, len(tasks), func(_ context.Context, lane *cpu.Lane, i int) (int64, error) {
		m := &fileMerge{plan: p, task: tasks[i], lane: lane, out: &written[i], syncs: &syncs, fail: fail}
		*m.out = engine.Written{File: files[i], Replaces: targets[i].Replaces}
		footprint, window := p.footprint(m.task)
		return m.work(), m.report(p.reserved(ctx, p.meter, footprint, func() error { return m.run(ctx, window) }))
	})
	_ = syncs.Wait() // like the pool's errors, these are in the context
	p.meter.record(func(c *Costs) { c.Rounds = append(c.Rounds, rounds...) })
	return written, context.Cause(ctx)
}

// beginProgress counts the rows to write. Where reading and writing overlap,
// progress goes on counting the rows read.
func (p *Plan) beginProgress() {
	var rows int64
	for _, t := range p.tasks {
		for _, c := range t.cells {
			rows += int64(c.oldRows() + c.appended - c.dropped)
		}
	}
	if p.traits.LooksUp {
		p.meter.Begin("merge", rows)
	}
}

// work is about the decoded size of the task's file.
func (t *task) work() (bytes int64) {
	for _, c := range t.cells {
		bytes += c.oldBytes + c.appendedBytes
	}
	return bytes
}
