package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/upkeep/rollback"
	"github.com/weirlake/weir/timeline"
)

const (
	// planVersion is the layout in which a compaction plan holds bare file names.
	planVersion = 2
	// slowestPoll bounds the time between looks at a compaction that a write waits for.
	slowestPoll = 2 * time.Second
)

// Fold writes a new base file for each slice, with the rows that the slice has, and
// commits those with the operation OpCompact.
type Fold func(ctx context.Context, x *Txn, planned []fileview.Slice) error

// A chooser picks the slices to compact from those that are in no plan. It may change its argument.
type chooser func(ctx context.Context, s *Snapshot, free []fileview.Slice) ([]fileview.Slice, error)

// A compaction is a plan on the timeline, which its maker must run.
//
// It is a write like any other, but for two things. It is opened under the lock, so
// that its plan names every log before its time. And writers go on adding logs to
// its groups: those have later times, and so belong to the new base files.
type compaction struct {
	txn     *Txn
	planned []fileview.Slice
}

// Compact folds in all the logs that the table has now, apart from those in another
// engine's plan. It waits for the compactions that are running.
func (t *Table) Compact(ctx context.Context, fold Fold) error {
	return t.compact(ctx, fold, func(_ *Snapshot, slice fileview.Slice) bool { return len(slice.Logs) > 0 })
}

// CompactDeletes is Compact for the groups of s whose logs may delete a key. It takes
// no lock if there are none.
func (t *Table) CompactDeletes(ctx context.Context, s *Snapshot, fold Fold) error {
	live, err := s.Slices(ctx, nil)
	if err != nil {
		return err
	}
	deleting := map[fileview.Group]bool{}
	mayDelete := func(log fileview.File) bool { return s.mayDelete(ctx, log) }
	for _, slice := range live {
		if slices.ContainsFunc(slice.Logs, mayDelete) {
			deleting[slice.Group] = true
		}
	}
	if len(deleting) == 0 {
		return nil
	}
	return t.compact(ctx, fold, func(_ *Snapshot, slice fileview.Slice) bool {
		return deleting[slice.Group] && len(slice.Logs) > 0
	})
}

// mayDelete reports whether a log has deletes, or its commit can no longer be asked.
func (s *Snapshot) mayDelete(ctx context.Context, log fileview.File) bool {
	in, active := s.timeline.Find(timeline.Commit, log.Instant)
	if !active {
		return true
	}
	body, err := s.Commit(ctx, in)
	deletes := func(stat timeline.WriteStat) bool { return stat.FileID == log.ID && stat.Deleted > 0 }
	return err != nil || slices.ContainsFunc(body.Written[log.Partition], deletes)
}

func (t *Table) compact(ctx context.Context, fold Fold, wanted func(*Snapshot, fileview.Slice) bool) (err error) {
	choose := func(_ context.Context, s *Snapshot, free []fileview.Slice) ([]fileview.Slice, error) {
		unwanted := func(slice fileview.Slice) bool { return !wanted(s, slice) }
		return slices.DeleteFunc(free, unwanted), s.checkNotCompacting()
	}
	for range maxAttempts {
		if err := t.awaitCompactions(ctx); err != nil {
			return err
		}
		var c *compaction
		c, err = t.planCompaction(ctx, choose)
		if c != nil {
			err = c.run(ctx, fold)
		}
		if !errors.Is(err, ErrConflict) {
			break
		}
	}
	return err
}

// planCompaction puts a plan on the timeline. It returns nil if nothing is chosen.
func (t *Table) planCompaction(ctx context.Context, choose chooser) (c *compaction, err error) {
	err = t.Locked(ctx, func(s *Snapshot) (err error) {
		c, err = s.planCompaction(ctx, choose)
		return err
	})
	return c, err
}

// planCompaction needs a snapshot that was read under the lock, which is still held.
func (s *Snapshot) planCompaction(ctx context.Context, choose chooser) (*compaction, error) {
	if err := s.CheckWritable(ctx); err != nil || !s.Properties().MergeOnRead() {
		return nil, err
	}
	if err := s.Recover(ctx); err != nil {
		return nil, err
	}
	live, err := s.Slices(ctx, nil)
	if err != nil {
		return nil, err
	}
	planned, err := choose(ctx, s, s.unclaimed(live))
	if err != nil || len(planned) == 0 {
		return nil, err
	}
	x := &Txn{table: s.table, snapshot: s}
	x.write, err = s.table.journal.Begin(ctx, s.timeline, timeline.Opening{
		Action: timeline.Compaction, Plan: compactionPlan(planned, live),
	})
	if err != nil {
		return nil, err
	}
	if err := s.checkClock(x.write.Opened); err != nil {
		x.end(ctx)
		return nil, err
	}
	return &compaction{txn: x, planned: planned}, nil
}

