package metatable_test

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/table"
	"github.com/weirlake/weir/timeline"
)

const (
	withStats   = "column_stats,files,partition_stats"
	definitions = ".hoodie/.index_defs/index.json"
)

func (f *fixture) addColumn() error {
	wider := arrow.NewSchema(append(events.Fields(), testrows.Field("added", arrow.BinaryTypes.String)), nil)
	rows := []testrows.Row{append(event(0, 500), "new")}
	input := testrows.Reader(arrowmemory.DefaultAllocator, wider, rows, 1)
	_, err := f.Upsert(ctx, input, &table.WriteOptions{Partial: true})
	return err
}

func (f *fixture) set(key, value string) {
	p, err := props.Load(ctx, f.store)
	must(f.t, err)
	p.Set(key, value)
	must(f.t, props.Replace(ctx, f.store, p))
}

func (f *fixture) editDefinitions(old, replacement string) {
	data, err := f.store.Get(ctx, definitions)
	must(f.t, err)
	must(f.t, f.store.Put(ctx, definitions, []byte(strings.Replace(string(data), old, replacement, 1))))
}

func TestWhatCannotBeKeptTrueIsDropped(t *testing.T) {
	upsert := func(f *fixture) { f.upsert(event(9, 10)) }
	for name, c := range map[string]struct {
		table, left string
		cause       func(*fixture)
	}{
		"a new column": {"record_index", "files,record_index", func(f *fixture) { must(f.t, f.addColumn()) }},
		"no definition": {"v9", "files", func(f *fixture) {
			must(f.t, f.store.Delete(ctx, definitions))
			upsert(f)
		}},
		"a list among the columns": {"v8", "files", func(f *fixture) {
			f.editDefinitions(`"none"`, `"numbers"`)
			upsert(f)
		}},
		"a decimal too wide for the first version": {"v8", "files", func(f *fixture) {
			f.editDefinitions(`"none"`, `"huge"`)
			upsert(f)
		}},
		// Spark has made a long of an int, in a commit to other partitions.
		"a column that Spark widened": {"v8", "files", func(f *fixture) {
			all := names(f.t, f.store, ".hoodie/timeline")
			commit := all[slices.IndexFunc(all, func(name string) bool { return strings.HasSuffix(name, ".commit") })]
			data, err := f.store.Get(ctx, commit)
			var body timeline.CommitBody
			must(f.t, errors.Join(err, timeline.DecodeBody(data, &body)))
			const narrow, wide = `"i32","type":["null","int"]`, `"i32","type":["null","long"]`
			body.Extra["schema"] = strings.Replace(body.Extra["schema"], narrow, wide, 1)
			body.Written = nil
			data, err = timeline.EncodeBody(&body, 8)
			const later = ".hoodie/timeline/20270301000000000_20270301000000001.commit"
			must(f.t, errors.Join(err, f.store.Put(ctx, later, data)))
			upsert(f)
		}},
		"bloom filters": {"v9", withStats, func(f *fixture) {
			f.set("hoodie.table.metadata.partitions", "bloom_filters,"+withStats)
			upsert(f)
		}},
		"a partitioned record index": {"record_index", withStats, func(f *fixture) {
			f.editDefinitions(`"false"`, `"true"`)
			upsert(f)
		}},
		"keys that repeat between partitions": {"record_index", withStats, func(f *fixture) {
			f.set("weir.keys.global", "false")
			upsert(f)
		}},
		// Spark's bound for the keys of this partition starts with U+FF5E, which Java puts above an emoji.
		"a bound that Java would not widen": {"v9", "files", func(f *fixture) {
			f.upsert(testrows.Row{"\U0001F600", int64(1), "east", "v"})
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := open(t, sparkTable(t, c.table))
			c.cause(f)
			f.wantIndexes(c.left)
			if !strings.Contains(f.log.String(), "was dropped") {
				t.Error("nothing was logged")
			}
			for _, index := range []string{"column_stats", "partition_stats", "record_index"} {
				if left := matching(t, f.store, index+"/"); !strings.Contains(c.left, index) && len(left) > 0 {
					t.Errorf("these are left: %v", left)
				}
			}
		})
	}
}

