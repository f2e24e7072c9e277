// Package props reads and writes .hoodie/hoodie.properties, a table's settings.
package props

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// DefaultVersion is the table version of a new table.
const DefaultVersion = 9

// ErrUnsupported marks a table that Weir cannot read or write correctly.
var ErrUnsupported = errors.New("unsupported table")

// Keys that other packages get or set.
const (
	CreateSchemaKey = "hoodie.table.create.schema"
	TimeZoneKey     = "hoodie.table.timeline.timezone"
)

const (
	nameKey         = "hoodie.table.name"
	databaseKey     = "hoodie.database.name"
	checksumKey     = "hoodie.table.checksum"
	typeKey         = "hoodie.table.type"
	versionKey      = "hoodie.table.version"
	layoutKey       = "hoodie.timeline.layout.version"
	timelineKey     = "hoodie.timeline.path"
	historyKey      = "hoodie.timeline.history.path"
	archiveKey      = "hoodie.archivelog.folder"
	formatKey       = "hoodie.table.format"
	keyFieldsKey    = "hoodie.table.recordkey.fields"
	partitionKey    = "hoodie.table.partition.fields"
	generatorClass  = "hoodie.table.keygenerator.class"
	generatorType   = "hoodie.table.keygenerator.type"
	precombineKey   = "hoodie.table.precombine.field"
	orderingKey     = "hoodie.table.ordering.fields"
	mergeModeKey    = "hoodie.record.merge.mode"
	strategyKey     = "hoodie.record.merge.strategy.id"
	oldStrategyKey  = "hoodie.compaction.record.merger.strategy"
	payloadKey      = "hoodie.compaction.payload.class"
	hiveStyleKey    = "hoodie.datasource.write.hive_style_partitioning"
	urlEncodeKey    = "hoodie.datasource.write.partitionpath.urlencode"
	dropColumnsKey  = "hoodie.datasource.write.drop.partition.columns"
	globalKeysKey   = "weir.keys.global"
	metadataKey     = "hoodie.table.metadata.partitions"
	metadataPending = metadataKey + ".inflight"
)

// Properties are a table's settings. On a table made by New the fields may be
// changed until it is created; on one that was loaded they are for reading,
// and saving it keeps the stored keys as they are, apart from those Set.
type Properties struct {
	Name      string
	Version   int
	KeyFields []string
	// OrderingFields is empty when the later commit wins.
	OrderingFields []string
	// PartitionFields are as stored: "name:TYPE" under the Custom generator.
	PartitionFields []string
	KeyGenerator    KeyGenerator
	HiveStyle       bool
	URLEncode       bool
	// GlobalKeys makes a key unique in the table, not only in its partition.
	GlobalKeys bool

	raw    map[string]string
	stored bool
}

// New returns the settings of a new table. Version 0 means DefaultVersion.
func New(name string, version int, key, ordering, partition []string) *Properties {
	return &Properties{
		Name:            name,
		Version:         cmp.Or(version, DefaultVersion),
		KeyFields:       key,
		OrderingFields:  ordering,
		PartitionFields: partition,
		KeyGenerator:    inferGenerator(key, partition),
		HiveStyle:       true,
		URLEncode:       true,
		GlobalKeys:      true,
		raw:             map[string]string{TimeZoneKey: "UTC"},
	}
}

// Get returns the value of any key, or "".
func (p *Properties) Get(key string) string { return p.raw[key] }

// Set gives any key a value.
func (p *Properties) Set(key, value string) {
	if p.raw == nil {
		p.raw = map[string]string{}
	}
	p.raw[key] = value
}

// Clone returns a copy that can be Set independently.
func (p *Properties) Clone() *Properties {
	clone := *p
	clone.raw = maps.Clone(p.raw)
	return &clone
}

// Zone is the zone of the table's instant times.
func (p *Properties) Zone() *time.Location {
	if strings.EqualFold(p.Get(TimeZoneKey), "UTC") {
		return time.UTC
	}
	return time.Local
}

// SameLayout reports whether rows are keyed, placed and merged alike under both.
func (p *Properties) SameLayout(q *Properties) bool {
	return p.Version == q.Version && p.KeyGenerator == q.KeyGenerator &&
		p.HiveStyle == q.HiveStyle && p.URLEncode == q.URLEncode && p.GlobalKeys == q.GlobalKeys &&
		slices.Equal(p.KeyFields, q.KeyFields) && slices.Equal(p.OrderingFields, q.OrderingFields) &&
		slices.Equal(p.PartitionFields, q.PartitionFields)
}

