package timeline

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"sync"

	"github.com/weirlake/weir/internal/fanout"
)

// maxOpenings bounds the times that one write tries.
const maxOpenings = 16

// Write is a pending commit. It ends with a Commit that succeeds or is in
// doubt, or else with Abort.
//
// What a crash leaves, in order: a requested file; an inflight file, a heartbeat
// and markers; base files; a decision; the completed file. Before the decision
// all of it is rolled back, and from then on the next writer completes it.
type Write struct {
	// Time names the write and its files.
	Time string

	log      *Journal
	base     *Timeline
	action   Action
	stopBeat func()
	// keepsLists says that the write has many files, and lists their markers.
	keepsLists bool

	mu sync.Mutex
	// Paths of the timeline files, of markers and heartbeat, and of base files.
	pending, traces, files []string
	disowned               []span
	lists                  int
}

// Begin opens a write that is later than everything in base, and puts its first
// markers, which depend on its time.
func (j *Journal) Begin(ctx context.Context, base *Timeline, markers func(time string) []Marker) (*Write, error) {
	j.mu.Lock()
	last := max(base.lastTime(), j.newest.lastTime())
	j.mu.Unlock()
	for range maxOpenings {
		time, err := timeAfter(last, FormatTime(j.now().In(base.Zone())), forWrite)
		if err = errors.Join(err, ctx.Err()); err != nil {
			return nil, err
		}
		w := &Write{Time: time, log: j, base: base, action: Commit}
		err = j.store.PutNew(context.WithoutCancel(ctx), w.path(Commit, Requested), nil)
		if last = time; errors.Is(err, fs.ErrExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		t, err := w.open(ctx, markers(time))
		if err == nil && w.leads(t) {
			w.stopBeat = j.beat(ctx, time)
			return w, nil
		}
		if err = errors.Join(err, w.withdraw(context.WithoutCancel(ctx))); err != nil {
			return nil, err
		}
		last = max(last, t.lastTime())
	}
	return nil, fmt.Errorf("%w: others took each of %d instant times", ErrConflict, maxOpenings)
}

func (w *Write) path(a Action, s State) string {
	return w.base.path(Instant{Time: w.Time, Action: a, State: s}.fileName())
}

// open follows the requested file, and returns a timeline read after it. The
// inflight file is a second claim on the time, for a delete that was repeated
// may have removed the requested file of the time's owner.
func (w *Write) open(ctx context.Context, markers []Marker) (t *Timeline, err error) {
	heartbeat := heartbeatDir + "/" + w.Time
	w.pending, w.traces = []string{w.path(Commit, Requested)}, []string{heartbeat}
	w.keepsLists = len(markers) > directMarkers
	steady := context.WithoutCancel(ctx)
	err = fanout.All(
		func() error {
			err := w.log.store.PutNew(steady, w.path(Commit, Inflight), nil)
			if errors.Is(err, fs.ErrExist) {
				return nil
			}
			w.pending = append(w.pending, w.path(Commit, Inflight))
			return err
		},
		func() error { return w.log.store.Put(steady, heartbeat, nil) },
		func() error { return w.Mark(ctx, markers) },
		func() (err error) { t, err = w.log.Load(ctx); return err })
	return t, err
}

// leads reports whether the write has its time to itself and no commit is
// later. Only then is every archiver that could pass it sure to see it; files
// from before the timeline's start would count as committed.
func (w *Write) leads(t *Timeline) bool {
	in, found := t.Find(Commit, w.Time)
	return found && len(w.pending) == 2 && t.Latest() < w.Time && !t.Dead(w.Time) &&
		!slices.ContainsFunc(in.files, func(name string) bool { return !slices.Contains(w.pending, t.path(name)) })
}

// Mark puts markers. Their files may be written when it has returned nil.
func (w *Write) Mark(ctx context.Context, markers []Marker) error {
	dir := path.Join(markerDir, w.Time) + "/"
	w.mu.Lock()
	if w.keepsLists {
		w.lists++
	}
	objects := markerObjects(markers, w.lists)
	names := slices.Sorted(maps.Keys(objects))
	for _, name := range names {
		w.traces = append(w.traces, dir+name)
	}
	for _, m := range markers {
		w.files = append(w.files, m.Path)
	}
	w.mu.Unlock()
	return fanout.Each(names, func(_ int, name string) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return w.log.store.Put(context.WithoutCancel(ctx), dir+name, objects[name])
	})
}

