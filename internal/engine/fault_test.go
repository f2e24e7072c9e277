package engine

import (
	"errors"
	"fmt"
	"maps"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/timeline"
)

// A scenario is a job that takes a table from the rows before to the rows after.
type scenario struct {
	name string
	// kinds default to copy-on-write in the oldest version, and merge-on-read in the newest.
	kinds         []kind
	setUp         func(*testing.T, store.Store, *Table)
	job           func(*Table) error
	before, after rows
	// check may look at more than the rows.
	check func(*testing.T, store.Store, rows)
}

var scenarios = []scenario{
	{
		name: "upsert", kinds: []kind{{version: 6}, {version: 9}, withLogs},
		setUp:  func(t *testing.T, _ store.Store, table *Table) { churn(t, table, 1) },
		job:    func(table *Table) error { _, err := write(table, rows{"a1": "x", "b1": "y"}, false, nil); return err },
		before: rows{"a1": "1"}, after: rows{"a1": "x", "b1": "y"},
	},
	{
		name:   "overwrite",
		setUp:  func(t *testing.T, _ store.Store, table *Table) { churn(t, table, 1) },
		job:    func(table *Table) error { _, err := write(table, rows{"a2": "x"}, true, nil); return err },
		before: rows{"a1": "1"}, after: rows{"a2": "x"},
	},
	{
		name: "upsert with state and runs", kinds: []kind{{version: 9}, withLogs},
		setUp: func(t *testing.T, s store.Store, _ *Table) {
			must(t, writeWithNote(open(t, s, withRuns(eager)), rows{"a1": "1", "b1": "1"}, "first"))
		},
		job:    func(table *Table) error { return writeWithNote(table, rows{"a1": "x", "c1": "y"}, "second") },
		before: rows{"a1": "1", "b1": "1"}, after: rows{"a1": "x", "b1": "1", "c1": "y"},
		check: func(t *testing.T, s store.Store, got rows) {
			if got["c1"] == "" {
				wantNotes(t, s, "first")
			} else {
				wantNotes(t, s, "first", "second")
			}
		},
	},
	{
		name: "clean of a dropped partition",
		setUp: func(t *testing.T, _ store.Store, table *Table) {
			upsert(t, table, rows{"n0": "dropped"})
			dropPartition(t, table, "n")
			churn(t, table, 1)
		},
		job:    cleanNow,
		before: rows{"a1": "1"}, after: rows{"a1": "1"},
	},
	{
		name: "clean",
		setUp: func(t *testing.T, _ store.Store, table *Table) {
			churn(t, table, 3)
			must(t, compactNow(table))
			churn(t, table, 4)
		},
		job:    cleanNow,
		before: rows{"a1": "4"}, after: rows{"a1": "4"},
	},
	{
		name: "rollback",
		setUp: func(t *testing.T, s store.Store, table *Table) {
			churn(t, table, 1)
			abandon(t, s, rows{"a1": "ghost", "g1": "ghost"})
			time.Sleep(time.Hour)
		},
		job:    func(table *Table) error { _, err := table.Rollback(ctx); return err },
		before: rows{"a1": "1"}, after: rows{"a1": "1"},
	},
	{
		name: "archival",
		setUp: func(t *testing.T, _ store.Store, table *Table) {
			upsert(t, table, rows{"b1": "old"})
			churn(t, table, 28)
			_, err := table.Clean(ctx, nil)
			must(t, err)
		},
		job:    func(table *Table) error { _, err := table.Archive(ctx); return err },
		before: rows{"a1": "28", "b1": "old"}, after: rows{"a1": "28", "b1": "old"},
	},
	{
		name: "compaction", kinds: []kind{withLogs},
		setUp:  func(t *testing.T, _ store.Store, table *Table) { churn(t, table, 3) },
		job:    compactNow,
		before: rows{"a1": "3"}, after: rows{"a1": "3"},
	},
	{
		name: "dense upsert over logs", kinds: []kind{withLogs},
		setUp: func(t *testing.T, _ store.Store, table *Table) { churn(t, table, 2) },
		job: func(table *Table) error {
			_, err := write(table, rows{"a1": "x", "a2": "x", "a3": "x"}, false, nil)
			return err
		},
		before: rows{"a1": "2"}, after: rows{"a1": "x", "a2": "x", "a3": "x"},
	},
	{
		name: "conversion to copy-on-write", kinds: []kind{withLogs},
		setUp: func(t *testing.T, _ store.Store, table *Table) {
			upsert(t, table, rows{"b1": "no logs"})
			churn(t, table, 2)
		},
		job:    func(table *Table) error { return convert(table, false) },
		before: rows{"a1": "2", "b1": "no logs"}, after: rows{"a1": "2", "b1": "no logs"},
	},
	{
		name: "restore",
		setUp: func(t *testing.T, _ store.Store, table *Table) {
			_, err := table.Savepoint(ctx, upsert(t, table, rows{"a1": "saved"}), "")
			must(t, err)
			churn(t, table, 2)
		},
		job: func(table *Table) error {
			_, err := table.Restore(ctx, table.Last().timeline.Of(timeline.Savepoint)[0].Time)
			return err
		},
		before: rows{"a1": "2"}, after: rows{"a1": "saved"},
	},
}

