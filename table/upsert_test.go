package table_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/hudi/bloom"
	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/table"
)

func serialEvents(lo, hi, ts int) (rows []row) {
	for i := lo; i < hi; i++ {
		noise := rand.New(rand.NewPCG(uint64(i), uint64(ts))).Uint64()
		rows = append(rows, event(fmt.Sprintf("%06d", i), ts, fmt.Sprintf("%x", noise)))
	}
	return rows
}

func TestOneCallCreatesAndUpsertsAtEveryURL(t *testing.T) {
	urls := []string{filepath.Join(t.TempDir(), "a b"), "file://" + t.TempDir(), fmt.Sprint("mem://", rand.Uint64())}
	for _, url := range urls {
		upsert := func(cfg table.Config, rows ...row) (*table.Result, error) {
			reader := testrows.Reader(arrowmemory.DefaultAllocator, events, rows, 10)
			defer reader.Release()
			return table.Upsert(t.Context(), url, reader, cfg, nil)
		}
		_, err := table.Open(t.Context(), url, nil)
		storetest.WantError(t, err, table.ErrNotFound)
		_, err = upsert(byID, event("a", 1, "old"))
		must(t, err)
		result, err := upsert(table.Config{}, event("a", 2, "new"), event("b", 1, "new"))
		must(t, err)
		wantCounts(t, result, counts{inserted: 1, updated: 1})

		_, err = upsert(table.Config{Key: []string{"v"}}, event("a", 3, "newer"))
		wantErrorNaming(t, err, "key is [id], not [v]")
		_, err = table.Create(t.Context(), url, events, byID, nil)
		storetest.WantError(t, err, table.ErrExists)
	}
}

func TestADeleteWithAnOrderingValueLosesToANewerRow(t *testing.T) {
	f := create(t, events, byID, table.Options{})
	f.upsert(event("a", 50, "new"), event("b", 50, "new"))
	ordered := schemaOf(field("id", text), field("ts", int64s))
	wantCounts(t, f.delete(ordered, row{"a", int64(40)}), counts{late: 1})
	wantCounts(t, f.delete(ordered, row{"a", int64(60)}), counts{deleted: 1})
	wantCounts(t, f.delete(schemaOf(field("id", text)), row{"b"}, row{"absent"}), counts{deleted: 1})
	f.want()
}

func TestTheDeleteFlagNeedNotBeAColumn(t *testing.T) {
	f := create(t, events, byID, table.Options{})
	f.upsert(event("a", 1, "x"))
	flagged := schemaOf(append(events.Fields(), field("_hoodie_is_deleted", arrow.FixedWidthTypes.Boolean))...)
	rows := f.reader(flagged, append(event("a", 2, ""), true), append(event("b", 2, "y"), false))
	_, err := f.Upsert(t.Context(), rows, nil)
	must(t, err)
	f.want(event("b", 2, "y"))
}

func TestSeveralOrderingFieldsCompareLeftToRight(t *testing.T) {
	s := schemaOf(field("id", int64s), field("log", text), field("offset", arrow.PrimitiveTypes.Float64))
	f := create(t, s, table.Config{Key: []string{"id"}, OrderBy: []string{"log", "offset"}}, table.Options{})
	ascending := []row{{"", 9.0}, {"a", -2.5}, {"a", -1.0}, {"a", 0.5}, {"a\x00", -9.0}, {"ab", -9.0}}
	for i, ordering := range ascending {
		f.upsert(append(row{int64(1)}, ordering...))
		for _, older := range ascending[:i] {
			wantCounts(t, f.upsert(append(row{int64(1)}, older...)), counts{late: 1})
		}
		f.want(append(row{int64(1)}, ordering...))
	}
}

func TestARowMovesBetweenPartitions(t *testing.T) {
	f := create(t, events, byIDInV, table.Options{})
	for ts, zone := range []string{"north", "east", "west"} {
		f.upsert(event("a", ts, zone))
	}
	wantCounts(t, f.upsert(event("a", 1, "south")), counts{late: 1})
	f.want(event("a", 2, "west"))
}

