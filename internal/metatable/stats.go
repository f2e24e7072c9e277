package metatable

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/hudi/schema"
)

// filesPerBlock bounds the statistics that are in memory at once.
const filesPerBlock = 256

// A column is one that the statistics must cover. Spark skips a file that lacks a record for it.
type column struct {
	name string
	// hash starts the keys of its statistics.
	hash     string
	dataType arrow.DataType
	spelling
	firstVersion bool
}

// indexedColumns returns the columns that the statistics cover, or the reason why Weir cannot write theirs.
func (l *layout) indexedColumns(s *schema.Schema) ([]column, error) {
	definition := l.definitions[props.ColumnStatsIndex]
	firstVersion := definition.Version == "" || definition.Version == "V1"
	if len(definition.SourceFields) == 0 || len(l.groups[props.ColumnStatsIndex]) == 0 {
		return nil, errors.New("they have no definition, or no files")
	}
	if !firstVersion && definition.Version != "V2" {
		return nil, fmt.Errorf("their version is %s", definition.Version)
	}
	var columns []column
	for _, name := range slices.Compact(slices.Sorted(slices.Values(definition.SourceFields))) {
		field, err := schema.Find(s.WithMeta(), name)
		if err != nil {
			return nil, err
		}
		spelling, ok := spellingOf(field.Type, firstVersion)
		if !ok {
			return nil, fmt.Errorf("they cover column %q, whose type is %s", name, field.Type)
		}
		columns = append(columns, column{name, hashName(name), field.Type, spelling, firstVersion})
	}
	return columns, nil
}

// find returns what the writer of a file says of the column.
func (c column) find(w fileview.Written) (fileview.ColumnStats, bool) {
	path := strings.Split(c.name, ".")
	i := slices.IndexFunc(w.Columns, func(leaf fileview.ColumnStats) bool { return slices.Equal(leaf.Path, path) })
	if i < 0 {
		return fileview.ColumnStats{}, false
	}
	return w.Columns[i], true
}

func (c column) emptyStats(name string) *stats {
	s := &stats{Name: name, Column: c.name}
	if !c.firstVersion {
		s.Type = &c.valueType
	}
	return s
}

// statsOf describes the column in a file.
func (c column) statsOf(w fileview.Written) (*stats, error) {
	leaf, ok := c.find(w)
	s := c.emptyStats(w.File.Name)
	s.Values, s.Nulls = leaf.Values, leaf.Nulls
	s.CompressedBytes, s.UncompressedBytes = leaf.CompressedBytes, leaf.UncompressedBytes
	if ok && leaf.Nulls < leaf.Values {
		s.Min, s.Max, ok = c.bounds(leaf)
	}
	if !ok {
		return nil, fmt.Errorf("column %q has no bounds in %s", c.name, w.File.Path())
	}
	return s, nil
}

// statsOfAll describes the column in the new files of one partition. The record
// widens the stored one, so it needs no reading.
func (c column) statsOfAll(written []fileview.Written) (*stats, error) {
	all := c.emptyStats(partitionName(written[0].File.Partition))
	for _, w := range written {
		s, err := c.statsOf(w)
		if err != nil {
			return nil, err
		}
		if err := all.widen(s); err != nil {
			return nil, err
		}
	}
	if c.Ordinal == bytesOrdinal {
		// Hudi merges bytes as signed, and Spark filters them as unsigned. So the
		// record replaces the stored one, and rules nothing out.
		high, _ := all.unwrap(all.Max).(string)
		all.Min, all.Max = anyBytes(len(high))
		all.Values++
		all.Tight = true
	}
	// Older files may lack the column, and then nobody has counted their nulls.
	all.Values++
	all.Nulls++
	return all, nil
}

// checkBounded returns the reason, if any, why some files cannot be described.
func checkBounded(columns []column, written []fileview.Written) error {
	for _, w := range written {
		for _, c := range columns {
			if _, err := c.statsOf(w); err != nil {
				return err
			}
		}
	}
	return nil
}

// columnStatsOf gives the statistics of new files, and removes those of deleted ones.
func columnStatsOf(columns []column, written []fileview.Written, deleted []fileview.File) source {
	return func(b *blockWriter) error {
		for files := range slices.Chunk(written, filesPerBlock) {
			for _, w := range files {
				err := b.addStats(columnStatsType, fileSuffix(w.File), columns, func(c column) (*stats, error) {
					return c.statsOf(w)
				})
				if err != nil {
					return err
				}
			}
			if err := b.flush(); err != nil {
				return err
			}
		}
		for files := range slices.Chunk(deleted, filesPerBlock) {
			for _, f := range files {
				suffix := fileSuffix(f)
				for _, c := range columns {
					b.remove(c.hash + suffix)
				}
			}
			if err := b.flush(); err != nil {
				return err
			}
		}
		return nil
	}
}

