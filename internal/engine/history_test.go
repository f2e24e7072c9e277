package engine

import (
	"errors"
	"maps"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/store"
)

// Spark archives up to a savepoint, so a restore can leave that commit alone on the timeline.
func TestRestoreKeepsWhatAnotherEngineArchived(t *testing.T) {
	s := store.NewMemory(nil)
	table := create(t, s, 9, eager)
	upsert(t, table, rows{"b1": "old"})
	saved := upsert(t, table, rows{"a1": "saved"})
	_, err := table.Savepoint(ctx, saved, "")
	must(t, err)
	churn(t, table, 1)
	for _, name := range objects(t, s, "/timeline/") {
		if name < ".hoodie/timeline/"+saved {
			must(t, s.Delete(ctx, name))
		}
	}
	_, err = table.Restore(ctx, saved)
	must(t, err)
	wantRows(t, s, rows{"a1": "saved", "b1": "old"})
	upsert(t, open(t, s, eager), rows{"b1": "new"})
	wantRows(t, s, rows{"a1": "saved", "b1": "new"})
}

func TestARestoreLeavesTheTimeBeforeWhatItUndid(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := create(t, store.NewMemory(nil), 9, eager)
		saved := upsert(t, table, rows{"a1": "saved"})
		_, err := table.Savepoint(ctx, saved, "")
		must(t, err)
		time.Sleep(time.Hour)
		undone := upsert(t, table, rows{"a1": "undone"})
		_, err = table.Restore(ctx, saved)
		must(t, err)
		now := snapshot(t, table)
		instant, err := now.InstantAt(time.Now().Add(-time.Minute))
		must(t, err)
		past, err := now.AsOf(ctx, instant)
		must(t, err)
		if got, err := read(past); err != nil || !maps.Equal(got, rows{"a1": "saved"}) {
			t.Errorf("before the undone commit: %v, %v", got, err)
		}
		_, err = now.AsOf(ctx, undone)
		storetest.WantError(t, err, ErrGone)
	})
}

func TestAnArchivedCommitHasItsOwnSchema(t *testing.T) {
	wider := strings.Replace(testSchema, `"r"`, `"wider"`, 1)
	for _, version := range []int{6, 9} {
		table := create(t, store.NewMemory(nil), version, eager)
		narrow := upsert(t, table, rows{"a1": "0"})
		wide, err := write(table, rows{"a1": "0"}, false, func(_ *Txn, c *Change) { c.Schema = wider })
		must(t, err)
		churn(t, table, 25)
		tl := snapshot(t, table).timeline
		_, err = table.journal.Archive(ctx, tl, tl.Commits()[10].Time)
		must(t, err)
		for instant, want := range map[string]string{narrow: testSchema, wide: wider} {
			past, err := snapshot(t, table).AsOf(ctx, instant)
			if version == 6 {
				storetest.WantError(t, err, ErrGone)
				continue
			}
			must(t, err)
			if past.Schema() != want {
				t.Errorf("the schema as of %s is %s, want %s", instant, past.Schema(), want)
			}
		}
	}
}

func TestArchivalFollowsOneThatWasOnlyDecided(t *testing.T) {
	s := store.NewMemory(nil)
	table := create(t, s, 9, eager)
	churn(t, table, 25)
	archiveTen := func(table *Table) error {
		tl := snapshot(t, table).timeline
		_, err := table.journal.Archive(ctx, tl, tl.Commits()[10].Time)
		return errors.Join(err, table.Close())
	}
	process := storetest.Wrap(s, storetest.Options{Hook: func(c storetest.Call) storetest.Fault {
		if c.Op == storetest.PutNew && strings.Contains(c.Name, "manifest_") {
			return storetest.CrashBefore
		}
		return storetest.None
	}})
	storetest.WantError(t, archiveTen(open(t, process, eager)), ErrCommitUnknown)
	must(t, archiveTen(table))
	if all, err := snapshot(t, table).Instants(ctx, true); err != nil || len(all) != 26 {
		t.Errorf("the timeline and its archive hold %d instants, want 26: %v", len(all), err)
	}
}
