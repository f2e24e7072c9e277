package engine

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/timeline"
)

// logged runs a test on a merge-on-read table whose group in "a" has one log, in virtual time.
func logged(t *testing.T, test func(t *testing.T, s store.Store, table *Table)) {
	synctest.Test(t, func(t *testing.T) {
		s := store.NewMemory(nil)
		table := withLogs.create(t, s, eager)
		upsert(t, table, rows{"a1": "0", "a2": "0", "b1": "0"})
		upsert(t, table, rows{"a1": "1", "a2": ""})
		test(t, s, table)
	})
}

func wantLogs(t *testing.T, table *Table, want int) {
	t.Helper()
	live, err := snapshot(t, table).Slices(ctx, nil)
	must(t, err)
	if got := len(fileview.AllFiles(live)) - len(live); got != want {
		t.Fatalf("%d logs are live, want %d", got, want)
	}
}

func alter(table *Table, change func(*props.Properties) error) error {
	return table.Alter(ctx, func(s *Snapshot) (*props.Properties, error) {
		p := s.Properties().Clone()
		return p, change(p)
	})
}

func convert(table *Table, mergeOnRead bool) error {
	return alter(table, func(p *props.Properties) error {
		p.SetMergeOnRead(mergeOnRead)
		return nil
	})
}

// crashCompaction leaves a plan and its files, and returns its time.
func crashCompaction(t *testing.T, s store.Store) string {
	t.Helper()
	process := storetest.Wrap(s, storetest.Options{})
	storetest.WantError(t, open(t, process, eager).Compact(ctx, foldWith(process.Crash)), storetest.ErrCrashed)
	return open(t, s, eager).Last().timeline.Pending(timeline.Commit)[0].Time
}

// planAsSpark leaves a plan that is not Weir's for the groups with logs.
func planAsSpark(t *testing.T, table *Table) {
	t.Helper()
	s := snapshot(t, table)
	live, err := s.Slices(ctx, []string{"a"})
	must(t, err)
	plan := compactionPlan(live, nil)
	plan.Extra = nil
	must(t, table.journal.Decide(ctx, func(_ *timeline.Timeline, d *timeline.Decision) error {
		_, err := d.Request(timeline.Compaction, plan)
		return err
	}))
}

func TestWritersLogBesideACompaction(t *testing.T) {
	logged(t, func(t *testing.T, s store.Store, table *Table) {
		const wider = `{"type":"record","name":"wider","fields":[]}`
		folds := 0
		must(t, table.Compact(ctx, foldWith(func() {
			folds++
			_, err := write(table, rows{"a1": "2"}, false, func(_ *Txn, c *Change) {
				c.Schema, c.Checkpoint = wider, &Checkpoint{"source", "", "7"}
			})
			must(t, err)
			wantRows(t, s, rows{"a1": "2", "b1": "0"})
		})))
		wantRows(t, s, rows{"a1": "2", "b1": "0"})
		wantLogs(t, table, 1)
		last := open(t, s, eager).Last()
		if at, _ := last.Checkpoint("source"); folds != 1 || at != "7" || last.Schema() != wider {
			t.Errorf("after %d folds the checkpoint is %q and the schema %s", folds, at, last.Schema())
		}
	})
}

func TestNoLogStraddlesACompaction(t *testing.T) {
	logged(t, func(t *testing.T, s store.Store, table *Table) {
		attempts := 0
		instant, err := write(table, rows{"a1": "2"}, false, func(*Txn, *Change) {
			attempts++
			if attempts == 1 {
				must(t, compactNow(open(t, s, eager)))
			}
		})
		must(t, err)
		if attempts != 2 || instant != snapshot(t, table).Instant() {
			t.Errorf("the log of attempt %d is older than its base file", attempts)
		}
		wantRows(t, s, rows{"a1": "2", "b1": "0"})
	})
}

func TestWritesThatACompactionWouldSpoilWaitForIt(t *testing.T) {
	for name, overwrite := range map[string]bool{"a returning key": false, "an overwrite": true} {
		t.Run(name, func(t *testing.T) {
			logged(t, func(t *testing.T, s store.Store, table *Table) {
				done := make(chan error, 1)
				must(t, table.Compact(ctx, foldWith(func() {
					go func() {
						_, err := write(table, rows{"a2": "back"}, overwrite, nil)
						done <- err
					}()
					time.Sleep(time.Hour)
					wantRows(t, s, rows{"a1": "1", "b1": "0"})
				})))
				must(t, <-done)
				wantRows(t, s, rows{"a1": "1", "b1": "0"}.after(rows{"a2": "back"}, overwrite))
			})
		})
	}
}

