package engine

import (
	"cmp"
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

// The tests' base files and logs are JSON objects from key to value. In a log ""
// deletes. A key's partition is its first letter.
type rows map[string]string

const testSchema = `{"type":"record","name":"r","fields":[{"name":"id","type":["null","string"],"default":null}]}`

var (
	ctx      = context.Background()
	must     = storetest.Must
	lastID   atomic.Int64
	versions = []int{6, 8, 9}
	// eager cleans all that it may, at once.
	eager = Options{Retention: &Retention{Commits: 1}, ManualUpkeep: true, Compactor: compactor{}}
)

// withRuns makes even a table of two files keep its list in runs.
func withRuns(o Options) Options {
	o.recentFiles = 1
	return o
}

// A kind is a table's version and type.
type kind struct {
	version     int
	mergeOnRead bool
}

var withLogs = kind{9, true}

func create(t testing.TB, s store.Store, version int, o Options) *Table {
	t.Helper()
	return kind{version: version}.create(t, s, o)
}

func (k kind) create(t testing.TB, s store.Store, o Options) *Table {
	t.Helper()
	p := props.New("t", k.version, []string{"id"}, nil, []string{"p"})
	p.SetMergeOnRead(k.mergeOnRead)
	table, err := Create(ctx, s, p, testSchema, o)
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

func readSlice(s store.Store, slice fileview.Slice) (rows, error) {
	merged := rows{}
	for _, f := range slice.Files() {
		content, err := readFile(s, f)
		if err != nil {
			return nil, err
		}
		merged = merged.after(content, false)
	}
	return merged, nil
}

func readSlices(s store.Store, live []fileview.Slice) (rows, error) {
	all := rows{}
	for _, slice := range live {
		content, err := readSlice(s, slice)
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
	live, err := s.Slices(ctx, nil)
	if err != nil {
		return nil, err
	}
	return readSlices(s.table.store, live)
}

// sparksTimeline is what Spark makes of the names on the active timeline.
type sparksTimeline struct {
	completions map[string]string
	first       string
	compacting  map[string]bool
}

func listAsSpark(t testing.TB, table *Table) sparksTimeline {
	p := table.Last().Properties()
	entries, err := table.store.List(ctx, p.TimelineDir())
	must(t, err)
	tl := sparksTimeline{completions: map[string]string{}, compacting: map[string]bool{}}
	for _, e := range entries {
		ext := path.Ext(e.Name)
		if ext == ".commit" || ext == ".replacecommit" || (ext == ".deltacommit" && p.MergeOnRead()) {
			stem := strings.TrimSuffix(e.Name, ext)
			tl.completions[stem[:17]] = stem[len(stem)-17:]
			tl.first = cmp.Or(tl.first, stem[:17])
		}
		if instant, isPlan := strings.CutSuffix(e.Name, ".compaction.requested"); isPlan {
			tl.compacting[instant] = true
		}
	}
	return tl
}

func (tl sparksTimeline) committed(instant string) bool {
	return tl.completions[instant] != "" || instant < tl.first
}

// liveSlice picks from a group's files. An uncommitted base file takes the logs that
// complete after its time with it, unless a pending compaction wrote it. An archived
// log goes by its own time, as in hudi-rs.
func (tl sparksTimeline) liveSlice(files []fileview.File) (live fileview.Slice) {
	var starts []string
	for _, f := range files {
		if f.IsLog() || (tl.compacting[f.Instant] && !tl.committed(f.Instant)) {
			continue
		}
		starts = append(starts, f.Instant)
		if tl.committed(f.Instant) {
			live = fileview.Slice{Group: f.Group(), Base: &f}
		}
	}
	for _, f := range files {
		completion := cmp.Or(tl.completions[f.Instant], f.Instant)
		next, _ := slices.BinarySearch(starts, completion)
		if f.IsLog() && tl.committed(f.Instant) && live.Base != nil && next > 0 && starts[next-1] == live.Base.Instant {
			live.Logs = append(live.Logs, f)
		}
	}
	return live
}

// readAsHudi applies Hudi's rules to storage, and knows nothing of decisions.
func readAsHudi(t testing.TB, table *Table) rows {
	t.Helper()
	s, tl := table.store, listAsSpark(t, table)
	replacedBy, err := fileview.Replaced(ctx, table.journal, table.Last().timeline)
	must(t, err)
	listing, err := fileview.StorageLister{Store: s}.List(ctx, nil)
	must(t, err)
	slices.SortStableFunc(listing.Files, func(a, b fileview.File) int { return cmp.Compare(a.Instant, b.Instant) })
	groups := map[fileview.Group][]fileview.File{}
	for _, f := range listing.Files {
		if !f.IsLog() || table.Last().Properties().MergeOnRead() {
			groups[f.Group()] = append(groups[f.Group()], f)
		}
	}
	var live []fileview.Slice
	for g, files := range groups {
		if slice := tl.liveSlice(files); slice.Base != nil && tl.completions[replacedBy[g]] == "" {
			wantKeysInBase(t, s, slice)
			live = append(live, slice)
		}
	}
	all, err := readSlices(s, live)
	must(t, err)
	return all
}

// wantKeysInBase wants no key that Spark's upsert would miss.
func wantKeysInBase(t testing.TB, s store.Store, slice fileview.Slice) {
	t.Helper()
	base, err := readFile(s, *slice.Base)
	must(t, err)
	merged, err := readSlice(s, slice)
	must(t, err)
	for key := range merged {
		if base[key] == "" {
			t.Errorf("key %s is only in a log", key)
		}
	}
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
	live, err := x.Snapshot().Slices(ctx, append([]string{}, partitions...))
	if err != nil {
		return c, err
	}
	c.Operation = OpUpsert
	if overwrite {
		c.Operation, c.Replaced, live = OpOverwrite, fileview.AllFiles(live), nil
	}
	files, err := plan(x, live, edits)
	if err != nil {
		return c, err
	}
	c.Written, err = put(ctx, x, files)
	c.Rivals = func(_ context.Context, changed []fileview.Slice) error {
		theirs, err := readSlices(x.table.store, changed)
		for key := range edits {
			if _, shared := theirs[key]; shared {
				return ErrConflict
			}
		}
		return err
	}
	return c, err
}

// A newFile is a file to store.
type newFile struct {
	fileview.Target
	content rows
	// returning counts the keys of a log that earlier logs deleted.
	returning int64
}

func put(ctx context.Context, x *Txn, files []newFile) (written []fileview.Written, err error) {
	var targets []fileview.Target
	for _, f := range files {
		targets = append(targets, f.Target)
	}
	names, err := x.Mark(ctx, targets)
	if err != nil {
		return nil, err
	}
	for i, f := range names {
		content := files[i].content
		data, _ := json.Marshal(content)
		if err := x.table.store.Put(ctx, f.Path(), data); err != nil {
			return nil, err
		}
		f.Size = int64(len(data))
		if keys := slices.Sorted(maps.Keys(content)); len(keys) > 0 {
			f.Keys = fileview.KeyRange{Min: keys[0], Max: keys[len(keys)-1]}
		}
		w := fileview.Written{File: f, Rows: int64(len(content)), Inserted: files[i].returning}
		if !f.IsLog() {
			w.Replaces = targets[i].Replaces
		}
		written = append(written, w)
	}
	return written, nil
}

func plan(x *Txn, live []fileview.Slice, edits rows) (files []newFile, err error) {
	left := maps.Clone(edits)
	for _, slice := range live {
		f, err := planEdit(x, slice, left)
		if err != nil {
			return nil, err
		}
		if f.content != nil {
			files = append(files, f)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(left)) {
		if n := len(files) - 1; n < 0 || files[n].Replaces != nil || files[n].Partition != key[:1] {
			id := fmt.Sprintf("a%07x-0000-4000-8000-000000000000-0", lastID.Add(1))
			files = append(files, newFile{Target: fileview.Target{Partition: key[:1], ID: id}, content: rows{}})
		}
		if left[key] != "" {
			files[len(files)-1].content[key] = left[key]
		}
	}
	return files, nil
}

// dense is the number of edits from which on a write prefers base files to logs.
const dense = 3

// planEdit takes the keys of a slice's base file out of left. The result has no content if there are none.
func planEdit(x *Txn, slice fileview.Slice, left rows) (f newFile, err error) {
	base, err := readFile(x.table.store, *slice.Base)
	merged := base
	if err == nil && len(slice.Logs) > 0 {
		merged, err = readSlice(x.table.store, slice)
	}
	if err != nil {
		return f, err
	}
	cheap := len(left) < dense || x.snapshot.Compacting(slice.Group)
	f.Target = fileview.Target{Partition: slice.Partition, ID: slice.ID, Replaces: slice.Base}
	f.Log = x.snapshot.Properties().MergeOnRead() && cheap && !x.Shadowed(slice.Group)
	taken := rows{}
	for key := range base {
		if value, edited := left[key]; edited {
			taken[key] = value
			delete(left, key)
			if f.Log && value != "" && merged[key] == "" {
				f.returning++
			}
		}
	}
	switch {
	case len(taken) == 0:
	case f.Log:
		f.content = taken
	default:
		f.content = merged.after(taken, false)
	}
	return f, nil
}

// compactor folds a slice in at its second log.
type compactor struct{}

func (compactor) Due(slice fileview.Slice) bool        { return len(slice.Logs) >= 2 }
func (compactor) JoinSmallFiles(context.Context) error { return nil }

func (compactor) Fold(ctx context.Context, x *Txn, planned []fileview.Slice) error {
	return foldWith(func() {})(ctx, x, planned)
}

// foldWith returns a Fold that calls meanwhile once its files are stored.
func foldWith(meanwhile func()) Fold {
	return func(ctx context.Context, x *Txn, planned []fileview.Slice) error {
		var files []newFile
		for _, slice := range planned {
			merged, err := readSlice(x.table.store, slice)
			if err != nil {
				return err
			}
			target := fileview.Target{Partition: slice.Partition, ID: slice.ID, Replaces: slice.Base}
			files = append(files, newFile{Target: target, content: merged})
		}
		written, err := put(ctx, x, files)
		if err != nil {
			return err
		}
		meanwhile()
		return x.Commit(ctx, Change{Operation: OpCompact, Written: written})
	}
}

func compactNow(table *Table) error { return table.Compact(ctx, compactor{}.Fold) }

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
