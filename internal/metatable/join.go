package metatable

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/fanout"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/logfile"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/timeline"
)

// A Change is one change of the data table, on its way into the metadata table.
type Change struct {
	*Keeper
	delta fileview.Delta
	// moves is nil until the keys of the change's files have been read.
	moves *keyMoves
}

// Prepare does the slow work for a change, which needs no lock. The caller closes the result.
func (k *Keeper) Prepare(ctx context.Context, base *timeline.Timeline, delta fileview.Delta) (*Change, error) {
	c := &Change{Keeper: k, delta: delta}
	if !base.Properties().HasIndex(props.RecordIndex) || !movesKeys(delta) {
		return c, nil
	}
	l, err := k.list(ctx, base)
	if err == nil && c.againstRecordIndex(l) == nil {
		err = c.readMoves(ctx, l)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close frees the keys that were read.
func (c *Change) Close() { c.moves.close() }

// Join adds the metadata table's steps to the decision that completes the change.
// Spark may have built or dropped an index since Prepare, so it goes by now alone.
func (c *Change) Join(ctx context.Context, now *timeline.Timeline, d *timeline.Decision) error {
	if !inForce(now) {
		return nil
	}
	l, err := c.list(ctx, now)
	if err != nil {
		return err
	}
	if c.delta.Action == timeline.Rollback {
		return c.rollBack(ctx, l, d)
	}
	reserved := func(w fileview.Written) bool { return w.File.Partition == partitionsKey }
	if slices.ContainsFunc(c.delta.Written, reserved) {
		return errs.BadInput("no partition can be named %s, which the metadata table uses itself", partitionsKey)
	}
	if earlier, begun := l.write(c.delta.Instant); begun {
		if isCompleted(earlier) && c.delta.Action == timeline.Clean {
			return nil
		}
		if err := c.identifyLogs(ctx, l); err != nil {
			return err
		}
	}
	if err := c.checkOrder(ctx, now); err != nil {
		return err
	}
	sources, stale, err := c.sources(ctx, l)
	if err != nil {
		return err
	}
	if len(stale) > 0 {
		if err := c.drop(ctx, l, stale); err != nil {
			return err
		}
		return timeline.ErrPlanAgain
	}
	commit, err := c.newDeltaCommit(ctx, l, c.delta.Instant)
	if err != nil {
		return err
	}
	for _, index := range now.Properties().MetadataPartitions() {
		if records := sources[index]; records != nil {
			if err := commit.log(ctx, index, records); err != nil {
				return err
			}
		}
	}
	return commit.complete(d)
}

// sources returns the records of each index, and the reason for each that cannot be kept true.
func (c *Change) sources(ctx context.Context, l *layout) (map[string]source, map[string]error, error) {
	p := l.data.Properties()
	deleted := c.delta.Deleted
	if c.Repairing {
		deleted = slices.Concat(deleted, c.delta.Replaced)
	}
	sources := map[string]source{props.FilesIndex: filesOf(c.delta.Written, deleted)}
	stale := map[string]error{}
	if p.HasIndex(props.BloomFiltersIndex) {
		stale[props.BloomFiltersIndex] = errors.New("only Hudi can write it")
	}
	if p.HasIndex(props.ColumnStatsIndex) || p.HasIndex(props.PartitionStatsIndex) {
		columns, against, err := c.statsColumns(ctx, l)
		if err != nil {
			return nil, nil, err
		}
		if against != nil {
			// With only one of the two, Spark loses rows or cannot commit.
			stale[props.ColumnStatsIndex], stale[props.PartitionStatsIndex] = against, against
		}
		sources[props.ColumnStatsIndex] = columnStatsOf(columns, c.delta.Written, deleted)
		sources[props.PartitionStatsIndex] = partitionStatsOf(columns, c.delta.Written)
	}
	if p.HasIndex(props.RecordIndex) {
		records, against, err := c.recordIndexSource(ctx, l)
		if err != nil {
			return nil, nil, err
		}
		if against != nil {
			stale[props.RecordIndex] = against
		}
		sources[props.RecordIndex] = records
	}
	return sources, stale, nil
}

// statsColumns returns the columns to write statistics for, or what speaks against keeping those.
func (c *Change) statsColumns(ctx context.Context, l *layout) (columns []column, against, err error) {
	facts, err := c.Journal.Facts(ctx, l.data)
	if err != nil {
		return nil, nil, err
	}
	current, against := schema.FromAvro(facts.Schema)
	if against != nil {
		return nil, against, nil
	}
	if c.delta.Schema != "" && c.delta.Schema != facts.Schema && !sameColumns(current, c.delta.Schema) {
		return nil, errors.New("the table's columns change"), nil
	}
	if l.data.Properties().HasIndex(props.PartitionStatsIndex) && len(l.groups[props.PartitionStatsIndex]) == 0 {
		return nil, errors.New("those of the partitions have no files"), nil
	}
	columns, against = l.indexedColumns(current)
	if against == nil {
		against = checkBounded(columns, c.delta.Written)
	}
	if against != nil {
		return nil, against, nil
	}
	if c.delta.Action == timeline.Restore {
		against, err = c.againstRestoredStats(ctx, l)
		return columns, against, err
	}
	if facts.Foreign {
		retyped, err := c.retyped(ctx, l, columns)
		if err != nil || retyped != "" {
			return nil, fmt.Errorf("some have an older type of column %q", retyped), err
		}
	}
	hidden, err := c.hiddenByMerge(ctx, l, columns, c.delta.Written)
	if hidden != "" {
		against = fmt.Errorf("the bounds of column %q would be merged in the wrong order", hidden)
	}
	return columns, against, err
}

func sameColumns(current *schema.Schema, avro string) bool {
	next, err := schema.FromAvro(avro)
	return err == nil && slices.EqualFunc(current.Arrow().Fields(), next.Arrow().Fields(), func(a, b arrow.Field) bool {
		return a.Name == b.Name && arrow.TypeEqual(a.Type, b.Type)
	})
}

// againstRestoredStats says why the statistics may not cover the files that a restore
// brings back. Weir's commits only ever widen them, so they can be undone freely.
func (c *Change) againstRestoredStats(ctx context.Context, l *layout) (against, err error) {
	undone := l.data.CommitsWhere(func(time string) bool { return slices.Contains(c.delta.Undone, time) })
	bodies, err := c.Journal.ReadCommits(ctx, l.data, undone)
	if err != nil || len(undone) == 0 {
		return nil, err
	}
	if slices.ContainsFunc(bodies, func(b *timeline.CommitBody) bool { return !b.ByWeir() }) {
		return errors.New("the restore undoes another engine's commit, which may have narrowed them"), nil
	}
	// A job can build an index and then fail to commit.
	rebuilt := slices.ContainsFunc(l.instants, func(in timeline.Instant) bool {
		return builtIndex(in.Time) && in.Modified.After(undone[0].Modified)
	})
	if rebuilt {
		return errors.New("they were built after the savepoint"), nil
	}
	return nil, nil
}

// rollBack undoes the deltacommits of writes that never completed. It does so before the
// write leaves the data timeline, because from then on readers would count them.
func (c *Change) rollBack(ctx context.Context, l *layout, d *timeline.Decision) error {
	if err := c.identifyLogs(ctx, l); err != nil {
		return err
	}
	for _, time := range c.delta.Undone {
		steps := l.undo(time)
		d.DeleteFirst(steps[:]...)
	}
	return nil
}

// identifyLogs reads the times of the newest logs whose names lack them, which are Spark's in table version 6.
func (k *Keeper) identifyLogs(ctx context.Context, l *layout) error {
	return fanout.Each(l.allGroups(), func(_ int, g *group) error {
		start := l.latest(g).start()
		for i, f := range g.files {
			if _, known := l.writtenAt(f); known || f.time < start {
				continue
			}
			source, err := k.store().Open(ctx, g.path(f.name), f.size)
			if err != nil {
				return err
			}
			blocks, err := logfile.ReadBlocks(&window{source: source, size: f.size, most: logWindow}, f.size)
			if err := errors.Join(err, source.Close()); err != nil && !errors.Is(err, logfile.ErrDamaged) {
				return err
			}
			// Only on HDFS does Hudi append another commit's blocks to a log.
			if len(blocks) > 0 {
				g.files[i].writer = blocks[0].Header[logfile.InstantTime]
			}
		}
		return nil
	})
}