// Replace turns the write into a replacecommit, or a clustering if the plan is one.
func (w *Write) Replace(ctx context.Context, plan *ReplacePlan) error {
	data, err := encodeAvro(plan)
	if err != nil {
		return err
	}
	action := Replace
	if plan.Clustering != nil && w.base.props.Version > 6 {
		action = Clustering
	}
	old, requested, inflight := w.pending, w.path(action, Requested), w.path(action, Inflight)
	w.action, w.pending = Replace, append([]string{requested, inflight}, old...)
	ctx = context.WithoutCancel(ctx)
	if err := w.log.store.Put(ctx, requested, data); err != nil {
		return err
	}
	if err := w.log.store.Put(ctx, inflight, nil); err != nil {
		return err
	}
	// Never deleted twice: once they are gone, another writer can create them.
	w.pending = w.pending[:2]
	return w.log.store.Delete(ctx, old...)
}

// Commit publishes body if check passes the timeline that it would follow. check
// may add to the body's extra metadata and to the ledger. The caller holds the lock.
func (w *Write) Commit(ctx context.Context, body *CommitBody, check func(*Timeline, *Ledger) error) error {
	err := w.log.decide(ctx, func(t *Timeline, d *Decision) error {
		if err := w.alive(ctx, t); err != nil {
			return err
		}
		if err := check(t, &d.Ledger); err != nil {
			return err
		}
		d.Commits, d.LastCommit = d.Commits+1, w.Time
		for _, token := range w.disowned {
			d.Disowned = d.Disowned.with(token)
		}
		return d.complete(w.action, w.Time, func(completion string) ([]byte, error) {
			body.Extra[CompletionKey] = completion
			return encodeCommit(body, t.props.Version)
		})
	})
	if unknown, ok := errors.AsType[*doubt](err); ok {
		err = w.resolve(context.WithoutCancel(ctx), unknown)
	}
	if err == nil {
		w.log.background.Go(func() {
			w.stopBeat()
			if err := w.log.store.Delete(context.WithoutCancel(ctx), w.traces...); err != nil {
				w.log.logger.Warn("markers were left for upkeep to remove", "instant", w.Time, "error", err)
			}
		})
	} else if errors.Is(err, ErrCommitUnknown) {
		w.stopBeat()
	}
	return err
}

// alive returns a conflict if the write can no longer commit.
func (w *Write) alive(ctx context.Context, t *Timeline) error {
	if in, found := t.Find(Commit, w.Time); !found || in.State != Inflight || t.Dead(w.Time) {
		return fmt.Errorf("%w: write %s was taken for dead and rolled back", ErrConflict, w.Time)
	}
	for _, in := range t.Pending(Rollback) {
		plan, err := ReadPlan[RollbackPlan](ctx, w.log, t, in)
		if err != nil {
			return err
		}
		if plan.Target.Time == w.Time {
			return fmt.Errorf("%w: write %s is being rolled back", ErrConflict, w.Time)
		}
	}
	// A restore undoes by time, so nothing may slip in before a savepoint.
	if saved := t.Of(Savepoint); len(saved) > 0 && saved[len(saved)-1].Time > w.Time {
		return fmt.Errorf("%w: a savepoint was made during write %s", ErrConflict, w.Time)
	}
	return nil
}

// resolve asks the timeline what became of a decision in doubt.
func (w *Write) resolve(ctx context.Context, unknown *doubt) error {
	t, err := w.log.Load(ctx)
	if err != nil || t.last.number < unknown.number {
		return unknown
	}
	if state, active := t.writes[w.Time]; active && state == Completed {
		if _, err := w.log.Finish(ctx, t); err != nil {
			return unknown
		}
		return nil
	}
	// Archival and a restore leave no sign of whether the write had committed.
	if restored := t.last.Dead.around(w.Time).Through != ""; restored || t.Committed(w.Time) {
		return unknown
	}
	return fmt.Errorf("%w: write %s was overtaken", ErrConflict, w.Time)
}

// Discard deletes the marked files that are not in keep.
func (w *Write) Discard(ctx context.Context, keep map[string]bool) error {
	return w.log.store.Delete(ctx, slices.DeleteFunc(slices.Clone(w.files), func(path string) bool { return keep[path] })...)
}

// Abort removes all that the write made. If it fails, the rest is rolled back
// later. On an object store it bars the write for good, because a request that
// timed out can land even after its retry has.
func (w *Write) Abort(ctx context.Context) error {
	w.stopBeat()
	ctx = context.WithoutCancel(ctx)
	var fenceErr error
	if len(w.files) > 0 && w.log.store.Traits().Remote {
		fenceErr = w.log.decide(ctx, func(_ *Timeline, d *Decision) error { d.Kill(w.Time); return nil })
	}
	if err := errors.Join(fenceErr, w.Discard(ctx, nil)); err != nil {
		return err
	}
	return w.withdraw(ctx)
}

// withdraw gives the time up. The requested file, which holds it, goes last.
func (w *Write) withdraw(ctx context.Context) error {
	if err := w.log.store.Delete(ctx, slices.Concat(w.traces, w.pending[1:])...); err != nil {
		return err
	}
	return w.log.store.Delete(ctx, w.pending[0])
}
