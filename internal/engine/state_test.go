package engine

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/store"
)

// The tests' state files hold words, called notes.

// addNote makes a change carry a note. Once there are two files, it merges them into its own.
func addNote(x *Txn, c *Change, note string) error {
	notes := []string{note}
	if old := x.Snapshot().State(Tombstones); len(old) >= 2 {
		merged, err := readNotes(x.Snapshot())
		if err != nil {
			return err
		}
		notes = append(notes, merged...)
		c.State.Retired = old
	}
	f, err := x.NewState(ctx, Tombstones)
	if err != nil {
		return err
	}
	content := strings.Join(notes, " ")
	f.Size = int64(len(content))
	c.State.Added = []fileview.StateFile{f}
	return x.table.store.Put(ctx, f.Path(), []byte(content))
}

func readNotes(s *Snapshot) (notes []string, err error) {
	for _, f := range s.State(Tombstones) {
		content, err := s.table.store.Get(ctx, f.Path())
		if err != nil {
			return nil, err
		}
		notes = append(notes, strings.Fields(string(content))...)
	}
	slices.Sort(notes)
	return slices.Compact(notes), nil
}

func writeWithNote(table *Table, edits rows, note string) error {
	return table.Write(ctx, nil, func(ctx context.Context, x *Txn) error {
		c, err := prepare(ctx, x, edits, false)
		if err != nil {
			return err
		}
		if err := addNote(x, &c, note); err != nil {
			return err
		}
		return x.Commit(ctx, c)
	})
}

func wantNotes(t testing.TB, s store.Store, want ...string) {
	t.Helper()
	got, err := readNotes(open(t, s, eager).Last())
	must(t, err)
	if !slices.Equal(got, want) {
		t.Fatalf("the state files hold %v, want %v", got, want)
	}
}

// editLedger changes the last decision's record, as another release would have written it.
func editLedger(t *testing.T, s store.Store, edit func(record map[string]any)) {
	t.Helper()
	names := objects(t, s, "/decisions/")
	data, err := s.Get(ctx, names[len(names)-1])
	must(t, err)
	var record map[string]any
	must(t, json.Unmarshal(data, &record))
	edit(record)
	data, err = json.Marshal(record)
	must(t, err)
	must(t, s.Put(ctx, names[len(names)-1], data))
}

// dropNewFields does to the ledger what a writer of the first release does.
func dropNewFields(record map[string]any) {
	for _, field := range []string{"version", "requires", "schema", "state", "liveFiles"} {
		delete(record, field)
	}
}

func TestStateOutlivesArchivalAndGoesOnceSuperseded(t *testing.T) {
	s := store.NewMemory(nil)
	table := create(t, s, 9, eager)
	for _, note := range []string{"a", "b", "c"} {
		must(t, writeWithNote(table, nil, note))
	}
	churn(t, table, 32)
	must(t, table.Upkeep(ctx))
	churn(t, table, 1)
	must(t, table.Upkeep(ctx))
	wantNotes(t, s, "a", "b", "c")
	if files := objects(t, s, "/state/"); len(files) != 1 {
		t.Errorf("the state files are %v, want only the merged one", files)
	}
}

func TestStateGoesBackWithARestore(t *testing.T) {
	s := store.NewMemory(nil)
	table := create(t, s, 9, eager)
	must(t, writeWithNote(table, nil, "a"))
	must(t, writeWithNote(table, nil, "b"))
	saved, err := table.Savepoint(ctx, "", "")
	must(t, err)
	must(t, writeWithNote(table, nil, "merged"))
	churn(t, table, 32)
	must(t, table.Upkeep(ctx))
	_, err = table.Restore(ctx, saved)
	must(t, err)
	wantNotes(t, s, "a", "b")
	churn(t, table, 1)
	must(t, table.Upkeep(ctx))
	wantNotes(t, s, "a", "b")
	if files := objects(t, s, "/state/"); len(files) != 2 {
		t.Errorf("the state files are %v, want the two of the savepoint", files)
	}
}

