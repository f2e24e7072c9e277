package scan_test

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/basefile"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/fold"
	"github.com/weirlake/weir/internal/hudi/logfile"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/internal/predicate"
	"github.com/weirlake/weir/internal/scan"
	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/where"
)

// logged is one slice, whose logs are made block by block. A row is id, ts, a and b.
type logged struct {
	t        *testing.T
	store    store.Store
	slice    fileview.Slice
	ordering []string
}

var loggedColumns = map[string]arrow.DataType{
	"id": arrow.BinaryTypes.String, "ts": arrow.PrimitiveTypes.Int64, "a": arrow.BinaryTypes.String,
	"b": arrow.BinaryTypes.String, schema.IsDeleted: arrow.FixedWidthTypes.Boolean,
}

func schemaOf(names ...string) *schema.Schema {
	var fields []arrow.Field
	for _, name := range names {
		fields = append(fields, testrows.Field(name, loggedColumns[name]))
	}
	return must(schema.FromArrow("t", arrow.NewSchema(fields, nil)))
}

var (
	whole       = schemaOf("id", "ts", "a", "b")
	loggedGroup = fileview.Group{Partition: "p", ID: "g"}
	baseFile    = fileview.NewFile(loggedGroup, "100", "")
)

func row(id string, ts int64, a, b any) testrows.Row { return testrows.Row{id, ts, a, b} }

func newLogged(t *testing.T, base ...testrows.Row) *logged {
	x := &logged{t: t, store: store.NewMemory(nil), slice: fileview.Slice{Group: loggedGroup}, ordering: []string{"ts"}}
	if len(base) > 0 {
		f, rows := baseFile, testrows.WithMeta(baseFile, base)
		data := must(testrows.Parquet(whole.WithMeta(), rows, 700, testrows.KeyIndex(rows)))
		must(0, x.store.Put(t.Context(), f.Path(), data))
		f.Size, x.slice.Base = int64(len(data)), &f
	}
	return x
}

func (x *logged) nextInstant() string { return fmt.Sprint(101 + len(x.slice.Logs)) }

func (x *logged) addFile(data []byte) {
	f := fileview.NewLog(loggedGroup, x.nextInstant(), "")
	must(0, x.store.Put(x.t.Context(), f.Path(), data))
	f.Size = int64(len(data))
	x.slice.Logs = append(x.slice.Logs, f)
}

// add writes a log of one block as another engine would.
func (x *logged) add(b block) {
	header := logfile.Header{logfile.InstantTime: x.nextInstant()}
	maps.Copy(header, b.header)
	x.addFile(logfile.AppendBlock(nil, b.kind, header, b.content))
}

type block struct {
	kind    logfile.Type
	header  logfile.Header
	content []byte
}

func (b block) with(key logfile.Key, value string) block {
	b.header = maps.Clone(b.header)
	b.header[key] = value
	return b
}

func sealedRows(s *schema.Schema, origin logfile.Origin, rows []testrows.Row) []byte {
	written := fileview.NewFile(loggedGroup, cmp.Or(origin.Instant, "101"), "")
	batch := testrows.Batch(arrowmemory.DefaultAllocator, s.WithMeta(), testrows.WithMeta(written, rows))
	return must(must(logfile.SchemaOf(s)).AppendRows(nil, origin, batch))
}

func rowsOf(s *schema.Schema, rows ...testrows.Row) block {
	data := string(sealedRows(s, logfile.Origin{}, rows))
	b := must(logfile.ReadBlocks(strings.NewReader(data), int64(len(data))))[0]
	return block{b.Type, logfile.Header{logfile.Schema: b.Header[logfile.Schema]}, must(b.Bytes())}
}

func avroRows(rows ...testrows.Row) block { return rowsOf(whole, rows...) }

func parquetRows(rows ...testrows.Row) block {
	data := must(testrows.Parquet(whole.WithMeta(), testrows.WithMeta(baseFile, rows), 50, nil))
	return block{logfile.ParquetBlock, avroRows().header, data}
}

func partialRows(column string, rows ...testrows.Row) block {
	return rowsOf(schemaOf("id", "ts", column), rows...).with(logfile.IsPartial, "true")
}

const unconditional = -1

func deletes(ts int64, ids ...string) block {
	list := binary.AppendVarint(nil, int64(len(ids)))
	for _, id := range ids {
		list = append(append(binary.AppendVarint(append(list, 2), int64(len(id))), id...), 0)
		if ts == unconditional {
			list = append(list, 4, 0)
		} else {
			list = binary.AppendVarint(append(list, 6), ts)
		}
	}
	content := binary.BigEndian.AppendUint32([]byte{0, 0, 0, 3}, uint32(len(list)+1))
	return block{logfile.DeleteBlock, logfile.Header{}, append(append(content, list...), 0)}
}

