package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/store"
)

// The tests' base files are JSON objects from key to value. A key's partition
// is its first letter.
type rows map[string]string

const testSchema = `{"type":"record","name":"r","fields":[{"name":"id","type":["null","string"],"default":null}]}`

var (
	ctx      = context.Background()
	must     = storetest.Must
	lastID   atomic.Int64
	versions = []int{6, 8, 9}
	// eager cleans all that it may, at once.
	eager = Options{Retention: &Retention{Commits: 1}, ManualUpkeep: true}
)

// withRuns makes even a table of two files keep its list in runs.
func withRuns(o Options) Options {
	o.recentFiles = 1
	return o
}

func create(t testing.TB, s store.Store, version int, o Options) *Table {
	t.Helper()
	table, err := Create(ctx, s, props.New("t", version, []string{"id"}, nil, []string{"p"}), testSchema, o)
	must(t, err)
	t.Cleanup(func() { must(t, table.Close()) })
	return table
}

func open(t testing.TB, s store.Store, o Options) *Table {
	t.Helper()
	table, err := Open(ctx, s, o)
	must(t, err)
	t.Cleanup(func() { must(t, table.Close()) })
	return table
}

func snapshot(t testing.TB, table *Table) *Snapshot {
	t.Helper()
	s, err := table.Snapshot(ctx)
	must(t, err)
	return s
}

func readFile(s store.Store, f fileview.File) (content rows, err error) {
	data, err := s.Get(ctx, f.Path())
	if err != nil {
		return nil, err
	}
	return content, json.Unmarshal(data, &content)
}

var errDuplicate = errors.New("duplicate key")

func readFiles(s store.Store, files []fileview.File) (rows, error) {
	all := rows{}
	for _, f := range files {
		content, err := readFile(s, f)
		if err != nil {
			return nil, err
		}
		for key, value := range content {
			if _, twice := all[key]; twice {
				return nil, fmt.Errorf("%w %s", errDuplicate, key)
			}
			all[key] = value
		}
	}
	return all, nil
}

func read(s *Snapshot) (rows, error) {
	files, err := s.Files(ctx, nil)
	if err != nil {
		return nil, err
	}
	return readFiles(s.table.store, files)
}

// readAsHudi applies Hudi's rules to storage, and knows nothing of decisions.
func readAsHudi(t testing.TB, table *Table) rows {
	t.Helper()
	s := table.store
	entries, err := s.List(ctx, table.Last().Properties().TimelineDir())
	must(t, err)
	completed, first := map[string]bool{}, ""
	for _, e := range entries {
		if ext := path.Ext(e.Name); ext == ".commit" || ext == ".replacecommit" {
			completed[e.Name[:17]] = true
			if first == "" {
				first = e.Name[:17]
			}
		}
	}
	replacedBy, err := fileview.Replaced(ctx, table.journal, table.Last().timeline)
	must(t, err)
	listing, err := fileview.StorageLister{Store: s}.List(ctx, nil)
	must(t, err)
	live := map[string]fileview.File{}
	for _, f := range listing.Files {
		if (completed[f.Instant] || f.Instant < first) && !completed[replacedBy[f.Group()]] {
			live[f.ID] = f
		}
	}
	all, err := readFiles(s, slices.Collect(maps.Values(live)))
	must(t, err)
	return all
}

// wantRows checks a table through a new reader and by Hudi's rules.
func wantRows(t testing.TB, s store.Store, want rows) {
	t.Helper()
	table := open(t, s, Options{})
	got, err := read(table.Last())
	must(t, err)
	if !maps.Equal(got, want) {
		t.Fatalf("the table holds %v, want %v", got, want)
	}
	if got := readAsHudi(t, table); !maps.Equal(got, want) {
		t.Fatalf("Hudi would read %v, want %v", got, want)
	}
}

