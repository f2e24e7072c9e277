//go:build interop

package sqlsource

import (
	"strings"
	"testing"
	"time"
)

// during opens a source while a transaction has run some statements, and commits
// that transaction once the source waits for it.
func (f *fixture) during(statements string, options Options) (source *Source, err error) {
	f.Helper()
	tx, err := f.db.BeginTx(f.Context(), nil)
	must(f.T, err)
	defer func() { _ = tx.Rollback() }() // for a test that fails before the commit
	_, err = tx.ExecContext(f.Context(), statements)
	must(f.T, err)
	var pid int
	must(f.T, tx.QueryRowContext(f.Context(), "SELECT pg_backend_pid()").Scan(&pid))

	opened := make(chan error, 1)
	go func() {
		var err error
		source, err = Open(f.Context(), f.db, f.target, options)
		opened <- err
	}()
	const query = "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE $1 = ANY (pg_blocking_pids(pid)))"
	for waiting := false; !waiting; {
		select {
		case err := <-opened:
			f.Fatalf("the source did not wait for the transaction: %v", err)
		case <-time.After(5 * time.Millisecond):
		}
		must(f.T, f.db.QueryRowContext(f.Context(), query, pid).Scan(&waiting))
	}
	must(f.T, tx.Commit())
	err = <-opened
	return source, err
}

func TestPostgresImportDuringARewrite(t *testing.T) {
	const plain = "CREATE TABLE t (id int PRIMARY KEY, version int, v int);"
	const partitioned = `CREATE TABLE t (id int PRIMARY KEY, version int, v int) PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF t FOR VALUES FROM (1) TO (501); CREATE TABLE high PARTITION OF t DEFAULT;`
	fill := func(table string, n int) string {
		return "INSERT INTO " + table + " SELECT i, i, 0 FROM " + series(n) + ";"
	}
	changes := map[string]struct{ create, change string }{
		"alter":            {plain, "ALTER TABLE t ALTER v TYPE bigint"},
		"reload":           {plain, "TRUNCATE t;" + fill("t", 1000)},
		"partition reload": {partitioned, "TRUNCATE low;" + fill("low", 500)},
		"swap": {plain, "CREATE TABLE fresh (LIKE t INCLUDING ALL);" + fill("fresh", 1000) +
			"ALTER TABLE t RENAME TO old; ALTER TABLE fresh RENAME TO t"},
	}
	sources := map[string]Options{
		"table": {Table: "t", Watermark: "version"},
		"query": {Query: "SELECT * FROM t WHERE id > 0", Key: []string{"id"}, Watermark: "version"},
	}
	for name, c := range changes {
		for kind, options := range sources {
			t.Run(name+" of a "+kind, func(t *testing.T) {
				f := newFixture(t, openPostgres(t))
				f.exec(c.create + fill("t", 1000))
				source, err := f.during(c.change, options)
				must(t, err)
				result, err := f.write(source)
				must(t, err)
				if result.Inserted != 1000 {
					t.Fatalf("imported %d of 1000 rows", result.Inserted)
				}
			})
		}
	}
}

func TestPostgresRewriteBehindAFunctionIsRefused(t *testing.T) {
	f := newFixture(t, openPostgres(t))
	f.exec(`CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1);
		CREATE FUNCTION ids() RETURNS SETOF int STABLE LANGUAGE plpgsql AS 'BEGIN RETURN QUERY SELECT id FROM t; END'`)
	options := Options{Query: "SELECT id FROM ids() AS id", Key: []string{"id"}}
	_, err := f.during("TRUNCATE t; INSERT INTO t VALUES (1)", options)
	wantError(t, err, `"t" was truncated or rewritten`)
	f.imports(options, 1, 0)
}

func TestPostgresSplitsByPositionUnlessTheKeyFollowsIt(t *testing.T) {
	for key, byPosition := range map[string]bool{"i": false, "i * 7919 % 10007": true} {
		f := newFixture(t, openPostgres(t))
		f.exec("CREATE TABLE t (id int PRIMARY KEY)")
		f.exec("INSERT INTO t SELECT " + key + " FROM " + series(2000) + "; ANALYZE t")
		source := f.open(Options{Table: "t", Ranges: 2})
		if first := source.ranges[0].text; strings.Contains(first, "ctid") != byPosition {
			t.Errorf("with the key %s, the first range is %s", key, first)
		}
	}
}

func TestPostgresCutsALargeTableAtPages(t *testing.T) {
	f := newFixture(t, openPostgres(t))
	f.exec("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT i FROM " + series(20_000))
	f.exec("DELETE FROM t WHERE id <= 8000") // so that the first range is empty
	source := f.open(Options{Table: "t", SplitBy: "ctid", Ranges: 3})
	if len(source.ranges) != 3 || !strings.HasSuffix(source.ranges[0].args[0].(string), ",0)") {
		t.Errorf("the ranges are %v", source.ranges)
	}
	result, err := f.write(source)
	must(t, err)
	if result.Inserted != 12_000 {
		t.Errorf("imported %d of 12000 rows", result.Inserted)
	}
}
