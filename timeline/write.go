package timeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"sync"
	"time"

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
	// Opened is when the write began, by the store's clock.
	Opened time.Time

	journal  *Journal
	base     *Timeline
	action   Action
	stopBeat func()
	// keepsLists says that the write has many files, and lists their markers.
	keepsLists bool

	mu sync.Mutex
	// pending are the paths of the requested file and then the inflight one.
	pending []string
	// traces are the paths of the markers and the heartbeat.
	traces []string
	// files are the paths that the markers announce, and those of state files.
	files    []string
	disowned []span
	// lists counts the lists of markers so far.
	lists      int
	stateFiles int
}

// Opening says how a write begins. The zero value is a plain write at the next free time.
type Opening struct {
	// Action is one that Writes. A Compaction must be opened under the lock.
	Action Action
	// Time is set for a write that must have this time and no other.
	Time string
	// Plan is the content of the requested file, if the action has one.
	Plan Body
	// Markers returns the write's first markers, whose names depend on its time.
	Markers func(time string) []Marker
}

// errTimeTaken means that a write cannot have the time that it tried.
var errTimeTaken = fmt.Errorf("%w: the instant time is taken", ErrConflict)

// Begin opens a write that is later than everything in base.
func (j *Journal) Begin(ctx context.Context, base *Timeline, o Opening) (*Write, error) {
	if o.Time != "" {
		return j.beginAt(ctx, base, o)
	}
	parity := forWrite
	if o.Action == Compaction {
		parity = forDecision
	}
	last := ""
	for range maxOpenings {
		last = max(last, base.lastTime(), j.Newest().lastTime())
		next, err := timeAfter(last, FormatTime(j.now().In(base.Zone())), parity)
		if err != nil {
			return nil, err
		}
		o.Time = next
		w, err := j.beginAt(ctx, base, o)
		if !errors.Is(err, errTimeTaken) {
			return w, err
		}
		last = next
	}
	return nil, fmt.Errorf("%w: others took each of %d instant times", ErrConflict, maxOpenings)
}

// beginAt claims o.Time, or returns errTimeTaken.
func (j *Journal) beginAt(ctx context.Context, base *Timeline, o Opening) (*Write, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	w := &Write{Time: o.Time, journal: j, base: base, action: cmp.Or(o.Action, WriteAction(base.props))}
	if err := w.request(ctx, o.Plan); err != nil {
		return nil, err
	}
	var markers []Marker
	if o.Markers != nil {
		markers = o.Markers(w.Time)
	}
	t, err := w.open(ctx, markers)
	if err == nil && w.ownsNewestTime(t) {
		in, _ := t.Find(Commit, w.Time)
		w.Opened = in.Modified
		w.stopBeat = j.beat(ctx, w.Time)
		return w, nil
	}
	err = errors.Join(err, w.withdraw(context.WithoutCancel(ctx)))
	return nil, cmp.Or(err, errTimeTaken)
}

func (w *Write) path(a Action, s State) string {
	return w.base.path(Instant{Time: w.Time, Action: a, State: s}.fileName())
}

// request creates the requested file, which is the first claim on the time.
func (w *Write) request(ctx context.Context, plan Body) (err error) {
	var content []byte
	if plan != nil {
		content, err = encodeAvro(plan)
		if err != nil {
			return err
		}
	}
	err = w.journal.store.PutNew(context.WithoutCancel(ctx), w.path(w.action, Requested), content)
	if errors.Is(err, fs.ErrExist) {
		return errTimeTaken
	}
	return err
}

// open follows the requested file, and returns a timeline read after it. The
// inflight file is a second claim on the time, for a delete that was repeated
// may have removed the requested file of the time's owner.
func (w *Write) open(ctx context.Context, markers []Marker) (t *Timeline, err error) {
	w.pending = []string{w.path(w.action, Requested)}
	w.traces = []string{heartbeatPath(w.Time)}
	w.keepsLists = len(markers) > directMarkers || w.action == Compaction
	steady := context.WithoutCancel(ctx)
	err = fanout.All(
		func() error {
			inflight := w.path(w.action, Inflight)
			err := w.journal.store.PutNew(steady, inflight, nil)
			if errors.Is(err, fs.ErrExist) {
				return nil
			}
			w.pending = append(w.pending, inflight)
			return err
		},
		func() error { return w.journal.putHeartbeat(steady, w.Time) },
		func() error { return w.Mark(ctx, markers) },
		func() (err error) {
			t, err = w.journal.Load(ctx)
			return err
		})
	return t, err
}