func (x *logged) rule(s *schema.Schema) *fold.Rule {
	return fold.NewRule(props.New("t", 0, []string{"id"}, x.ordering, nil), s)
}

// scan checks that everything is given back.
func (x *logged) scan(w *watched, o scan.Options) ([]testrows.Row, error) {
	mem := arrowmemory.NewCheckedAllocator(arrowmemory.DefaultAllocator)
	w.Store, o.Allocator = x.store, mem
	o.Rule, o.Budget = cmp.Or(o.Rule, x.rule(whole)), cmp.Or(o.Budget, memory.NewBudget(1<<30))
	rows, err := testrows.ReadAll(must(scan.New(x.t.Context(), w, []fileview.Slice{x.slice}, whole.Arrow(), o)))
	mem.AssertSize(x.t, 0)
	if used := o.Budget.Usage(); w.open.Load() > int64(len(x.slice.Logs))*w.loads.Load() || used.Scan+used.Index != 0 {
		x.t.Errorf("%d files and %+v are still held", w.open.Load(), used)
	}
	return rows, err
}

func (x *logged) want(o scan.Options, want ...testrows.Row) {
	x.t.Helper()
	for _, remote := range []bool{false, true} {
		got, err := x.scan(&watched{remote: remote}, o)
		if diff := testrows.DiffSets(got, want); err != nil || diff != "" {
			x.t.Fatalf("%v %s", err, diff)
		}
	}
}

// Spark and hudi-rs give these results.
func TestHudisRulesOfMerging(t *testing.T) {
	base := row("k", 10, "a0", "b0")
	at := func(ts int64) testrows.Row { return row("k", ts, "new", "new") }
	marked := rowsOf(schemaOf("id", "ts", schema.IsDeleted), testrows.Row{"k", int64(12), true})
	command := logfile.Header{logfile.TargetInstantTime: "101", logfile.CommandType: "0"}
	rollback := block{logfile.CommandBlock, command, nil}
	for name, c := range map[string]struct {
		blocks []block
		want   testrows.Row
	}{
		"a late row loses":            {[]block{avroRows(at(5))}, base},
		"a late delete loses":         {[]block{deletes(5, "k")}, base},
		"a long 0 is a value":         {[]block{deletes(0, "k")}, base},
		"a row wins a tie":            {[]block{parquetRows(at(10))}, at(10)},
		"a delete wins a tie":         {[]block{deletes(10, "k")}, nil},
		"a delete is a tombstone":     {[]block{deletes(12, "k"), avroRows(at(11))}, nil},
		"a row ties with a tombstone": {[]block{deletes(12, "k"), avroRows(at(12))}, at(12)},
		"a marked row is a tombstone": {[]block{marked, avroRows(at(11))}, nil},
		"an unconditional delete forgets": {
			[]block{avroRows(at(20)), deletes(unconditional, "k"), avroRows(at(15))}, at(15)},
		"no delete replaces it":   {[]block{deletes(unconditional, "k"), deletes(5, "k")}, nil},
		"the base row comes back": {[]block{deletes(unconditional, "k"), avroRows(at(1))}, base},
		"a command rolls back":    {[]block{avroRows(at(20)), avroRows(at(11)), rollback}, at(11)},
		"a short schema has nulls": {
			[]block{rowsOf(schemaOf("id", "ts", "a"), testrows.Row{"k", int64(11), "a1"})}, row("k", 11, "a1", nil)},
		"a partial null is laid over": {
			[]block{partialRows("a", testrows.Row{"k", int64(11), nil})}, row("k", 11, nil, "b0")},
		"a partial loser supplies": {
			[]block{partialRows("a", testrows.Row{"k", int64(12), "a1"}),
				partialRows("b", testrows.Row{"k", int64(1), "b1"})},
			row("k", 12, "a1", "b1")},
		"a partial row revives the base row": {
			[]block{avroRows(at(11)), deletes(11, "k"), partialRows("a", testrows.Row{"k", int64(12), "a1"})},
			row("k", 12, "a1", "b0")},
		"a log compaction stands where its blocks stood": {
			[]block{avroRows(at(30)), avroRows(at(11)),
				avroRows(row("k", 11, "old", "old")).with(logfile.CompactedTimes, "101")},
			at(11)},
		"a log compaction is compacted": {
			[]block{avroRows(at(30)), avroRows(at(20)).with(logfile.CompactedTimes, "101"),
				avroRows(at(11)).with(logfile.CompactedTimes, "102")}, at(11)},
	} {
		t.Run(name, func(t *testing.T) {
			other := row("other", 0, "", "")
			x := newLogged(t, other, base)
			for _, b := range c.blocks {
				x.add(b)
			}
			want := []testrows.Row{other}
			if c.want != nil {
				want = append(want, c.want)
			}
			x.want(scan.Options{Rule: x.rule(schemaOf("id", "ts", "a", "b", schema.IsDeleted))}, want...)
		})
	}
}