func TestEmptyAndNullValuesKeepTheStatistics(t *testing.T) {
	f := open(t, sparkTable(t, "v9"))
	f.upsert(testrows.Row{"a", int64(1), "empty", ""}, testrows.Row{"b", int64(1), "null", nil},
		testrows.Row{"c", int64(1), "long", strings.Repeat("\u6771", 100)})
	_, err := f.Delete(ctx, reader([]testrows.Row{{"b", int64(2), "null", nil}}), nil)
	must(t, err)
	f.wantIndexes(withStats)
}

func TestCreatedIndexesGoOnlyByAdoption(t *testing.T) {
	f := open(t, sparkTable(t, "record_index"))
	f.set("hoodie.table.metadata.partitions", withStats+",record_index,secondary_index_v")
	f.editDefinitions(`"column_stats"`, `"secondary_index_v": {}, "column_stats"`)
	_, err := f.Upsert(ctx, reader(eventsOf(0, 1, 10)), nil)
	wantError(t, err, "secondary_index_v; `weir adopt`")
	_, err = f.Adopt(ctx)
	must(t, err)
	f.upsert(event(0, 10))
	if data, _ := f.store.Get(ctx, definitions); strings.Contains(string(data), "secondary") {
		t.Error("Spark would build the index again")
	}
}

func TestAnIndexThatIsBeingBuiltIsRefused(t *testing.T) {
	for _, begin := range []func(*fixture){
		func(f *fixture) { f.set("hoodie.table.metadata.partitions.inflight", "record_index") },
		func(f *fixture) {
			must(t, f.store.Put(ctx, ".hoodie/timeline/20270201000000000.indexing.requested", nil))
		},
	} {
		f := open(t, sparkTable(t, "v9"))
		begin(f)
		_, err := f.Upsert(ctx, reader(eventsOf(0, 1, 10)), nil)
		storetest.WantError(t, err, table.ErrUnsupported)
		wantError(t, err, "let that job end")
	}
}

func TestRestore(t *testing.T) {
	for _, name := range sparkTables {
		f := open(t, sparkTable(t, name))
		// Only the record index goes, whatever was compacted and cleaned in between.
		indexes := strings.TrimSuffix(f.indexes(), ",record_index")
		saved, err := f.Savepoint(ctx, f.upsert(eventsOf(0, 3, 10)...), "")
		must(t, err)
		for ts := 11; ts < 23; ts++ {
			f.upsert(eventsOf(ts%4, ts%4+2, ts)...)
		}
		must(t, f.upkeep())
		_, err = f.Restore(ctx, saved)
		must(t, err)
		f.wantIndexes(indexes)
	}
}

func TestARestorePastSparksCommitDropsTheStatistics(t *testing.T) {
	f := open(t, sparkTable(t, "v9"))
	instants, err := f.Timeline(ctx, false)
	must(t, err)
	saved, err := f.Savepoint(ctx, instants[0].Instant, "")
	must(t, err)
	_, err = f.Restore(ctx, saved)
	must(t, err)
	f.wantIndexes("files")
}

// Spark dies after its deltacommit, and before its commit.
func TestRollbackUndoesSparksDeltaCommit(t *testing.T) {
	for _, name := range []string{"v9", "v6"} {
		s := sparkTable(t, name)
		var last string
		for _, name := range names(t, s, ".hoodie") {
			if strings.HasSuffix(name, ".commit") && !strings.Contains(name, "metadata") {
				last = name
			}
		}
		must(t, s.Delete(ctx, last))
		dead := last[strings.LastIndex(last, "/")+1:][:17]
		f := open(t, s)
		indexes := f.indexes()
		f.wantIndexes(indexes)

		// Its records may not become permanent meanwhile.
		bases := len(matching(t, s, ".hfile"))
		for ts := range 9 {
			f.upsert(event(3, 10+ts))
		}
		must(t, archive(f))
		if len(matching(t, s, ".hfile")) != bases {
			t.Fatal("it was compacted")
		}
		seconds.Add(int64(time.Hour / time.Second))
		must(t, f.upkeep())
		if left := matching(t, s, dead); len(left) > 0 || len(matching(t, s, ".hfile")) == bases {
			t.Errorf("it was not compacted, or these are left: %v", left)
		}
		f.wantIndexes(indexes)
	}
}