func cleanNow(table *Table) error {
	_, err := table.Clean(ctx, nil)
	return err
}

// inTurn gives each fault to each call of run, until run has no call left to fail.
func inTurn(t *testing.T, run func(t *testing.T, hook storetest.Hook) (fired bool)) {
	for _, fault := range storetest.Faults {
		for n, fired := 0, true; fired && !t.Failed(); n++ {
			synctest.Test(t, func(t *testing.T) {
				t.Cleanup(func() {
					if t.Failed() {
						t.Logf("with %v at call %d", fault, n)
					}
				})
				fired = run(t, storetest.FailAt(n, fault))
			})
		}
	}
}

func TestEveryCallFails(t *testing.T) {
	for _, sc := range scenarios {
		if sc.kinds == nil {
			sc.kinds = []kind{{version: 6}, withLogs}
		}
		for _, k := range sc.kinds {
			t.Run(fmt.Sprint(sc.name, "/", k), func(t *testing.T) {
				t.Parallel()
				start := store.NewMemory(nil)
				synctest.Test(t, func(t *testing.T) { sc.setUp(t, start, k.create(t, start, eager)) })
				inTurn(t, func(t *testing.T, hook storetest.Hook) bool { return sc.run(t, clone(t, start), hook) })
			})
		}
	}
}

// clone copies a store and lets two hours pass.
func clone(t *testing.T, from store.Store) store.Store {
	to := store.NewMemory(nil)
	for _, name := range objects(t, from, "") {
		data, err := from.Get(ctx, name)
		must(t, errors.Join(err, to.Put(ctx, name, data)))
	}
	time.Sleep(2 * time.Hour)
	return to
}

func (sc scenario) run(t *testing.T, s store.Store, hook storetest.Hook) (fired bool) {
	process := storetest.Wrap(s, storetest.Options{Remote: true})
	table := open(t, process, withRuns(eager))
	process.Reset()
	process.SetHook(hook)
	err := sc.job(table)
	must(t, table.Close())

	got, readErr := read(open(t, s, eager).Last())
	must(t, readErr)
	mayBeOld, mayBeNew := err != nil, err == nil || errors.Is(err, ErrCommitUnknown)
	if ok := mayBeOld && maps.Equal(got, sc.before) || mayBeNew && maps.Equal(got, sc.after); !ok {
		t.Fatalf("the job returned %v and the table holds %v", err, got)
	}
	if err == nil || sc.name != "restore" && maps.Equal(got, sc.before) {
		wantRows(t, s, got)
	}

	next, later := open(t, s, eager), rows{"a1": "next", "n1": "next"}
	upsert(t, next, later)
	wantRows(t, s, got.after(later, false))
	time.Sleep(2 * time.Hour)
	must(t, next.Upkeep(ctx))
	wantRows(t, s, got.after(later, false))
	wantTidy(t, s)
	if sc.check != nil {
		sc.check(t, s, got)
	}
	return process.Stats().Faults > 0
}

