//go:build interop

package sqlsource

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// asReader returns a fixture whose connections have a role that may only select.
// The server hides from it when other roles' transactions began.
func (f *fixture) asReader() *fixture {
	var schema string
	must(f.T, f.db.QueryRowContext(f.Context(), "SELECT current_schema()").Scan(&schema))
	f.exec(fmt.Sprintf(`CREATE ROLE %[1]s LOGIN PASSWORD 'reader'; GRANT USAGE ON SCHEMA %[1]s TO %[1]s;
		GRANT SELECT ON ALL TABLES IN SCHEMA %[1]s TO %[1]s`, schema))
	config, err := pgx.ParseConfig(postgresURL(f.T))
	must(f.T, err)
	config.User, config.Password = schema, "reader" // a role finds the schema of its own name
	db := stdlib.OpenDB(*config)
	f.Cleanup(func() { must(f.T, db.Close()) })
	return newFixture(f.T, db)
}

func TestPostgresLateCommits(t *testing.T) {
	view := Options{Table: "v", Key: []string{"id"}, Watermark: "version"}
	lookingBack := func(by string) Options { return Options{Table: "t", Watermark: "version", Lookback: by} }
	for name, c := range map[string]struct {
		column  string
		options Options
		reader  bool
		// firstRun makes the transaction overlap the first import, and not a later one.
		firstRun bool
	}{
		"time":               {column: "timestamptz DEFAULT now()", options: byVersion, firstRun: true},
		"another role":       {column: "timestamptz DEFAULT now()", options: byVersion, reader: true, firstRun: true},
		"another zone":       {column: "timestamp DEFAULT timezone('UTC', now())", options: byVersion},
		"sequence":           {column: "bigserial", options: byVersion},
		"sequence in a view": {column: "bigserial", options: view, firstRun: true},
		"lookback of number": {column: "bigserial", options: lookingBack("10"), firstRun: true},
		"lookback of time": {
			column: "timestamptz DEFAULT clock_timestamp() - interval '1 minute'", options: lookingBack("5 minutes"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, openPostgres(t))
			f.exec("CREATE TABLE t (id int PRIMARY KEY, version " + c.column + "); CREATE VIEW v AS SELECT * FROM t")
			importer := f
			if c.reader {
				importer = f.asReader()
			}
			wantInserted := func(rows int64) {
				t.Helper()
				result, err := importer.try(c.options)
				must(t, err)
				if result.Inserted != rows {
					t.Fatalf("inserted %d rows, want %d", result.Inserted, rows)
				}
			}
			if !c.firstRun {
				f.exec("INSERT INTO t VALUES (0)")
				wantInserted(1)
			}
			late, err := f.db.BeginTx(t.Context(), nil)
			must(t, err)
			_, err = late.ExecContext(t.Context(), "INSERT INTO t VALUES (1)")
			must(t, err)
			f.exec("INSERT INTO t VALUES (2)")
			wantInserted(1)
			must(t, late.Commit())
			wantInserted(1)
			importer.imports(c.options, 0, 0)
		})
	}
}
