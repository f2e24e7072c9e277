package engine

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/timeline"
)

// once runs a rival inside the first attempt of a write, and counts the attempts.
func once(attempts *int, rival func()) func(*Txn, *Change) {
	return func(*Txn, *Change) {
		*attempts++
		if *attempts == 1 {
			rival()
		}
	}
}

func TestRivals(t *testing.T) {
	for _, c := range []struct {
		name          string
		ours, theirs  rows
		overwrite     bool
		want          rows
		wantsAttempts int
	}{
		{"other file group", rows{"a1": "A"}, rows{"b1": "B"}, false, rows{"a1": "A", "a2": "0", "b1": "B"}, 1},
		{"same new key", rows{"n1": "A"}, rows{"n1": "B"}, false, rows{"a1": "0", "a2": "0", "n1": "A"}, 2},
		{"delete from the same file", rows{"a1": "A"}, rows{"a2": ""}, false, rows{"a1": "A"}, 2},
		{"insert under an overwrite", rows{"a3": "A"}, rows{"a4": "B"}, true, rows{"a3": "A"}, 2},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, attempts := store.NewMemory(nil), 0
			table := create(t, s, 9, eager)
			upsert(t, table, rows{"a1": "0", "a2": "0"})
			_, err := write(table, c.ours, c.overwrite, once(&attempts, func() {
				upsert(t, open(t, s, eager), c.theirs)
			}))
			must(t, err)
			if attempts != c.wantsAttempts {
				t.Errorf("%d attempts, want %d", attempts, c.wantsAttempts)
			}
			wantRows(t, s, c.want)
		})
	}
}

func TestSchemaChangesConflict(t *testing.T) {
	wider := strings.Replace(testSchema, `"r"`, `"wider"`, 1)
	for _, evolving := range []string{"rival", "writer"} {
		s, attempts := store.NewMemory(nil), 0
		table := create(t, s, 9, eager)
		evolve := func(who string, c *Change) {
			if who == evolving {
				c.Schema = wider
			}
		}
		race := once(&attempts, func() {
			_, err := write(open(t, s, eager), rows{"b1": "B"}, false, func(_ *Txn, c *Change) { evolve("rival", c) })
			must(t, err)
		})
		_, err := write(table, rows{"a1": "A"}, false, func(x *Txn, c *Change) { evolve("writer", c); race(x, c) })
		must(t, err)
		if attempts != 2 || open(t, s, eager).Last().Schema() != wider {
			t.Errorf("the %s's schema was lost, after %d attempts", evolving, attempts)
		}
	}
}

func TestSlowWriterIsNotStarved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := store.NewMemory(nil)
		slow, fast := create(t, s, 9, Options{}), open(t, s, Options{})
		var busy sync.WaitGroup
		busy.Go(func() {
			for range 100 {
				time.Sleep(100 * time.Millisecond)
				upsert(t, fast, rows{"a1": "fast"})
			}
		})
		attempts := 0
		_, err := write(slow, rows{"a1": "slow"}, false, func(*Txn, *Change) { attempts++; time.Sleep(time.Second) })
		must(t, err)
		if attempts != freeAttempts+1 {
			t.Errorf("%d attempts, want %d", attempts, freeAttempts+1)
		}
		busy.Wait()
	})
}

func TestLongWriteKeepsItsHeartbeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, attempts := store.NewMemory(nil), 0
		_, err := write(create(t, s, 9, eager), rows{"a1": "1"}, false, once(&attempts, func() {
			time.Sleep(time.Hour)
			must(t, open(t, s, eager).Upkeep(ctx))
		}))
		must(t, err)
		if attempts != 1 {
			t.Errorf("a live write was rolled back")
		}
	})
}

func TestFailedWriteLeavesNothing(t *testing.T) {
	s, err := store.Open(ctx, t.TempDir())
	must(t, err)
	table := create(t, s, 9, eager)
	upsert(t, table, rows{"a1": "1"})
	must(t, table.Close())
	before := objects(t, s, "")
	cancelled, cancel := context.WithCancel(ctx)
	defer cancel()
	err = table.Write(cancelled, nil, func(ctx context.Context, x *Txn) error {
		c, err := prepare(ctx, x, rows{"a1": "2", "a2": "2"}, false)
		cancel()
		return errors.Join(err, x.Commit(ctx, c))
	})
	storetest.WantError(t, err, context.Canceled)
	if after := objects(t, s, ""); !slices.Equal(before, after) {
		t.Errorf("storage went from %v to %v", before, after)
	}
}

