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
	// IDKey holds a random id, in the tables that Weir created and in no others.
	IDKey = "weir.table.id"
	// CompressionKey holds the codec that a table was created with.
	CompressionKey = "weir.compression"
)

const (
	nameKey          = "hoodie.table.name"
	databaseKey      = "hoodie.database.name"
	checksumKey      = "hoodie.table.checksum"
	typeKey          = "hoodie.table.type"
	versionKey       = "hoodie.table.version"
	layoutKey        = "hoodie.timeline.layout.version"
	timelineKey      = "hoodie.timeline.path"
	historyKey       = "hoodie.timeline.history.path"
	archiveKey       = "hoodie.archivelog.folder"
	formatKey        = "hoodie.table.format"
	keyFieldsKey     = "hoodie.table.recordkey.fields"
	partitionKey     = "hoodie.table.partition.fields"
	generatorClass   = "hoodie.table.keygenerator.class"
	generatorType    = "hoodie.table.keygenerator.type"
	precombineKey    = "hoodie.table.precombine.field"
	orderingKey      = "hoodie.table.ordering.fields"
	mergeModeKey     = "hoodie.record.merge.mode"
	strategyKey      = "hoodie.record.merge.strategy.id"
	oldStrategyKey   = "hoodie.compaction.record.merger.strategy"
	payloadKey       = "hoodie.compaction.payload.class"
	hiveStyleKey     = "hoodie.datasource.write.hive_style_partitioning"
	urlEncodeKey     = "hoodie.datasource.write.partitionpath.urlencode"
	dropColumnsKey   = "hoodie.datasource.write.drop.partition.columns"
	globalKeysKey    = "weir.keys.global"
	legacyPayloadKey = "hoodie.table.legacy.payload.class"
	metadataKey      = "hoodie.table.metadata.partitions"
	metadataPending  = metadataKey + ".inflight"
)

// Properties are a table's settings. On a table made by New the fields may be
// changed until it is created. On one that was loaded they are for reading:
// change a Clone of it through the Set methods, which keep all other keys.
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
	if strings.EqualFold(p.trimmed(TimeZoneKey), "UTC") {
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

// Parse reads the content of hoodie.properties. It returns ErrDamaged for a
// file that was cut short, and for a setting that has no meaning.
func Parse(data []byte) (*Properties, error) {
	if err := checkText(data); err != nil {
		return nil, damaged(err)
	}
	raw, err := decode(data)
	if err != nil {
		return nil, damaged(err)
	}
	p := &Properties{Name: raw[nameKey], raw: raw, stored: true}
	p.Version, err = strconv.Atoi(strings.TrimSpace(raw[versionKey]))
	if err != nil {
		return nil, damaged(fmt.Errorf("%s is missing or not a number", versionKey))
	}
	// Other versions have other keys, so this comes before the search for damage.
	if err := checkVersion(p.Version); err != nil {
		return nil, err
	}
	p.KeyFields = p.list(keyFieldsKey)
	p.PartitionFields = p.list(partitionKey)
	p.HiveStyle = p.is(hiveStyleKey)
	p.URLEncode = p.is(urlEncodeKey)
	p.GlobalKeys = p.storedGlobalKeys()
	p.KeyGenerator = p.storedGenerator()
	if p.mergeMode() == eventTime {
		p.OrderingFields = p.storedOrdering()
	}
	if err := cmp.Or(p.checkKeys(data), p.checkValues()); err != nil {
		return nil, damaged(err)
	}
	return p, nil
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
	maps.Copy(raw, p.missingSparkSettings())
	raw[checksumKey] = checksum(raw)
	return encode(raw), nil
}

func (p *Properties) checkNew() error {
	switch {
	case p.Name == "":
		return errors.New("a table needs a name")
	case p.Keyless() && !p.is(keylessKey):
		return errors.New("a table needs at least one key field")
	}
	return cmp.Or(checkVersion(p.Version), p.checkOrdering(p.OrderingFields), p.CheckType())
}

// versionedKeys returns the keys of a new table that differ between versions.
func (p *Properties) versionedKeys() map[string]string {
	mode := mergeBy(p.OrderingFields)
	ordering := strings.Join(p.OrderingFields, ",")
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
		raw[precombineKey] = ordering
		raw[strategyKey] = mode.strategy
		raw[payloadKey] = mode.payload
	} else {
		raw[orderingKey] = ordering
		raw[formatKey] = "native"
	}
	return raw
}

func checksum(raw map[string]string) string {
	return fmt.Sprint(crc32.ChecksumIEEE([]byte(raw[databaseKey] + "." + raw[nameKey])))
}

func (p *Properties) is(key string) bool {
	return strings.EqualFold(p.trimmed(key), "true")
}

func (p *Properties) trimmed(key string) string { return strings.TrimSpace(p.Get(key)) }

func (p *Properties) has(key string) bool {
	_, ok := p.raw[key]
	return ok
}

func (p *Properties) list(key string) []string {
	var names []string
	for name := range strings.SplitSeq(p.Get(key), ",") {
		name = strings.TrimSpace(name)
		if name != "" {
			names = append(names, name)
		}
	}
	return names
}
