package table_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/table"
)

func (f *fixture) wantScan(opts table.ScanOptions, rows ...row) {
	f.t.Helper()
	if diff := testrows.DiffSets(f.scan(&opts), rows); diff != "" {
		f.t.Fatalf("%+v: %s", opts, diff)
	}
}

func TestScanRefusesWhatItWouldMisread(t *testing.T) {
	f := create(t, events, byID, table.Options{})
	ctx, st := t.Context(), f.options.Store
	first := f.upsert(event("a", 1, "v")).Instant
	refuses := func(opts table.ScanOptions, reason string) {
		t.Helper()
		_, err := f.rival(st).Scan(ctx, &opts)
		wantErrorNaming(t, err, reason)
	}
	refuses(table.ScanOptions{Columns: []string{"id", "v", "id"}}, `"id" is named twice`)

	const history = ".hoodie/.schema/1.schemacommit"
	must(t, st.Put(ctx, history, []byte("{}")))
	refuses(table.ScanOptions{}, "schema-on-read")
	must(t, st.Delete(ctx, history))

	const properties = ".hoodie/hoodie.properties"
	settings, err := st.Get(ctx, properties)
	must(t, err)
	must(t, st.Put(ctx, properties, fmt.Appendf(nil, "%shoodie.populate.meta.fields=false\n", settings)))
	refuses(table.ScanOptions{Keys: [][]any{{"a"}}}, "meta columns")
	refuses(table.ScanOptions{Since: first}, "meta columns")
	f.rival(st).wantScan(table.ScanOptions{}, event("a", 1, "v"))
	must(t, st.Put(ctx, properties, settings))
}

func TestScanByPartition(t *testing.T) {
	s := schemaOf(field("id", text), field("zone", text), field("n", int32s))
	f := create(t, s, table.Config{Key: []string{"id"}, PartitionBy: []string{"zone", "n"}}, table.Options{})
	rows := []row{
		{"0", "a", int32(1)}, {"1", "a", int32(11)}, {"2", "a/b", int32(1)},
		{"3", "a%2Fb", int32(1)}, {"4", nil, nil}, {"5", "50%", int32(2)},
	}
	f.upsert(rows...)
	type values = map[string][]any
	for _, c := range []struct {
		paths  []string
		values values
		want   []int
	}{
		{paths: []string{"zone=a"}, want: []int{0, 1}},
		{paths: []string{"zone=a/n=1/", "zone=50%"}, want: []int{0, 5}},
		{paths: []string{"zone=a/b"}, want: []int{2}},
		{paths: []string{"zone=a%2Fb/n=1"}, want: []int{2}},
		{paths: []string{"zone=a%252Fb"}, want: []int{3}},
		{paths: []string{"zone=", ".."}},
		{paths: []string{}},
		{values: values{"zone": {"a/b", nil}}, want: []int{2, 4}},
		{values: values{"n": {1}}, want: []int{0, 2, 3}},
		{values: values{"n": {"011", uint8(1)}, "zone": {"a", "a%2Fb", "absent"}}, want: []int{0, 1, 3}},
		{values: values{"n": {1}}, paths: []string{"zone=a"}, want: []int{0}},
		{values: values{"zone": {"."}}},
		{values: values{"zone": {}}},
	} {
		var want []row
		for _, i := range c.want {
			want = append(want, rows[i])
		}
		opts := table.ScanOptions{Partitions: c.paths, PartitionValues: c.values}
		f.wantScan(opts, want...)
		f.rival(f.options.Store).wantScan(opts, want...) // which has listed nothing yet
	}
	_, err := f.Scan(t.Context(), &table.ScanOptions{PartitionValues: values{"id": {"0"}}})
	wantErrorNaming(t, err, `"id"`, "zone,n")
}