func TestLostRepliesStillCommitOnce(t *testing.T) {
	s := store.NewMemory(nil)
	create(t, s, 9, eager)
	var lost sync.Map
	process := storetest.Wrap(s, storetest.Options{Hook: func(c storetest.Call) storetest.Fault {
		if c.Op == storetest.PutNew && (strings.Contains(c.Name, "decisions") || path.Ext(c.Name) == ".commit") {
			if _, again := lost.LoadOrStore(c.Name, true); !again {
				return storetest.FailAfter
			}
		}
		return storetest.None
	}})
	upsert(t, open(t, process, eager), rows{"a1": "1"})
	wantRows(t, s, rows{"a1": "1"})
	if commits := open(t, s, eager).Last().timeline.Commits(); len(commits) != 2 || process.Stats().Faults != 2 {
		t.Errorf("%d lost replies gave the commits %v", process.Stats().Faults, commits)
	}
}

func TestClockBehindTheTimeline(t *testing.T) {
	s := store.NewMemory(nil)
	ahead := Options{Now: func() time.Time { return time.Now().Add(8 * time.Hour) }}
	first := upsert(t, create(t, s, 9, ahead), rows{"a1": "1"})
	if second := upsert(t, open(t, s, Options{}), rows{"a1": "2"}); second <= first {
		t.Errorf("instant %s follows %s", second, first)
	}
	wantRows(t, s, rows{"a1": "2"})
}

func advance(table *Table, from, to string, before func(*Txn, *Change)) error {
	_, err := write(table, nil, false, func(x *Txn, c *Change) {
		c.Checkpoint = (&Checkpoint{"feed", from, to})
		if before != nil {
			before(x, c)
		}
	})
	return err
}

func TestCheckpoints(t *testing.T) {
	for _, version := range versions {
		s := store.NewMemory(nil)
		table := create(t, s, version, Options{Retention: eager.Retention})
		want := func(value string) {
			t.Helper()
			if got, _ := open(t, s, eager).Last().Checkpoint("feed"); got != value {
				t.Fatalf("version %d: the checkpoint is %q, want %q", version, got, value)
			}
		}
		attempts := 0
		err := advance(table, "", "ours", once(&attempts, func() { must(t, advance(open(t, s, eager), "", "1", nil)) }))
		storetest.WantError(t, err, ErrConflict)
		churn(t, table, 50)
		must(t, table.Close())
		want("1")
		saved, err := table.Savepoint(ctx, "", "")
		must(t, errors.Join(err, advance(table, "1", "2", nil)))
		want("2")
		_, err = table.Restore(ctx, saved)
		must(t, err)
		want("1")
	}
}

func TestReplayPublishesADecidedCommit(t *testing.T) {
	s := store.NewMemory(nil)
	create(t, s, 9, eager)
	process := storetest.Wrap(s, storetest.Options{Hook: func(c storetest.Call) storetest.Fault {
		if c.Op == storetest.PutNew && path.Ext(c.Name) == ".commit" {
			return storetest.CrashBefore
		}
		return storetest.None
	}})
	_, err := write(open(t, process, eager), rows{"a1": "1"}, false, nil)
	storetest.WantError(t, err, ErrCommitUnknown)
	must(t, open(t, s, eager).Last().Recover(ctx))
	wantRows(t, s, rows{"a1": "1"})
}

// foreignCommit adds a commit as another engine would to a version 6 table.
func foreignCommit(t *testing.T, s store.Store, body string) {
	t.Helper()
	must(t, s.Put(ctx, ".hoodie/"+timeline.FormatTime(time.Now().UTC().Add(time.Minute))+".commit", []byte(body)))
}

func TestStreamerCheckpointIsCarried(t *testing.T) {
	s := store.NewMemory(nil)
	table := create(t, s, 6, Options{Retention: eager.Retention})
	foreignCommit(t, s, `{"extraMetadata":{"deltastreamer.checkpoint.key":"topic,0:7"}}`)
	churn(t, table, 50)
	last := open(t, s, eager).Last()
	body, err := last.Commit(ctx, last.timeline.Commits()[len(last.timeline.Commits())-1])
	must(t, err)
	if body.Extra["deltastreamer.checkpoint.key"] != "topic,0:7" {
		t.Errorf("the last commit holds %v", body.Extra)
	}
}

func setProperty(t *testing.T, s store.Store, key, value string) {
	t.Helper()
	p, err := props.Load(ctx, s)
	must(t, err)
	p.Set(key, value)
	must(t, props.Replace(ctx, s, p))
}

