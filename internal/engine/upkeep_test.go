package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/timeline"
)

func dataFiles(t *testing.T, s store.Store) int {
	listing, err := fileview.StorageLister{Store: s}.List(ctx, nil)
	must(t, err)
	return len(listing.Files)
}

func TestRetention(t *testing.T) {
	for _, c := range []struct {
		keep  *Retention
		every time.Duration
		want  int
	}{
		{nil, time.Second, 30},
		{nil, time.Minute, 15},
		{nil, time.Hour, 11},
		{&Retention{Commits: 3}, time.Second, 4},
		{&Retention{Age: 150 * time.Minute}, time.Hour, 3},
		{&Retention{}, time.Second, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := store.NewMemory(nil)
			table := create(t, s, 9, Options{ManualUpkeep: true})
			for range 30 {
				churn(t, table, 1)
				time.Sleep(c.every)
			}
			deleted, err := table.Clean(ctx, c.keep)
			must(t, err)
			if dataFiles(t, s) != c.want || len(deleted) != 30-c.want {
				t.Errorf("%+v: %d files are left and %d reported deleted", c, dataFiles(t, s), len(deleted))
			}
			wantRows(t, s, rows{"a1": "1"})
		})
	}
}

// Commits that come faster than the timeline can hold them are archived young.
// Their files must still stay for the age, and go after it.
func TestAgeOutlivesArchival(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := store.NewMemory(nil)
		table := create(t, s, 9, Options{Retention: &Retention{Commits: 10, Age: 200 * time.Second}})
		for i := 1; i <= 700; i++ {
			churn(t, table, 1)
			time.Sleep(time.Second)
			files, active := dataFiles(t, s), len(table.Last().timeline.Commits())
			if files < min(i, 200) || files > 430 || active > 170 {
				t.Fatalf("after %d commits there are %d files and %d active commits", i, files, active)
			}
		}
	})
}

// Each writer opens, commits once and closes.
func TestUpkeepIsAutomatic(t *testing.T) {
	for _, version := range versions {
		synctest.Test(t, func(t *testing.T) {
			s := store.NewMemory(nil)
			upsert(t, create(t, s, version, Options{}), rows{"b1": "old"})
			abandon(t, s, rows{"g1": "ghost"})
			for i := range 60 {
				time.Sleep(5 * time.Minute)
				table := open(t, s, Options{})
				_, err := write(table, rows{fmt.Sprint("a", i): "new"}, true, nil)
				must(t, errors.Join(err, table.Close()))
			}
			wantRows(t, s, rows{"a59": "new", "b1": "old"})
			wantTidy(t, s)
			if active := len(open(t, s, eager).Last().timeline.Commits()); active > 30 || dataFiles(t, s) > 21 {
				t.Errorf("version %d: %d active commits and %d files", version, active, dataFiles(t, s))
			}
		})
	}
}

func TestUpkeepFailureFailsNoCommit(t *testing.T) {
	process := storetest.Wrap(store.NewMemory(nil), storetest.Options{Hook: func(c storetest.Call) storetest.Fault {
		if c.Op == storetest.Delete {
			return storetest.FailBefore
		}
		return storetest.None
	}})
	table := create(t, process, 9, Options{Retention: eager.Retention})
	churn(t, table, 25)
	storetest.WantError(t, table.Upkeep(ctx), storetest.ErrInjected)
	wantRows(t, process, rows{"a1": "25"})
}

func TestCostIsFlatAndTheArchiveWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		process := storetest.Wrap(store.NewMemory(nil), storetest.Options{})
		table := create(t, process, 9, Options{Retention: &Retention{Commits: 10}})
		var requests []int
		for range 4 {
			for range 100 {
				churn(t, table, 1)
				time.Sleep(10 * time.Second)
			}
			requests = append(requests, process.Reset().Requests)
		}
		if requests[3] > requests[1]*11/10 {
			t.Errorf("requests for each 100 commits: %v", requests)
		}
		all, err := snapshot(t, table).Instants(ctx, true)
		commits := slices.DeleteFunc(all, func(in timeline.Instant) bool { return in.Action != timeline.Commit })
		must(t, err)
		if len(commits) != 401 {
			t.Errorf("the timeline and its archive hold %d commits, want 401", len(commits))
		}
		if files := objects(t, process, "/history/"); len(files) > 25 || len(objects(t, process, "_1.parquet")) == 0 {
			t.Errorf("the archive was not merged: %v", files)
		}
	})
}

