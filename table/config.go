package table

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/hudi/keys"
	"github.com/weirlake/weir/internal/hudi/props"
)

// compressionKey stores the codec that a table was created with.
const compressionKey = "weir.compression"

// Config is what a table stores about itself when it is created. A field is a
// column name, or a dotted path into a struct.
type Config struct {
	// Name defaults to the last element of the URL.
	Name string `json:"name"`
	// Key names the fields that identify a row. It is required.
	Key []string `json:"key"`
	// OrderBy names the fields that decide between two rows of one key: the
	// greater wins, and on a tie the later. With none, the later always wins.
	OrderBy []string `json:"order_by,omitempty"`
	// PartitionBy names the fields that choose a row's directory. A time column
	// is written as "day(at)", or with hour, month or year.
	PartitionBy []string `json:"partition_by,omitempty"`
	// KeysPerPartition makes a key unique only within its partition. By default
	// it is unique in the table, and a row moves when its partition changes.
	KeysPerPartition bool `json:"keys_per_partition"`
	// Version is the Hudi table version: 9 (the default), 8 or 6.
	Version int `json:"version"`
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_]`)

func (c Config) properties(url string, s *arrow.Schema) (*props.Properties, error) {
	if len(c.Key) == 0 {
		return nil, fmt.Errorf("a new table needs a key: name the columns that identify a row")
	}
	name := cmp.Or(c.Name, notInName.ReplaceAllString(path.Base(url), "_"))
	p := props.New(name, c.Version, c.Key, c.OrderBy, c.PartitionBy)
	p.GlobalKeys = !c.KeysPerPartition
	return p, keys.Configure(p, s)
}

// agreesWith refuses a setting that is given and differs from the table's.
func (c Config) agreesWith(stored Config) error {
	for _, setting := range []struct {
		name          string
		given, stored []string
	}{
		{"key", c.Key, stored.Key}, {"ordering", c.OrderBy, stored.OrderBy}, {"partitioning", c.PartitionBy, stored.PartitionBy},
	} {
		if len(setting.given) > 0 && !slices.Equal(setting.given, setting.stored) {
			return fmt.Errorf("the table's %s is [%s], not [%s]: leave the setting out, or use a new table",
				setting.name, strings.Join(setting.stored, ","), strings.Join(setting.given, ","))
		}
	}
	if c.KeysPerPartition && !stored.KeysPerPartition || c.Version != 0 && c.Version != stored.Version {
		return fmt.Errorf("the table has version %d and KeysPerPartition %t, which cannot change: leave those settings out",
			stored.Version, stored.KeysPerPartition)
	}
	return nil
}

func configOf(p *props.Properties) Config {
	return Config{
		Name: p.Name, Key: slices.Clone(p.KeyFields), OrderBy: slices.Clone(p.OrderingFields),
		PartitionBy: keys.PartitionBy(p), KeysPerPartition: !p.GlobalKeys, Version: p.Version,
	}
}
