package table_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/table"
)

// changeLog is events with the delete flag.
var changeLog = schemaOf(append(events.Fields(), field("_hoodie_is_deleted", arrow.FixedWidthTypes.Boolean))...)

func put(id string, ts int, v string) row { return row{id, int64(ts), v, false} }
func deleteAt(id string, ts int) row      { return row{id, int64(ts), "p", true} }

func (f *fixture) change(rows ...row) *table.Result {
	f.t.Helper()
	result, err := f.Upsert(f.t.Context(), f.reader(changeLog, rows...), nil)
	must(f.t, err)
	return result
}

// tombstoneFiles returns the names of those in storage, live or not.
func (f *fixture) tombstoneFiles() (names []string) {
	entries, err := f.options.Store.Walk(f.t.Context(), "")
	must(f.t, err)
	for _, e := range entries {
		if strings.Contains(e.Name, "tombstones") {
			names = append(names, e.Name)
		}
	}
	return names
}

func TestADeleteIsRemembered(t *testing.T) {
	f := create(t, events, byID, table.Options{})
	f.change(put("secret-key", 1, "old"), put("alone", 4, "x"))
	f.delete(schemaOf(field("id", text)), row{"alone"})
	if names := f.tombstoneFiles(); len(names) > 0 {
		t.Fatalf("a delete by key alone left %v", names)
	}
	f.change(deleteAt("secret-key", 5))
	f.delete(schemaOf(field("id", text), field("ts", int64s)), row{"unseen", int64(5)})
	if r := f.change(deleteAt("unseen", 5)); r.Instant != "" {
		t.Fatal("a repeated delete made a commit")
	}
	wantCounts(t, f.change(put("secret-key", 3, "late"), put("unseen", 4, "late"), put("alone", 1, "back")),
		counts{inserted: 1, late: 2})
	f.change(put("unseen", 5, "tie"))
	f.want(event("alone", 1, "back"), event("unseen", 5, "tie"))

	for _, name := range f.tombstoneFiles() {
		data, err := f.options.Store.Get(t.Context(), name)
		must(t, err)
		if bytes.Contains(data, []byte("secret-key")) {
			t.Fatalf("%s holds the key", name)
		}
	}
}

// replay applies changes one at a time.
func replay(changes []row, perPartition bool) (rows []row) {
	stored, deleted := map[string]row{}, map[string]int64{}
	for _, c := range changes {
		key := c[0].(string)
		if perPartition {
			key += "/" + c[2].(string)
		}
		ts, ordered := c[1].(int64)
		floor := deleted[key]
		if old, ok := stored[key]; ok {
			floor = old[1].(int64)
		}
		if c[3] == true {
			deleted[key] = max(deleted[key], ts)
		}
		switch {
		case ordered && ts < floor:
		case c[3] == true:
			delete(stored, key)
		default:
			stored[key] = c[:3]
		}
	}
	for _, r := range stored {
		rows = append(rows, r)
	}
	return rows
}

func TestTheResultDoesNotDependOnHowChangesAreCutIntoCommits(t *testing.T) {
	for seed := range *modelSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			rng := testrows.Rand(seed)
			config := pick(rng, byID, byIDInV)
			config.KeysPerPartition = len(config.PartitionBy) > 0 && rng.IntN(2) == 0
			changes := make([]row, 150)
			for i := range changes {
				c := row{fmt.Sprint("k", rng.IntN(25)), 1 + rng.Int64N(9), pick(rng, "p", "q"), rng.IntN(3) == 0}
				if c[3] == true && rng.IntN(4) == 0 {
					c[1] = nil // by key alone
				}
				changes[i] = c
			}
			for _, perCommit := range []int{len(changes), 10 + rng.IntN(50)} {
				budget := memory.NewBudget(pick[int64](rng, 1, 1<<30))
				f := create(t, events, config, table.Options{Budget: budget})
				for part := range slices.Chunk(changes, perCommit) {
					partial := rng.IntN(3) == 0 // no value is null, so it changes nothing
					if rng.IntN(3) > 0 {
						_, err := f.Upsert(t.Context(), f.reader(changeLog, part...),
							&table.WriteOptions{Partial: partial})
						must(t, err)
						continue
					}
					job := f.engine(seed, changeLog, part)
					_, err := job.distribute(&table.JobOptions{Buckets: 3, Partial: partial}, nil)
					must(t, err)
				}
				f.want(replay(changes, config.KeysPerPartition)...)
			}
		})
	}
}

func TestAPartialRowTakesNothingFromBeforeATombstone(t *testing.T) {
	f := create(t, events, byID, table.Options{})
	f.change(deleteAt("a", 5))
	rows := f.reader(events, event("a", 3, "before"), row{"a", int64(7), nil})
	_, err := f.Upsert(t.Context(), rows, &table.WriteOptions{Partial: true})
	must(t, err)
	f.want(row{"a", int64(7), nil})
}

