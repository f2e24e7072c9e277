package table_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/table"
)

var oneBucket = &table.JobOptions{Buckets: 1}

func TestJobsLeaveWhatUpsertLeaves(t *testing.T) {
	for seed := range *modelSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			local, spread := newHistory(t, seed, seed, true), newHistory(t, seed, seed+1000, true)
			for range 4 {
				local.clock.Add(1)
				spread.clock.Add(1)
				s, rows, partial := local.Schema(), local.randomRows(), local.rng.IntN(3) == 0
				if partial {
					for _, r := range rows {
						if len(local.config.PartitionBy) > 1 && r[zoneColumn] == nil {
							r[zoneColumn] = "south" // a row sets all partition fields or none
						}
					}
					s, rows = local.project(rows, []int{idColumn, partColumn, tsColumn, zoneColumn, flagColumn})
				}
				want, err := local.Upsert(t.Context(), local.reader(s, rows...), &table.WriteOptions{Partial: partial})
				must(t, err)

				e := spread.engine(local.rng.Uint64(), s, slices.Collect(slices.Chunk(rows, 1+len(rows)/3))...)
				got, err := e.distribute(&table.JobOptions{Buckets: pick(e.rng, 1, 3, 8), Partial: partial}, nil)
				must(t, err)
				wantCounts(t, got, counts{want.Inserted, want.Updated, want.Deleted, want.Late})
				spread.want(local.scan(nil)...)
				must(t, spread.Verify(t.Context()))
				if n := spread.filesOf(e.job); n != got.Files {
					t.Fatalf("the commit has %d files, and storage %d", got.Files, n)
				}
			}
		})
	}
}

// filesOf counts the base files of an instant in storage, which other engines go by.
func (f *fixture) filesOf(instant string) (n int) {
	for name := range f.baseFiles() {
		if strings.HasSuffix(name, "_"+instant+".parquet") {
			n++
		}
	}
	return n
}

func (f *fixture) wantFiles(instant string, want int) {
	f.t.Helper()
	if got := f.filesOf(instant); got != want {
		f.t.Fatalf("storage has %d files of %s, want %d", got, instant, want)
	}
}

