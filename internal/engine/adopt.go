package engine

import (
	"context"
	"fmt"

	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/metatable"
	"github.com/weirlake/weir/timeline"
)

// MetadataTable describes what Adopt deletes. It holds indexes, and none of the table's rows.
type MetadataTable struct {
	// Indexes are its partitions, such as files, column_stats and record_index.
	Indexes []string
	Files   int
	Bytes   int64
}

// Exists reports whether there is anything to drop.
func (m MetadataTable) Exists() bool { return len(m.Indexes) > 0 || m.Files > 0 }

// MetadataTable describes the table's metadata table. It fails if dropping it
// would not make the table writable.
func (t *Table) MetadataTable(ctx context.Context) (MetadataTable, error) {
	_, m, err := t.metadataTable(ctx)
	return m, err
}

func (t *Table) metadataTable(ctx context.Context) (without *props.Properties, m MetadataTable, err error) {
	s, err := t.Snapshot(ctx)
	if err != nil {
		return nil, m, err
	}
	without = s.Properties().WithoutMetadataTable()
	m.Indexes = s.Properties().MetadataPartitions()
	if err := refuseFeatures(s.timeline.Ledger()); err != nil {
		return nil, m, err
	}
	if err := without.Writable(); err != nil {
		return nil, m, err
	}
	if err := t.refuseStored(ctx); err != nil {
		return nil, m, err
	}
	if err := t.refuseHistory(ctx, s.timeline, s.facts); err != nil {
		return nil, m, err
	}
	entries, err := t.store.Walk(ctx, metatable.Dir)
	for _, entry := range entries {
		m.Files++
		m.Bytes += entry.Size
	}
	return without, m, err
}

// Adopt drops the metadata table as Hudi does: first from the properties, then
// from storage. After a failure it can be run again.
func (t *Table) Adopt(ctx context.Context) (MetadataTable, error) {
	m, err := t.switchMetadataOff(ctx)
	if err != nil || !m.Exists() {
		return m, err
	}
	// The last decision may have steps in the metadata table. Once another follows
	// it, nobody carries those out again and leaves files for Spark to build over.
	err = t.journal.Decide(ctx, func(now *timeline.Timeline, _ *timeline.Decision) error {
		if len(now.Properties().MetadataPartitions()) > 0 {
			return fmt.Errorf("%w: another engine has built a new metadata table", ErrConflict)
		}
		entries, err := t.store.Walk(ctx, metatable.Dir)
		if err != nil {
			return err
		}
		paths := make([]string, len(entries))
		for i, entry := range entries {
			paths[i] = metatable.Dir + "/" + entry.Name
		}
		return t.store.Delete(ctx, paths...)
	})
	if err == nil {
		_, err = t.Snapshot(ctx)
	}
	return m, err
}

func (t *Table) switchMetadataOff(ctx context.Context) (MetadataTable, error) {
	unlock, err := t.journal.Lock(ctx)
	if err != nil {
		return MetadataTable{}, err
	}
	defer unlock()
	without, m, err := t.metadataTable(ctx)
	if err == nil && len(m.Indexes) > 0 {
		err = props.Replace(ctx, t.store, without)
	}
	if err != nil {
		return m, err
	}
	// Spark would build a secondary or expression index again from its definition, and so lock Weir out again.
	created := func(index string) bool { return !props.IsBuiltInIndex(index) }
	return m, without.DeleteIndexDefinitions(ctx, t.store, created)
}
