package table_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/table"
)

// overtaken upserts rows, and lets a rival act once their file is being written.
func (f *fixture) overtaken(rival func(), opts *table.WriteOptions, rows ...row) (*table.Result, error) {
	st := storetest.Wrap(f.options.Store, storetest.Options{})
	loser := f.rival(st)
	var once sync.Once
	st.SetHook(func(c storetest.Call) storetest.Fault {
		if c.Op == storetest.Commit {
			once.Do(rival)
		}
		return storetest.None
	})
	return loser.Upsert(f.t.Context(), f.reader(events, rows...), opts)
}

func TestALoserRetriesFromTheNewSnapshot(t *testing.T) {
	a, b := event("a", 5, "p"), event("b", 5, "p")
	for name, c := range map[string]struct {
		rival    func(*fixture)
		rows     []row
		attempts int
		want     []row
	}{
		"a delete from the same file": {
			func(f *fixture) { f.delete(events, b) }, []row{event("a", 6, "p")}, 2, []row{event("a", 6, "p")},
		},
		"the same new key elsewhere": {
			func(f *fixture) { f.upsert(event("n", 1, "q")) }, []row{event("n", 2, "r")}, 2,
			[]row{a, b, event("n", 2, "r")},
		},
		"a delete of the row that made ours late": {
			func(f *fixture) { f.delete(schemaOf(field("id", text)), row{"a"}) },
			[]row{event("a", 1, "p"), event("n", 1, "r")}, 2,
			[]row{event("a", 1, "p"), b, event("n", 1, "r")},
		},
		"other keys elsewhere": {
			func(f *fixture) { f.upsert(event("m", 1, "q")) }, []row{event("n", 1, "r")}, 1,
			[]row{a, b, event("m", 1, "q"), event("n", 1, "r")},
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := create(t, events, byIDInV, table.Options{})
			f.upsert(a, b)
			result, err := f.overtaken(func() { c.rival(f) }, nil, c.rows...)
			must(t, err)
			f.want(c.want...)
			if result.Attempts != c.attempts {
				t.Fatalf("%d attempts", result.Attempts)
			}
		})
	}
}

func TestWritersOnSharedKeysLoseNothing(t *testing.T) {
	const writers, commits = 4, 5
	f := create(t, events, byID, table.Options{})
	want := []row{event("shared", writers*commits-1, "")}
	var running sync.WaitGroup
	for w := range writers {
		rival := f.rival(f.options.Store)
		var own []row
		for i := range commits {
			own = append(own, event(fmt.Sprint(w, "-", i), i*writers+w, ""))
		}
		want = append(want, own...)
		running.Go(func() {
			for _, r := range own {
				if _, err := rival.Upsert(t.Context(), f.reader(events, r, row{"shared", r[1], ""}), nil); err != nil {
					t.Error(err)
				}
			}
		})
	}
	running.Wait()
	f.want(want...)
}

func TestCheckpointsMakeWritesHappenOnce(t *testing.T) {
	f := create(t, events, table.Config{Key: []string{"id"}}, table.Options{})
	write := func(c *table.Checkpoint, replayed bool, rows ...row) {
		t.Helper()
		result, err := f.Upsert(t.Context(), f.reader(events, rows...), &table.WriteOptions{Checkpoint: c})
		must(t, err)
		if result.Replayed != replayed || (result.Instant == "") != replayed {
			t.Fatalf("got %+v", result)
		}
	}
	write(table.BatchNumber("batches", 9), false, event("a", 1, "nine"))
	write(table.BatchNumber("batches", 10), false, event("a", 1, "ten"))
	write(table.BatchNumber("batches", 9), true, event("a", 1, "nine"))
	write(&table.Checkpoint{Name: "log", To: "0:5"}, false) // no row, yet it advances
	write(&table.Checkpoint{Name: "log", To: "0:5"}, true, event("a", 1, "again"))

	_, err := f.overtaken(func() { write(&table.Checkpoint{Name: "log", From: "0:5", To: "0:7"}, false) },
		&table.WriteOptions{Checkpoint: &table.Checkpoint{Name: "log", From: "0:5", To: "0:9"}},
		event("b", 1, "replica"))
	storetest.WantError(t, err, table.ErrCheckpointMoved)
	f.want(event("a", 1, "ten"))
	if position, err := f.Checkpoint(t.Context(), "log"); position != "0:7" || err != nil {
		t.Fatal(position, err)
	}
}