func TestRepairTakesALostFileOffTheList(t *testing.T) {
	f := open(t, sparkTable(t, "record_index"))
	instant := f.upsert(event(3, 10))
	for _, name := range names(t, f.store, "west") {
		if strings.Contains(name, instant) {
			must(t, f.store.Delete(ctx, name))
		}
	}
	_, err := f.Repair(ctx)
	must(t, err)
	f.wantIndexes(withStats)
}

func TestVerifyFindsFalseRecords(t *testing.T) {
	deleteLogs := func(index string) func(*fixture, string) {
		return func(f *fixture, instant string) {
			for _, name := range matching(t, f.store, instant) {
				if strings.Contains(name, index) {
					must(t, f.store.Delete(ctx, name))
				}
			}
		}
	}
	for want, spoil := range map[string]func(*fixture, string){
		"lacks north/":              deleteLogs("deltacommit"),
		"lacks column_stats":        deleteLogs("column_stats"),
		"has false partition_stats": deleteLogs("partition_stats"),
		"in its record index":       deleteLogs("record_index"),
		"has false column_stats":    func(f *fixture, _ string) { f.patch("column_stats", "zebra", "apple") },
		"damaged":                   func(f *fixture, instant string) { f.patch(instant, "#HUDI#", "#HUDI?") },
		"not in storage": func(f *fixture, instant string) {
			for _, name := range names(t, f.store, "north") {
				if strings.HasSuffix(name, ".parquet") && !strings.Contains(name, instant) {
					must(t, f.store.Delete(ctx, name))
				}
			}
		},
	} {
		f := open(t, sparkTable(t, "record_index"))
		spoil(f, f.upsert(testrows.Row{"new", int64(10), "north", "zebra"}))
		err := f.Verify(ctx)
		wantError(t, err, want)
		wantError(t, err, "weir adopt")
		_, err = f.Adopt(ctx)
		must(t, errors.Join(err, f.Verify(ctx)))
	}
}

// A new process repeats the steps of the last decision, if those complete no instant of the table's.
func TestNothingComesBackAfterAdoption(t *testing.T) {
	f := open(t, sparkTable(t, "v9"))
	churn(8)(f)
	must(t, archive(f))
	_, err := f.Adopt(ctx)
	must(t, err)
	open(t, f.store).upsert(event(0, 99))
	if left := matching(t, f.store, ""); len(left) > 0 {
		t.Errorf("these are left: %v", left)
	}
}

// Spark would run the plan on the rebuilt statistics, and cover them with empty base files.
func TestADroppedIndexLeavesAPendingCompaction(t *testing.T) {
	s := sparkTable(t, "v9")
	churn(8)(open(t, s))
	dying := storetest.Wrap(s, storetest.Options{Hook: func(c storetest.Call) storetest.Fault {
		if c.Op == storetest.Create {
			return storetest.CrashBefore
		}
		return storetest.None
	}})
	storetest.WantError(t, archive(open(t, dying)), storetest.ErrCrashed)
	f := open(t, s)
	must(t, f.addColumn())
	plan, err := s.Get(ctx, matching(t, s, "compaction.requested")[0])
	must(t, err)
	if strings.Contains(string(plan), "col-stats") || !strings.Contains(string(plan), "files-0000") {
		t.Errorf("the plan is %q", plan)
	}
	must(t, archive(f))
	f.wantIndexes("files")
}