// groups returns the partition and id of each file group in storage.
func (f *fixture) groups() (groups []string) {
	for name := range f.baseFiles() {
		groups = append(groups, strings.Split(name, "_")[0])
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

func numbered(n, ts int, v func(int) string) (rows []row) {
	for i := range n {
		rows = append(rows, event(fmt.Sprintf("%0100d", i), ts, v(i)))
	}
	return rows
}

func TestAHugePartitionSpreadsAndSmallOnesDoNot(t *testing.T) {
	const buckets, small = 8, 5
	// The budget makes every stage spill.
	f := create(t, events, byIDInV, table.Options{FileBytes: 16 << 10, Budget: memory.NewBudget(1)})
	partition := func(i int) string {
		if i < 20*small {
			return fmt.Sprint("small", i%small)
		}
		return "huge"
	}
	for ts := range 2 {
		rows := numbered(12_000, ts, partition)
		e := f.engine(1, events, rows[:7000], rows[7000:])
		var attempted []string
		_, err := e.distribute(&table.JobOptions{Buckets: buckets}, func() error {
			e.write()
			attempted = f.groups()
			return nil
		})
		must(t, err)
		if !slices.Equal(attempted, f.groups()) {
			t.Fatal("two attempts at a target wrote different file groups")
		}
		f.want(rows...)
		targets, smallFiles := map[string]bool{}, 0
		for name := range f.baseFiles() {
			if fields := strings.Split(name, "_"); fields[2] == e.job+".parquet" && strings.HasPrefix(name, "v=huge") {
				targets[strings.Split(fields[1], "-")[0]] = true
			} else if fields[2] == e.job+".parquet" {
				smallFiles++
			}
		}
		if len(targets) != buckets || smallFiles != small {
			t.Fatalf("the huge partition went to %d targets, and the small ones have %d files", len(targets),
				smallFiles)
		}
	}
}

func TestAJobConflictsWithRivalsThatMayHoldItsKeys(t *testing.T) {
	perPartition := byIDInV
	perPartition.KeysPerPartition = true
	stored, ours := event("a", 5, "p"), []row{event("a", 1, "p"), event("n", 1, "r")}
	for name, c := range map[string]struct {
		config    table.Config
		rival     func(*fixture)
		conflicts bool
		want      []row
	}{
		"the same new key elsewhere": {
			byIDInV, func(f *fixture) { f.upsert(event("n", 1, "q")) }, true, []row{stored, event("n", 1, "q")},
		},
		"the same new key beside": {
			perPartition, func(f *fixture) { f.upsert(event("n", 2, "r")) }, true, []row{stored, event("n", 2, "r")},
		},
		"a partition out of scope": {perPartition, func(f *fixture) { f.upsert(event("n", 1, "q")) }, false, []row{
			stored, event("n", 1, "q"), ours[1],
		}},
		"a drop of the row that made ours late": {byIDInV, func(f *fixture) {
			_, err := f.DropPartitions(t.Context(), []string{"v=p"}, nil)
			must(t, err)
		}, true, nil},
	} {
		t.Run(name, func(t *testing.T) {
			f := create(t, events, c.config, table.Options{})
			f.upsert(stored)
			e := f.engine(1, events, ours)
			if _, err := e.distribute(nil, func() error { c.rival(f); return nil }); c.conflicts {
				storetest.WantError(t, err, table.ErrConflict)
				f.wantFiles(e.job, 0)
			} else {
				must(t, err)
			}
			f.want(c.want...)
		})
	}
}

func TestAnIncompleteJobCommitsNothing(t *testing.T) {
	for name, c := range map[string]struct {
		lose func(*engine) error
		want string
	}{
		"no finish": {func(e *engine) error { e.write(); return nil }, "no worker has finished"},
		"a target":  {func(e *engine) error { return e.finish() }, "0 of 1 changes"},
		"the reports": {
			func(e *engine) error { e.write(); e.reports = nil; return e.finish() }, "no report of a search",
		},
		"stored keys": {func(e *engine) error {
			report, err := e.workers[0].Search(t.Context(), 0, func(int, []byte) error { return nil })
			must(t, err)
			e.reports = [][]byte{report}
			return e.finish()
		}, "0 of 1 parts with stored keys"},
		"the report of a split": {func(e *engine) error {
			e.write()
			ofSplit := e.reports[0]
			e.reports = slices.DeleteFunc(e.reports, func(r []byte) bool { return bytes.Equal(r, ofSplit) })
			return e.finish()
		}, "1 input rows, and the reports of Split 0"},
		"a damaged part": {func(e *engine) error {
			_, err := e.workers[0].Write(t.Context(), 0, slices.Values([][]byte{e.targets[0][0][:60]}))
			return err
		}, "damaged"},
		"a part of another stage": {func(e *engine) error {
			_, err := e.workers[0].Write(t.Context(), 0, slices.Values(e.buckets[0]))
			return err
		}, "another task"},
		"a bad row": {func(e *engine) error {
			_, _, err := e.workers[0].Split(t.Context(), 0, e.reader(events, event("b", 1, ""), row{"c", nil, ""}), nil)
			return err
		}, `column "ts", row 1`},
	} {
		t.Run(name, func(t *testing.T) {
			f := create(t, events, byID, table.Options{})
			f.upsert(event("a", 1, "old"))
			e := f.engine(1, events, []row{event("a", 2, "new")})
			_, err := f.Distribute(t.Context(), events, oneBucket, func(_ context.Context, job string) error {
				e.resolve(job)
				return c.lose(e)
			})
			wantErrorNaming(t, err, c.want)
			f.want(event("a", 1, "old"))
			f.wantFiles(e.job, 0)
		})
	}
}

func TestEachOfTheDriversCallsCanFail(t *testing.T) {
	before, after := []row{event("a", 1, "old")}, []row{event("a", 2, "new")}
	for _, fault := range []storetest.Fault{storetest.FailAfter, storetest.CrashBefore} {
		for n, fired := 0, true; fired; n++ {
			var minutes atomic.Int64
			now := func() time.Time { return time.Unix(1_900_000_000+60*minutes.Load(), 0) }
			f := create(t, events, byID, table.Options{Now: now, ManualUpkeep: true})
			f.upsert(before...)
			st := storetest.Wrap(f.options.Store, storetest.Options{})
			driver, e := f.rival(st), f.engine(1, events, after)
			st.Reset()
			st.SetHook(storetest.FailAt(n, fault))
			_, err := driver.Distribute(t.Context(), events, oneBucket, func(_ context.Context, job string) error {
				e.resolve(job)
				e.write()
				e.write()
				return e.finish()
			})
			must(t, driver.Close())
			fired = st.Stats().Faults > 0

			minutes.Add(3)
			_, rollbackErr := f.Rollback(t.Context())
			must(t, rollbackErr)
			if err == nil || errors.Is(err, table.ErrCommitUnknown) && testrows.DiffSets(f.scan(nil), after) == "" {
				f.want(after...)
				f.wantFiles(e.job, 1)
			} else {
				f.want(before...)
				f.wantFiles(e.job, 0)
			}
		}
	}
}

func TestTheHeartbeatLastsAsLongAsTheJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := create(t, events, byID, table.Options{Store: store.NewMemory(time.Now)})
		_, err := f.engine(1, events, []row{event("a", 1, "")}).distribute(nil, func() error {
			time.Sleep(3 * time.Hour)
			_, err := f.Rollback(t.Context())
			return err
		})
		must(t, err)
		f.want(event("a", 1, ""))
	})
}

