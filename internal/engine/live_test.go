package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/timeline"
)

func liveFile(t *testing.T, table *Table, partition string) fileview.File {
	t.Helper()
	files, err := snapshot(t, table).Files(ctx, []string{partition})
	must(t, err)
	return files[0]
}

func dropPartition(t *testing.T, table *Table, partition string) {
	t.Helper()
	must(t, table.Write(ctx, nil, func(ctx context.Context, x *Txn) error {
		files, err := x.Snapshot().Files(ctx, []string{partition})
		return errors.Join(err, x.Commit(ctx, Change{Operation: OpDropPartition, Replaced: files}))
	}))
}

// foreignWrite commits a version of a group as another engine would to a version 6 table.
func foreignWrite(t *testing.T, s store.Store, g fileview.Group, at time.Time, content rows) fileview.File {
	t.Helper()
	f := fileview.NewFile(g, timeline.FormatTime(at.UTC()), "1-2-3")
	data, err := json.Marshal(content)
	must(t, err)
	must(t, fileview.CreatePartition(ctx, s, g.Partition, f.Instant))
	must(t, s.Put(ctx, f.Path(), data))
	stat := timeline.WriteStat{FileID: g.ID, Path: f.Path(), Size: int64(len(data)), Rows: int64(len(content))}
	body, err := json.Marshal(timeline.CommitBody{Written: map[string][]timeline.WriteStat{g.Partition: {stat}}})
	must(t, err)
	must(t, s.Put(ctx, ".hoodie/"+f.Instant+".commit", body))
	return f
}

// archiveAsForeigner takes all but the last commits off the timeline of a version 6 table.
func archiveAsForeigner(t *testing.T, s store.Store, keep int) {
	t.Helper()
	commits := open(t, s, eager).Last().timeline.Commits()
	for _, in := range commits[:len(commits)-keep] {
		must(t, s.Delete(ctx, objects(t, s, ".hoodie/"+in.Time)...))
	}
}

// wantMissing wants a new process to fail on a lost file, and to name it.
func wantMissing(t *testing.T, s store.Store, name string, edits rows) {
	t.Helper()
	table := open(t, s, eager)
	_, readErr := read(table.Last())
	_, writeErr := write(table, edits, false, nil)
	checkErr := table.Last().CheckFiles(ctx)
	for what, err := range map[string]error{"read": readErr, "write": writeErr, "check": checkErr} {
		if err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("the %s gave %v, want %s named", what, err, name)
		}
	}
	storetest.WantError(t, writeErr, ErrMissingFile)
}

func TestALostFileIsNamedUntilItsLossIsAccepted(t *testing.T) {
	for name, c := range map[string]struct {
		version   int
		options   Options
		oldWriter bool
	}{
		"in the ledger":    {6, Options{ManualUpkeep: true}, false},
		"in a run":         {9, withRuns(Options{ManualUpkeep: true}), false},
		"from the archive": {9, Options{ManualUpkeep: true}, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := store.NewMemory(nil)
			table := create(t, s, c.version, c.options)
			upsert(t, table, rows{"b1": "old", "b2": "deleted", "c1": "alone"})
			upsert(t, table, rows{"b1": "new", "b2": ""})
			churn(t, table, 25)
			tl := snapshot(t, table).timeline
			_, err := table.journal.Archive(ctx, tl, tl.Commits()[10].Time)
			must(t, err)
			newest := liveFile(t, table, "b")
			alone := liveFile(t, table, "c")
			if c.oldWriter {
				editLedger(t, s, dropNewFields)
			}

			must(t, s.Delete(ctx, newest.Path()))
			wantMissing(t, s, newest.Name, rows{"b1": "newer"})
			upsert(t, open(t, s, c.options), rows{"a1": "needs no lost file"})
			damage, err := open(t, s, c.options).Repair(ctx)
			must(t, err)
			if len(damage.Lost) != 1 || damage.Lost[0].Rows != 1 || damage.Lost[0].Older == nil {
				t.Errorf("the repair reports %+v", damage)
			}
			wantRows(t, s, rows{"a1": "needs no lost file", "c1": "alone"})

			must(t, s.Delete(ctx, objects(t, s, "c/")...))
			wantMissing(t, s, alone.Name, rows{"c1": "again"})
		})
	}
}