// partitionStatsOf widens the statistics of the partitions that have new files.
func partitionStatsOf(columns []column, written []fileview.Written) source {
	partitions := byPartition(written)
	return func(b *blockWriter) error {
		for names := range slices.Chunk(slices.Sorted(maps.Keys(partitions)), filesPerBlock) {
			for _, name := range names {
				err := b.addStats(partitionStatsType, partitionSuffix(name), columns, func(c column) (*stats, error) {
					return c.statsOfAll(partitions[name])
				})
				if err != nil {
					return err
				}
			}
			if err := b.flush(); err != nil {
				return err
			}
		}
		return nil
	}
}

func (b *blockWriter) addStats(kind int32, suffix string, columns []column, of func(column) (*stats, error)) error {
	for _, c := range columns {
		key := c.hash + suffix
		if !b.owns(key) {
			continue
		}
		s, err := of(c)
		if err != nil {
			return err
		}
		if err := b.add(key, &record{Type: kind, Stats: s}); err != nil {
			return err
		}
	}
	return nil
}

func byPartition(written []fileview.Written) map[string][]fileview.Written {
	partitions := map[string][]fileview.Written{}
	for _, w := range written {
		partitions[w.File.Partition] = append(partitions[w.File.Partition], w)
	}
	return partitions
}

// spells reports whether stored statistics have the column's present type.
func (c column) spells(s *stats) bool {
	ours, _ := c.wrap(make([]byte, max(c.size, 1))).(map[string]any)
	for _, bound := range []any{s.Min, s.Max} {
		branches, _ := bound.(map[string]any)
		for name := range branches {
			if ours[name] == nil {
				return false
			}
		}
	}
	return s.Min == nil || reflect.DeepEqual(s.Type, c.emptyStats("").Type)
}

// retyped returns a column that has an older type in the statistics of some partition, or "".
// Spark leaves those behind when it widens a column, and fails on a record that widens one.
func (k *Keeper) retyped(ctx context.Context, l *layout, columns []column) (found string, err error) {
	err = k.readIndex(ctx, l, props.PartitionStatsIndex, endOfTime, func(_ []byte, versions []version) error {
		for _, v := range versions {
			r, err := v.decode()
			if err != nil || r.Stats == nil {
				return err
			}
			i := slices.IndexFunc(columns, func(c column) bool { return c.name == r.Stats.Column })
			// Even a replaced version counts. Hudi merges the logs first, and their result with the base file.
			if i >= 0 && !columns[i].spells(r.Stats) {
				found = r.Stats.Column
			}
		}
		return nil
	})
	return found, err
}

// hiddenByMerge returns a column whose new rows Hudi's merge of partition bounds would
// hide, or "". In UTF-16, a stored bound that starts from U+E000 to U+FFFF is above
// even topText. Only a commit that needs topText reads anything here.
func (k *Keeper) hiddenByMerge(
	ctx context.Context, l *layout, columns []column, written []fileview.Written,
) (hidden string, err error) {
	greatest := map[string]string{}
	for _, w := range written {
		for _, c := range columns {
			leaf, _ := c.find(w)
			if c.Ordinal != stringOrdinal {
				continue
			}
			if above, _ := textAbove(string(leaf.Max)); above >= topText {
				key := c.hash + partitionSuffix(w.File.Partition)
				greatest[key] = max(greatest[key], string(leaf.Max))
			}
		}
	}
	if len(greatest) == 0 {
		return "", nil
	}
	err = k.readIndex(ctx, l, props.PartitionStatsIndex, endOfTime, func(key []byte, versions []version) error {
		ours, wanted := greatest[string(key)]
		if !wanted {
			return nil
		}
		for _, v := range versions {
			r, err := v.decode()
			if err != nil {
				return err
			}
			if r.Stats == nil {
				continue
			}
			stored, _ := r.Stats.unwrap(r.Stats.Max).(string)
			first, size := utf8.DecodeRuneInString(stored)
			if size == 3 && first >= firstAmbiguous && stored < ours {
				hidden = r.Stats.Column
			}
		}
		return nil
	})
	return hidden, err
}
