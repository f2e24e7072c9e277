package table_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/table"
)

// sparkTables is written by interop/make_testdata.py. The columns of each table
// start with id, ts, zone and v.
const sparkTables = "../testdata/spark"

// openSparkTable opens a copy of a table, and returns the rows that Spark wrote.
func openSparkTable(t *testing.T, name string) (*fixture, []row) {
	t.Helper()
	archive, err := zip.OpenReader(filepath.Join(sparkTables, name+".zip"))
	must(t, err)
	dir := t.TempDir()
	must(t, errors.Join(os.CopyFS(dir, archive), archive.Close()))
	stream, err := os.ReadFile(filepath.Join(dir, "rows.arrows"))
	must(t, err)
	reader, err := ipc.NewReader(bytes.NewReader(stream))
	must(t, err)
	rows, err := testrows.ReadAll(reader)
	must(t, err)

	f := &fixture{t: t, arrow: arrowmemory.NewCheckedAllocator(arrowmemory.DefaultAllocator)}
	// The tables' instants must lie in the past, whatever this machine's date.
	now := func() time.Time { return time.Date(2027, time.June, 1, 0, 0, 0, 0, time.UTC) }
	f.Table, err = table.Open(t.Context(), filepath.Join(dir, "table"), &table.Options{Allocator: f.arrow, Now: now})
	must(t, err)
	t.Cleanup(func() {
		must(t, f.Close())
		f.arrow.AssertSize(t, 0)
	})
	return f, rows
}

// revised returns a later row with the same key.
func revised(r row) row {
	r = slices.Clone(r)
	r[1], r[3] = r[1].(int64)+1, "revised"
	return r
}

func renamed(r row, id string) row { return append(row{id}, r[1:]...) }

// takeOver updates each of Spark's rows in turn, so that every file is both
// rewritten and edited. Then it inserts one row and deletes another.
func (f *fixture) takeOver(rows []row) {
	f.t.Helper()
	for i := range rows {
		rows[i] = revised(rows[i])
		wantCounts(f.t, f.upsert(rows[i]), counts{updated: 1})
		f.want(rows...)
	}
	added := renamed(rows[0], "new")
	wantCounts(f.t, f.upsert(added), counts{inserted: 1})
	wantCounts(f.t, f.delete(f.Schema(), rows[0]), counts{deleted: 1})
	f.want(append(rows[1:], added)...)
	must(f.t, f.Verify(f.t.Context()))
}

func TestSparkTables(t *testing.T) {
	for _, name := range []string{
		"v6", "v8", "archived", "nested", "bulk", "replaced", "clustered",
		"complex", "complex_prefixed", "complex_bare", "timestamp", "metadata",
	} {
		t.Run(name, func(t *testing.T) {
			f, rows := openSparkTable(t, name)
			f.want(rows...)
			must(t, f.Verify(t.Context()))
			f.takeOver(rows)
		})
	}
}

// Spark's upsert and its bulk insert order a file's key range differently.
func TestLookUpInSparkTables(t *testing.T) {
	for _, name := range []string{"nested", "bulk", "clustered", "complex_prefixed", "complex_bare"} {
		f, rows := openSparkTable(t, name)
		for _, r := range rows {
			if diff := testrows.Diff(f.scan(&table.ScanOptions{Keys: [][]any{r[:1]}}), []row{r}); diff != "" {
				t.Errorf("%s, key %v: %s", name, r[0], diff)
			}
		}
	}
}

func TestSparkTableWithPendingClustering(t *testing.T) {
	f, rows := openSparkTable(t, "pending_clustering")
	_, err := f.Upsert(t.Context(), f.reader(f.Schema(), revised(rows[0])), nil)
	wantErrorNaming(t, err, "clustering")
	added := renamed(rows[0], "new")
	f.upsert(added)
	f.want(append(rows, added)...)
}

func TestSparkTableWithDuplicates(t *testing.T) {
	f, rows := openSparkTable(t, "duplicates")
	f.want(rows...)
	// The last two rows repeat the second and the third.
	f.upsert(revised(rows[1]))
	f.delete(f.Schema(), rows[2])
	f.want(append([]row{rows[0], revised(rows[1])}, rows[3:len(rows)-2]...)...)
	must(t, f.Verify(t.Context()))
}

// Hudi 0.15 fails every write that would archive a clean without it.
func TestVersion6CleanHasItsPlanWhenInflight(t *testing.T) {
	f := create(t, events, table.Config{Key: byID.Key, Version: 6}, table.Options{})
	for ts := range 4 {
		f.upsert(event("a", ts, "v"))
	}
	_, err := f.Clean(t.Context(), &table.Retention{Commits: 1})
	must(t, err)
	entries, err := f.options.Store.List(t.Context(), ".hoodie")
	must(t, err)
	sizes := map[string]int64{}
	for _, e := range entries {
		_, state, _ := strings.Cut(e.Name, ".")
		sizes[state] = e.Size
	}
	if plan := sizes["clean.requested"]; plan == 0 || sizes["clean.inflight"] != plan {
		t.Fatalf("the timeline's files have sizes %v", sizes)
	}
}
