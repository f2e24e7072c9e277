package engine

import (
	"fmt"
	"testing"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/store"
)

// archivedTable returns a table in which only the archive has the commit of partition b.
func archivedTable(t *testing.T, version int) (store.Store, *Table) {
	t.Helper()
	s := store.NewMemory(nil)
	table := create(t, s, version, Options{ManualUpkeep: true})
	upsert(t, table, rows{"b1": "cold"})
	churn(t, table, 5)
	upsert(t, table, rows{"a1": "last"})
	tl := snapshot(t, table).timeline
	_, err := table.journal.Archive(ctx, tl, tl.Commits()[4].Time)
	must(t, err)
	return s, table
}

func TestAFileLostAfterARestoreIsNamed(t *testing.T) {
	for _, version := range []int{6, 9} {
		t.Run(fmt.Sprint(version), func(t *testing.T) {
			s, table := archivedTable(t, version)
			lost := liveFile(t, table, "b")
			saved, err := table.Savepoint(ctx, "", "")
			must(t, err)
			upsert(t, table, rows{"b1": "undone"})
			_, err = table.Restore(ctx, saved)
			must(t, err)
			wantRows(t, s, rows{"a1": "last", "b1": "cold"})

			must(t, s.Delete(ctx, lost.Path()))
			wantMissing(t, s, lost.Name, rows{"b1": "again"})
			_, err = open(t, s, eager).Repair(ctx)
			must(t, err)
			wantRows(t, s, rows{"a1": "last"})
		})
	}
}

func TestALostFileOfADroppedPartitionIsNamedInThePast(t *testing.T) {
	s, table := archivedTable(t, 9)
	lost := liveFile(t, table, "b")
	before := snapshot(t, table).Instant()
	dropPartition(t, table, "b")
	must(t, s.Delete(ctx, lost.Path()))
	past, err := snapshot(t, table).AsOf(ctx, before)
	must(t, err)
	_, err = read(past)
	storetest.WantError(t, err, ErrMissingFile)
}

func TestATableWithoutAListOutlivesItsArchive(t *testing.T) {
	for name, damage := range map[string]func(s store.Store, path string) error{
		"lost": func(s store.Store, path string) error { return s.Delete(ctx, path) },
		"cut":  func(s store.Store, path string) error { return s.Put(ctx, path, []byte("PAR1")) },
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := archivedTable(t, 9)
			editLedger(t, s, dropNewFields)
			must(t, damage(s, objects(t, s, "_0.parquet")[0]))
			upsert(t, open(t, s, eager), rows{"c1": "new"})
			wantRows(t, s, rows{"a1": "last", "b1": "cold", "c1": "new"})
		})
	}
}