func TestALostPartitionFileLosesNoRow(t *testing.T) {
	s := store.NewMemory(nil)
	upsert(t, create(t, s, 6, eager), rows{"a1": "1", "b1": "1"})
	must(t, s.Delete(ctx, fileview.PartitionFile("a")))
	table := open(t, s, eager)
	upsert(t, table, rows{"a1": "2"})
	err := snapshot(t, table).CheckFiles(ctx)
	if !errors.Is(err, ErrMissingFile) || !strings.Contains(err.Error(), fileview.PartitionFile("a")) {
		t.Errorf("the check gave %v, though other engines do not see the partition", err)
	}

	// With no list and no commit that names it, the directory may or may not be a partition.
	upsert(t, table, rows{"b1": "2"})
	archiveAsForeigner(t, s, 1)
	editLedger(t, s, dropNewFields)
	wantMissing(t, s, fileview.PartitionFile("a"), rows{"a1": "3"})
	_, err = open(t, s, eager).Repair(ctx)
	must(t, err)
	wantRows(t, s, rows{"a1": "2", "b1": "2"})
}

func TestCopiesBesideThePartitionsAreNoPartOfTheTable(t *testing.T) {
	s := store.NewMemory(nil)
	table := create(t, s, 9, eager)
	churn(t, table, 1)
	must(t, s.Put(ctx, "backup/"+liveFile(t, table, "a").Name, []byte(`{"a1":"copy"}`)))
	must(t, s.Put(ctx, "export_2000_01.parquet", nil))
	editLedger(t, s, dropNewFields)
	wantRows(t, s, rows{"a1": "1"})
}

func TestALostOrDamagedRunIsNamedAndMadeAnew(t *testing.T) {
	for _, spoil := range []func(store.Store, string) error{
		func(s store.Store, name string) error { return s.Delete(ctx, name) },
		func(s store.Store, name string) error {
			data, err := s.Get(ctx, name)
			data[3] ^= 1
			return errors.Join(err, s.Put(ctx, name, data))
		},
	} {
		s := store.NewMemory(nil)
		upsert(t, create(t, s, 9, withRuns(eager)), rows{"a1": "1", "b1": "1"})
		run := objects(t, s, "/state/")[0]
		must(t, spoil(s, run))
		wantMissing(t, s, path.Base(run), rows{"a1": "2"})
		_, err := open(t, s, withRuns(eager)).Repair(ctx)
		must(t, err)
		wantRows(t, s, rows{"a1": "1", "b1": "1"})
		must(t, open(t, s, eager).Last().CheckFiles(ctx))
	}
}

func TestTheListCatchesUpWithAnotherEngine(t *testing.T) {
	s := store.NewMemory(nil)
	table := create(t, s, 6, withRuns(eager))
	upsert(t, table, rows{"a1": "1", "b1": "1"})
	now := time.Now()
	foreignWrite(t, s, liveFile(t, table, "a").Group(), now.Add(2*time.Minute), rows{"a1": "theirs"})
	upsert(t, table, rows{"b1": "2"})
	// A slow write completes at a time before commits that the list has.
	foreignWrite(t, s, fileview.Group{Partition: "c", ID: "slow"}, now.Add(time.Minute), rows{"c1": "slow"})
	wantRows(t, s, rows{"a1": "theirs", "b1": "2", "c1": "slow"})

	// It goes on until it has archived commits that Weir never saw.
	foreignWrite(t, s, fileview.Group{Partition: "d", ID: "unseen"}, now.Add(3*time.Minute), rows{"d1": "unseen"})
	last := foreignWrite(t, s, liveFile(t, table, "a").Group(), now.Add(4*time.Minute), rows{"a1": "last"})
	archiveAsForeigner(t, s, 1)
	upsert(t, table, rows{"e1": "ours"})
	wantRows(t, s, rows{"a1": "last", "b1": "2", "c1": "slow", "d1": "unseen", "e1": "ours"})
	if !liveFile(t, open(t, s, eager), "b").Keys.Known() {
		t.Error("the survey forgot a key range")
	}
	must(t, s.Delete(ctx, last.Path()))
	wantMissing(t, s, last.Name, rows{"a1": "x"})
}