func TestACrashedCompactionIsRolledBack(t *testing.T) {
	logged(t, func(t *testing.T, s store.Store, table *Table) {
		plan := crashCompaction(t, s)
		upsert(t, table, rows{"a1": "2"})
		wantRows(t, s, rows{"a1": "2", "b1": "0"})
		must(t, compactNow(table))
		wantLogs(t, table, 0)
		wantRows(t, s, rows{"a1": "2", "b1": "0"})
		if !snapshot(t, table).timeline.Dead(plan) || len(objects(t, s, plan+".")) > 0 {
			t.Errorf("left of the crash: %v", objects(t, s, plan))
		}
	})
}

func TestAShortLivedWriterRemovesACrashedCompaction(t *testing.T) {
	logged(t, func(t *testing.T, s store.Store, _ *Table) {
		crashCompaction(t, s)
		time.Sleep(time.Hour)
		for _, value := range []string{"2", "3"} {
			table := open(t, s, Options{Compactor: compactor{}})
			upsert(t, table, rows{"a1": value})
			must(t, table.Close())
		}
		wantLogs(t, open(t, s, eager), 0)
	})
}

func TestAnotherEnginesPlanIsRespected(t *testing.T) {
	logged(t, func(t *testing.T, s store.Store, table *Table) {
		planAsSpark(t, table)
		time.Sleep(time.Hour)
		for i := range 40 {
			upsert(t, table, rows{"a1": strings.Repeat("x", 40-i)})
		}
		must(t, errors.Join(compactNow(table), table.Upkeep(ctx)))
		wantLogs(t, table, 41)
		wantRows(t, s, rows{"a1": "x", "b1": "0"})
		_, err := write(table, rows{"a3": "1"}, true, nil)
		for _, err := range []error{err, convert(table, false)} {
			if !errors.Is(err, ErrConflict) || !strings.Contains(err.Error(), "with that engine") {
				t.Errorf("got %v, want a conflict that names the way out", err)
			}
		}
	})
}

func TestAPlanThatSparkHasRunIsNotTakenBack(t *testing.T) {
	logged(t, func(t *testing.T, s store.Store, table *Table) {
		err := table.Compact(ctx, func(ctx context.Context, x *Txn, _ []fileview.Slice) error {
			completed := x.snapshot.Properties().TimelineDir() + "/" + x.Instant() + "_" + x.Instant() + ".commit"
			return errors.Join(s.Put(ctx, completed, nil), storetest.ErrInjected)
		})
		storetest.WantError(t, err, storetest.ErrInjected)
		if commits := snapshot(t, table).timeline.Commits(); commits[len(commits)-1].Action != timeline.Commit {
			t.Errorf("the compaction is not among %v", commits)
		}
	})
}

func TestNoLogHidesBehindAnUncommittedBaseFile(t *testing.T) {
	logged(t, func(t *testing.T, s store.Store, table *Table) {
		abandon(t, s, rows{"a1": "ghost", "a3": "ghost", "a4": "ghost"})
		upsert(t, table, rows{"a1": "2"})
		wantLogs(t, table, 0)
		upsert(t, table, rows{"a1": "3"})
		wantLogs(t, table, 1)
		wantRows(t, s, rows{"a1": "3", "b1": "0"})
	})
}

func TestThePlanTellsSparkAllItNeeds(t *testing.T) {
	logged(t, func(t *testing.T, s store.Store, table *Table) {
		upsert(t, table, rows{"a1": "2", "b1": "1"})
		live, err := snapshot(t, table).Slices(ctx, nil)
		must(t, err)
		plan := compactionPlan(live[:1], live)
		op, logs := plan.Operations[0], live[0].Logs
		if strings.Join(op.Logs, " ") != logs[0].Name+" "+logs[1].Name || op.BaseFile != live[0].Base.Name ||
			op.Metrics["TOTAL_LOG_FILES_SIZE"] != float64(logs[0].Size+logs[1].Size) ||
			strings.Join(plan.Unfinished, " ") != "b" {
			t.Errorf("the plan is %+v", plan)
		}
		abandon(t, s, rows{"a1": "ghost"})
		if markers := objects(t, s, ".marker."); len(markers) != 1 || !strings.HasSuffix(markers[0], ".CREATE") {
			t.Errorf("a log has the markers %v", markers)
		}
	})
}

func TestCompactionRunsByItself(t *testing.T) {
	logged(t, func(t *testing.T, s store.Store, _ *Table) {
		table := open(t, s, Options{Compactor: compactor{}})
		upsert(t, table, rows{"a1": "2", "b1": "1"})
		time.Sleep(props.DefaultMaxLogAge - time.Minute)
		wantLogs(t, table, 1) // two were too costly
		time.Sleep(2 * time.Minute)
		wantLogs(t, table, 0) // one has become too old, though nobody wrote
		wantRows(t, s, rows{"a1": "2", "b1": "1"})
	})
}