func TestScanByKey(t *testing.T) {
	at := time.Date(2024, 1, 15, 23, 0, 0, 5000, time.UTC)
	for name, c := range map[string]struct {
		kind          arrow.DataType
		stored, other any
		same, refused []any
	}{
		"string":  {text, "(null)", "a", []any{"(null)"}, []any{7}},
		"integer": {int32s, int32(7), int32(8), []any{7, "007", time.July}, []any{1 << 40, 7.5, "x", "(null)"}},
		"binary":  {arrow.BinaryTypes.Binary, []byte{0xfe}, []byte{1}, []any{[]byte{0xfe}, "FE"}, []any{"x"}},
		"date": {
			arrow.FixedWidthTypes.Date32, arrow.Date32FromTime(at), arrow.Date32(0),
			[]any{at, "2024-01-15"}, []any{"x"},
		},
		"timestamp": {
			arrow.FixedWidthTypes.Timestamp_us, arrow.Timestamp(at.UnixMicro()), arrow.Timestamp(0),
			[]any{at.In(time.FixedZone("", 7200)), "2024-01-16T00:00:00.000005+01:00"}, []any{at.Add(1)},
		},
		"decimal": {
			&arrow.Decimal128Type{Precision: 5, Scale: 2}, decimal128.FromI64(150), decimal128.FromI64(15),
			[]any{"1.5", 1.5, decimal128.FromI64(150)}, []any{"1.501", 1000},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := schemaOf(field("k", c.kind), field("in", arrow.StructOf(field("v", text), field("part", text))))
			f := create(t, s, table.Config{Key: []string{"in.part", "k"}}, table.Options{})
			rows := []row{{c.stored, row{"v", "x,y:"}}, {c.other, row{"v", "x,y:"}}, {c.stored, nil}}
			f.upsert(rows...)
			for _, value := range c.same {
				f.wantScan(table.ScanOptions{Keys: [][]any{{"x,y:", value}, {"absent", value}}}, rows[0])
				f.wantScan(table.ScanOptions{Keys: [][]any{{nil, value}}}, rows[2])
			}
			f.wantScan(table.ScanOptions{Keys: [][]any{}})
			for _, value := range c.refused {
				_, err := f.Scan(t.Context(), &table.ScanOptions{Keys: [][]any{{"x", value}}})
				wantErrorNaming(t, err, `"k"`)
			}
			_, err := f.Scan(t.Context(), &table.ScanOptions{Keys: [][]any{{"x"}}})
			wantErrorNaming(t, err, "in.part, k")
		})
	}
}

// chronicle is a table and a model of every version that it has had.
type chronicle struct {
	*fixture
	clock    *atomic.Int64
	versions []pastVersion
}

type pastVersion struct {
	instant string
	after   time.Time      // between this commit and the next
	rows    map[string]row // ts is the index of the version that wrote the row
}

func newChronicle(t *testing.T, version int) *chronicle {
	c := &chronicle{clock: new(atomic.Int64)}
	cfg := table.Config{Key: []string{"id"}, PartitionBy: []string{"v"}, Version: version}
	c.fixture = create(t, events, cfg, table.Options{Now: c.now, ManualUpkeep: true})
	return c
}

func (c *chronicle) now() time.Time { return time.Unix(1.7e9+c.clock.Add(1), 0) }

// commit upserts, moves or deletes a few rows.
func (c *chronicle) commit() {
	n, rows := len(c.versions), map[string]row{}
	if n > 0 {
		rows = maps.Clone(c.versions[n-1].rows)
	}
	random := testrows.Rand(uint64(c.clock.Load()))
	var result *table.Result
	if n%5 == 4 {
		id := slices.Sorted(maps.Keys(rows))[random.IntN(len(rows))]
		delete(rows, id)
		result = c.delete(schemaOf(field("id", text)), row{id})
	} else {
		var batch []row
		for _, id := range random.Perm(20)[:3] {
			r := event(fmt.Sprint(id), n, fmt.Sprint(random.IntN(3)))
			rows[fmt.Sprint(id)], batch = r, append(batch, r)
		}
		result = c.upsert(batch...)
	}
	c.versions = append(c.versions, pastVersion{result.Instant, c.now(), rows})
}

func (v pastVersion) writtenAfter(index int) []row {
	older := func(r row) bool { return r[1].(int64) <= int64(index) }
	return slices.DeleteFunc(slices.Collect(maps.Values(v.rows)), older)
}