// Parse reads the content of hoodie.properties.
func Parse(data []byte) (*Properties, error) {
	raw, err := decode(data)
	if err != nil {
		return nil, err
	}
	if raw[nameKey] == "" {
		return nil, fmt.Errorf("%s is missing", nameKey)
	}
	if stored, ok := raw[checksumKey]; ok && stored != checksum(raw) {
		return nil, fmt.Errorf("%s is %s, but the table's name gives %s", checksumKey, stored, checksum(raw))
	}
	p := &Properties{Name: raw[nameKey], raw: raw, stored: true}
	if p.Version, err = strconv.Atoi(raw[versionKey]); err != nil {
		return nil, fmt.Errorf("%s: %w", versionKey, err)
	}
	p.KeyFields, p.PartitionFields = p.list(keyFieldsKey), p.list(partitionKey)
	p.HiveStyle, p.URLEncode, p.GlobalKeys = p.is(hiveStyleKey), p.is(urlEncodeKey), p.is(globalKeysKey)
	p.KeyGenerator = p.storedGenerator()
	if p.mergeMode() == eventTime {
		p.OrderingFields = p.storedOrdering()
	}
	return p, checkVersion(p.Version)
}

// Encode returns the content of hoodie.properties.
func (p *Properties) Encode() ([]byte, error) {
	if p.stored {
		return encode(p.raw), nil
	}
	if err := p.checkNew(); err != nil {
		return nil, err
	}
	raw := p.versionedKeys()
	maps.Copy(raw, map[string]string{
		nameKey:        p.Name,
		typeKey:        copyOnWrite,
		versionKey:     strconv.Itoa(p.Version),
		archiveKey:     "archived",
		keyFieldsKey:   strings.Join(p.KeyFields, ","),
		partitionKey:   strings.Join(p.PartitionFields, ","),
		hiveStyleKey:   strconv.FormatBool(p.HiveStyle),
		urlEncodeKey:   strconv.FormatBool(p.URLEncode),
		globalKeysKey:  strconv.FormatBool(p.GlobalKeys),
		dropColumnsKey: "false",
	})
	maps.Copy(raw, p.raw)
	maps.DeleteFunc(raw, func(_, value string) bool { return value == "" })
	raw[checksumKey] = checksum(raw)
	return encode(raw), nil
}

func (p *Properties) checkNew() error {
	switch {
	case p.Name == "":
		return errors.New("a table needs a name")
	case len(p.KeyFields) == 0:
		return errors.New("a table needs at least one key field")
	case len(p.OrderingFields) > 1 && p.Version < 9:
		return fmt.Errorf("table version %d takes one ordering field; several need version 9", p.Version)
	}
	return checkVersion(p.Version)
}

// versionedKeys returns the keys of a new table that differ between versions.
func (p *Properties) versionedKeys() map[string]string {
	mode, ordering := commitTime, strings.Join(p.OrderingFields, ",")
	if ordering != "" {
		mode = eventTime
	}
	if p.Version == 6 {
		return map[string]string{
			layoutKey:      "1",
			generatorClass: generatorPackage + generatorClasses[p.KeyGenerator] + "KeyGenerator",
			precombineKey:  ordering,
			payloadKey:     mode.payload,
		}
	}
	raw := map[string]string{
		"hoodie.table.initial.version": strconv.Itoa(p.Version),
		layoutKey:                      "2",
		timelineKey:                    "timeline",
		historyKey:                     "history",
		generatorType:                  string(p.KeyGenerator),
		mergeModeKey:                   mode.name,
	}
	if p.Version == 8 {
		raw[precombineKey], raw[strategyKey], raw[payloadKey] = ordering, mode.strategy, mode.payload
	} else {
		raw[orderingKey], raw[formatKey] = ordering, "native"
	}
	return raw
}

func checksum(raw map[string]string) string {
	return fmt.Sprint(crc32.ChecksumIEEE([]byte(raw[databaseKey] + "." + raw[nameKey])))
}

func (p *Properties) is(key string) bool {
	return strings.EqualFold(strings.TrimSpace(p.Get(key)), "true")
}

func (p *Properties) list(key string) []string {
	var names []string
	for name := range strings.SplitSeq(p.Get(key), ",") {
		if name = strings.TrimSpace(name); name != "" {
			names = append(names, name)
		}
	}
	return names
}