func TestTombstonesSurviveUpkeepAndExpire(t *testing.T) {
	var days atomic.Int64
	now := func() time.Time { return time.Unix(1_900_000_000, 0).AddDate(0, 0, int(days.Load())) }
	f := create(t, events, byID, table.Options{Now: now})
	upkeep := func() {
		writer := f.rival(f.options.Store)
		for i := range 35 {
			writer.change(put("busy", 100*int(days.Load())+i, "x"))
		}
		must(t, writer.Close()) // which waits for its upkeep
		days.Add(1)
		_, err := f.Compact(t.Context(), nil)
		must(t, err)
		_, err = f.Clean(t.Context(), nil)
		must(t, err)
		_, err = f.Archive(t.Context())
		must(t, err)
	}
	f.change(deleteAt("a", 5))
	upkeep()
	days.Store(29)
	wantCounts(t, f.rival(f.options.Store).change(put("a", 3, "late")), counts{late: 1})
	days.Store(31)
	wantCounts(t, f.change(put("a", 3, "in")), counts{inserted: 1})
	// A retired file stays until its commit has been archived.
	upkeep()
	upkeep()
	if names := f.tombstoneFiles(); len(names) > 0 {
		t.Fatalf("expired tombstones are still stored: %v", names)
	}
}

func TestTombstonesGoBackWithARestoreAndGoWithAnOverwrite(t *testing.T) {
	f := create(t, events, byID, table.Options{})
	saved := f.change(put("x", 1, "x"), deleteAt("early", 5)).Instant
	_, err := f.Savepoint(t.Context(), saved, "")
	must(t, err)
	f.change(deleteAt("undone", 5))
	_, err = f.Restore(t.Context(), saved)
	must(t, err)
	wantCounts(t, f.change(put("early", 3, "late"), put("undone", 3, "in")), counts{inserted: 1, late: 1})

	f.change(deleteAt("other", 5))
	_, err = f.Overwrite(t.Context(), []array.RecordReader{f.reader(events, event("early", 1, "new"))}, nil)
	must(t, err)
	f.change(put("other", 1, "in"))
	f.want(event("early", 1, "new"), event("other", 1, "in"))
}

func TestTombstonesOfOtherOrderingFieldsDoNotCount(t *testing.T) {
	s := schemaOf(field("id", text), field("ts", int64s), field("seq", int64s))
	f := create(t, s, byID, table.Options{})
	f.delete(schemaOf(field("id", text), field("ts", int64s)), row{"a", int64(2000)})
	must(t, f.Alter(t.Context(), table.Alteration{OrderBy: []string{"seq"}}))
	wantCounts(t, f.upsert(row{"a", int64(1), int64(5)}), counts{inserted: 1})
}

func TestTombstonesHoldBetweenRivals(t *testing.T) {
	for name, c := range map[string]struct {
		ours, theirs row
		attempts     int
		want         []row
	}{
		"their delete":    {put("a", 3, "x"), deleteAt("a", 5), 2, nil},
		"our delete":      {deleteAt("a", 5), put("a", 3, "x"), 2, nil},
		"an older delete": {put("a", 7, "x"), deleteAt("a", 5), 1, []row{event("a", 7, "x")}},
		"two deletes":     {deleteAt("a", 5), deleteAt("b", 5), 1, nil},
	} {
		t.Run(name, func(t *testing.T) {
			f := create(t, events, byID, table.Options{})
			f.change(deleteAt("old", 5))
			rival := f.rival(f.options.Store)
			// The input ends after our snapshot has been taken.
			rows := &endingReader{RecordReader: f.reader(changeLog, c.ours, put("old", 1, "late")),
				atEnd: func() error {
					_, err := rival.Upsert(t.Context(), f.reader(changeLog, c.theirs), nil)
					return err
				}}
			result, err := f.Upsert(t.Context(), rows, nil)
			must(t, err)
			if result.Attempts > c.attempts {
				t.Errorf("%d attempts", result.Attempts)
			}
			f.change(put("a", 1, "late"), put("old", 1, "late"))
			f.want(c.want...)
			if c.theirs[0] == "b" {
				wantCounts(t, f.change(put("b", 1, "late")), counts{late: 1})
			}
		})
	}
}

func TestAJobConflictsWithARivalsDelete(t *testing.T) {
	f := create(t, events, byID, table.Options{})
	rival := f.rival(f.options.Store)
	_, err := f.engine(1, events, []row{event("a", 3, "x")}).distribute(oneBucket, func() error {
		_, err := rival.Upsert(t.Context(), f.reader(changeLog, deleteAt("a", 5)), nil)
		return err
	})
	if !errors.Is(err, table.ErrConflict) {
		t.Fatalf("got %v", err)
	}
	f.want()
}