// unclaimed returns the slices that are in no pending plan.
func (s *Snapshot) unclaimed(live []fileview.Slice) []fileview.Slice {
	return slices.DeleteFunc(slices.Clone(live), func(slice fileview.Slice) bool {
		return s.Clustering(slice.Group) || s.Compacting(slice.Group)
	})
}

// run ends the compaction, with a commit or by taking its plan back.
func (c *compaction) run(ctx context.Context, fold Fold) error {
	defer c.txn.end(ctx)
	err := fold(ctx, c.txn, c.planned)
	if missing := c.txn.table.explainMissing(ctx, err); missing != nil {
		return missing
	}
	if err == nil {
		c.txn.table.options.Logger.Debug("compacted", "instant", c.txn.Instant(), "groups", len(c.planned))
	}
	return err
}

// compactionPlan spells a plan as Hudi does, so that Spark can run it after a crash.
func compactionPlan(planned, live []fileview.Slice) *timeline.CompactionPlan {
	plan := &timeline.CompactionPlan{
		Version: planVersion, Extra: map[string]string{timeline.OwnPlanKey: "true"}, Unfinished: []string{},
	}
	isPlanned := map[fileview.Group]bool{}
	for _, slice := range planned {
		isPlanned[slice.Group] = true
		op := timeline.CompactionOperation{
			Partition: slice.Partition, FileID: slice.ID, BaseInstant: slice.Instant(), Logs: []string{},
		}
		if slice.Base != nil {
			op.BaseFile = slice.Base.Name
		}
		var logBytes int64
		for _, log := range slice.Logs {
			op.Logs = append(op.Logs, log.Name)
			logBytes += log.Size
		}
		op.Metrics = map[string]float64{
			"TOTAL_LOG_FILES": float64(len(slice.Logs)), "TOTAL_LOG_FILES_SIZE": float64(logBytes),
		}
		plan.Operations = append(plan.Operations, op)
	}
	for _, slice := range live {
		if len(slice.Logs) > 0 && !isPlanned[slice.Group] {
			plan.Unfinished = append(plan.Unfinished, slice.Partition)
		}
	}
	plan.Unfinished = slices.Compact(plan.Unfinished)
	return plan
}

// checkNotCompacting returns ErrConflict if a Weir writer is running a compaction.
func (s *Snapshot) checkNotCompacting() error {
	if running := s.facts.OwnCompactions; len(running) > 0 {
		return fmt.Errorf("%w: compaction %s is running", ErrConflict, running[0])
	}
	return nil
}

// awaitCompactions returns when Weir's compactions that are pending now have ended.
// It rolls back those that die. The caller must not hold the lock.
func (t *Table) awaitCompactions(ctx context.Context) error {
	s, err := t.Snapshot(ctx)
	if err != nil {
		return err
	}
	awaited := slices.Clone(s.facts.OwnCompactions)
	if len(awaited) > 0 {
		t.options.Logger.Info("waiting for a compaction to end, or for two minutes if it has crashed", "plans", awaited)
	}
	for pause := backoff; len(awaited) > 0; pause = min(2*pause, slowestPoll) {
		if pause == backoff || pause == slowestPoll {
			if _, err := rollback.Run(ctx, t.forUpkeep()); err != nil {
				return err
			}
		}
		if err := sleep(ctx, pause); err != nil {
			return err
		}
		now, err := t.load(ctx)
		if err != nil {
			return err
		}
		awaited = slices.DeleteFunc(awaited, func(plan string) bool {
			in, found := now.Find(timeline.Commit, plan)
			return !found || in.State == timeline.Completed || now.Dead(plan)
		})
	}
	return nil
}

// blocked notes that the attempt cannot succeed while a compaction in its own
// snapshot is pending, and returns the conflict. Weir's own is waited for.
func (x *Txn) blocked(ctx context.Context, plan string, conflict error) error {
	x.mustWait.Store(true)
	if slices.Contains(x.snapshot.facts.OwnCompactions, plan) {
		return conflict
	}
	now, err := x.table.journal.Load(ctx)
	if err != nil {
		return err
	}
	in, found := now.Find(timeline.Commit, plan)
	if !found || in.State == timeline.Completed {
		return conflict
	}
	x.retryIsFutile.Store(true)
	return fmt.Errorf("%w; the plan is another engine's, so run or remove it with that engine", conflict)
}