// ownsNewestTime reports whether no other write has this instant time and no
// completed commit is newer. Otherwise an archiver could move the timeline's
// start past it unseen, and Hudi treats files older than the start as committed.
func (w *Write) ownsNewestTime(t *Timeline) bool {
	in, found := t.Find(Commit, w.Time)
	claimedTwice := len(w.pending) == 2
	shared := slices.ContainsFunc(in.files, func(name string) bool { return !slices.Contains(w.pending, t.path(name)) })
	return found && claimedTwice && !shared && t.Latest() < w.Time && !t.Dead(w.Time)
}

// Mark puts markers. Their files may be written when it has returned nil.
func (w *Write) Mark(ctx context.Context, markers []Marker) error {
	if len(markers) == 0 {
		return nil
	}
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
		return w.journal.store.Put(context.WithoutCancel(ctx), dir+name, objects[name])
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
	old := w.pending
	requested := w.path(action, Requested)
	inflight := w.path(action, Inflight)
	w.action = action
	w.pending = append([]string{requested, inflight}, old...)
	ctx = context.WithoutCancel(ctx)
	if err := w.journal.store.Put(ctx, requested, data); err != nil {
		return err
	}
	if err := w.journal.store.Put(ctx, inflight, nil); err != nil {
		return err
	}
	// Never deleted twice: once they are gone, another writer can create them.
	w.pending = w.pending[:2]
	return w.journal.store.Delete(ctx, old...)
}

// Commit makes the write's decision. plan gets the timeline that the write would
// follow; it checks for conflicts, and ends by completing the instant. The caller
// holds the lock.
func (w *Write) Commit(ctx context.Context, plan func(*Timeline, *Decision) error) error {
	err := w.journal.decide(ctx, func(t *Timeline, d *Decision) error {
		if err := w.alive(ctx, t); err != nil {
			return err
		}
		d.Commits++
		d.LastCommit = w.Time
		for _, token := range w.disowned {
			d.Disowned = d.Disowned.with(token)
		}
		return plan(t, d)
	})
	if unknown, ok := errors.AsType[*doubt](err); ok {
		err = w.resolve(context.WithoutCancel(ctx), unknown)
	}
	if err == nil {
		w.journal.background.Go(func() {
			w.stopBeat()
			if err := w.journal.store.Delete(context.WithoutCancel(ctx), w.traces...); err != nil {
				w.journal.logger.Warn("markers were left for upkeep to remove", "instant", w.Time, "error", err)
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
		plan, err := ReadPlan[RollbackPlan](ctx, w.journal, t, in)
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
	t, err := w.journal.Load(ctx)
	if err != nil || t.last.number < unknown.number {
		return unknown
	}
	if state, active := t.writes[w.Time]; active && state == Completed {
		if _, err := w.journal.Finish(ctx, t); err != nil {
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
	unwanted := slices.DeleteFunc(slices.Clone(w.files), func(path string) bool { return keep[path] })
	return w.journal.store.Delete(ctx, unwanted...)
}

// Abort removes all that the write made. If it fails, the rest is rolled back
// later. On an object store it bars the write for good, because a request that
// timed out can land even after its retry has.
func (w *Write) Abort(ctx context.Context) error {
	w.stopBeat()
	ctx = context.WithoutCancel(ctx)
	var fenceErr error
	takenOver := false
	// Spark runs any compaction plan that it finds. The instant is then no longer ours to end.
	if w.action == Compaction || (len(w.files) > 0 && w.journal.store.Traits().Remote) {
		fenceErr = w.journal.decide(ctx, func(t *Timeline, d *Decision) error {
			takenOver = w.action == Compaction && t.Committed(w.Time)
			if takenOver {
				return ErrNothingToDo
			}
			d.Kill(w.Time)
			return nil
		})
	}
	err := errors.Join(fenceErr, w.Discard(ctx, nil))
	if err != nil || takenOver {
		return err
	}
	return w.withdraw(ctx)
}

// withdraw gives the time up. The requested file, which holds it, goes last.
func (w *Write) withdraw(ctx context.Context) error {
	if err := w.journal.store.Delete(ctx, slices.Concat(w.traces, w.pending[1:])...); err != nil {
		return err
	}
	return w.journal.store.Delete(ctx, w.pending[0])
}