func TestTheListRemembersWhatAWriteDescribes(t *testing.T) {
	s := store.NewMemory(nil)
	table := create(t, s, 6, eager)
	foreignWrite(t, s, fileview.Group{Partition: "a", ID: "theirs"}, time.Now().Add(time.Minute), rows{"a10": "1"})
	described := liveFile(t, table, "a")
	described.Keys = fileview.KeyRange{Min: "a10", Max: "a99"}
	_, err := write(table, rows{"b1": "1"}, false, func(_ *Txn, c *Change) { c.Described = []fileview.File{described} })
	must(t, err)
	got := liveFile(t, open(t, s, eager), "a")
	if got.Keys != (fileview.KeyRange{Min: "a1", Max: "a:"}) || got.Rows != 1 {
		t.Errorf("the list has %+v", got)
	}
}

func TestALostVersionOfThePastIsNamed(t *testing.T) {
	s := store.NewMemory(nil)
	table := create(t, s, 9, eager)
	churn(t, table, 2)
	lost := liveFile(t, table, "a")
	churn(t, table, 1)
	must(t, s.Delete(ctx, lost.Path()))
	past, err := snapshot(t, table).AsOf(ctx, lost.Instant)
	must(t, err)
	_, err = read(past)
	storetest.WantError(t, err, ErrMissingFile)
	_, err = table.Savepoint(ctx, lost.Instant, "")
	storetest.WantError(t, err, ErrMissingFile)
}

// costOfOneRow returns what it takes a new process to update one row of a table of some size.
func costOfOneRow(t *testing.T, partitions int) storetest.Stats {
	s := store.NewMemory(nil)
	table := create(t, s, 9, eager)
	must(t, table.Write(ctx, nil, func(ctx context.Context, x *Txn) error {
		_, err := x.Mark(ctx, nil)
		var c Change
		for i := range partitions {
			g := fileview.Group{Partition: fmt.Sprint("p", i), ID: fmt.Sprint(i)}
			c.Written = append(c.Written, fileview.Written{File: fileview.NewFile(g, x.Instant(), "")})
		}
		return errors.Join(err, x.Commit(ctx, c))
	}))
	churn(t, table, 1)
	process := storetest.Wrap(s, storetest.Options{Remote: true})
	next := open(t, process, eager)
	upsert(t, next, rows{"a1": "2"})
	must(t, next.Close())
	return process.Stats()
}

func TestACommitsCostDoesNotGrowWithTheList(t *testing.T) {
	small := costOfOneRow(t, 100)
	large := costOfOneRow(t, 10_000)
	t.Logf("100 partitions: %+v\n10,000 partitions: %+v", small, large)
	if large.Requests > small.Requests+1 || large.BytesWritten > small.BytesWritten*11/10 {
		t.Errorf("100 partitions cost %+v, and 10,000 cost %+v", small, large)
	}
	listings := func(s storetest.Stats) int { return s.ByOp[storetest.List] + s.ByOp[storetest.Walk] }
	if listings(large) != listings(small) || large.BytesRead > small.BytesRead+64<<10 {
		t.Errorf("100 partitions read %+v, and 10,000 read %+v", small, large)
	}
}

func TestTheListKeepsNoWholeKey(t *testing.T) {
	s := store.NewMemory(nil)
	table := create(t, s, 9, withRuns(eager))
	secrets := rows{"ann@example.com": "1", "bob@example.com": "1", "bob@example.org": "1"}
	upsert(t, table, secrets)
	upsert(t, table, rows{"ann@example.com": "2"})
	for _, name := range objects(t, s, ".hoodie/") {
		data, _ := s.Get(ctx, name) // a marker may be gone by now
		for key := range maps.Keys(secrets) {
			if strings.Contains(string(data), key) {
				t.Errorf("%s holds the key %s", name, key)
			}
		}
	}
}
