package table_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/table"
)

// endingReader calls atEnd when its rows run out, and fails with the result.
type endingReader struct {
	array.RecordReader
	atEnd func() error
	err   error
}

func (r *endingReader) Next() bool {
	if r.RecordReader.Next() {
		return true
	}
	r.err = r.atEnd()
	return false
}

func (r *endingReader) Err() error { return r.err }

func TestBadInputNamesItsCauseAndChangesNothing(t *testing.T) {
	f := create(t, events, byID, table.Options{})
	f.upsert(event("a", 1, "kept"))
	good := serialEvents(0, 1500, 1)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	textualTime := schemaOf(field("id", text), field("ts", text), field("v", text))
	endingIn := func(atEnd func() error) array.RecordReader {
		return &endingReader{RecordReader: f.reader(events, good...), atEnd: atEnd}
	}
	for _, c := range []struct {
		rows  array.RecordReader
		cause []string
	}{
		{f.reader(events, append(good[:1500:1500], row{nil, int64(1), "x"})...), []string{`"id"`, "1500", "null"}},
		{f.reader(events, event("b", 1, "x"), row{"c", nil, "x"}), []string{`"ts"`, "row 1", "null"}},
		{f.reader(events, event(strings.Repeat("k", 40000), 1, "x")), []string{"row 0", "32767 bytes"}},
		{f.reader(textualTime, row{"b", "1", "x"}), []string{`"ts"`, "int64"}},
		{endingIn(func() error { return errors.New("cable cut") }), []string{"1500 rows", "cable cut"}},
		{endingIn(func() error { panic("bad reader") }), []string{"bad reader"}},
		{nil, []string{"nil"}},
		{endingIn(func() error { cancel(); return nil }), []string{"context canceled"}},
	} {
		_, err := f.Upsert(ctx, c.rows, nil)
		wantErrorNaming(t, err, c.cause...)
		f.want(event("a", 1, "kept"))
	}
	if n := len(f.baseFiles()); n != 1 {
		t.Fatalf("%d base files", n)
	}
}

func TestIntegersChangeKindOnlyWhenAsked(t *testing.T) {
	f := create(t, events, table.Config{Key: []string{"id"}}, table.Options{})
	f.upsert(event("a", 1, "x"))
	doubles := schemaOf(field("id", text), field("ts", arrow.PrimitiveTypes.Float64), field("v", text))
	_, err := f.Upsert(t.Context(), f.reader(doubles, row{"b", 2.5, "y"}), nil)
	wantErrorNaming(t, err, `"ts"`, "Retype")
	_, err = f.Upsert(t.Context(), f.reader(doubles, row{"b", 2.5, "y"}), &table.WriteOptions{Retype: true})
	must(t, err)
	f.want(row{"a", 1.0, "x"}, row{"b", 2.5, "y"})
}

func TestInvalidOptionsAreNamed(t *testing.T) {
	for cause, o := range map[string]table.Options{
		"MinTasks is 5": {MinTasks: 5, MaxTasks: 2}, "MaxTasks is -1": {MaxTasks: -1}, `"lzo"`: {Compression: "lzo"},
	} {
		_, err := table.Create(t.Context(), t.TempDir(), events, byID, &o)
		wantErrorNaming(t, err, cause)
	}
}

func TestASecondaryIndexIsRefusedBeforeTheFirstByteAndAtCommit(t *testing.T) {
	for _, duringWrite := range []bool{false, true} {
		disk := store.NewMemory(nil)
		st := storetest.Wrap(disk, storetest.Options{})
		f := create(t, events, byID, table.Options{Store: st})
		enable := func() {
			const name = ".hoodie/hoodie.properties"
			settings, err := disk.Get(t.Context(), name)
			must(t, err)
			settings = append(settings, "hoodie.table.metadata.partitions=secondary_index_v\n"...)
			must(t, disk.Put(t.Context(), name, settings))
		}
		st.SetHook(func(c storetest.Call) storetest.Fault {
			if c.Op == storetest.Commit {
				enable()
			}
			return storetest.None
		})
		if !duringWrite {
			enable()
		}
		_, err := f.Upsert(t.Context(), f.reader(events, event("a", 1, "x")), nil)
		storetest.WantError(t, err, table.ErrUnsupported)
		wantErrorNaming(t, err, "metadata table")
		if wrote := st.Stats().ByOp[storetest.Create] > 0; wrote != duringWrite || len(f.baseFiles()) != 0 {
			t.Fatalf("wrote: %t; files left: %d", wrote, len(f.baseFiles()))
		}
		f.want()
	}
}