func TestAJobEvolvesTheSchemaAndHappensOnce(t *testing.T) {
	f := create(t, events, byID, table.Options{})
	f.upsert(event("a", 1, "old"))
	wider := schemaOf(append(events.Fields(), field("n", int32s))...)
	for _, replayed := range []bool{false, true} {
		e := f.engine(1, wider, []row{{"b", int64(1), "new", int32(7)}})
		result, err := e.distribute(&table.JobOptions{Checkpoint: table.BatchNumber("backfill", 1)}, nil)
		must(t, err)
		if result.Replayed != replayed || (e.job == "") != replayed {
			t.Fatalf("got %+v", result)
		}
	}
	f.want(row{"a", int64(1), "old", nil}, row{"b", int64(1), "new", int32(7)})
}

// An input may come in other batches when it is read again, and so in other parts.
func TestAJobRefusesAMixOfAttemptsThatWereCutDifferently(t *testing.T) {
	rows := numbered(30_000, 1, func(int) string { return "v" })
	collect := func(parts *[][]byte) table.Emit {
		return func(_ int, part []byte) error { *parts = append(*parts, part); return nil }
	}
	for name, mix := range map[string]func(a, b [][]byte) [][]byte{
		"a gap":      func(a, b [][]byte) [][]byte { return slices.Concat(b[:1], a[1:]) },
		"an overlap": func(a, b [][]byte) [][]byte { return slices.Concat(a[:1], b[1:]) },
	} {
		t.Run(name, func(t *testing.T) {
			f, ctx := create(t, events, byID, table.Options{}), t.Context()
			_, err := f.Distribute(ctx, events, oneBucket, func(_ context.Context, job string) error {
				w, err := f.Join(ctx, job)
				must(t, err)
				var split, resolved [2][][]byte
				var report []byte
				for i, batchRows := range []int{11_000, 10_000} {
					reader := testrows.Reader(f.arrow, events, rows, batchRows)
					_, _, err = w.Split(ctx, 0, reader, collect(&split[i]))
					reader.Release()
					must(t, err)
					report, err = w.Resolve(ctx, 0, slices.Values(split[i]), collect(&resolved[i]))
					must(t, err)
				}
				_, err = w.Resolve(ctx, 0, slices.Values(mix(split[0], split[1])), collect(new([][]byte)))
				if err == nil {
					t.Error("a bucket took input rows that do not fit together")
				}
				written, err := w.Write(ctx, 0, slices.Values(mix(resolved[0], resolved[1])))
				if err != nil {
					return err
				}
				return w.Finish(ctx, nil, slices.Values([][]byte{report, written}))
			})
			if n := len(f.scan(nil)); n > 0 {
				t.Fatalf("%d rows of %d were committed", n, len(rows))
			}
			wantErrorNaming(t, err, "do not fit together")
		})
	}
}

func TestAJobRefusesToLoseAnyPartsOfAnInput(t *testing.T) {
	// Each input has several parts for each bucket. They share their position and keys.
	const buckets = 2
	inputs := [][]row{
		numbered(25_000, 1, func(int) string { return "v" }), numbered(25_000, 2, func(int) string { return "w" }),
	}
	for name, lost := range map[string]func(bucket, i, of int) bool{
		"none":           nil,
		"the first":      func(bucket, i, _ int) bool { return bucket == 0 && i == 0 },
		"the last":       func(bucket, i, of int) bool { return bucket == 0 && i == of-1 },
		"a bucket's all": func(bucket, _, _ int) bool { return bucket == 1 },
		"all":            func(int, int, int) bool { return true },
	} {
		t.Run(name, func(t *testing.T) {
			f := create(t, events, byID, table.Options{})
			e := f.engine(1, events)
			_, err := f.Distribute(t.Context(), events, &table.JobOptions{Buckets: buckets},
				func(ctx context.Context, job string) error {
					e.start(job)
					for n, rows := range inputs {
						sent := shuffle{}
						e.splitInto(sent, rows, 1000)
						for bucket, parts := range sent {
							for i, part := range parts {
								if n == 0 || lost == nil || !lost(bucket, i, len(parts)) {
									e.buckets[bucket] = append(e.buckets[bucket], part)
								}
							}
						}
					}
					for bucket, parts := range e.buckets {
						report, err := e.workers[0].Resolve(ctx, bucket, slices.Values(parts), e.targets.emit)
						if err != nil {
							return err
						}
						e.reports = append(e.reports, report)
					}
					e.write()
					return e.finish()
				})
			if lost == nil {
				must(t, err)
				f.want(inputs[1]...)
				return
			}
			wantErrorNaming(t, err, "lost")
			f.want()
		})
	}
}

func TestAnInputCountsOnceHoweverItsAttemptsWereCut(t *testing.T) {
	f, rows := create(t, events, byID, table.Options{}), numbered(30_000, 1, func(int) string { return "v" })
	e := f.engine(1, events)
	_, err := f.Distribute(t.Context(), events, &table.JobOptions{Buckets: 2},
		func(_ context.Context, job string) error {
			e.start(job)
			e.splitInto(e.buckets, rows, 11_000)
			e.splitInto(e.buckets, rows, 10_000)
			e.resolve(job)
			e.write()
			return e.finish()
		})
	must(t, err)
	f.want(rows...)
}
