package props

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/weirlake/weir/store"
)

// Dir holds everything of a table that is not data.
const Dir = ".hoodie"

const (
	file   = Dir + "/hoodie.properties"
	backup = file + ".backup"
)

// Load reads a table's settings, or returns fs.ErrNotExist. Java updates the
// file by way of a backup, so the main file is tried again after it: the update
// may have ended in between.
func Load(ctx context.Context, s store.Store) (*Properties, error) {
	failure := fs.ErrNotExist
	for _, name := range []string{file, backup, file} {
		data, err := s.Get(ctx, name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		p, err := Parse(data)
		if errors.Is(err, ErrDamaged) {
			failure = fmt.Errorf("%s: %w", name, err)
			continue
		}
		if err != nil {
			return nil, err
		}
		return p, p.scopeByRecordIndex(ctx, s)
	}
	return nil, failure
}

// scopeByRecordIndex gives table-wide keys to a table with a global record
// index. It sets the key too, so that the scope outlasts the index.
func (p *Properties) scopeByRecordIndex(ctx context.Context, s store.Store) error {
	if p.has(globalKeysKey) || !slices.Contains(p.MetadataPartitions(), RecordIndex) {
		return nil
	}
	// Before Hudi 1.1 a record index has no definition, and is always global.
	definitions, err := p.IndexDefinitions(ctx, s)
	if err != nil {
		return err
	}
	if !definitions[RecordIndex].Partitioned() {
		p.GlobalKeys = true
		p.Set(globalKeysKey, "true")
	}
	return nil
}

// Create stores the settings of a new table, or returns fs.ErrExist. It refuses
// a place that has commits, whose rows the new settings might key differently.
func Create(ctx context.Context, s store.Store, p *Properties) error {
	data, err := p.Encode()
	if err != nil {
		return err
	}
	entries, err := s.Walk(ctx, Dir)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(entries, func(e store.Entry) bool { return strings.HasSuffix(e.Name, "commit") }) {
		return fmt.Errorf("%w: %s has commits, but %s is missing; restore it from a copy, or delete the whole table",
			ErrDamaged, s.URL(), file)
	}
	return s.PutNew(ctx, file, data)
}

// Replace stores changed settings; the caller holds the table's lock. The put
// is atomic, so it needs no backup, and one that Java left behind goes.
func Replace(ctx context.Context, s store.Store, p *Properties) error {
	data, err := p.Encode()
	if err != nil {
		return err
	}
	if err := s.Put(ctx, file, data); err != nil {
		return err
	}
	return s.Delete(ctx, backup)
}

// Migrate stores the settings for Spark in a table that Weir created without
// them, and otherwise does nothing. The caller holds the table's lock, and has
// loaded p under it.
func Migrate(ctx context.Context, s store.Store, p *Properties) error {
	migrated := p.WithSparkSettings()
	if len(migrated.raw) == len(p.raw) {
		return nil
	}
	return Replace(ctx, s, migrated)
}