func TestAFaultAtAnyStorageCallLeavesTheOldOrTheNewTable(t *testing.T) {
	config := table.Config{Key: []string{"id"}, PartitionBy: []string{"v"}}
	before := []row{event("a", 1, "p"), event("b", 1, "p"), event("c", 1, "q")}
	change := []row{event("a", 2, "q"), event("d", 2, "r")}
	after := append(change[:2:2], before[1:]...)
	for _, fault := range storetest.Faults {
		for n, fired := 0, true; fired; n++ {
			t.Run(fmt.Sprint(fault, "/", n), func(t *testing.T) {
				fired = false
				f := create(t, events, config, table.Options{})
				f.upsert(before...)
				st := storetest.Wrap(f.options.Store, storetest.Options{Remote: true})
				victim := f.rival(st)
				st.Reset()
				st.SetHook(storetest.FailAt(n, fault))
				_, err := victim.Upsert(t.Context(), f.reader(events, change...), nil)
				must(t, victim.Close())
				fired = st.Stats().Faults > 0

				switch {
				case err == nil:
					f.want(after...)
				case !errors.Is(err, table.ErrCommitUnknown):
					f.want(before...)
				case testrows.DiffSets(f.scan(nil), before) != "":
					f.want(after...)
				}
				f.upsert(change...)
				f.want(after...)
			})
		}
	}
}

func TestBadInputLeavesNoNewTable(t *testing.T) {
	url := t.TempDir()
	rows := testrows.Reader(arrowmemory.DefaultAllocator, events, []row{{nil, int64(1), "x"}}, 1)
	defer rows.Release()
	_, err := table.Upsert(t.Context(), url, rows, byID, nil)
	wantErrorNaming(t, err, "null")
	_, err = table.Open(t.Context(), url, nil)
	storetest.WantError(t, err, table.ErrNotFound)
}

func TestAPanicInProgressFailsTheWrite(t *testing.T) {
	f := create(t, events, byID, table.Options{})
	options := &table.WriteOptions{Progress: func(table.Progress) { panic("bad bar") }}
	_, err := f.Upsert(t.Context(), f.reader(events, event("a", 1, "x")), options)
	wantErrorNaming(t, err, "bad bar")
	f.want()
}

func TestADamagedPageFailsScansChecksAndEdits(t *testing.T) {
	f := create(t, events, byID, table.Options{Compression: "none"})
	rows := serialEvents(0, 5000, 1)
	f.upsert(rows...)
	for name, whole := range f.baseFiles() {
		damaged := bytes.Clone(whole)
		damaged[bytes.Index(whole, []byte(rows[4000][2].(string)))+9] ^= 1
		must(t, f.options.Store.Put(t.Context(), name, damaged))

		reader, err := f.Scan(t.Context(), nil)
		must(t, err)
		_, err = testrows.ReadAll(reader)
		wantErrorNaming(t, err, name, "checksum")
		wantErrorNaming(t, f.Verify(t.Context()), name, "checksum")
		_, err = f.Upsert(t.Context(), f.reader(events, event("004000", 2, "x")), nil)
		wantErrorNaming(t, err, name, "checksum")
		must(t, f.options.Store.Put(t.Context(), name, whole))
	}
}

func TestATableWhoseKeysAreSpelledInTwoWaysIsRefused(t *testing.T) {
	const settings = ".hoodie/hoodie.properties"
	const spelling = "hoodie.table.complex.keygenerator.encoding=FIELD_PREFIXED\n"
	st := store.NewMemory(nil)
	upsert := func(r row) error {
		rows := testrows.Reader(arrowmemory.DefaultAllocator, events, []row{r}, 1)
		defer rows.Release()
		cfg := table.Config{Key: []string{"id"}, PartitionBy: []string{"ts", "v"}}
		_, err := table.Upsert(t.Context(), "", rows, cfg, &table.Options{Store: st})
		return err
	}
	replace := func(name, old, replacement string) {
		data, err := st.Get(t.Context(), name)
		must(t, err)
		must(t, st.Put(t.Context(), name, bytes.Replace(data, []byte(old), []byte(replacement), 1)))
	}
	// Two releases of another writer, which store no spelling.
	must(t, upsert(event("a", 1, "p")))
	replace(settings, "FIELD_PREFIXED", "VALUE_ONLY")
	must(t, upsert(event("b", 2, "p")))
	replace(settings, strings.Replace(spelling, "FIELD_PREFIXED", "VALUE_ONLY", 1), "")
	for name := range (&fixture{t: t, options: table.Options{Store: st}}).baseFiles() {
		replace(name, "weir version", "hudi version")
	}

	err := upsert(event("b", 2, "p"))
	storetest.WantError(t, err, table.ErrUnsupported)
	wantErrorNaming(t, err, `"b"`, `"id:b"`)

	tbl, err := table.Open(t.Context(), "", &table.Options{Store: st})
	must(t, err)
	defer func() { must(t, tbl.Close()) }()
	_, err = tbl.Distribute(t.Context(), events, nil, func(ctx context.Context, job string) error {
		w, err := tbl.Join(ctx, job)
		must(t, err)
		for _, file := range w.Searches([]string{"ts=2/v=p"}) {
			if _, err := w.Search(ctx, file, shuffle{}.emit); err != nil {
				return err
			}
		}
		return nil
	})
	storetest.WantError(t, err, table.ErrUnsupported)
	wantErrorNaming(t, err, `"b"`, `"id:b"`)
}
