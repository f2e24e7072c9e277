package table_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/table"
)

// scatteredKey sorts anywhere, so that no key range spares a read.
func scatteredKey(i int) string {
	return fmt.Sprintf("%016x", rand.New(rand.NewPCG(uint64(i), 7)).Uint64())
}

func scatteredEvents(lo, hi, ts int) (rows []row) {
	for i := lo; i < hi; i++ {
		rows = append(rows, event(scatteredKey(i), ts, ""))
	}
	return rows
}

// bytesToLocate is what a dry run of some rows reads, and what it finds.
func (f *fixture) bytesToLocate(st *storetest.Store, rows ...row) (int64, *table.Result) {
	f.t.Helper()
	st.Reset()
	result, err := f.Upsert(f.t.Context(), f.reader(events, rows...), &table.WriteOptions{DryRun: true})
	must(f.t, err)
	return st.Stats().BytesRead, result
}

func TestAnOpenTableReadsOnlyTheKeyPagesThatItNeeds(t *testing.T) {
	const rows, keyBytes = 40_000, 16
	st := storetest.Wrap(store.NewMemory(nil), storetest.Options{})
	f := create(t, events, byID, table.Options{
		Store: st, Compression: "none", PageBytes: 4 << 10, RowGroupBytes: 64 << 10,
	})
	f.upsert(scatteredEvents(0, rows, 1)...)
	// Enough keys to pass the bloom filter and to lie within every page's bounds.
	absent := scatteredEvents(2*rows, 2*rows+300, 2)
	if read, _ := f.bytesToLocate(st, absent...); read < rows*keyBytes {
		t.Fatalf("the first search read %d bytes, less than the keys", read)
	}

	// The fingerprints follow the rows into the file's next versions.
	f.upsert(scatteredEvents(rows-5, rows+50, 2)...)
	f.delete(schemaOf(field("id", text)), row{scatteredKey(3)}, row{scatteredKey(rows - 1)})
	present := []row{
		event(scatteredKey(4), 3, ""), event(scatteredKey(rows-2), 3, ""), event(scatteredKey(rows+49), 3, ""),
	}
	read, result := f.bytesToLocate(st, slices.Concat(absent, present, scatteredEvents(3, 4, 3))...)
	wantCounts(t, result, counts{inserted: 301, updated: 3})
	if read > rows*keyBytes/4 {
		t.Errorf("a later search read %d bytes", read)
	}
	// In one run of 300 a fingerprint matches by chance, which costs a row group's keys.
	if read, _ := f.bytesToLocate(st, absent...); read > rows*keyBytes/8 {
		t.Errorf("a search for absent keys read %d bytes", read)
	}
}

func TestFingerprintsStayTrueThroughRivalsAndFailedCommits(t *testing.T) {
	for seed := range uint64(6) {
		rng, st := testrows.Rand(seed), storetest.Wrap(store.NewMemory(nil), storetest.Options{Remote: seed%2 == 0})
		budget := memory.NewBudget([]int64{1 << 30, 4 << 20, 1 << 20}[seed%3])
		f := create(t, events, byID, table.Options{
			Store: st, Budget: budget, PageBytes: 512, RowGroupBytes: 16 << 10, FileBytes: 64 << 10,
		})
		writers, model := []*fixture{f, f, f, f.rival(st)}, map[string]row{}
		for ts := range 40 {
			rows, deletes := scatteredEvents(0, 3000, ts), ts > 0 && rng.IntN(3) == 0
			if ts > 0 {
				rows = nil
				for range 1 + rng.IntN(30) {
					rows = append(rows, event(scatteredKey(rng.IntN(3300)), ts, ""))
				}
			}
			fails := rng.IntN(6) == 0
			st.SetHook(func(c storetest.Call) storetest.Fault {
				if fails && c.Op == storetest.Lock {
					return storetest.FailBefore
				}
				return storetest.None
			})
			writer := writers[rng.IntN(len(writers))]
			write := writer.Upsert
			if deletes {
				write = writer.Delete
			}
			_, err := write(t.Context(), f.reader(events, rows...), nil)
			st.SetHook(nil)
			if fails && err != nil {
				continue
			}
			must(t, err)
			for _, r := range rows {
				model[r[0].(string)] = r
				if deletes {
					delete(model, r[0].(string))
				}
			}
			if cached := budget.Usage().Cache; cached > budget.Total()/8 {
				t.Fatalf("seed %d: %d bytes are cached", seed, cached)
			}
		}
		f.want(slices.Collect(maps.Values(model))...)
	}
}

