package table_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/table"
)

// The ways for a job to end.
const (
	jobCommits   = "commit"
	jobFails     = "rollback"
	launcherDies = "rollback by upkeep"
	otherEngine  = "rollback by another engine"
)

func TestAZombieCannotPublishOnceTheJobHasEnded(t *testing.T) {
	for _, ending := range []string{jobCommits, jobFails, launcherDies, otherEngine} {
		t.Run(ending+", lives", func(t *testing.T) { testZombie(t, ending, store.NewMemory(nil), false) })
		t.Run(ending+", dies", func(t *testing.T) { testZombie(t, ending, store.NewMemory(nil), true) })
		t.Run(ending+", dies, on disk", func(t *testing.T) {
			disk, err := store.Open(t.Context(), t.TempDir())
			must(t, err)
			testZombie(t, ending, disk, true)
		})
	}
}

func testZombie(t *testing.T, ending string, st store.Store, dies bool) {
	f := create(t, events, byIDInV, table.Options{
		Store: st, ManualUpkeep: true, Retention: &table.Retention{Commits: 1},
	})
	want, files := []row{event("other", 0, "elsewhere")}, 0
	f.upsert(want...)
	e, launcher := f.engine(1, events, []row{event("a", 1, "job")}), storetest.Wrap(st, storetest.Options{})
	var wake func(bool) error
	_, err := f.rival(launcher).Distribute(t.Context(), events, oneBucket, func(_ context.Context, job string) error {
		e.resolve(job)
		e.write()
		must(t, e.finish())
		switch wake = e.zombie(); ending {
		case jobFails:
			return errors.New("the pipeline failed")
		case launcherDies, otherEngine:
			launcher.Crash()
		}
		return nil
	})
	if (err == nil) != (ending == jobCommits) {
		t.Fatal(err)
	}
	switch ending {
	case jobCommits:
		want, files = append(want, event("a", 1, "job")), 1
	case otherEngine:
		f.rollBackAsHudiDoes(e.job)
		fallthrough
	case launcherDies:
		_, err := f.rival(laterStore{st}).Rollback(t.Context())
		must(t, err)
	}
	if dies && !strings.HasPrefix(st.URL(), "file:") {
		f.archiveAll()
	}

	if err := wake(dies); !dies {
		storetest.WantError(t, err, table.ErrJobEnded)
	}
	// Other engines go by the files in storage.
	f.wantFiles(e.job, files)
	f.rival(st).want(want...)
	_, err = e.workers[0].Write(t.Context(), 0, slices.Values(e.targets[0]))
	storetest.WantError(t, err, table.ErrJobEnded)
}

// laterStore's clock reads five minutes ahead, so that every pending write is dead.
type laterStore struct{ store.Store }

func (s laterStore) List(ctx context.Context, dir string) ([]store.Entry, error) {
	entries, err := s.Store.List(ctx, dir)
	if i := slices.IndexFunc(entries, func(e store.Entry) bool { return e.Name == "clock" }); i >= 0 {
		entries[i].Modified = entries[i].Modified.Add(5 * time.Minute)
	}
	return entries, err
}

// rollBackAsHudiDoes removes a write's files, markers and instant, and nothing of Weir's own.
func (f *fixture) rollBackAsHudiDoes(instant string) {
	all, err := f.options.Store.Walk(f.t.Context(), "")
	must(f.t, err)
	for _, e := range all {
		if strings.Contains(e.Name, instant) && !strings.Contains(e.Name, ".weir/") {
			must(f.t, f.options.Store.Delete(f.t.Context(), e.Name))
		}
	}
}

func (f *fixture) archiveAll() {
	for range 35 {
		f.upsert(event("other", 0, "elsewhere"))
	}
	_, err := f.Clean(f.t.Context(), nil)
	must(f.t, err)
	if n, err := f.Archive(f.t.Context()); n == 0 || err != nil {
		f.t.Fatal(n, err)
	}
}

// A service may finish a put that it had begun before the fence. Whichever token
// sorts last, readers and upkeep must tell that file from the committed one.
func TestAFileThatGetsPastTheFenceNeverCounts(t *testing.T) {
	for seed := range 8 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			var hours atomic.Int64
			now := func() time.Time { return time.Unix(1_900_000_000+3600*hours.Load(), 0) }
			f := create(t, events, byID, table.Options{ManualUpkeep: true, Now: now})
			e := f.engine(1, events, []row{event("a", 1, "job")})
			var attempts map[string][]byte
			_, err := e.distribute(oneBucket, func() error { e.write(); attempts = f.baseFiles(); return nil })
			must(t, err)
			fileNames := &table.ScanOptions{Columns: []string{"_hoodie_file_name"}}
			committed, named := f.baseFiles(), f.scan(fileNames)
			watched := seed%2 == 0
			if !watched {
				hours.Add(2)
				_, err = f.Rollback(t.Context())
				must(t, err)
			}
			for name, data := range attempts {
				must(t, f.options.Store.Put(t.Context(), name, data))
			}
			if diff := testrows.Diff(f.rival(f.options.Store).scan(fileNames), named); diff != "" {
				t.Fatal(diff)
			}

			if watched {
				_, err = f.Rollback(t.Context())
			} else {
				_, err = f.Clean(t.Context(), &table.Retention{})
			}
			must(t, err)
			if left := f.baseFiles(); len(attempts) < 2 || !maps.EqualFunc(left, committed, slices.Equal) {
				t.Fatalf("left %v of %v", slices.Collect(maps.Keys(left)), slices.Collect(maps.Keys(attempts)))
			}
		})
	}
}

// Another engine's rollback fences nothing, and takes the markers that tell where to look.
func TestAZombieThatPublishesAfterAnotherEnginesRollbackLeavesNoFile(t *testing.T) {
	for _, remover := range []string{"worker", "launcher", "upkeep"} {
		t.Run("removed by the "+remover, func(t *testing.T) {
			f := create(t, events, byIDInV, table.Options{ManualUpkeep: true})
			e := f.engine(1, events, []row{event("a", 1, "job")})
			launcher := storetest.Wrap(f.options.Store, storetest.Options{})
			failed := errors.New("the pipeline failed")
			_, err := f.rival(launcher).Distribute(t.Context(), events, oneBucket,
				func(_ context.Context, job string) error {
					e.resolve(job)
					wake := e.zombie()
					f.rollBackAsHudiDoes(job)
					if err := wake(remover != "worker"); remover == "worker" {
						storetest.WantError(t, err, table.ErrJobEnded)
						f.wantFiles(job, 0)
					} else {
						f.wantFiles(job, 1)
					}
					if remover == "upkeep" {
						launcher.Crash()
					}
					return failed
				})
			storetest.WantError(t, err, failed)
			if remover == "upkeep" {
				_, err = f.Rollback(t.Context())
				must(t, err)
			}
			f.wantFiles(e.job, 0)
		})
	}
}