func commitIDs(t *testing.T, s store.Store, prefixes ...string) {
	var stats []string
	for _, prefix := range prefixes {
		stats = append(stats, fmt.Sprintf(`{"fileId":"%[1]s-0","path":"z/%[1]s-0_1-0-1_20200101000000000.parquet"}`,
			prefix))
	}
	foreignCommit(t, s, `{"partitionToWriteStats":{"z":[`+strings.Join(stats, ",")+`]}}`)
}

func TestRefusedAtCommitAndFromThenOn(t *testing.T) {
	for reason, spoil := range map[string]func(store.Store){
		"weir adopt":       func(s store.Store) { setProperty(t, s, "hoodie.table.metadata.partitions", "index") },
		"table version 10": func(s store.Store) { setProperty(t, s, "hoodie.table.version", "10") },
		"schema-on-read":   func(s store.Store) { must(t, s.Put(ctx, ".hoodie/.schema/1.schemacommit", nil)) },
		"bucket index":     func(s store.Store) { commitIDs(t, s, "00000003", "00000001") },
		"restore is pending": func(s store.Store) {
			must(t, s.Put(ctx, ".hoodie/20200101000000000.restore.inflight", nil))
		},
	} {
		s := store.NewMemory(nil)
		table := create(t, s, 6, eager)
		_, atCommit := write(table, rows{"a1": "1"}, false, func(*Txn, *Change) { spoil(s) })
		_, upFront := write(table, rows{"a1": "1"}, false, func(*Txn, *Change) {
			t.Errorf("%s: files were written", reason)
		})
		for _, err := range []error{atCommit, upFront, table.Upkeep(ctx)} {
			if !errors.Is(err, ErrUnsupported) || !strings.Contains(err.Error(), reason) {
				t.Errorf("got %v, want a refusal for %s", err, reason)
			}
		}
		if left := objects(t, s, ".parquet"); len(left) > 0 {
			t.Errorf("%s: left %v", reason, left)
		}
	}
}

func TestRandomIDsAreNoBuckets(t *testing.T) {
	for _, prefixes := range [][]string{{"83920174"}, {"00001234", "4f1c9a02"}} {
		s := store.NewMemory(nil)
		table := create(t, s, 6, eager)
		commitIDs(t, s, prefixes...)
		must(t, snapshot(t, table).CheckWritable(ctx))
	}
}

func TestAdopt(t *testing.T) {
	s := store.NewMemory(nil)
	table := create(t, s, 9, eager)
	setProperty(t, s, "hoodie.table.metadata.partitions", "files,column_stats")
	must(t, s.Put(ctx, ".hoodie/metadata/files/f.hfile", []byte("index")))
	m, err := table.Adopt(ctx)
	must(t, err)
	if len(m.Indexes) != 2 || m.Bytes != 5 || len(objects(t, s, "/metadata/")) > 0 {
		t.Errorf("dropped %+v, and left %v", m, objects(t, s, "/metadata/"))
	}
	upsert(t, table, rows{"a1": "1"})
	wantRows(t, s, rows{"a1": "1"})
}

func TestOneCreatorWins(t *testing.T) {
	s, results := store.NewMemory(nil), make([]error, 8)
	var creators sync.WaitGroup
	for i := range results {
		creators.Go(func() {
			var table *Table
			table, results[i] = Create(ctx, s, props.New("t", 9, []string{"id"}, nil, nil), testSchema, eager)
			if table != nil {
				results[i] = table.Close()
			}
		})
	}
	creators.Wait()
	won := slices.DeleteFunc(results, func(err error) bool { return errors.Is(err, ErrExists) })
	if len(won) != 1 || won[0] != nil {
		t.Errorf("creators other than the losers got %v", won)
	}
}

func TestRoundTrips(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		process := storetest.Wrap(store.NewMemory(nil), storetest.Options{Latency: 30 * time.Millisecond, Remote: true})
		table := create(t, process, 9, Options{})
		var trips []int
		for range 100 {
			time.Sleep(10 * time.Second)
			began := time.Now()
			upsert(t, table, rows{"a1": "1"})
			// The test's own read and write of the data file are two.
			trips = append(trips, int(time.Since(began)/(30*time.Millisecond))-2)
		}
		if worst := slices.Max(trips[1:]); worst > 11 {
			t.Errorf("round trips of each commit: %v", trips)
		}
		t.Log("round trips:", slices.Min(trips), "to", slices.Max(trips[1:]))
	})
}