func TestCleanOfAnotherEngineIsResumed(t *testing.T) {
	s := store.NewMemory(nil)
	table := create(t, s, 6, Options{ManualUpkeep: true})
	churn(t, table, 2)
	must(t, table.Close())
	plan := `{"filePathsToBeDeletedPerPartition":{"a":[{"filePath":"file:/moved/%s"}]},"partitionsToBeDeleted":["p"]}`
	must(t, s.Put(ctx, ".hoodie/20200101000000001.clean.requested", fmt.Appendf(nil, plan, objects(t, s, "a/a")[0])))
	upsert(t, table, rows{"p1": "filled since"})
	deleted, err := table.Clean(ctx, nil)
	must(t, errors.Join(err, table.Close()))
	if len(deleted) != 1 {
		t.Errorf("deleted %v", deleted)
	}
	wantRows(t, s, rows{"a1": "2", "p1": "filled since"})
	wantTidy(t, s)
}

func TestCleanOfAnotherEngineIsRemembered(t *testing.T) {
	s := store.NewMemory(nil)
	table := create(t, s, 6, Options{ManualUpkeep: true})
	churn(t, table, 3)
	gone, retained := upsert(t, table, rows{"a1": "gone"}), upsert(t, table, rows{"a1": "retained"})
	churn(t, table, 1)
	latest := snapshot(t, table)
	theirs := ".hoodie/" + latest.timeline.JustAfterLatest() + ".clean"
	plan := fmt.Appendf(nil, `{"earliestInstantToRetain":{"timestamp":%q}}`, latest.Instant())
	must(t, errors.Join(s.Put(ctx, theirs+".requested", plan), s.Put(ctx, theirs, nil)))
	deleted, err := table.Clean(ctx, &Retention{Commits: 3})
	must(t, err)
	if len(deleted) == 0 {
		t.Fatal("no clean followed theirs")
	}
	_, err = snapshot(t, table).AsOf(ctx, gone)
	storetest.WantError(t, err, ErrGone)
	_, err = snapshot(t, table).AsOf(ctx, retained)
	must(t, err)
}

func TestForeignClusteringIsSpared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := store.NewMemory(nil)
		table := create(t, s, 6, eager)
		churn(t, table, 1)
		files, err := snapshot(t, table).Files(ctx, nil)
		must(t, err)
		plan := `{"clusteringPlan":{"inputGroups":[{"slices":[{"partitionPath":"a","fileId":%q}]}]}}`
		must(t, s.Put(ctx, ".hoodie/20000101000100000.replacecommit.requested", fmt.Appendf(nil, plan, files[0].ID)))
		time.Sleep(time.Hour)
		must(t, table.Upkeep(ctx))
		_, err = write(table, rows{"a1": "2"}, false, nil)
		if !snapshot(t, table).Clustering(files[0].Group()) || !errors.Is(err, ErrConflict) {
			t.Errorf("a write into a planned group gave %v", err)
		}
	})
}

func TestOwnClusteringIsRolledBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := store.NewMemory(nil)
		churn(t, create(t, s, 9, eager), 1)
		process := storetest.Wrap(s, storetest.Options{Hook: func(c storetest.Call) storetest.Fault {
			if c.Op == storetest.Lock {
				return storetest.CrashBefore
			}
			return storetest.None
		}})
		_, err := write(open(t, process, eager), rows{"a1": "1"}, true, func(_ *Txn, c *Change) {
			c.Operation = OpCluster
		})
		storetest.WantError(t, err, storetest.ErrInjected)
		if len(objects(t, s, ".clustering.")) != 2 {
			t.Fatalf("no clustering is pending: %v", objects(t, s, "timeline"))
		}
		next := open(t, s, eager)
		churn(t, next, 2)
		time.Sleep(2 * time.Hour)
		must(t, errors.Join(next.Upkeep(ctx), next.Upkeep(ctx)))
		wantTidy(t, s)
	})
}