func TestOnlyTheFirstCopyOfAKeyChanges(t *testing.T) {
	x := newLogged(t, row("k", 1, "first", ""), row("k", 1, "second", ""))
	x.add(avroRows(row("k", 2, "new", "")))
	x.want(scan.Options{}, row("k", 2, "new", ""), row("k", 1, "second", ""))
}

func TestOnlyOurPositionsInThisBaseFileAreBelieved(t *testing.T) {
	const rowZero = "AQAAAAAAAAAAAAAAOjAAAAEAAAAAAAAAEAAAAAAA"
	first, updated := row("a", 1, "", ""), row("b", 2, "new", "")
	x := newLogged(t, first, row("b", 1, "", ""))
	x.add(avroRows(updated).with(logfile.Positions, rowZero).with(logfile.PositionsBase, "100"))
	x.want(scan.Options{}, first, updated)

	for base, wrong := range map[string]bool{"099": false, "100": true} {
		x.slice.Logs = nil
		x.addFile(sealedRows(whole, logfile.Origin{Base: base, Positions: []int32{0}}, []testrows.Row{updated}))
		if err := x.check(); (err != nil) != wrong {
			t.Errorf("with positions in %s, a check gives %v", base, err)
		}
		if !wrong {
			x.want(scan.Options{}, first, updated)
		}
	}
}

func (x *logged) check() error {
	options := fold.Options{Rule: x.rule(whole), Budget: memory.NewBudget(0)}
	size := x.slice.Base.Size
	base := must(basefile.Open(must(x.store.Open(x.t.Context(), baseFile.Path(), size)), size))
	return fold.Check(x.t.Context(), x.store, x.slice, base, options,
		func(fileview.File, arrow.RecordBatch) error { return nil })
}

func TestVersion6CountsEachBlock(t *testing.T) {
	x := newLogged(t, row("k", 1, "", ""))
	x.add(avroRows(row("k", 2, "committed", "")))
	x.add(avroRows(row("k", 3, "pending", "")))
	x.slice.Counts = func(instant string) bool { return instant != "102" }
	x.want(scan.Options{}, row("k", 2, "committed", ""))
}