func TestRivalsStateIsShownAndOursIsDeletedOnAConflict(t *testing.T) {
	s := store.NewMemory(nil)
	table := create(t, s, 9, eager)
	must(t, writeWithNote(table, nil, "old"))
	errRefused := errors.New("refused")
	var shown []fileview.StateFile
	_, err := write(table, nil, false, func(x *Txn, c *Change) {
		must(t, addNote(x, c, "ours"))
		must(t, writeWithNote(open(t, s, eager), nil, "theirs"))
		c.RivalState = func(_ context.Context, files []fileview.StateFile) error {
			shown = files
			return errRefused
		}
	})
	storetest.WantError(t, err, errRefused)
	if len(shown) != 1 || shown[0].Size != int64(len("theirs")) || len(objects(t, s, "/state/")) != 2 {
		t.Errorf("the check saw %v, and storage holds %v", shown, objects(t, s, "/state/"))
	}
	wantNotes(t, s, "old", "theirs")
}

func TestWhatAnOldWriterDropsIsRecovered(t *testing.T) {
	s := store.NewMemory(nil)
	table := create(t, s, 9, withRuns(eager))
	must(t, writeWithNote(table, rows{"a1": "1", "b1": "1"}, "a"))
	churn(t, table, 32)
	must(t, table.Upkeep(ctx))
	editLedger(t, s, dropNewFields)

	next := open(t, s, withRuns(eager))
	must(t, next.Upkeep(ctx))
	wantNotes(t, s, "a")
	upsert(t, next, rows{"b1": "2"})
	wantNotes(t, s, "a")
	wantRows(t, s, rows{"a1": "32", "b1": "2"})
	if ledger := snapshot(t, next).timeline.Ledger(); ledger.LiveFiles == nil || len(ledger.Requires) != 1 {
		t.Errorf("the ledger was not made whole: %+v", ledger)
	}
}

func TestAFeatureOfALaterReleaseIsRefusedByName(t *testing.T) {
	s := store.NewMemory(nil)
	churn(t, create(t, s, 9, eager), 1)
	editLedger(t, s, func(record map[string]any) { record["requires"] = []string{"time-machine"} })
	table := open(t, s, eager)
	_, writeErr := write(table, rows{"a1": "2"}, false, nil)
	_, savepointErr := table.Savepoint(ctx, "", "")
	alterErr := table.Alter(ctx, nil)
	for _, err := range []error{writeErr, savepointErr, alterErr, table.Upkeep(ctx)} {
		if !errors.Is(err, ErrUnsupported) || !strings.Contains(err.Error(), "time-machine") {
			t.Errorf("got %v, want a refusal that names the feature", err)
		}
	}
	wantRows(t, s, rows{"a1": "1"})
}

func TestALaterLedgerIsStampedWithOurVersion(t *testing.T) {
	s := store.NewMemory(nil)
	churn(t, create(t, s, 9, eager), 1)
	editLedger(t, s, func(record map[string]any) { record["version"] = 7 })
	table := open(t, s, eager)
	_, err := table.Savepoint(ctx, "", "")
	must(t, err)
	if version := snapshot(t, table).timeline.Ledger().Version; version != 1 {
		t.Errorf("the ledger claims version %d, whose fields were dropped", version)
	}
}

func TestOwnSchemaOutlivesAnotherEnginesCommitsAndArchival(t *testing.T) {
	s := store.NewMemory(nil)
	ours := strings.Replace(testSchema, `"r"`, `"ours"`, 1)
	_, err := write(create(t, s, 6, eager), nil, false, func(_ *Txn, c *Change) { c.Schema = ours })
	must(t, err)
	foreignCommit(t, s, `{"extraMetadata":{"schema":"{}"}}`)
	archiveAsForeigner(t, s, 1)
	if last := open(t, s, eager).Last(); last.Schema() != "{}" || last.OwnSchema() != ours {
		t.Errorf("the schema is %s, and Weir's own is %s", last.Schema(), last.OwnSchema())
	}
}