func TestFilesThatASearchLeavesOutMakeRoomInTheCache(t *testing.T) {
	st := storetest.Wrap(store.NewMemory(nil), storetest.Options{})
	config := table.Config{Key: byID.Key, OrderBy: byID.OrderBy, PartitionBy: []string{"v"}, KeysPerPartition: true}
	f := create(t, events, config, table.Options{
		Store: st, Budget: memory.NewBudget(8 << 20), Compression: "none", RowGroupBytes: 256 << 10,
	})
	in := func(partition string, rows []row) []row {
		for _, r := range rows {
			r[2] = partition
		}
		return rows
	}
	for partition := range strings.SplitSeq("abc", "") {
		f.upsert(in(partition, scatteredEvents(0, 50_000, 1))...)
		absent := in(partition, scatteredEvents(50_000, 50_300, 2))
		first, _ := f.bytesToLocate(st, absent...)
		// One key is stored, as a fingerprint that matches by chance would seem to be.
		if second, _ := f.bytesToLocate(st,
			append(absent, in(partition, scatteredEvents(0, 1, 2))...)...); second > first/4 {
			t.Errorf("partition %s: searches read %d and then %d bytes", partition, first, second)
		}
	}
}

func TestFootersThatWaitForTheCommitAreCharged(t *testing.T) {
	const rows = 100_000
	st, budget := storetest.Wrap(store.NewMemory(nil), storetest.Options{}), memory.NewBudget(64<<20)
	f := create(t, events, byID, table.Options{Store: st, Budget: budget})
	f.upsert(scatteredEvents(0, 1, 1)...)
	var waiting atomic.Int64
	st.SetHook(func(c storetest.Call) storetest.Fault {
		if c.Op == storetest.Commit {
			waiting.Store(budget.Usage().Cache)
		}
		return storetest.None
	})
	f.upsert(scatteredEvents(0, rows, 2)...)
	// The file's bloom filter alone has grown to over a byte a row.
	if waiting.Load() < rows || waiting.Load() != budget.Usage().Cache {
		t.Errorf("%d bytes were charged before the commit, and %d after", waiting.Load(), budget.Usage().Cache)
	}
}

func TestCallsAtOnceShareTheCacheOfOneTable(t *testing.T) {
	const rows, callers, commits = 2000, 3, 6
	f := create(t, events, byID, table.Options{PageBytes: 512, RowGroupBytes: 16 << 10, FileBytes: 32 << 10})
	want := scatteredEvents(0, rows, 0)
	f.upsert(want...)
	want = append(want, scatteredEvents(rows, rows+callers*commits, 1)...)
	var calls sync.WaitGroup
	for caller := range callers {
		var inputs []array.RecordReader
		for i := caller * commits; i < (caller+1)*commits; i++ {
			copy(want[20*i:], scatteredEvents(20*i, 20*i+20, 1))
			inputs = append(inputs, f.reader(events, append(scatteredEvents(20*i, 20*i+20, 1), want[rows+i])...))
		}
		calls.Go(func() {
			for _, input := range inputs {
				if result, err := f.Upsert(t.Context(), input, nil); err != nil || result.Updated != 20 {
					t.Errorf("%+v: %v", result, err)
				}
			}
		})
	}
	calls.Wait()
	f.want(want...)
}

func TestAFailedSyncFailsTheWriteAndLeavesNoFile(t *testing.T) {
	const partitions = 40 // more than may wait for the disk
	st := storetest.Wrap(store.NewMemory(nil), storetest.Options{})
	f := create(t, events, table.Config{
		Key: byID.Key, OrderBy: byID.OrderBy, PartitionBy: []string{"v"},
	}, table.Options{Store: st})
	spread := func(ts int) (rows []row) {
		for i := range partitions {
			rows = append(rows, event(scatteredKey(i), ts, fmt.Sprint("p", i)))
		}
		return rows
	}
	f.upsert(spread(1)...)
	for _, failing := range []int64{1, partitions / 2, partitions} {
		var syncs atomic.Int64
		st.SetHook(func(c storetest.Call) storetest.Fault {
			if c.Op == storetest.Commit && syncs.Add(1) == failing {
				return storetest.FailAfter
			}
			return storetest.None
		})
		_, err := f.Upsert(t.Context(), f.reader(events, spread(2)...), nil)
		storetest.WantError(t, err, storetest.ErrInjected)
		f.want(spread(1)...)
		if files := len(f.baseFiles()); files != partitions {
			t.Errorf("sync %d failed, and %d files are left", failing, files)
		}
	}
}
