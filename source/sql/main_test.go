package sqlsource

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	_ "modernc.org/sqlite"

	"github.com/weirlake/weir/table"
)

// engines open an empty database. The interop tag adds PostgreSQL.
var engines = map[string]func(*testing.T) *sql.DB{"sqlite": openSQLite}

func openSQLite(t *testing.T) *sql.DB {
	const pragmas = "?_pragma=journal_mode(wal)&_pragma=synchronous(off)"
	db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "test.db")+pragmas)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got error %v, want one with %q", err, part)
	}
}

// A fixture is a database, and a table that the first import creates.
type fixture struct {
	*testing.T
	db     *sql.DB
	target *table.Table
}

func newFixture(t *testing.T, db *sql.DB) *fixture {
	f := &fixture{T: t, db: db}
	t.Cleanup(func() {
		if n := db.Stats().InUse; n > 0 {
			t.Errorf("%d connections are still in use", n)
		}
		if f.target != nil {
			must(t, f.target.Close())
		}
	})
	return f
}

func onEachEngine(t *testing.T, test func(*fixture)) {
	for name, open := range engines {
		t.Run(name, func(t *testing.T) { test(newFixture(t, open(t))) })
	}
}

func (f *fixture) exec(statements string) {
	f.Helper()
	_, err := f.db.ExecContext(f.Context(), statements)
	must(f.T, err)
}

// series is a FROM clause whose column i counts from 1 to n.
func series(n int) string {
	return fmt.Sprintf("(WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < %d) "+
		"SELECT i FROM s) AS series", n)
}

func (f *fixture) open(options Options) *Source {
	f.Helper()
	source, err := Open(f.Context(), f.db, f.target, options)
	must(f.T, err)
	f.Cleanup(source.Close)
	return source
}

func (f *fixture) write(source *Source) (_ *table.Result, err error) {
	defer source.Close()
	if f.target == nil {
		cfg := table.Config{Key: source.Key(), OrderBy: source.options.OrderBy}
		f.target, err = table.Create(f.Context(), filepath.Join(f.TempDir(), "target"), source.Schema(), cfg, nil)
		must(f.T, err)
	}
	options := source.WriteOptions(f.Context())
	return f.target.UpsertStreams(f.Context(), source.Streams(f.Context()), options)
}

func (f *fixture) try(options Options) (*table.Result, error) {
	source, err := Open(f.Context(), f.db, f.target, options)
	if err != nil {
		return nil, err
	}
	return f.write(source)
}

// imports checks how many rows a run takes.
func (f *fixture) imports(options Options, inserted, updated int64) {
	f.Helper()
	result, err := f.try(options)
	must(f.T, err)
	if result.Inserted != inserted || result.Updated != updated || (result.Instant == "") != (inserted+updated == 0) {
		f.Fatalf("commit %q inserted %d and updated %d, want %d and %d",
			result.Instant, result.Inserted, result.Updated, inserted, updated)
	}
}

// lines reads a stream as sorted rows of text.
func lines(t *testing.T, rows array.RecordReader) (all []string) {
	t.Helper()
	for rows.Next() {
		for i := range int(rows.RecordBatch().NumRows()) {
			var values []string
			for _, column := range rows.RecordBatch().Columns() {
				values = append(values, column.ValueStr(i))
			}
			all = append(all, strings.Join(values, "|"))
		}
	}
	must(t, rows.Err())
	slices.Sort(all)
	return all
}

func (f *fixture) holds(want ...string) {
	f.Helper()
	rows, err := f.target.Scan(f.Context(), nil)
	must(f.T, err)
	defer rows.Release()
	if got := lines(f.T, rows); !slices.Equal(got, want) {
		f.Fatalf("the table has\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