func TestALookUpStaysInAPartitionThatIsPartOfTheKey(t *testing.T) {
	st := storetest.Wrap(store.NewMemory(nil), storetest.Options{})
	f := create(t, events, table.Config{Key: []string{"id", "v"}, PartitionBy: []string{"v"}}, table.Options{Store: st})
	f.upsert(event("a", 1, "near"), event("a", 1, "far"))
	st.SetHook(func(c storetest.Call) storetest.Fault {
		if strings.Contains(c.Name, "v=far/") && c.Op == storetest.Open {
			t.Errorf("opened %s", c.Name)
		}
		return storetest.None
	})
	wantCounts(t, f.upsert(event("a", 2, "near")), counts{updated: 1})
	st.SetHook(nil)
}

func TestAnEmptyBatchReadsNoDataAndCommitsNothing(t *testing.T) {
	st := storetest.Wrap(store.NewMemory(nil), storetest.Options{})
	f := create(t, events, byID, table.Options{Store: st})
	f.upsert(event("a", 1, "x"))
	st.Reset()
	if result := f.upsert(); result.Instant != "" || st.Stats().ByOp[storetest.Open] != 0 {
		t.Fatalf("instant %q, calls %v", result.Instant, st.Stats().ByOp)
	}
}

func TestEditsCopyMostBytes(t *testing.T) {
	s := schemaOf(field("id", int64s), field("note", text),
		field("vector", testrows.ListOf(arrow.PrimitiveTypes.Float32)))
	rng := testrows.Rand(1)
	newRow := func(id int) row {
		r := row{int64(id), nil, []any{rng.Float32(), nil, rng.Float32(), rng.Float32()}}
		if id%3 > 0 {
			r[1] = fmt.Sprint(rng.Uint64())
		}
		return r
	}
	var rows []row
	for id := range 10000 {
		rows = append(rows, newRow(id))
	}
	f := create(t, s, table.Config{Key: []string{"id"}}, table.Options{PageBytes: 2 << 10})
	f.upsert(rows...)
	rows[7], rows[5000] = row{int64(7), nil, nil}, newRow(5000)
	rows = append(rows, newRow(10000))
	for name, r := range map[string]*table.Result{
		"update": f.upsert(rows[7], rows[5000]),
		"insert": f.upsert(rows[10000]),
		"delete": f.delete(schemaOf(field("id", int64s)), row{int64(9000)}),
	} {
		if r.BytesEncoded == 0 || r.BytesCopied < 10*r.BytesEncoded {
			t.Errorf("%s copied %d bytes and encoded %d", name, r.BytesCopied, r.BytesEncoded)
		}
	}
	f.want(slices.Delete(rows, 9000, 9001)...)
}

// liveFiles opens the files that hold the table's rows.
func (f *fixture) liveFiles() (files []*encode.File, sizes []int) {
	all := f.baseFiles()
	for _, r := range f.scan(&table.ScanOptions{Columns: []string{"_hoodie_file_name"}}) {
		if data, ok := all[r[0].(string)]; ok {
			file, err := encode.OpenFile(strings.NewReader(string(data)), int64(len(data)))
			must(f.t, err)
			files, sizes = append(files, file), append(sizes, len(data))
			delete(all, r[0].(string))
		}
	}
	return files, sizes
}

func TestInsertsFillSmallFilesUpToTheTarget(t *testing.T) {
	const target = 100 << 10
	f := create(t, events, byID, table.Options{FileBytes: target, RowGroupBytes: 100 << 10})
	for i := range 10 {
		f.upsert(serialEvents(3000*i, 3000*(i+1), 1)...)
	}
	_, sizes := f.liveFiles()
	slices.Sort(sizes)
	if len(sizes) < 3 || sizes[1] < target*3/4 || slices.Max(sizes) > target*5/4 {
		t.Fatalf("file sizes are %v", sizes)
	}
	f.upsert(serialEvents(12000, 12010, 2)...)
	f.upsert(serialEvents(29990, 30010, 2)...)
	f.want(slices.Concat(serialEvents(0, 12000, 1), serialEvents(12000, 12010, 2),
		serialEvents(12010, 29990, 1), serialEvents(29990, 30010, 2))...)
}