func TestPastIsWholeOrAnError(t *testing.T) {
	s := store.NewMemory(nil)
	table := create(t, s, 9, eager)
	var instants []string
	for i := range 6 {
		instant, err := write(table, rows{"a1": fmt.Sprint(i)}, i == 2, nil)
		must(t, err)
		instants = append(instants, instant)
	}
	stale := open(t, s, eager).Last()
	_, err := table.Savepoint(ctx, instants[1], "")
	must(t, err)
	_, err = table.Clean(ctx, &Retention{Commits: 2})
	must(t, err)
	for i, instant := range instants {
		past, err := snapshot(t, table).AsOf(ctx, instant)
		if i == 0 || i == 2 {
			storetest.WantError(t, err, ErrGone)
			continue
		}
		must(t, err)
		if got, err := read(past); err != nil || !maps.Equal(got, rows{"a1": fmt.Sprint(i)}) {
			t.Errorf("as of commit %d: %v, %v", i, got, err)
		}
	}
	must(t, table.DeleteSavepoint(ctx, instants[1]))
	churn(t, table, 3)
	_, err = table.Clean(ctx, &Retention{})
	must(t, err)
	if dataFiles(t, s) != 1 {
		t.Errorf("%d files are left, want 1", dataFiles(t, s))
	}
	_, err = read(stale)
	storetest.WantError(t, err, fs.ErrNotExist)
}

// A commit that began before a reader's position and completed after it is a change.
func TestChangesFollowCompletion(t *testing.T) {
	for _, version := range versions {
		s, attempts := store.NewMemory(nil), 0
		table := create(t, s, version, eager)
		old := upsert(t, table, rows{"c1": "old"})
		var fast string
		slow, err := write(table, rows{"a1": "slow"}, false, once(&attempts, func() {
			fast = upsert(t, open(t, s, eager), rows{"b1": "fast"})
		}))
		must(t, err)
		now := snapshot(t, table)
		changes, err := now.Since(ctx, fast, nil)
		must(t, err)
		if !changes.Includes(slow) || changes.Includes(fast) || changes.Includes(old) ||
			changes.Slices[0].Partition != "a" {
			t.Errorf("version %d: since the fast commit: %+v", version, changes)
		}
		position, err := now.Position(ctx)
		must(t, err)
		changes, err = now.Since(ctx, position, nil)
		if err != nil || changes.Includes(slow) || changes.Includes(fast) {
			t.Errorf("version %d: since the end: %+v, %v", version, changes, err)
		}
		if _, err := table.Savepoint(ctx, slow, ""); err == nil || !strings.Contains(err.Error(), "overlapped") {
			t.Errorf("version %d: a savepoint of a state that never was: %v", version, err)
		}
	}
}

func TestCheckFilesSeesThroughAnOlderVersion(t *testing.T) {
	s := store.NewMemory(nil)
	table := create(t, s, 9, eager)
	churn(t, table, 2)
	files, err := snapshot(t, table).Files(ctx, nil)
	must(t, errors.Join(err, s.Delete(ctx, files[0].Path())))
	if err := table.Last().CheckFiles(ctx); err == nil || !strings.Contains(err.Error(), files[0].Name) {
		t.Errorf("got %v, want %s reported missing", err, files[0].Name)
	}
}

func BenchmarkLocalCommit(b *testing.B) {
	s, err := store.Open(context.Background(), b.TempDir())
	must(b, err)
	table := create(b, s, 9, Options{})
	for b.Loop() {
		upsert(b, table, rows{"a1": "1"})
	}
}
