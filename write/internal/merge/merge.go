// Package merge is the last stage of a write. It runs the tasks of a plan, each of
// which gives a Sink one file to write.
package merge

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/write/internal/oldfile"
	"github.com/weirlake/weir/write/internal/plan"
	"github.com/weirlake/weir/write/internal/pool"
	"github.com/weirlake/weir/write/internal/work"
)

// maxSyncs is the number of written files that may be waiting for a disk.
const maxSyncs = 16

// Marker announces files before they are written, and names them.
type Marker interface {
	Mark(context.Context, []fileview.Target) ([]fileview.File, error)
}

// Sink writes the files of one plan. It is safe for concurrent use.
type Sink interface {
	// Footprint is the most memory that Write holds for a task.
	Footprint(t *plan.Task) int64
	// Write writes a task's file, with its jobs on the lane. It leaves the upload
	// for the caller to commit. If the task turns out to change nothing, it may
	// return no upload.
	Write(ctx context.Context, lane *cpu.Lane, t *plan.Task, file fileview.File) (fileview.Written, store.Upload, error)
}

// Request is the tasks of a plan, and what writes them.
type Request struct {
	Tasks  []*plan.Task
	Marker Marker
	Sink   Sink
	Pool   *pool.Pool
}

// Run writes the tasks' files, the largest first.
func Run(ctx context.Context, env *work.Env, r Request) ([]fileview.Written, error) {
	if len(r.Tasks) == 0 {
		return nil, nil
	}
	tasks := slices.SortedStableFunc(slices.Values(r.Tasks), func(a, b *plan.Task) int {
		return cmp.Compare(b.DecodedBytes(), a.DecodedBytes())
	})
	targets := make([]fileview.Target, len(tasks))
	for i, t := range tasks {
		targets[i] = fileview.Target{Partition: t.Slice.Partition, ID: t.Slice.ID, Replaces: t.Slice.Base, Log: t.Log}
	}
	files, err := r.Marker.Mark(ctx, targets)
	if err != nil {
		return nil, err
	}

	// An upload can outlive its task, and so the pool's own context.
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	run := &run{env: env, sink: r.Sink, fail: fail}
	run.syncs.SetLimit(maxSyncs)
	written := make([]fileview.Written, len(tasks))
	rounds, _ := r.Pool.Run(ctx, env.Queue, len(tasks), func(_ context.Context, lane *cpu.Lane, i int) (int64, error) {
		t, file := tasks[i], files[i]
		err := env.Reserved(ctx, r.Sink.Footprint(t), func() (err error) {
			written[i], err = run.write(ctx, lane, t, file)
			return err
		})
		return t.DecodedBytes(), run.report(t, file, err)
	})
	_ = run.syncs.Wait() // like the pool's errors, these are in the context
	env.Meter.AddRounds(rounds)
	unwritten := func(w fileview.Written) bool { return w.File.Name == "" }
	return slices.DeleteFunc(written, unwritten), context.Cause(ctx)
}

// run is what the tasks of one call of Run share.
type run struct {
	env   *work.Env
	sink  Sink
	syncs errgroup.Group
	fail  context.CancelCauseFunc
}

func (r *run) write(ctx context.Context, lane *cpu.Lane, t *plan.Task, file fileview.File) (fileview.Written, error) {
	written, upload, err := r.sink.Write(ctx, lane, t, file)
	if err != nil || upload == nil {
		return fileview.Written{}, err
	}
	commit := func() error {
		defer upload.Abort()
		return upload.Commit()
	}
	if r.env.Remote() {
		return written, commit()
	}
	// Waiting for a disk takes no memory and no core, so the next task may start.
	r.syncs.Go(func() error { return r.report(t, file, commit()) })
	return written, nil
}

// report ends all tasks on an error, in the name of a task's file.
func (r *run) report(t *plan.Task, file fileview.File, err error) error {
	switch {
	case err == nil:
	case t.Log:
		r.fail(fmt.Errorf("log file %s: %w", file.Path(), err))
	case t.Slice.Base != nil:
		r.fail(fmt.Errorf("rewriting %w", oldfile.Blame(*t.Slice.Base, err)))
	default:
		r.fail(oldfile.Blame(file, err))
	}
	return err
}
