package table_test

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/table"
)

// frozenTables were written by released versions, with testdata/weir/freeze.go.
// Every later version must read and write them.
const frozenTables = "../testdata/weir/*/*.zip"

type frozenRow struct {
	ID, Zone, V string
	TS          int64
}

// frozen is a copy of a released version's table, and what that version put into it.
type frozen struct {
	*fixture
	dir      string
	expected struct {
		Rows                []frozenRow
		Checkpoint          string
		Savepoint           string
		SavepointRows       []frozenRow `json:"savepoint_rows"`
		SavepointCheckpoint string      `json:"savepoint_checkpoint"`
	}
}

func eachFrozenTable(t *testing.T, test func(*testing.T, *frozen)) {
	paths, err := filepath.Glob(frozenTables)
	must(t, err)
	if len(paths) == 0 {
		t.Fatalf("nothing matches %s", frozenTables)
	}
	for _, path := range paths {
		name := filepath.Base(filepath.Dir(path)) + "-" + filepath.Base(path)
		t.Run(name, func(t *testing.T) { test(t, openFrozen(t, path)) })
	}
}

func openFrozen(t *testing.T, path string) *frozen {
	archive, err := zip.OpenReader(path)
	must(t, err)
	unpacked := t.TempDir()
	must(t, errors.Join(os.CopyFS(unpacked, archive), archive.Close()))

	f := &frozen{dir: filepath.Join(unpacked, "table")}
	expected, err := os.ReadFile(filepath.Join(unpacked, "expected.json"))
	must(t, err)
	must(t, json.Unmarshal(expected, &f.expected))

	f.fixture = &fixture{t: t, arrow: arrowmemory.NewCheckedAllocator(arrowmemory.DefaultAllocator)}
	f.Table, err = table.Open(t.Context(), f.dir, &table.Options{Allocator: f.arrow})
	must(t, err)
	t.Cleanup(func() { must(t, f.Close()) })
	return f
}

func thawed(stored []frozenRow) (rows []row) {
	for _, r := range stored {
		rows = append(rows, row{r.ID, r.TS, r.Zone, r.V})
	}
	return rows
}

func (f *frozen) wantCheckpoint(want string) {
	f.t.Helper()
	got, err := f.Checkpoint(f.t.Context(), "feed")
	must(f.t, err)
	if got != want {
		f.t.Fatalf("the checkpoint is %q, want %q", got, want)
	}
}

func (f *frozen) wantSavepointRows() {
	f.t.Helper()
	got := f.scan(&table.ScanOptions{AsOf: f.expected.Savepoint})
	if diff := testrows.DiffSets(got, thawed(f.expected.SavepointRows)); diff != "" {
		f.t.Fatalf("as of the savepoint: %s", diff)
	}
}

func TestFrozenTablesOpenWhole(t *testing.T) {
	eachFrozenTable(t, func(t *testing.T, f *frozen) {
		f.want(thawed(f.expected.Rows)...)
		f.wantSavepointRows()
		f.wantCheckpoint(f.expected.Checkpoint)
		must(t, f.Verify(t.Context()))

		info, err := f.Info(t.Context())
		must(t, err)
		if info.Unwritable != "" || !slices.Equal(info.Savepoints, []string{f.expected.Savepoint}) {
			t.Errorf("unwritable: %q; savepoints: %v", info.Unwritable, info.Savepoints)
		}
		if c := f.Config(); c.KeysPerPartition || !slices.Equal(c.OrderBy, []string{"ts"}) {
			t.Errorf("the settings are %+v", c)
		}
		if got := f.Retention(); got != (table.Retention{Commits: 3, Age: 1500 * time.Millisecond}) {
			t.Errorf("the retention is %+v", got)
		}
	})
}

func TestFrozenTablesTakeWrites(t *testing.T) {
	eachFrozenTable(t, func(t *testing.T, f *frozen) {
		rows := thawed(f.expected.Rows)
		replay := &table.WriteOptions{Checkpoint: table.BatchNumber("feed", 1)}
		_, err := f.Upsert(t.Context(), f.reader(f.Schema(), row{"replayed", int64(1), "north", ""}), replay)
		must(t, err)
		wantCounts(t, f.upsert(row{rows[0][0], int64(-1), "north", "late"}), counts{late: 1})
		f.want(rows...)

		// The last row lies in a file whose commit is archived.
		rows[len(rows)-1] = row{rows[len(rows)-1][0], int64(100), "south", "moved"}
		f.upsert(rows[len(rows)-1])
		f.takeOver(rows)
		if c := f.Config(); c.SparkIndex != "GLOBAL_SIMPLE" || c.SparkUpgrades {
			t.Errorf("a write has not stored the settings for Spark: %+v", c)
		}

		_, err = f.Clean(t.Context(), &table.Retention{Commits: 1})
		must(t, err)
		f.wantSavepointRows()
		f.wantCheckpoint(f.expected.Checkpoint)

		before := f.scan(nil)
		must(t, f.DeleteSavepoint(t.Context(), f.expected.Savepoint))
		_, err = f.Archive(t.Context())
		must(t, err)
		f.want(before...)
		must(t, f.Verify(t.Context()))
	})
}

func TestFrozenTablesRestoreTheirSavepoint(t *testing.T) {
	eachFrozenTable(t, func(t *testing.T, f *frozen) {
		_, err := f.Restore(t.Context(), f.expected.Savepoint)
		must(t, err)
		rows := thawed(f.expected.SavepointRows)
		f.want(rows...)
		f.wantCheckpoint(f.expected.SavepointCheckpoint)
		f.takeOver(rows)
	})
}