// wantTidy wants nothing pending, no traces, and no file that was never committed.
func wantTidy(t *testing.T, s store.Store) {
	t.Helper()
	last := open(t, s, eager).Last()
	must(t, last.CheckFiles(ctx))
	tl := last.timeline
	pending := tl.Select(func(in timeline.Instant) bool { return in.State != timeline.Completed })
	if len(pending) > 0 {
		t.Errorf("still pending: %v", pending)
	}
	if left := append(objects(t, s, "/.temp/"), objects(t, s, "/.heartbeat/")...); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
	for _, name := range objects(t, s, "_0-0-0") {
		if f, ok := fileview.ParsePath(name); ok && !tl.Committed(f.Instant) {
			t.Errorf("%s was never committed", name)
		}
	}
}

func TestEveryCallOfCreateFails(t *testing.T) {
	inTurn(t, func(t *testing.T, hook storetest.Hook) bool {
		s, p := store.NewMemory(nil), props.New("t", 9, []string{"id"}, nil, []string{"p"})
		process := storetest.Wrap(s, storetest.Options{Hook: hook})
		if table, err := Create(ctx, process, p, testSchema, eager); err == nil {
			must(t, table.Close())
		}
		if table, err := Create(ctx, s, p, testSchema, eager); !errors.Is(err, ErrExists) {
			must(t, err)
			must(t, table.Close())
		}
		abandon(t, s, rows{"g1": "ghost"})
		upsert(t, open(t, s, eager), rows{"a1": "1"})
		wantRows(t, s, rows{"a1": "1"})
		return process.Stats().Faults > 0
	})
}

// A writer stops before each of its calls in turn, for long enough that a rival
// takes its lock, rolls it back and archives past it.
func TestPauseAtEveryCall(t *testing.T) {
	for n, fired := 0, true; fired; n++ {
		synctest.Test(t, func(t *testing.T) {
			s := store.NewMemory(nil)
			rival := create(t, s, 9, eager)
			upsert(t, rival, rows{"a1": "0"})
			process := storetest.Wrap(s, storetest.Options{})
			table := open(t, process, eager)
			paused, resume, done := make(chan struct{}), make(chan struct{}), make(chan error, 1)
			process.Reset()
			process.SetHook(func(c storetest.Call) storetest.Fault {
				if c.N == n {
					close(paused)
				}
				if c.N >= n {
					<-resume
				}
				if c.N > n {
					// It dies on waking, with one call landed, and cannot mend anything.
					return storetest.CrashBefore
				}
				return storetest.None
			})
			go func() {
				_, err := write(table, rows{"g1": "late"}, false, nil)
				done <- errors.Join(err, table.Close())
			}()
			synctest.Wait()
			select {
			case <-paused:
			default:
				fired = false
			}
			process.ExpireLeases()
			time.Sleep(10 * time.Minute)
			must(t, rival.Upkeep(ctx))
			churn(t, rival, 40)
			must(t, rival.Upkeep(ctx))
			want, err := read(snapshot(t, rival))
			must(t, err)
			close(resume)
			if err := <-done; err == nil && want["g1"] == "" {
				t.Fatalf("call %d: the write was acknowledged and lost", n)
			}
			got, err := read(open(t, s, eager).Last())
			must(t, err)
			if !maps.Equal(got, want) {
				t.Fatalf("call %d: waking changed the table from %v to %v", n, want, got)
			}
			must(t, rival.Upkeep(ctx))
			wantRows(t, s, want)
		})
	}
}
