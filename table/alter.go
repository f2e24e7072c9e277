package table

import (
	"context"
	"fmt"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/engine"
	"github.com/weirlake/weir/internal/hudi/keys"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/internal/mirror"
	"github.com/weirlake/weir/internal/verify"
	"github.com/weirlake/weir/write"
)

// Alteration is a change to what a table stores about itself. A nil or zero
// field leaves its setting as it is. Config explains the settings.
type Alteration struct {
	// Retention applies to every writer that sets none in its Options.
	Retention       *Retention
	TombstoneExpiry time.Duration
	// KeysPerPartition can become false only while no key has two rows. The check
	// reads the table's keys, and other writers wait for it before they commit.
	KeysPerPartition *bool
	// OrderBy changes the merge rule for later writes. An empty slice that is not
	// nil lets the later row win.
	OrderBy       []string
	SparkIndex    string
	SparkUpgrades *bool
	// Type converts the table. The way back to CopyOnWrite first compacts it, as does a change of
	// OrderBy in a MergeOnRead table. Both refuse a table with savepoints.
	Type      Type
	MaxLogAge time.Duration

	// Rename, Drop and Retype change columns or struct fields, each named as it is
	// before the change. They make one commit, which rewrites the table's files, and
	// cannot be given together with settings. Key, ordering and partition fields stay.
	Rename map[string]string
	Drop   []string
	// Retype fails, naming the value, unless every value converts exactly.
	Retype map[string]arrow.DataType
	// PartitionTimeZone, such as "UTC", is for a Spark table that formats times
	// into its paths and stores no zone. It must be that of the JVM that wrote them.
	PartitionTimeZone string
	// Iceberg switches the mirror on, for the next write or SyncMirror to build,
	// or off, which deletes it. A Catalog of "" ends the updates of the entry.
	Iceberg *bool
	Catalog *string
}

// Alter changes the table's columns or stored settings: all that are given, or none. It is
// safe beside running writers. One that has read its input under another key
// scope or merge rule commits nothing, and returns an error.
func (t *Table) Alter(ctx context.Context, change Alteration) error {
	if change.changesColumns() {
		return t.alterColumns(ctx, change)
	}
	if err := t.alterSettings(ctx, change); err != nil {
		return err
	}
	if change.Iceberg != nil && !*change.Iceberg {
		return t.mirror.Remove(ctx)
	}
	return nil
}

func (t *Table) alterSettings(ctx context.Context, change Alteration) error {
	return t.engine.Alter(ctx, func(snapshot *engine.Snapshot) (*props.Properties, error) {
		// A mirror must not keep itself from being switched off, if the type was changed by other means.
		unmirrored := snapshot.Properties().Clone()
		unmirrored.SetIceberg(false, "")
		if err := unmirrored.Writable(); err != nil {
			return nil, err
		}
		columns, err := schema.FromCommits(snapshot.Schema(), snapshot.OwnSchema())
		if err != nil {
			return nil, err
		}
		change.OrderBy = storedPaths(change.OrderBy, columns)
		altered := snapshot.Properties().WithSparkSettings()
		if err := change.applyTo(altered); err != nil {
			return nil, err
		}
		if change.Iceberg != nil || change.Catalog != nil {
			if err := mirror.Check(ctx, t.store, altered); err != nil {
				return nil, err
			}
		}
		// This refuses ordering fields that are missing or cannot be compared.
		if err := write.CheckLayout(altered, columns); err != nil {
			return nil, err
		}
		if altered.GlobalKeys && !snapshot.Properties().GlobalKeys {
			return altered, t.checkUniqueKeys(ctx, snapshot, columns)
		}
		return altered, nil
	})
}

func (a Alteration) applyTo(p *props.Properties) error {
	if a.Retention != nil {
		if err := p.SetRetention(props.Retention(*a.Retention)); err != nil {
			return err
		}
	}
	if a.TombstoneExpiry != 0 {
		if err := p.SetTombstoneExpiry(a.TombstoneExpiry); err != nil {
			return err
		}
	}
	if a.OrderBy != nil {
		if err := p.SetOrdering(a.OrderBy); err != nil {
			return err
		}
	}
	if a.PartitionTimeZone != "" {
		if err := keys.SetTimeZone(p, a.PartitionTimeZone); err != nil {
			return err
		}
	}
	if a.Catalog != nil {
		p.SetIceberg(p.Iceberg() || *a.Catalog != "", *a.Catalog)
	}
	if a.Iceberg != nil {
		p.SetIceberg(*a.Iceberg, p.Catalog())
	}
	if err := setType(p, a.Type, a.MaxLogAge); err != nil {
		return err
	}
	if a.SparkUpgrades != nil {
		p.SetSparkUpgrades(*a.SparkUpgrades)
	}
	if a.KeysPerPartition != nil {
		p.SetGlobalKeys(!*a.KeysPerPartition)
	}
	if a.SparkIndex != "" { // last, since it must suit the new scope
		return p.SetSparkIndex(a.SparkIndex)
	}
	return nil
}

func (t *Table) checkUniqueKeys(ctx context.Context, snapshot *engine.Snapshot, columns *schema.Schema) error {
	live, err := snapshot.Slices(ctx, nil)
	if err != nil {
		return err
	}
	options := verify.Options{Budget: t.options.Budget, TempDir: t.options.TempDir}
	if err := verify.UniqueKeys(ctx, t.store, live, snapshot.Properties(), columns, options); err != nil {
		return fmt.Errorf("keys can become table-wide only when each has one row: %w", err)
	}
	return nil
}
