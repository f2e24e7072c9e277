package table

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weirlake/weir/internal/engine"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/write"
)

var errInputSpent = errors.New("an insert keeps no input to try again with: send the rows again")

// upsert runs an upsert, a delete or an overwrite against one snapshot.
func (c *call) upsert(ctx context.Context, txn *engine.Txn) error {
	stages, snapshot := &c.result.Stages, txn.Snapshot()
	change, err := c.admit(ctx, snapshot)
	if err != nil {
		return err
	}
	var files []fileview.File
	if files, change.Replaced, err = c.files(ctx, snapshot); err != nil {
		return err
	}
	located, err := c.input.Locate(ctx, files)
	if err != nil {
		return err
	}
	defer located.Close()
	c.result.setCounts(located.Counts)
	c.clock.lap(ctx, "locate", &stages.Locate)

	seed, err := c.seed()
	if err != nil {
		return err
	}
	plan, err := located.Plan(ctx, write.PlanOptions{Seed: seed, Frozen: snapshot.Clustering})
	if err != nil {
		return err
	}
	defer plan.Close()
	c.clock.lap(ctx, "plan", &stages.Plan)

	if c.DryRun {
		c.result.Plan = plan.Files()
	} else if change.Written, err = plan.Merge(ctx, txn); err != nil {
		return err
	}
	change.Read, change.Rivals = located.Hits(), c.checkRivals
	if err = c.commit(ctx, txn, change); err == nil {
		plan.Committed()
	}
	return err
}

// files returns the files that may hold the input's keys, apart from those that
// an overwrite replaces.
func (c *call) files(ctx context.Context, snapshot *engine.Snapshot) (kept, replaced []fileview.File, err error) {
	wholeTable := c.operation == engine.OpOverwriteTable
	if c.input.Rows() == 0 && !wholeTable {
		return nil, nil, nil
	}
	var partitions []string // all
	if c.input.Scoped() && !wholeTable {
		partitions = c.input.Partitions()
	}
	files, err := snapshot.Files(ctx, partitions)
	if err != nil {
		return nil, nil, err
	}
	for _, f := range files {
		if wholeTable || c.operation == engine.OpOverwrite && c.input.HasPartition(f.Partition) {
			replaced = append(replaced, f)
		} else {
			kept = append(kept, f)
		}
	}
	return kept, replaced, c.checkNesting(ctx, snapshot, c.input.Partitions())
}

// checkRivals finds the conflict that file ids do not show: another writer has
// stored one of our keys.
func (c *call) checkRivals(ctx context.Context, files []fileview.File) error {
	located, err := c.input.Locate(ctx, files)
	if err != nil {
		return err
	}
	defer located.Close()
	if hits := located.Hits(); len(hits) > 0 {
		return fmt.Errorf("%w: another writer stored one of these keys in %s", ErrConflict, hits[0].Path())
	}
	return nil
}

func (c *call) insert(ctx context.Context, txn *engine.Txn) error {
	change, err := c.admit(ctx, txn.Snapshot())
	if err != nil {
		return err
	}
	if c.result.Attempts > 1 {
		return errInputSpent
	}
	seed, err := c.seed()
	if err != nil {
		return err
	}
	if change.Written, err = c.writer.Insert(ctx, &c.request, seed, txn); err != nil {
		return err
	}
	var partitions []string
	for _, w := range change.Written {
		partitions, c.result.Inserted = append(partitions, w.File.Partition), c.result.Inserted+w.Inserted
	}
	if err := c.checkNesting(ctx, txn.Snapshot(), partitions); err != nil {
		return err
	}
	return c.commit(ctx, txn, change)
}

// admitWithFiles starts a write that has no input.
func (c *call) admitWithFiles(ctx context.Context, snapshot *engine.Snapshot) (engine.Change, []fileview.File, error) {
	change, err := c.admit(ctx, snapshot)
	if err != nil {
		return change, nil, err
	}
	files, err := snapshot.Files(ctx, nil)
	return change, files, err
}

func (c *call) dropPartitions(ctx context.Context, txn *engine.Txn, paths []string) error {
	change, files, err := c.admitWithFiles(ctx, txn.Snapshot())
	if err != nil {
		return err
	}
	holds := func(path string, f fileview.File) bool {
		return path != "" && strings.HasPrefix(f.Partition+"/", strings.TrimSuffix(path, "/")+"/")
	}
	for _, path := range paths {
		if !slices.ContainsFunc(files, func(f fileview.File) bool { return holds(path, f) }) {
			return fmt.Errorf("the table has no partition %q: give a path as Info lists it", path)
		}
	}
	for _, f := range files {
		if slices.ContainsFunc(paths, func(path string) bool { return holds(path, f) }) {
			change.Replaced = append(change.Replaced, f)
		}
	}
	return c.commit(ctx, txn, change)
}

func (c *call) compact(ctx context.Context, txn *engine.Txn) error {
	change, files, err := c.admitWithFiles(ctx, txn.Snapshot())
	if err != nil {
		return err
	}
	groups := c.writer.Compactable(files, txn.Snapshot().Clustering)
	change.Replaced = slices.Concat(groups...)
	seed, err := c.seed()
	if err == nil && !c.DryRun {
		change.Written, err = c.writer.Compact(ctx, c.request.Layout, groups, seed, txn, c.request.Meter)
	}
	if err != nil {
		return err
	}
	return c.commit(ctx, txn, change)
}