// check reads each version, and the changes since it. Those before the index kept may be gone instead.
func (c *chronicle) check(kept int) (gone int) {
	c.t.Helper()
	try := func(i int, opts table.ScanOptions, want []row) {
		c.t.Helper()
		reader, err := c.Scan(c.t.Context(), &opts)
		if errors.Is(err, table.ErrGone) && i < kept {
			gone++
			return
		}
		must(c.t, err)
		got, err := testrows.ReadAll(reader)
		must(c.t, err)
		if diff := testrows.DiffSets(got, want); diff != "" {
			c.t.Fatalf("version %d, %+v: %s", i, opts, diff)
		}
	}
	for i, v := range c.versions {
		if i%7 != 0 && i < kept-2 {
			continue
		}
		for _, moment := range []string{v.instant, table.At(v.after.In(time.FixedZone("", -3600)))} {
			try(i, table.ScanOptions{AsOf: moment}, v.writtenAfter(-1))
			try(i, table.ScanOptions{Since: moment}, c.versions[len(c.versions)-1].writtenAfter(i))
		}
		try(i/2, table.ScanOptions{AsOf: v.instant, Since: c.versions[i/2].instant}, v.writtenAfter(i/2))
	}
	return gone
}

func TestScanHistory(t *testing.T) {
	for _, version := range []int{6, 9} {
		t.Run(fmt.Sprint(version), func(t *testing.T) {
			c, ctx := newChronicle(t, version), t.Context()
			for range 45 {
				c.commit()
			}
			if gone := c.check(38); gone > 0 {
				t.Fatalf("%d reads were refused before any upkeep", gone)
			}
			_, err := c.Clean(ctx, &table.Retention{Commits: 5})
			must(t, err)
			archived, err := c.Archive(ctx)
			must(t, err)
			if gone := c.check(40); gone == 0 || archived == 0 {
				t.Fatalf("%d reads were refused and %d instants archived", gone, archived)
			}

			saved, err := c.Savepoint(ctx, "", "")
			must(t, err)
			for range 6 {
				c.commit()
			}
			_, err = c.Clean(ctx, &table.Retention{Commits: 1})
			must(t, err)
			c.check(50)
			c.wantScan(table.ScanOptions{AsOf: saved}, c.versions[44].writtenAfter(-1)...)

			undone, err := c.Restore(ctx, saved)
			must(t, err)
			c.versions = c.versions[:45]
			if len(undone) != 6 {
				t.Fatalf("the restore undid %v", undone)
			}
			for _, opts := range []table.ScanOptions{{Since: undone[0]}, {AsOf: undone[0]}, {AsOf: undone[5]}} {
				if _, err := c.Scan(ctx, &opts); !errors.Is(err, table.ErrGone) {
					t.Fatalf("%+v, of an undone commit, gave %v", opts, err)
				}
			}
			c.commit()
			c.commit()
			c.check(45)
			if position, err := c.Position(ctx); err != nil || position != c.versions[46].instant {
				t.Fatalf("the position is %q, %v", position, err)
			}
		})
	}
}

func TestScanAsOfHasThatSchema(t *testing.T) {
	f := create(t, schemaOf(field("id", text), field("n", int32s)), table.Config{Key: []string{"id"}}, table.Options{})
	first := f.upsert(row{"a", int32(1)})
	wider := schemaOf(field("id", text), field("n", int64s), field("v", text))
	_, err := f.Upsert(t.Context(), f.reader(wider, event("b", 2, "new")), nil)
	must(t, err)
	f.wantScan(table.ScanOptions{AsOf: first.Instant, Keys: [][]any{{"a"}, {"b"}}}, row{"a", int32(1)})
	if f.Schema().NumFields() != 3 {
		t.Errorf("a scan of the past left the table with %v", f.Schema())
	}
	_, err = f.Scan(t.Context(), &table.ScanOptions{AsOf: "yesterday"})
	wantErrorNaming(t, err, "yesterday", "instant", "time")
}
