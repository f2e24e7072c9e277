package keys_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/hudi/keys"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/testrows"
)

// pathOf returns the partition of a row, or the text of the error.
func pathOf(p *props.Properties, s *arrow.Schema, r row) string {
	g, err := keys.NewGenerator(p, s)
	if err != nil {
		return err.Error()
	}
	paths, _, err := g.Partitions(batch(s, r), 3)
	if err != nil {
		return err.Error()
	}
	return paths[0]
}

func wantPath(t *testing.T, got, want string) {
	t.Helper()
	part, refusal := strings.CutPrefix(want, "!")
	if refusal && !strings.Contains(got, part) || !refusal && got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestPaths(t *testing.T) {
	s := columns(text)
	for _, c := range []struct {
		value        any
		hive, encode bool
		want         string // an error's text after "!"
	}{
		{"x y+é}", true, true, "a=x y+é}"},
		{"\x00\x7f\"#%'*/:=?\\{[]^", false, true, "%00%7F%22%23%25%27%2A%2F%3A%3D%3F%5C%7B%5B%5D%5E"},
		{nil, true, true, "a=__HIVE_DEFAULT_PARTITION__"}, {"", false, false, "__HIVE_DEFAULT_PARTITION__"},
		{"..", true, true, "a=.."}, {"../x", false, true, "..%2Fx"}, {"x/y", false, false, "x/y"},
		{"..", false, true, `!column "a", row 3: ".." cannot be`}, {"x/../..", true, false, "!cannot be"},
		{".", false, false, "!cannot be"},
		{".hoodie", false, true, "!cannot be"}, {"/etc", false, false, "!empty directory"},
		{"x/", true, false, "!empty directory"},
		{"10:30", true, false, "!does not URL-encode"}, {"x\x00", true, false, "!does not URL-encode"},
		{strings.Repeat("x", 253), true, true, "a=" + strings.Repeat("x", 253)},
		{strings.Repeat("/", 85), true, true, "!257 bytes"},
		{strings.Repeat("x/", 400) + "x", false, false, "!801 bytes"},
	} {
		p := table("a", "a")
		p.HiveStyle, p.URLEncode = c.hive, c.encode
		wantPath(t, pathOf(p, s, row{c.value}), c.want)
	}
	p := table("a", "a")
	p.HiveStyle = false
	p.Set("hoodie.datasource.write.slash.separated.date.partitioning", "true")
	wantPath(t, pathOf(p, columns(date), row{19737}), "2024/01/15")
}

func TestNestedPartitionsAreRefused(t *testing.T) {
	s, p := columns(text), table("a", "a")
	p.URLEncode = false
	g := generator(t, p, s)
	_, _, err := g.Partitions(batch(s, row{"x/y/z"}, row{"xy"}, row{"x"}), 0)
	wantError(t, err, `"a=x/y/z" would lie inside partition "a=x"`)
	if !g.MayNest() || generator(t, table("a", "a"), s).MayNest() {
		t.Error("only unencoded values can nest")
	}
}

func timeTable(settings string) *props.Properties {
	p := table("a", "a")
	p.KeyGenerator, p.HiveStyle, p.URLEncode = props.Timestamp, false, false
	for setting := range strings.SplitSeq(settings, ";") {
		name, value, _ := strings.Cut(setting, "=")
		p.Set("hoodie.keygen.timebased."+name, value)
	}
	return p
}

func TestTimestampGenerator(t *testing.T) {
	const millis = "timestamp.type=EPOCHMILLISECONDS;"
	const strings = "timestamp.type=DATE_STRING;output.dateformat=yyyyMMddHH;"
	for _, c := range []struct {
		t              arrow.DataType
		value          any
		settings, want string
	}{
		{i64, 1578283932000, millis + "output.dateformat=yyyy-MM-dd hh;timezone=GMT+8:00", "2020-01-06 12"},
		{i64, nil, millis + "output.dateformat=yyyy-MM-dd hh;timezone=GMT+8:00", "1970-01-01 08"},
		{i64, 0, millis + "output.dateformat='y='yy/MM_dd'T'HHmmss.SSS;output.timezone=GMT-03:30",
			"y=69/12_31T203000.000"},
		{i64, 20000, "timestamp.type=SCALAR;timestamp.scalar.time.unit=days;output.dateformat=yyyy/MM/dd;timezone=GMT",
			"2024/10/04"},
		{i64, 1720000000, "timestamp.type=UNIX_TIMESTAMP;output.dateformat=HH;timezone=Europe/Paris", "11"},
		{text, "86400000", millis + "output.dateformat=yyyy/MM/dd;timezone=UTC", "1970/01/02"},
		{text, "1970-01-02", millis + "output.dateformat=yyyy/MM/dd;timezone=UTC", "!not a whole number"},
		{text, "2020-04-01T13:01:33.428-05:00", strings + "input.dateformat=yyyy-MM-dd'T'HH:mm:ssZ, " +
			"yyyy-MM-dd'T'HH:mm:ss.SSSZ;output.timezone=UTC", "2020040118"},
		{text, "2020-04-01T13:01:33+0200", strings + "input.dateformat=yyyy-MM-dd'T'HH:mm:ssZ", "2020040113"},
		{text, "2020-04-01", strings + "input.dateformat=yyyy-MM-dd;input.timezone=GMT+2;output.timezone=UTC",
			"2020033122"},
		{text, "soon", strings + "input.dateformat=yyyy-MM-dd", "!matches none"},
		{text, "2020", strings + "input.dateformat=yyyy;output.timezone=UTC", "!time zone of the JVM"},
		{i64, 0, millis + "output.dateformat=yyyy", "!time zone of the JVM"},
		{i64, 0, millis + "output.dateformat=xxxx-ww;timezone=UTC", "!does not know"},
		{i64, 0, millis + "output.dateformat=yyyy-MMM;timezone=UTC", "!does not know"},
		{i64, 0, millis + "output.dateformat=yyyy-01;timezone=UTC", "!cannot write"},
		{i64, 0, millis + "timezone=UTC", "!no date format"},
		{i64, 0, strings + "timezone=UTC", "!no unit"},
	} {
		wantPath(t, pathOf(timeTable(c.settings), columns(c.t), row{c.value}), c.want)
	}
}

// periodPath creates a table, and returns the partition of a row or the text of the error.
func periodPath(t *testing.T, p *props.Properties, s *arrow.Schema, r row) string {
	mem := memory.NewCheckedAllocator(memory.DefaultAllocator)
	defer mem.AssertSize(t, 0)
	if err := keys.Configure(p, s); err != nil {
		return err.Error()
	}
	stored, err := keys.TableSchema(p, s)
	if err != nil {
		return err.Error()
	}
	if _, err := keys.NewGenerator(p, stored.Arrow()); err != nil {
		return err.Error()
	}
	// The input has stale values in the derived columns.
	input := testrows.Reader(mem, stored.Arrow(), []row{slices.Concat(r, row{"stale", "stale"})}, 1)
	defer input.Release()
	streams, release := keys.Derive(mem, p, stored.Arrow(), []array.RecordReader{input})
	defer release()
	if !streams[0].Next() {
		t.Fatal(streams[0].Err())
	}
	return pathOf(p, streams[0].Schema(), testrows.FromBatch(streams[0].RecordBatch())[0])
}

func TestPeriods(t *testing.T) {
	times := columns(text, instant, date, arrow.StructOf(field("x", instant)), instant)
	s := arrow.NewSchema(append(times.Fields(), field("e_day", text)), nil)
	r := row{"k", time.Date(2033, 3, 5, 23, 59, 59, 999999000, time.UTC).UnixMicro(), -1, row{-1}, nil, "own"}
	for partition, want := range map[string]string{
		"hour(b)": "b_hour=2033-03-05-23", "day(b)": "b_day=2033-03-05", "month(c)": "c_month=1969-12",
		"day(d.x)":         "d_x_day=1969-12-31",
		"year(b) a day(c)": "b_year=2033/a=k/c_day=1969-12-31", "year(e)": "e_year=__HIVE_DEFAULT_PARTITION__",
		"week(b)": "!periods are", "day(a)": "!not a timestamp", "day(z)": "!no column",
		"day(e)": "!which a column has", "day(b) day(b)": "!twice",
	} {
		p := table("a", partition)
		wantPath(t, periodPath(t, p, s, r), want)
		if want[0] != '!' && !slices.Equal(keys.PartitionBy(p), list(partition)) {
			t.Errorf("%s is shown as %s", partition, keys.PartitionBy(p))
		}
	}
}

func TestABatchGetsThePathsOfItsSingleRows(t *testing.T) {
	s, rng := columns(i64, text, text, arrow.FixedWidthTypes.Boolean), testrows.Rand(1)
	for _, format := range []string{"yyyy-MM", "yyyyMMdd", "ddHH", "HHmm"} {
		p := timeTable("timestamp.type=UNIX_TIMESTAMP;timezone=Australia/Lord_Howe;output.dateformat=" + format)
		p.KeyGenerator, p.PartitionFields = props.Custom, list("a:TIMESTAMP b:SIMPLE c:simple d:SIMPLE")
		rows, words := make([]row, 500), []any{nil, "", "x", "xx"}
		for i := range rows {
			seconds := rng.Int64N(200_000) - 100_000 + rng.Int64N(2)*1712415600
			rows[i] = row{seconds, words[rng.IntN(4)], words[rng.IntN(4)], rng.IntN(2) == 0}
		}
		paths, ofRow, err := generator(t, p, s).Partitions(batch(s, rows...), 0)
		if err != nil || len(slices.Compact(slices.Sorted(slices.Values(paths)))) != len(paths) {
			t.Fatal(paths, err)
		}
		for i, r := range rows {
			wantPath(t, paths[ofRow[i]], pathOf(p, s, r))
		}
	}
}

func BenchmarkPartitionsOfAMillionRows(b *testing.B) {
	s := columns(text, instant)
	for _, distinct := range []int{1, 3000} {
		rows := make([]row, 1e6)
		for i := range rows {
			rows[i] = row{fmt.Sprint("city", i%distinct), int64(i%distinct)*86400e6 + int64(i)}
		}
		all := batch(s, rows...)
		timed := timeTable("timestamp.type=EPOCHMICROSECONDS;timezone=UTC;output.dateformat=yyyy-MM-dd")
		timed.PartitionFields = list("b")
		for _, p := range []*props.Properties{table("a", "a"), timed} {
			g := generator(b, p, s)
			b.Run(fmt.Sprint(p.KeyGenerator, "/", distinct), func(b *testing.B) {
				for b.Loop() {
					if paths, _, err := g.Partitions(all, 0); len(paths) != distinct {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