// Spark replaces a partition's bounds, and its record applies last if its time is later.
func TestAWriteLosesToSparksLaterCommitInItsPartition(t *testing.T) {
	s := sparkTable(t, "v6")
	f := open(t, s)
	f.set("hoodie.table.metadata.partitions", withStats)
	must(t, s.Put(ctx, ".hoodie/metadata/partition_stats/.partition-stats-0000-0_00000000000000012.log.1_0-0-0", nil))
	var once sync.Once
	var sparks string
	slow := open(t, storetest.Wrap(s, storetest.Options{Hook: func(c storetest.Call) storetest.Fault {
		if c.Op == storetest.Commit {
			once.Do(func() {
				sparks = timeline.FormatTime(now().Add(24 * time.Hour))
				body := `{"partitionToWriteStats":{"west":[{"fileId":"theirs","partitionPath":"west"}]}}`
				must(t, s.Put(ctx, ".hoodie/"+sparks+".commit", []byte(body)))
			})
		}
		return storetest.None
	}}))
	if ours := slow.upsert(event(3, 10)); ours < sparks {
		t.Errorf("the write kept its time %s, before %s", ours, sparks)
	}
}

// Spark could never roll that write back, and so would fail each of its own.
func TestVersion6IsNotCompactedPastAPendingWrite(t *testing.T) {
	s := sparkTable(t, "v6")
	dead := ".hoodie/" + timeline.FormatTime(now())
	must(t, errors.Join(s.Put(ctx, dead+".commit.requested", nil), s.Put(ctx, dead+".inflight", nil)))
	f := open(t, s)
	churn(9)(f)
	bases := len(matching(t, s, ".hfile"))
	must(t, archive(f))
	if len(matching(t, s, ".hfile")) != bases {
		t.Error("it was compacted")
	}
}

func TestATornLogOfVersion6MattersOnlyIfItWasCommitted(t *testing.T) {
	s := sparkTable(t, "v6")
	logs := matching(t, s, "/.files-")
	newest := logs[len(logs)-1]
	whole, err := s.Get(ctx, newest)
	must(t, err)
	must(t, s.Put(ctx, strings.Replace(newest, ".log.1_", ".log.2_", 1), whole[:300]))
	spoiled := clone(t, s)
	f := open(t, s)
	churn(9)(f)
	must(t, f.upkeep())
	f.wantIndexes("column_stats,files")

	must(t, spoiled.Put(ctx, newest, whole[:300]))
	wantError(t, open(t, spoiled).Verify(ctx), "damaged")
}

func TestAnIndexIsDroppedDuringACompaction(t *testing.T) {
	s := sparkTable(t, "v9")
	other := open(t, s)
	churn(8)(other)
	var once sync.Once
	slow := open(t, storetest.Wrap(s, storetest.Options{Hook: func(c storetest.Call) storetest.Fault {
		if c.Op == storetest.Commit && strings.Contains(c.Name, "partition_stats") {
			once.Do(func() { must(t, other.addColumn()) })
		}
		return storetest.None
	}}))
	must(t, archive(slow))
	other.wantIndexes("files")
	if left := matching(t, s, "_stats/"); len(left) > 0 || len(matching(t, s, ".commit")) != 1 {
		t.Errorf("the compaction did not end, or these are left: %v", left)
	}
}

func TestVerifyBearsACommitThatIsOnlyDecided(t *testing.T) {
	s := sparkTable(t, "v9")
	dying := open(t, storetest.Wrap(s, storetest.Options{Hook: func(c storetest.Call) storetest.Fault {
		if c.Op == storetest.PutNew && strings.Contains(c.Name, "metadata/") {
			return storetest.CrashBefore
		}
		return storetest.None
	}}))
	_, err := dying.Upsert(ctx, reader(eventsOf(3, 4, 10)), nil)
	storetest.WantError(t, err, table.ErrCommitUnknown)
	open(t, s).wantIndexes(withStats)
}

func TestThePartitionListsKeyNamesNoPartition(t *testing.T) {
	f := open(t, sparkTable(t, "v9"))
	_, err := f.Upsert(ctx, reader([]testrows.Row{{"a", int64(1), "__all_partitions__", "v"}}), nil)
	wantError(t, err, "no partition can be named")
	f.wantIndexes(withStats)
}
