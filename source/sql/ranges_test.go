package sqlsource

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
)

func TestDefaultRanges(t *testing.T) {
	for _, c := range []struct {
		rows        int64
		cores, want int
	}{{0, 4, 4}, {100_000, 4, 4}, {160_000, 4, 8}, {1_000_000, 4, 25}, {1 << 50, 4, MaxRanges}} {
		if got := defaultRanges(c.rows, c.cores); got != c.want {
			t.Errorf("%d rows on %d cores make %d ranges, want %d", c.rows, c.cores, got, c.want)
		}
	}
}

func TestRangesAreEvenAndCoverEveryRow(t *testing.T) {
	const rows, ranges = 6000, 5
	onEachEngine(t, func(f *fixture) {
		f.exec(`CREATE TABLE "odd ""name""; --" (id text PRIMARY KEY, skewed bigint,
			"order" float8, sparse int, day date);
			INSERT INTO "odd ""name""; --" SELECT 'it''s ' || (i * 7919 % 10007),
			CAST(i AS bigint) * i * i * i, 1.0 / i,
			CASE WHEN i % 5 > 0 THEN i END, NULL FROM ` + series(rows))
		position := f.open(Options{Query: "SELECT 1 AS id", Key: []string{"id"}}).db.syntax().position
		for _, column := range []string{"", "skewed", "order", "sparse", position} {
			source := f.open(Options{Table: `odd "name"; --`, SplitBy: column, Ranges: ranges})
			var all []string
			for _, stream := range source.Streams(f.Context()) {
				part := lines(f.T, stream)
				// A third is more than six deviations of the sample.
				if even := rows / ranges; len(part) < even*2/3 || len(part) > even*4/3 {
					f.Errorf("by %q, a range has %d rows", column, len(part))
				}
				all = append(all, part...)
			}
			slices.Sort(all)
			distinct := len(slices.Compact(slices.Clone(all)))
			if len(all) != rows || distinct != rows || source.Rows() != rows {
				f.Errorf("by %q: %d rows, %d distinct, %d counted", column, len(all), distinct, source.Rows())
			}
		}
		f.imports(Options{Table: `odd "name"; --`, SplitBy: "day", Ranges: ranges}, rows, 0)
	})
}

func TestSplitsByTimesAndRepeatedValues(t *testing.T) {
	onEachEngine(t, func(f *fixture) {
		f.exec(`CREATE TABLE t (a int, b int, at timestamp, day date, n numeric(5,2), PRIMARY KEY (b, a));
			INSERT INTO t VALUES (1, 1, '2024-01-01T10:00:00', '2024-01-01', 1.5),
			(2, 1, '2024-01-01 11:00:00.000001', '2024-01-02', 1.5),
			(3, 1, NULL, NULL, NULL), (4, 2, '2023-01-01 00:00:00', '2023-01-02', -2), (5, 2, NULL, NULL, NULL)`)
		f.imports(Options{Table: "t", Ranges: 50}, 5, 0)
		if key := f.target.Config().Key; !slices.Equal(key, []string{"b", "a"}) {
			f.Errorf("the key is %v", key)
		}
		for _, column := range []string{"at", "day", "n"} {
			f.imports(Options{Table: "t", SplitBy: column, Ranges: 50}, 0, 5)
		}
		f.imports(Options{Query: "SELECT * FROM t WHERE a > 2 -- the rest", Ranges: 2}, 0, 3)
		f.imports(Options{Query: "SELECT * FROM t WHERE a > 9;\n"}, 0, 0)
	})
}

func TestConditionsMustCoverEveryRowOnce(t *testing.T) {
	onEachEngine(t, func(f *fixture) {
		f.exec("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1), (2, 5), (3, 9), (4, NULL)")
		for want, conditions := range map[string][]string{
			`1 of the rows fall in a gap, such as id = "2"`: {"id < 2", "id > 2"},
			`overlap, such as id = "2"`:                     {"id <= 2", "id >= 2"},
			`IS NULL), such as id = "4"`:                    {"n < 5", "n >= 5"},
			`gap, such as id = "3"; 1 of the rows meet 2`:   {"id < 3", "id = 1 OR id = 4"}, // the total is right
		} {
			_, err := f.try(Options{Table: "t", Conditions: conditions})
			wantError(f.T, err, want)
			if !errors.Is(err, ErrCoverage) {
				f.Errorf("%v is not ErrCoverage", err)
			}
		}
		f.imports(Options{Table: "t", Conditions: []string{"n < 5 OR n IS NULL", "n >= 5 -- the rest"}}, 4, 0)
	})
}

func TestUnsteadyQueryCommitsNothing(t *testing.T) {
	onEachEngine(t, func(f *fixture) {
		f.exec("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT i FROM " + series(10))
		source := f.open(Options{Table: "t", Ranges: 2})
		source.ranges[1] = source.ranges[1].and("id <> 9") // as if the query had other rows this time
		if _, err := f.write(source); !errors.Is(err, ErrCoverage) {
			f.Fatalf("got %v", err)
		}
		f.holds()
	})
}

func TestRangesReadOneSnapshot(t *testing.T) {
	onEachEngine(t, func(f *fixture) {
		f.exec("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT i, i FROM " + series(4))
		f.db.SetMaxOpenConns(2)
		source := f.open(Options{Table: "t", SplitBy: "n", Ranges: 4})
		f.exec("UPDATE t SET n = 5 - n; DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (5, 5)")
		_, err := f.write(source)
		must(f.T, err)
		f.holds("1|1", "2|2", "3|3", "4|4")
	})
}

func TestAbandonedStreamsFreeTheirConnections(t *testing.T) {
	onEachEngine(t, func(f *fixture) {
		f.exec("CREATE TABLE t (id int PRIMARY KEY, s text)")
		f.exec("INSERT INTO t SELECT i, '" + strings.Repeat("x", 4000) + "' FROM " + series(2000))
		ctx, cancel := context.WithCancel(f.Context())
		defer cancel()
		source := f.open(Options{Table: "t", Ranges: 2})
		streams := source.Streams(ctx)
		if n := f.db.Stats().InUse; n != 1 {
			f.Fatalf("%d connections are in use before a read", n)
		}
		if !streams[0].Next() || streams[0].RecordBatch().NumRows() > 300 {
			f.Fatalf("no small batch: %v", streams[0].Err())
		}
		cancel()
		if streams[1].Next() || !errors.Is(streams[1].Err(), context.Canceled) {
			f.Errorf("after cancelling: %v", streams[1].Err())
		}
		source.Close()
		f.imports(Options{Table: "t"}, 2000, 0)
	})
}

func TestBadOptions(t *testing.T) {
	onEachEngine(t, func(f *fixture) {
		f.exec("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE keyless (id int)")
		for want, options := range map[string]Options{
			"either a table or a query": {},
			"missing":                   {Table: "missing"},
			"no primary key":            {Table: "keyless"},
			`no column "k"`:             {Table: "t", Key: []string{"k"}},
			`no column "s"`:             {Table: "t", SplitBy: "s"},
			`no column "w"`:             {Table: "t", Watermark: "w"},
			"number of ranges":          {Table: "t", Ranges: -1},
			"one or the other":          {Table: "t", Ranges: 2, Conditions: []string{"id > 0"}},
			"needs a watermark":         {Table: "t", Lookback: "1"},
		} {
			_, err := f.try(options)
			wantError(f.T, err, want)
		}
	})
}
