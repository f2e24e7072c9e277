package table

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/hudi/keys"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/mirror"
)

// Type says how a table stores changes to its rows.
type Type string

const (
	// CopyOnWrite writes a new version of each file that has a changed row. Every engine reads such a table.
	CopyOnWrite Type = "copy-on-write"
	// MergeOnRead writes the changed rows to logs, which readers merge until a compaction
	// folds them in. It needs table version 8 or 9, and cannot have an Iceberg mirror.
	MergeOnRead Type = "merge-on-read"
)

// Config is what a table stores about itself when it is created; Alter changes
// some of it later. A field is a column name, or a dotted path into a struct.
type Config struct {
	// Name defaults to the last element of the URL.
	Name string `json:"name"`
	// Key names the fields that identify a row. It is required, unless Keyless is set.
	Key []string `json:"key"`
	// Keyless makes a table for events, which Insert appends to. Each row gets a generated key.
	Keyless bool `json:"keyless,omitempty"`
	// OrderBy names the fields that decide between two rows of one key: the
	// greater wins, and on a tie the later. With none, the later always wins.
	OrderBy []string `json:"order_by,omitempty"`
	// PartitionBy names the fields that choose a row's directory. A time column
	// is written as "day(at)", or with hour, month or year.
	PartitionBy []string `json:"partition_by,omitempty"`
	// KeysPerPartition makes a key unique only within its partition. By default
	// it is unique in the table, and a row moves when its partition changes.
	KeysPerPartition bool `json:"keys_per_partition"`
	// Type defaults to CopyOnWrite.
	Type Type `json:"type"`
	// MaxLogAge is how long a change to a MergeOnRead table may wait in a log, unseen by
	// engines that read only base files, before it is compacted. The default is an hour.
	MaxLogAge time.Duration `json:"max_log_age_ns,omitempty"`
	// Version is the Hudi table version: 9 (the default), 8 or 6.
	Version int `json:"version"`
	// TombstoneExpiry is how long the table remembers a delete, so that an older
	// row which arrives late does not bring the key back. The default is 30 days.
	TombstoneExpiry time.Duration `json:"tombstone_expiry_ns"`
	// SparkIndex is the hoodie.index.type of the Spark jobs that write to the
	// table. The default is GLOBAL_SIMPLE where a row can change its partition,
	// and otherwise none, which leaves the choice to each job.
	SparkIndex string `json:"spark_index,omitempty"`
	// SparkUpgrades lets Spark raise the version of a table that has 6 or 8.
	SparkUpgrades bool `json:"spark_upgrades,omitempty"`
	// Iceberg makes each commit publish the table's files as an Iceberg table too.
	Iceberg bool `json:"iceberg,omitempty"`
	// Catalog is the URL of that table's entry in a catalog, and implies Iceberg.
	// Packages iceberg/glue and iceberg/rest give its forms.
	Catalog string `json:"catalog,omitempty"`
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_]`)

func (c Config) properties(url string, s *arrow.Schema) (*props.Properties, error) {
	switch {
	case c.Keyless && (len(c.Key) > 0 || len(c.OrderBy) > 0):
		return nil, errors.New("a table without a key can have neither key nor ordering fields")
	case !c.Keyless && len(c.Key) == 0:
		return nil, errors.New("a new table needs a key: name the columns that identify a row, or set Keyless")
	}
	name := cmp.Or(c.Name, notInName.ReplaceAllString(path.Base(url), "_"))
	p := props.New(name, c.Version, c.Key, c.OrderBy, c.PartitionBy)
	p.GlobalKeys = !c.KeysPerPartition
	if c.Keyless {
		p.SetKeyless()
	}
	if err := keys.Configure(p, s); err != nil {
		return nil, err
	}
	if c.Iceberg || c.Catalog != "" {
		p.SetIceberg(true, c.Catalog)
	}
	if c.SparkUpgrades {
		p.SetSparkUpgrades(true)
	}
	if c.SparkIndex != "" {
		if err := p.SetSparkIndex(c.SparkIndex); err != nil {
			return nil, err
		}
	}
	if c.TombstoneExpiry != 0 {
		if err := p.SetTombstoneExpiry(c.TombstoneExpiry); err != nil {
			return nil, err
		}
	}
	return p, setType(p, c.Type, c.MaxLogAge)
}

// setType stores the type and the age of logs, where they are given. It comes
// after the other settings, which must suit the type.
func setType(p *props.Properties, t Type, maxLogAge time.Duration) error {
	switch t {
	case "":
	case CopyOnWrite, MergeOnRead:
		p.SetMergeOnRead(t == MergeOnRead)
	default:
		return fmt.Errorf("%q is not a table type: use %s or %s", t, CopyOnWrite, MergeOnRead)
	}
	if err := p.CheckType(); err != nil || maxLogAge == 0 {
		return err
	}
	return p.SetMaxLogAge(maxLogAge)
}

// agreesWith refuses a setting that is given and differs from the table's.
func (c Config) agreesWith(stored Config) error {
	if c.Keyless && !stored.Keyless {
		return fmt.Errorf("the table has the key %v, which an append could repeat: upsert instead", stored.Key)
	}
	const byNewTable, byAltering = "use a new table", "change it with `weir alter`"
	const byIceberg = "change it with `weir iceberg`"
	if c.Catalog != "" { // the message below would quote a URL that holds a credential
		if _, err := mirror.ParseCatalog(c.Catalog); err != nil {
			return err
		}
	}
	for _, setting := range []struct {
		name          string
		given, stored any
		isGiven       bool
		change        string
	}{
		{"key", c.Key, stored.Key, len(c.Key) > 0, byNewTable},
		{"partitioning", c.PartitionBy, stored.PartitionBy, len(c.PartitionBy) > 0, byNewTable},
		{"version", c.Version, stored.Version, c.Version != 0, byNewTable},
		{"type", c.Type, stored.Type, c.Type != "", byAltering},
		{"maximum log age", c.MaxLogAge, stored.MaxLogAge, c.MaxLogAge != 0, byAltering},
		{"ordering", c.OrderBy, stored.OrderBy, len(c.OrderBy) > 0, byAltering},
		{"KeysPerPartition", c.KeysPerPartition, stored.KeysPerPartition, c.KeysPerPartition, byAltering},
		{"tombstone expiry", c.TombstoneExpiry, stored.TombstoneExpiry, c.TombstoneExpiry != 0, byAltering},
		{"Spark index", strings.ToUpper(c.SparkIndex), stored.SparkIndex, c.SparkIndex != "", byAltering},
		{"Iceberg setting", c.Iceberg, stored.Iceberg, c.Iceberg, byIceberg},
		{"catalog", c.Catalog, stored.Catalog, c.Catalog != "", byIceberg},
	} {
		if setting.isGiven && !reflect.DeepEqual(setting.given, setting.stored) {
			return fmt.Errorf("the table's %s is %v, not %v: leave the setting out, or %s",
				setting.name, setting.stored, setting.given, setting.change)
		}
	}
	return nil
}

func configOf(p *props.Properties) Config {
	c := Config{
		Type:             CopyOnWrite,
		Name:             p.Name,
		Key:              slices.Clone(p.KeyFields),
		Keyless:          p.Keyless(),
		OrderBy:          slices.Clone(p.OrderingFields),
		PartitionBy:      keys.PartitionBy(p),
		KeysPerPartition: !p.GlobalKeys,
		Version:          p.Version,
		TombstoneExpiry:  p.TombstoneExpiry(),
		SparkIndex:       p.SparkIndex(),
		SparkUpgrades:    p.SparkUpgrades(),
		Iceberg:          p.Iceberg(),
		Catalog:          p.Catalog(),
	}
	if p.MergeOnRead() {
		c.Type = MergeOnRead
		c.MaxLogAge = p.MaxLogAge()
	}
	return c
}
