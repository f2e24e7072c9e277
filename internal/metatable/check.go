package metatable

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/timeline"
)

// A checker compares the metadata table with the data table at one moment.
type checker struct {
	*Keeper
	layout *layout
	live   []fileview.Slice
	schema string
	// after is just later than everything on the data's timeline.
	after string
}

// Check compares the metadata table with the live slices of t: with their files, the
// bounds in their footers, and their keys. It returns the first difference.
func (k *Keeper) Check(ctx context.Context, t *timeline.Timeline, live []fileview.Slice) error {
	if !inForce(t) {
		return nil
	}
	if t.Unpublished() {
		k.Logger.Warn("the metadata table was not checked, because the last commit is still being published")
		return nil
	}
	l, err := k.list(ctx, t)
	if err != nil {
		return err
	}
	facts, err := k.Journal.Facts(ctx, t)
	if err != nil || facts.Schema == "" {
		return err
	}
	c := &checker{Keeper: k, layout: l, live: live, schema: facts.Schema, after: t.Ledger().Time}
	for _, in := range t.Instants() {
		c.after = max(c.after, in.Time, in.Completion)
	}
	c.after += "A"
	for _, check := range []func(context.Context) error{c.checkFiles, c.checkStats, c.checkKeys} {
		if err := check(ctx); err != nil {
			return err
		}
	}
	return nil
}

func untrue(format string, args ...any) error {
	return fmt.Errorf("the metadata table %s, so other engines may read wrong rows; "+
		"`weir adopt` drops it, and Spark's next write builds it anew", fmt.Sprintf(format, args...))
}

// each visits the wanted records of an index, leaving out what was committed after the moment.
func (c *checker) each(
	ctx context.Context, index string, wanted func(key []byte) bool, visit func(key string, r *record) error,
) error {
	counts := func(time string) bool { return time < c.after && c.layout.counts(time) }
	for position, g := range c.layout.groups[index] {
		s := c.layout.sliceBefore(g, c.after)
		if s.base == nil {
			s = c.layout.latest(g)
		}
		err := c.read(ctx, c.layout, s, counts, func(key []byte, versions []version) error {
			if groupOf(string(key), len(c.layout.groups[index])) != position {
				return untrue("has the key %q in %s, where nobody looks for it", key, g.id)
			}
			if wanted != nil && !wanted(key) {
				return nil
			}
			r, err := mergeVersions(versions)
			if err != nil || r == nil {
				return err
			}
			return visit(string(key), r)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) checkFiles(ctx context.Context) error {
	unseen := map[string][]fileview.File{}
	for _, s := range c.live {
		name := partitionName(s.Partition)
		if s.Counts != nil {
			s.Logs = nil // their names do not say whether they were committed
		}
		unseen[name] = append(unseen[name], s.Files()...)
	}
	partitions := slices.Sorted(maps.Keys(unseen))
	var listed map[string]fileInfo
	err := c.each(ctx, props.FilesIndex, nil, func(key string, r *record) error {
		if key == partitionsKey {
			listed = r.Files
			return nil
		}
		for _, f := range unseen[key] {
			if info, ok := r.Files[f.Name]; !ok {
				return untrue("lacks %s", f.Path())
			} else if info.Size != f.Size {
				return untrue("gives %s %d bytes, not %d", f.Path(), info.Size, f.Size)
			}
		}
		delete(unseen, key)
		return c.checkStored(ctx, key, r.Files)
	})
	if err != nil {
		return err
	}
	for _, name := range partitions {
		if _, ok := listed[name]; !ok || unseen[name] != nil {
			return untrue("lacks the partition %q", name)
		}
	}
	return nil
}

// checkStored fails if a listed file is not in storage, unless a clean or a restore may be the reason.
func (c *checker) checkStored(ctx context.Context, name string, listed map[string]fileInfo) error {
	partition := name
	if name == partitionName("") {
		partition = ""
	}
	entries, err := c.store().List(ctx, partition)
	if err != nil {
		return err
	}
	for _, e := range entries {
		delete(listed, e.Name)
	}
	if len(listed) == 0 {
		return nil
	}
	now, err := c.Journal.Load(ctx)
	if err != nil {
		return err
	}
	for _, t := range []*timeline.Timeline{c.layout.data, now} {
		for _, in := range slices.Concat(t.Of(timeline.Clean), t.Of(timeline.Restore)) {
			if !isCompleted(in) || in.Time > c.after {
				return nil
			}
		}
	}
	first := slices.Min(slices.Collect(maps.Keys(listed)))
	return untrue("lists %s in partition %q, which is not in storage", first, name)
}

// A digest stands for a set of keys, in any order.
type digest struct{ count, sum uint64 }

func (d *digest) add(key string) {
	d.count++
	d.sum += xxhash.Sum64String(key)
}

func (c *checker) checkKeys(ctx context.Context) error {
	partitioned := c.layout.definitions[props.RecordIndex].Partitioned()
	if !c.layout.data.Properties().HasIndex(props.RecordIndex) || partitioned {
		return nil
	}
	indexed := map[fileview.Group]digest{}
	err := c.each(ctx, props.RecordIndex, nil, func(key string, r *record) error {
		if r.Location == nil {
			return errors.New("the metadata table's record index has a record without a location")
		}
		g := r.Location.group()
		keys := indexed[g]
		keys.add(key)
		indexed[g] = keys
		return nil
	})
	if err != nil {
		return err
	}
	reader, err := c.newKeyReader(c.layout.data, c.schema)
	if err != nil {
		return err
	}
	err = c.eachTask(ctx, len(c.live), func(ctx context.Context, task int) error {
		s := c.live[task]
		var keys digest
		err := reader.compare(ctx, s, fileview.Slice{}, func(key string, _ byte) { keys.add(key) })
		if err != nil || keys == indexed[s.Group] {
			return err
		}
		return untrue("gives file group %s of partition %q %d keys in its record index, which are not its %d keys",
			s.ID, s.Partition, indexed[s.Group].count, keys.count)
	})
	if err != nil {
		return err
	}
	for _, s := range c.live {
		delete(indexed, s.Group)
	}
	for g, keys := range indexed {
		return untrue("has %d keys in its record index for file group %s of partition %q, which is not in the table",
			keys.count, g.ID, g.Partition)
	}
	return nil
}
