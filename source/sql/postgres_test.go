//go:build interop

package sqlsource

import (
	"crypto/rand"
	"database/sql"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

func init() { engines["postgres"] = openPostgres }

func postgresURL(t *testing.T) string {
	url := os.Getenv("WEIR_TEST_POSTGRES")
	if url == "" {
		t.Fatal("WEIR_TEST_POSTGRES is not set: run make interop")
	}
	return url
}

// openPostgres makes a schema on the server that `make interop` has started. Its
// sessions have settings that would damage values sent as text.
func openPostgres(t *testing.T) *sql.DB {
	config, err := pgx.ParseConfig(postgresURL(t))
	must(t, err)
	schema := "s" + strings.ToLower(rand.Text())
	config.RuntimeParams = map[string]string{
		"search_path": schema, "TimeZone": "Asia/Kolkata", "DateStyle": "SQL, DMY", "extra_float_digits": "-10",
	}
	db := stdlib.OpenDB(*config)
	t.Cleanup(func() { must(t, db.Close()) })
	_, err = db.ExecContext(t.Context(), "CREATE SCHEMA "+schema)
	must(t, err)
	return db
}

func TestPostgresTypes(t *testing.T) {
	const widest = "-1234567890123456789012345678.0123456789"
	for _, c := range [][3]string{
		{"(-32768)::int2", "int32", "-32768"},
		{"9007199254740993", "int64", "9007199254740993"},
		{"0.1::float4", "float32", "0.1"},
		{"0.1::float8 + 0.2::float8", "float64", "0.30000000000000004"},
		{"true", "bool", "true"},
		{"(" + widest + ")::numeric(38,10)", "decimal(38, 10)", widest},
		{"12300::numeric(3,-2)", "decimal(5, 0)", "12300"},
		{"0.00123::numeric(3,5)", "decimal(5, 5)", "0.00123"},
		{"1.10::numeric", "utf8", "1.10"},
		{"1e39::numeric(41,1)", "utf8", "1" + strings.Repeat("0", 39) + ".0"},
		{"'2024-03-01 12:00:00.000001+02'::timestamptz", "timestamp[us, tz=UTC]", "2024-03-01T10:00:00.000001Z"},
		{"'1899-03-01 12:00:00'::timestamp", "timestamp[us]", "1899-03-01T12:00:00"},
		{"'1969-12-31'::date", "date32", "1969-12-31"},
		{"'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'::uuid", "utf8", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"},
		{`'{"b": 1.10,  "a": "é"}'::json`, "utf8", `{"b": 1.10,  "a": "é"}`},
		{`'{"n": 12345678901234567890.10}'::jsonb`, "utf8", `{"n": 12345678901234567890.10}`},
		{`'\x00ff'::bytea`, "binary", "AP8="},
		{"''::text", "utf8", ""},
		{"'1 month 2 seconds'::interval", "utf8", "P1MT2S"},
		{"'10:00+02'::timetz", "utf8", "10:00:00+02"},
		{"'calm'::mood", "utf8", "calm"},
		{"1.5::price", "decimal(6, 2)", "1.5"},
		{"ARRAY[1, NULL, 3]", "list<element: int32, nullable>", "[1,null,3]"},
		{"'{}'::bool[]", "list<element: bool, nullable>", "[]"},
		{`ARRAY['a,"b', '', NULL, 'NULL']`, "list<element: utf8, nullable>", `["a,\"b","",null,"NULL"]`},
		{"ARRAY[1.25, NULL]::numeric(4,2)[]", "list<element: decimal(4, 2), nullable>", `["1.25",null]`},
		{"ARRAY['calm']::mood[]", "list<element: utf8, nullable>", `["calm"]`},
	} {
		t.Run(c[0], func(t *testing.T) {
			f := newFixture(t, openPostgres(t))
			f.exec("CREATE TYPE mood AS ENUM ('calm'); CREATE DOMAIN price AS numeric(6,2);" +
				"CREATE TABLE t AS SELECT 1 AS id, (" + c[0] + ") AS v; INSERT INTO t VALUES (2, NULL)")
			f.imports(Options{Table: "t", Key: []string{"id"}, Watermark: "id"}, 2, 0)
			if kind := f.target.Schema().Field(1).Type.String(); kind != c[1] {
				t.Errorf("the type is %s, want %s", kind, c[1])
			}
			f.holds("1|"+c[2], "2|(null)")
		})
	}
}

func TestPostgresValuesThatDoNotFit(t *testing.T) {
	for value, want := range map[string]string{
		"'NaN'::numeric(5,2)": "NaN", "'infinity'::date": "infinite", "'-infinity'::timestamptz": "infinite",
		"'294276-01-01'::timestamp": "distant", "ARRAY[[1],[2]]": "dimensions", "'[0:0]={1}'::int[]": "start at 1",
		"1 / (i - 1)": "division by zero",
	} {
		f := newFixture(t, openPostgres(t))
		query := "SELECT i, " + value + " AS v FROM generate_series(1, 3) AS i"
		_, err := f.try(Options{Query: query, Key: []string{"i"}})
		wantError(t, err, want)
		f.holds()
	}
}

func TestPostgresNamesAndUUIDKeys(t *testing.T) {
	f := newFixture(t, openPostgres(t))
	f.exec(`CREATE TABLE "Mixed" (id uuid PRIMARY KEY, at timestamptz);
		INSERT INTO "Mixed" SELECT gen_random_uuid(), now() + i * interval '1 hour' FROM ` + series(500))
	var schema string
	must(t, f.db.QueryRowContext(t.Context(), "SELECT current_schema()").Scan(&schema))
	f.imports(Options{Table: "Mixed", Ranges: 7}, 500, 0)
	f.imports(Options{Table: schema + `."Mixed"`, SplitBy: "at", Ranges: 7}, 0, 500)
	f.db.SetMaxOpenConns(1)
	_, err := f.try(Options{Table: "Mixed"})
	wantError(t, err, "one connection")
}

func TestPostgresTakesOnlyTheTiesThatChanged(t *testing.T) {
	f := newFixture(t, openPostgres(t))
	f.exec("CREATE TABLE t (id int PRIMARY KEY, version int, v int); INSERT INTO t SELECT i, 1, 0 FROM " + series(100))
	f.imports(byVersion, 100, 0)
	f.exec("BEGIN; UPDATE t SET version = 2 WHERE id = 1; SAVEPOINT s; UPDATE t SET v = 1 WHERE id = 2; COMMIT; ")
	f.exec("VACUUM FREEZE t")
	f.imports(byVersion, 0, 2)
}

func TestPostgresLostSnapshotCommitsNothing(t *testing.T) {
	f := newFixture(t, openPostgres(t))
	f.exec("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
	source := f.open(Options{Table: "t"})
	_, err := source.conn.ExecContext(t.Context(), "ROLLBACK")
	must(t, err)
	_, err = f.write(source)
	wantError(t, err, "joining the snapshot")
	f.holds()
}