func TestLogsGoWithTheirSliceAndOutliveArchival(t *testing.T) {
	logged(t, func(t *testing.T, s store.Store, table *Table) {
		must(t, compactNow(table))
		upsert(t, table, rows{"b1": "1"})
		churn(t, table, 40)
		must(t, table.Upkeep(ctx))
		if got := objects(t, s, ".log."); len(got) != 41 || len(snapshot(t, table).timeline.Commits()) > 30 {
			t.Errorf("%d logs are stored, want the 41 live ones, with most of their commits archived", len(got))
		}
		wantRows(t, s, rows{"a1": "40", "b1": "1"})
		must(t, compactNow(table))
		_, err := table.Clean(ctx, &Retention{})
		must(t, err)
		if got := objects(t, s, "_0-0-0"); len(got) != 2 {
			t.Errorf("stored are %v, want two base files", got)
		}
	})
}

// Spark may begin a log before a compaction is planned, and complete it afterwards.
func TestSparksLogAcrossACompactionIsKeptAndThenFoldedIn(t *testing.T) {
	logged(t, func(t *testing.T, s store.Store, table *Table) {
		tick := func() string {
			time.Sleep(time.Second)
			defer time.Sleep(time.Second)
			return timeline.FormatTime(time.Now().UTC())
		}
		began := tick()
		must(t, compactNow(table))
		files, err := snapshot(t, table).Files(ctx, []string{"a"})
		must(t, err)
		const content = `{"a1":"spark"}`
		log := fileview.NewLog(files[0].Group(), began, "1-2-3")
		log.Size = int64(len(content))
		body, err := json.Marshal(commitBody(fileview.Delta{Written: []fileview.Written{{File: log}}}))
		completed := table.Last().Properties().TimelineDir() + "/" + began + "_" + tick() + ".deltacommit"
		must(t, errors.Join(err, s.Put(ctx, log.Path(), []byte(content)), s.Put(ctx, completed, body)))

		upsert(t, table, rows{"b1": "1"})
		_, err = table.Clean(ctx, &Retention{})
		must(t, err)
		wantRows(t, s, rows{"a1": "spark", "b1": "1"})

		automatic := open(t, s, Options{Compactor: compactor{}})
		upsert(t, automatic, rows{"c1": "1"})
		must(t, automatic.Close())
		wantLogs(t, table, 1)
		wantRows(t, s, rows{"a1": "spark", "b1": "1", "c1": "1"})
	})
}

func TestRestoreTakesBackLogsCompactionsAndPlans(t *testing.T) {
	logged(t, func(t *testing.T, s store.Store, table *Table) {
		saved, err := table.Savepoint(ctx, "", "")
		must(t, err)
		churn(t, table, 2)
		must(t, compactNow(table))
		churn(t, table, 3)
		must(t, table.Upkeep(ctx))
		crashCompaction(t, s)
		_, err = table.Restore(ctx, saved)
		must(t, err)
		wantRows(t, s, rows{"a1": "1", "b1": "0"})
		wantLogs(t, table, 1)
		if plans := objects(t, s, ".compaction."); len(plans) > 0 {
			t.Errorf("Spark would run %v", plans)
		}
	})
}

func TestConversionLeavesNothingThatSparkIgnores(t *testing.T) {
	logged(t, func(t *testing.T, s store.Store, table *Table) {
		saved, err := table.Savepoint(ctx, "", "")
		must(t, err)
		if err := convert(table, false); err == nil || !strings.Contains(err.Error(), saved) {
			t.Fatalf("got %v, want a refusal that names the savepoint", err)
		}
		must(t, table.DeleteSavepoint(ctx, saved))
		abandon(t, s, rows{"g1": "ghost"})
		must(t, convert(table, false))
		wantRows(t, s, rows{"a1": "1", "b1": "0"})

		_, err = table.Savepoint(ctx, saved, "")
		storetest.WantError(t, err, ErrGone)
		past, err := snapshot(t, table).AsOf(ctx, saved)
		must(t, err)
		_, err = read(past)
		storetest.WantError(t, err, ErrGone)

		churn(t, table, 2)
		wantLogs(t, table, 0)
		must(t, convert(table, true))
		churn(t, table, 1)
		wantLogs(t, table, 1)
		wantRows(t, s, rows{"a1": "1", "b1": "0"})
	})
}

func TestANewMergeRuleFindsNoLogs(t *testing.T) {
	logged(t, func(t *testing.T, _ store.Store, table *Table) {
		must(t, alter(table, func(p *props.Properties) error { return p.SetOrdering([]string{"id"}) }))
		wantLogs(t, table, 0)
	})
}

func TestRepairGivesUpTheGroupOfALostLog(t *testing.T) {
	logged(t, func(t *testing.T, s store.Store, table *Table) {
		must(t, s.Delete(ctx, objects(t, s, ".log.")...))
		storetest.WantError(t, snapshot(t, table).CheckFiles(ctx), ErrMissingFile)
		_, err := table.Repair(ctx)
		must(t, err)
		wantRows(t, s, rows{"b1": "0"})
	})
}