func TestABadLogIsNamed(t *testing.T) {
	origin := logfile.Origin{Base: "100", Positions: []int32{0}}
	good := sealedRows(whole, origin, []testrows.Row{row("k", 2, "new", "")})
	for name, c := range map[string]struct {
		harm func(x *logged, path string)
		want error
	}{
		"lost": {func(x *logged, path string) {
			must(0, x.store.Delete(t.Context(), path))
		}, fileview.ErrMissingFile},
		"cut between blocks": {func(x *logged, _ string) { x.slice.Logs[0].Size *= 2 }, logfile.ErrDamaged},
		"cut within one":     {func(x *logged, _ string) { x.slice.Logs[0].Size-- }, logfile.ErrDamaged},
		"empty":              {func(x *logged, _ string) { x.slice.Logs[0].Size = 0 }, logfile.ErrDamaged},
		"a value changed": {func(x *logged, path string) {
			must(0, x.store.Put(t.Context(), path, []byte(strings.Replace(string(good), "new", "now", 1))))
		}, logfile.ErrDamaged},
		"an unknown header": {func(x *logged, _ string) {
			x.slice.Logs = nil
			x.add(avroRows().with(9, ""))
		}, props.ErrUnsupported},
	} {
		x := newLogged(t, row("k", 1, "", ""))
		x.addFile(good)
		path := x.slice.Logs[0].Path()
		c.harm(x, path)
		options := scan.Options{Rule: x.rule(whole)}
		rows := must(scan.New(t.Context(), x.store, []fileview.Slice{x.slice}, whole.Arrow(), options))
		_, err := testrows.ReadAll(rows)
		if !errors.Is(err, c.want) || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// randomLogs logs only winners, so that the rows are those of a map. With own, the blocks are Weir's.
func randomLogs(t *testing.T, seed uint64, own bool, baseRows, logs int) (*logged, map[string]testrows.Row) {
	rng, model := testrows.Rand(seed), map[string]testrows.Row{}
	var base []testrows.Row
	for i := range baseRows {
		base = append(base, row(key(i), 0, fmt.Sprint(i), "base"))
		model[key(i)] = base[i]
	}
	x := newLogged(t, base...)
	for ts := range int64(logs) {
		origin := logfile.Origin{Instant: x.nextInstant(), Base: "100"}
		kind, keys := rng.IntN(5), baseRows
		if !own {
			keys += 100 // that the base file lacks
		}
		var rows []testrows.Row
		var ids []string
		var idBytes [][]byte
		for i := rng.IntN(20); i < keys; i += 1 + rng.IntN(20) {
			id, changed := key(i), row(key(i), ts, fmt.Sprint(rng.Int()), fmt.Sprint(ts))
			switch old := model[id]; {
			case kind == 0:
				delete(model, id)
			case kind < 3 || own:
				rows, model[id] = append(rows, changed), changed
			case old != nil:
				column := kind - 1
				rows, model[id] = append(rows, testrows.Row{id, ts, changed[column]}), slices.Clone(old)
				model[id][1], model[id][column] = ts, changed[column]
			}
			origin.Positions = append(origin.Positions, int32(i))
			ids, idBytes = append(ids, id), append(idBytes, []byte(id))
		}
		switch {
		case own && kind == 0:
			x.addFile(logfile.AppendDeletes(nil, origin, "p", idBytes))
		case own:
			x.addFile(sealedRows(whole, origin, rows))
		case kind == 0:
			x.add(deletes(ts, ids...))
		case kind < 3:
			x.add([]func(...testrows.Row) block{avroRows, parquetRows}[kind-1](rows...))
		default:
			x.add(partialRows([]string{"a", "b"}[kind-3], rows...))
		}
	}
	return x, model
}

func TestLogsAgainstAMap(t *testing.T) {
	for seed := range uint64(8) {
		own := seed%2 == 0
		x, model := randomLogs(t, seed, own, []int{2000, 2000, 130, 0}[seed%4], 12)
		if seed%3 == 0 {
			x.ordering = nil
		}
		rows := slices.Collect(maps.Values(model))
		x.want(scan.Options{}, rows...)

		only := func(keeps func(testrows.Row) bool) []testrows.Row {
			return slices.DeleteFunc(slices.Clone(rows), func(r testrows.Row) bool { return !keeps(r) })
		}
		keys := []string{key(3), key(77), key(1500), key(2050)}
		x.want(scan.Options{Keys: keys}, only(func(r testrows.Row) bool {
			return slices.Contains(keys, r[0].(string))
		})...)
		// The base file's statistics rule out rows that the logs bring in, and the reverse.
		old := must(predicate.Bind(where.And(where.Lt("ts", 3), where.Gt("id", key(1000))), whole.WithMeta()))
		x.want(scan.Options{Where: old}, only(func(r testrows.Row) bool {
			return r[1].(int64) < 3 && r[0].(string) > key(1000)
		})...)
		if own {
			since := &scan.Commits{From: "108", Includes: func(instant string) bool { return instant >= "108" }}
			x.want(scan.Options{Commits: since}, only(func(r testrows.Row) bool { return r[1].(int64) >= 7 })...)
			must(0, x.check())
		}
	}
}

func TestKeysThatDoNotFitAreFoldedInShares(t *testing.T) {
	x, model := randomLogs(t, 1, false, 30_000, 8)
	const ample, none = 1 << 30, 0
	var read [2]watched
	for i, bytes := range []int64{ample, none} {
		got, err := x.scan(&read[i], scan.Options{Budget: memory.NewBudget(bytes)})
		if diff := testrows.DiffSets(got, slices.Collect(maps.Values(model))); err != nil || diff != "" {
			t.Fatalf("%v %s", err, diff)
		}
	}
	if read[1].bytes.Load() <= read[0].bytes.Load() {
		t.Error("the keys fitted without a budget")
	}
}

func TestAFailureAtEachReadOfLogs(t *testing.T) {
	x, _ := randomLogs(t, 1, false, 50, 6)
	for n := int64(1); ; n++ {
		w := &watched{failAt: n, remote: n%2 == 0}
		_, err := x.scan(w, scan.Options{})
		if w.calls.Load() < n {
			break
		}
		if !errors.Is(err, errInjected) {
			t.Fatalf("call %d failed, and the scan gave %v", n, err)
		}
	}
}

func TestSurvivorsGiveTheirRowsInAnyOrder(t *testing.T) {
	x, model := randomLogs(t, 3, false, 0, 20)
	f := must(fold.Open(t.Context(), x.store, x.slice, fold.Options{Rule: x.rule(whole), Budget: memory.NewBudget(0)}))
	defer f.Close()
	var survivors []int32
	var want []testrows.Row
	for id, r := range model {
		i, _ := f.Find([]byte(id))
		survivors, want = append(survivors, int32(i)), append(want, r)
	}
	got := testrows.FromBatch(must(f.Rows(t.Context(), arrowmemory.DefaultAllocator, whole.Arrow(), survivors)))
	if diff := testrows.Diff(got, want); diff != "" || len(want) == 0 {
		t.Errorf("of %d rows: %s", len(want), diff)
	}
}