func TestRowGroupsStayNearTheTargetAsRowsGrowAndGo(t *testing.T) {
	const target = 64 << 10
	f := create(t, events, byID, table.Options{RowGroupBytes: target})
	groups := func() []encode.Group {
		files, _ := f.liveFiles()
		return files[0].Groups(5)
	}
	rows := serialEvents(0, 1000, 1)
	f.upsert(rows...)
	for _, r := range rows {
		r[2] = strings.Repeat(r[2].(string), 60)
	}
	f.upsert(rows...)
	for _, g := range groups() {
		if g.PlainBytes > 2*target {
			t.Fatalf("a row group grew to %d bytes", g.PlainBytes)
		}
	}

	var kept, gone []row
	for i, r := range rows {
		if i%50 == 0 {
			kept = append(kept, r)
		} else {
			gone = append(gone, r)
		}
	}
	f.delete(events, gone...)
	f.upsert(kept[0])
	if n := len(groups()); n != 1 {
		t.Fatalf("%d rows are in %d row groups", len(kept), n)
	}
	f.want(kept...)
}

func TestTheBloomFilterStaysAccurateAsAFileGrowsAndShrinks(t *testing.T) {
	f := create(t, events, byID, table.Options{})
	wantRejected := func(absent []row) {
		files, _ := f.liveFiles()
		filter, err := bloom.Parse(string(files[0].Value(bloom.TypeKey)), string(files[0].Value(bloom.FooterKey)))
		must(t, err)
		ruledOut := func(r row) bool { return !filter.MayContain([]byte(r[0].(string))) }
		passed := slices.DeleteFunc(slices.Clone(absent), ruledOut)
		if 50*len(passed) > len(absent) {
			t.Fatalf("%d of %d absent keys pass", len(passed), len(absent))
		}
	}
	absent := serialEvents(100000, 120000, 1)
	for rows := 0; rows < 8000; rows += rows/4 + 20 {
		f.upsert(serialEvents(rows, rows+rows/4+20, 1)...)
		wantRejected(absent)
	}
	f.delete(events, serialEvents(0, 5000, 1)...)
	wantRejected(serialEvents(0, 5000, 1))
}

func TestAnotherCodecRewritesWhatItTouches(t *testing.T) {
	f := create(t, events, byID, table.Options{Compression: "snappy"})
	f.upsert(serialEvents(0, 5000, 1)...)
	f.options.Compression = ""
	if r := f.rival(f.options.Store).upsert(serialEvents(0, 1, 2)...); r.BytesCopied == 0 {
		t.Fatal("the table's own codec is not the default")
	}
	f.options.Compression = "zstd"
	if r := f.rival(f.options.Store).upsert(serialEvents(1, 2, 2)...); r.BytesCopied != 0 {
		t.Fatalf("%d bytes of snappy were copied", r.BytesCopied)
	}
	f.want(append(serialEvents(0, 2, 2), serialEvents(2, 5000, 1)...)...)
}

func TestAnUpsertLeavesOneRowOfAKeyThatInsertsRepeated(t *testing.T) {
	f := create(t, events, byID, table.Options{})
	_, err := f.Insert(t.Context(), []array.RecordReader{
		f.reader(events, event("a", 1, "x"), event("a", 2, "y")),
		f.reader(events, event("a", 3, "z"), event("b", 1, "z")),
	}, nil)
	must(t, err)
	_, err = f.Upsert(t.Context(), f.reader(events, event("a", 4, "new")), nil)
	must(t, err)
	f.want(event("a", 4, "new"), event("b", 1, "z"))
}

func TestAnInsertRefusesAnOrderingValueOverTheLimit(t *testing.T) {
	f := create(t, events, table.Config{Key: byID.Key, OrderBy: []string{"v"}}, table.Options{})
	_, err := f.Insert(t.Context(), eventStreams(t, event("a", 1, strings.Repeat("x", 1<<15))), nil)
	wantErrorNaming(t, err, "row 0", "32767 bytes")
	f.want()
}