// prepare stores the files of an upsert, in which "" deletes. New keys go to a
// new file group. With overwrite, the partitions hold nothing else afterwards.
func prepare(ctx context.Context, x *Txn, edits rows, overwrite bool) (c Change, err error) {
	var partitions []string
	for key := range edits {
		partitions = append(partitions, key[:1])
	}
	files, err := x.Snapshot().Files(ctx, append([]string{}, partitions...))
	if err != nil {
		return c, err
	}
	c.Operation = OpUpsert
	if overwrite {
		c.Operation, c.Replaced, files = OpOverwrite, files, nil
	}
	targets, contents, err := plan(x.table.store, files, edits)
	if err != nil {
		return c, err
	}
	names, err := x.Mark(ctx, targets)
	if err != nil {
		return c, err
	}
	for i, f := range names {
		data, _ := json.Marshal(contents[i])
		if err := x.table.store.Put(ctx, f.Path(), data); err != nil {
			return c, err
		}
		f.Size = int64(len(data))
		if keys := slices.Sorted(maps.Keys(contents[i])); len(keys) > 0 {
			f.Keys = fileview.KeyRange{Min: keys[0], Max: keys[len(keys)-1]}
		}
		written := fileview.Written{File: f, Replaces: targets[i].Replaces, Rows: int64(len(contents[i]))}
		c.Written = append(c.Written, written)
	}
	c.Rivals = func(_ context.Context, files []fileview.File) error {
		theirs, err := readFiles(x.table.store, files)
		for key := range edits {
			if _, shared := theirs[key]; shared {
				return ErrConflict
			}
		}
		return err
	}
	return c, nil
}

func plan(s store.Store, files []fileview.File, edits rows) (targets []fileview.Target, contents []rows, err error) {
	left := maps.Clone(edits)
	for _, f := range files {
		content, err := readFile(s, f)
		if err != nil {
			return nil, nil, err
		}
		before := len(left)
		for key := range content {
			if value, edited := left[key]; edited {
				content[key] = value
				delete(left, key)
			}
		}
		if len(left) < before {
			targets, contents = append(targets, fileview.Target{Partition: f.Partition, ID: f.ID, Replaces: &f}),
				append(contents, content)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(left)) {
		if n := len(targets) - 1; n < 0 || targets[n].Replaces != nil || targets[n].Partition != key[:1] {
			id := fmt.Sprintf("a%07x-0000-4000-8000-000000000000-0", lastID.Add(1))
			targets, contents = append(targets, fileview.Target{Partition: key[:1], ID: id}), append(contents, rows{})
		}
		contents[len(contents)-1][key] = left[key]
	}
	for _, content := range contents {
		maps.DeleteFunc(content, func(_, value string) bool { return value == "" })
	}
	return targets, contents, nil
}

// write commits edits. before may adjust each attempt's change, or play a rival.
func write(table *Table, edits rows, overwrite bool, before func(*Txn, *Change)) (instant string, err error) {
	err = table.Write(ctx, nil, func(ctx context.Context, x *Txn) error {
		c, err := prepare(ctx, x, edits, overwrite)
		if err != nil {
			return err
		}
		instant = x.Instant()
		if before != nil {
			before(x, &c)
		}
		return x.Commit(ctx, c)
	})
	return instant, err
}

func upsert(t testing.TB, table *Table, edits rows) string {
	t.Helper()
	instant, err := write(table, edits, false, nil)
	must(t, err)
	return instant
}

// churn commits n values of the key "a1", the last being "n".
func churn(t testing.TB, table *Table, n int) {
	t.Helper()
	for i := range n {
		upsert(t, table, rows{"a1": fmt.Sprint(i + 1)})
	}
}

// after returns the model's rows after a write.
func (r rows) after(edits rows, overwrite bool) rows {
	next := maps.Clone(r)
	for edited := range edits {
		maps.DeleteFunc(next, func(key, _ string) bool { return overwrite && key[0] == edited[0] })
	}
	maps.Copy(next, edits)
	maps.DeleteFunc(next, func(_, value string) bool { return value == "" })
	return next
}

// objects returns the names in storage that contain a text.
func objects(t testing.TB, s store.Store, text string) (names []string) {
	t.Helper()
	entries, err := s.Walk(ctx, "")
	must(t, err)
	for _, e := range entries {
		if strings.Contains(e.Name, text) {
			names = append(names, e.Name)
		}
	}
	return names
}

// abandon leaves a write that stored its files and then crashed.
func abandon(t testing.TB, s store.Store, edits rows) {
	t.Helper()
	process := storetest.Wrap(s, storetest.Options{})
	_, err := write(open(t, process, eager), edits, false, func(*Txn, *Change) { process.Crash() })
	storetest.WantError(t, err, storetest.ErrCrashed)
}
