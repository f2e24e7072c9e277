package metatable_test

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/internal/testrows"
)

var sparkTables = []string{"v9", "v8", "v6", "record_index", "merge_on_read", indexedWithLogs}

func TestSparksOwnMetadataTablesVerify(t *testing.T) {
	for _, name := range sparkTables {
		must(t, open(t, sparkTable(t, name)).Verify(ctx))
	}
}

func TestRandomHistories(t *testing.T) {
	for seed, name := range sparkTables {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, rng := open(t, sparkTable(t, name)), testrows.Rand(uint64(seed))
			indexes := f.indexes()
			for ts := 10; ts < 90; ts++ {
				from := rng.IntN(40)
				rows := eventsOf(from, from+1+rng.IntN(6), ts)
				var err error
				switch rng.IntN(12) {
				case 0, 1:
					_, err = f.Delete(ctx, reader(rows), nil)
				case 2:
					_, err = f.OverwritePartitions(ctx, []array.RecordReader{reader(rows)}, nil)
				case 3:
					f.upsert(event(3, ts))
					_, err = f.DropPartitions(ctx, []string{"west"}, nil)
				case 4:
					_, err = f.Insert(ctx, []array.RecordReader{reader(eventsOf(10*ts, 10*ts+3, ts))}, nil)
				case 5:
					_, err = f.Compact(ctx, nil)
				case 6:
					rows[0][2] = "moved"
					f.upsert(rows...)
					f.wantIndexes(indexes)
					_, err = f.Delete(ctx, reader(rows[:1]), nil)
				default:
					f.upsert(rows...)
				}
				must(t, err)
				if ts%10 == 0 {
					must(t, f.upkeep())
				}
				f.wantIndexes(indexes)
			}
			must(t, f.upkeep())
			// Nothing grows with the history: Spark's files have gone, and the timeline is as short as the data's.
			if old := matching(t, f.store, "202701"); len(old) > 0 {
				t.Errorf("these are left: %v", old)
			}
			if n := len(matching(t, f.store, ".requested")); n > 60 {
				t.Errorf("the metadata table has %d instants", n)
			}
		})
	}
}

func TestWritersAndUpkeepAtOnce(t *testing.T) {
	for _, name := range []string{"v6", "record_index", indexedWithLogs} {
		s := sparkTable(t, name)
		indexes := open(t, s).indexes()
		var writers sync.WaitGroup
		for w := range 3 {
			f := open(t, s)
			writers.Go(func() {
				for ts := 10; ts < 25; ts++ {
					write := f.Upsert
					if ts%4 == 0 {
						write = f.Delete
					}
					_, err := write(ctx, reader(eventsOf(w+ts%2, w+ts%2+1, ts)), nil)
					if err != nil {
						t.Error(err)
					}
					if ts%3 != w {
						continue
					}
					// Of two archivals at once, one may find its instants gone.
					if err := f.upkeep(); err != nil && !errors.Is(err, fs.ErrNotExist) {
						t.Error(err)
					}
				}
			})
		}
		writers.Wait()
		open(t, s).wantIndexes(indexes)
	}
}

// A write that begins before a compaction and ends after it must land on the new base files.
func TestAWriteStraddlesACompaction(t *testing.T) {
	for _, name := range sparkTables {
		s := sparkTable(t, name)
		other := open(t, s)
		indexes := other.indexes()
		for ts := range 8 {
			other.upsert(event(0, 10+ts))
		}
		bases := len(matching(t, s, ".hfile"))
		var once sync.Once
		slow := open(t, storetest.Wrap(s, storetest.Options{Hook: func(c storetest.Call) storetest.Fault {
			if c.Op == storetest.Commit {
				once.Do(func() { must(t, archive(other)) })
			}
			return storetest.None
		}}))
		slow.upsert(event(1, 99))
		if len(matching(t, s, ".hfile")) == bases {
			t.Fatal("nothing was compacted")
		}
		other.wantIndexes(indexes)
	}
}

// The logs of this commit are too large for a decision's record, and have several blocks.
func TestALargeCommit(t *testing.T) {
	f := open(t, sparkTable(t, "record_index"))
	indexes := f.indexes()
	rows := eventsOf(0, 24_000, 10)
	for _, r := range rows {
		r[0] = fmt.Sprint(r[0], strings.Repeat("-", 1000))
	}
	f.upsert(rows...)
	_, err := f.DropPartitions(ctx, []string{"west"}, nil)
	must(t, err)
	f.wantIndexes(indexes)
	for ts := range 8 {
		f.upsert(testrows.Row{"other", int64(ts), "small", "v"})
	}
	must(t, f.upkeep())
	f.wantIndexes(indexes)
}

// An insert looks nothing up. The upsert that later removes one of two copies must leave the key indexed.
func TestADuplicateIsRemoved(t *testing.T) {
	f := open(t, sparkTable(t, "record_index"))
	indexes := f.indexes()
	f.upsert(event(1, 10))
	_, err := f.Insert(ctx, []array.RecordReader{reader([]testrows.Row{{"key1", int64(10), "other", "v"}})}, nil)
	must(t, err)
	f.upsert(event(1, 11))
	f.wantIndexes(indexes)
}

// Both rivals have later times than the slow write, so their logs would apply after its own.
func TestAKeyComesAndGoesDuringItsInsert(t *testing.T) {
	s := sparkTable(t, "record_index")
	other := open(t, s)
	indexes := other.indexes()
	var once sync.Once
	slow := open(t, storetest.Wrap(s, storetest.Options{Hook: func(c storetest.Call) storetest.Fault {
		if c.Op == storetest.Commit {
			once.Do(func() {
				other.upsert(testrows.Row{"key3", int64(10), "elsewhere", "v"})
				_, err := other.DropPartitions(ctx, []string{"elsewhere"}, nil)
				must(t, err)
			})
		}
		return storetest.None
	}}))
	slow.upsert(event(3, 11))
	other.wantIndexes(indexes)
}
