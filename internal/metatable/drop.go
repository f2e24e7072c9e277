package metatable

import (
	"context"
	"maps"
	"slices"

	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/timeline"
)

// drop removes indexes as Hudi does: from the properties, from the definitions, and
// from storage. After the first step nobody uses them, and a rebuild clears what is
// left. The caller holds the table's lock.
func (k *Keeper) drop(ctx context.Context, l *layout, reasons map[string]error) error {
	p := l.data.Properties()
	indexes := slices.Sorted(maps.Keys(reasons))
	indexes = slices.DeleteFunc(indexes, func(index string) bool { return !p.HasIndex(index) })
	if err := props.Replace(ctx, k.store(), p.WithoutIndexes(indexes)); err != nil {
		return err
	}
	for _, index := range indexes {
		k.Logger.Warn("an index of the metadata table was dropped; a Spark write that enables it builds it anew",
			"index", index, "reason", reasons[index])
	}
	if err := k.leaveOutOfPlan(ctx, l, indexes); err != nil {
		return err
	}
	dropped := func(index string) bool { return slices.Contains(indexes, index) }
	if err := p.DeleteIndexDefinitions(ctx, k.store(), dropped); err != nil {
		return err
	}
	var paths []string
	for _, index := range indexes {
		dir := Dir + "/" + index
		entries, err := k.store().Walk(ctx, dir)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			paths = append(paths, dir+"/"+entry.Name)
		}
	}
	return k.store().Delete(ctx, paths...)
}

// leaveOutOfPlan takes indexes out of a pending compaction. Spark would run it on
// the rebuilt ones, and cover them with empty base files.
func (k *Keeper) leaveOutOfPlan(ctx context.Context, l *layout, indexes []string) error {
	c, err := k.pendingCompaction(ctx, l)
	if c == nil {
		return err
	}
	c.plan.Operations = slices.DeleteFunc(c.plan.Operations, func(op timeline.CompactionOperation) bool {
		return slices.Contains(indexes, op.Partition)
	})
	content, err := timeline.EncodeBody(c.plan, l.version())
	if err != nil {
		return err
	}
	return k.store().Put(ctx, l.planPath(c.time, timeline.Requested), content)
}
