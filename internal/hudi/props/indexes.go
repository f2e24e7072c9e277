package props

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/weirlake/weir/store"
)

// The indexes of the metadata table that Weir keeps true, or can drop because Spark builds them anew.
const (
	FilesIndex          = "files"
	ColumnStatsIndex    = "column_stats"
	PartitionStatsIndex = "partition_stats"
	RecordIndex         = "record_index"
	BloomFiltersIndex   = "bloom_filters"
)

// IsBuiltInIndex reports whether an index is one of those, and not one that a user created.
func IsBuiltInIndex(name string) bool {
	builtIn := []string{FilesIndex, ColumnStatsIndex, PartitionStatsIndex, RecordIndex, BloomFiltersIndex}
	return slices.Contains(builtIn, name)
}

const indexDefinitionsKey = "hoodie.table.index.defs.path"

// MetadataPartitions names the indexes of the metadata table, built or begun.
func (p *Properties) MetadataPartitions() []string {
	return append(p.list(metadataKey), p.list(metadataPending)...)
}

// HasIndex reports whether an index of the metadata table is built.
func (p *Properties) HasIndex(name string) bool { return slices.Contains(p.list(metadataKey), name) }

// WithoutIndexes returns the settings that switch some indexes off.
func (p *Properties) WithoutIndexes(names []string) *Properties {
	p = p.Clone()
	for _, key := range []string{metadataKey, metadataPending} {
		kept := slices.DeleteFunc(p.list(key), func(name string) bool { return slices.Contains(names, name) })
		p.Set(key, strings.Join(kept, ","))
	}
	return p
}

// WithoutMetadataTable returns the settings that switch the metadata table off.
func (p *Properties) WithoutMetadataTable() *Properties {
	return p.WithoutIndexes(p.MetadataPartitions())
}

// checkIndexes refuses a metadata table that Weir can neither keep true nor cut down unasked.
func (p *Properties) checkIndexes() error {
	built := p.list(metadataKey)
	others := slices.DeleteFunc(slices.Clone(built), IsBuiltInIndex)
	var obstacle string
	switch begun := p.list(metadataPending); {
	case len(others) > 0:
		obstacle = "has indexes that Weir cannot keep true: " + strings.Join(others, ", ")
	case len(begun) > 0:
		obstacle = "is building " + strings.Join(begun, ", ") + ", so let that job end"
	case len(built) > 0 && !p.HasIndex(FilesIndex):
		obstacle = "has no list of files"
	default:
		return nil
	}
	return fmt.Errorf("%w: its metadata table %s; `weir adopt` drops the metadata table", ErrUnsupported, obstacle)
}

// IndexDefinition says what an index covers. It can outlive the index.
type IndexDefinition struct {
	SourceFields []string
	IndexOptions map[string]string
	Version      string
}

// Partitioned reports whether a record index has file groups for each partition of the table.
func (d IndexDefinition) Partitioned() bool {
	return strings.EqualFold(d.IndexOptions["isPartitioned"], "true")
}

// definitionsFile is the form of the file that holds them.
type definitionsFile[Definition any] struct {
	Definitions map[string]Definition `json:"indexDefinitions"`
}

func (p *Properties) definitionsPath() string {
	return strings.TrimPrefix(p.trimmed(indexDefinitionsKey), "/")
}

// IndexDefinitions reads the definitions, by the names of their indexes.
func (p *Properties) IndexDefinitions(ctx context.Context, s store.Store) (map[string]IndexDefinition, error) {
	return readDefinitions[IndexDefinition](ctx, s, p.definitionsPath())
}

func readDefinitions[Definition any](ctx context.Context, s store.Store, path string) (map[string]Definition, error) {
	if path == "" {
		return nil, nil
	}
	var file definitionsFile[Definition]
	data, err := s.Get(ctx, path)
	if err == nil {
		err = json.Unmarshal(data, &file)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err != nil {
		// The cause is not wrapped, since fs.ErrNotExist would mean that there is no table.
		return nil, damaged(fmt.Errorf("%s cannot say what the indexes cover: %s", path, err.Error()))
	}
	return file.Definitions, nil
}

// DeleteIndexDefinitions removes the definitions of some indexes. The caller holds the table's lock.
func (p *Properties) DeleteIndexDefinitions(ctx context.Context, s store.Store, doomed func(string) bool) error {
	definitions, err := readDefinitions[json.RawMessage](ctx, s, p.definitionsPath())
	if errors.Is(err, ErrDamaged) {
		return nil // nothing can be built from them
	}
	before := len(definitions)
	maps.DeleteFunc(definitions, func(name string, _ json.RawMessage) bool { return doomed(name) })
	if err != nil || len(definitions) == before {
		return err
	}
	data, err := json.Marshal(definitionsFile[json.RawMessage]{definitions})
	if err != nil {
		return err
	}
	return s.Put(ctx, p.definitionsPath(), data)
}
