package table

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/hudi/keys"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/internal/names"
)

// storedPaths returns fields that a user named as the table spells them. One
// that the table lacks stays as it is, for a later check to name.
func storedPaths(fields []string, columns *schema.Schema) []string {
	stored := slices.Clone(fields)
	for i, field := range fields {
		stored[i] = keys.Respell(field, columns.Names().Path)
	}
	return stored
}

func (c Config) inStoredNames(columns *schema.Schema) Config {
	c.Key = storedPaths(c.Key, columns)
	c.OrderBy = storedPaths(c.OrderBy, columns)
	c.PartitionBy = storedPaths(c.PartitionBy, columns)
	return c
}

func (o ScanOptions) inStoredNames(columns *schema.Schema) *ScanOptions {
	o.Columns = storedPaths(o.Columns, columns)
	given := o.PartitionValues
	if given != nil {
		o.PartitionValues = make(map[string][]any, len(given))
	}
	for field, values := range given {
		stored := keys.Respell(field, columns.Names().Path)
		o.PartitionValues[stored] = append(o.PartitionValues[stored], values...)
	}
	return &o
}

// nameNewTable gives a new table's columns and settings their stored names. A
// column takes the spelling of a setting that names it: under the key order_id,
// the header "Order ID" is stored as order_id.
func nameNewTable(rows *arrow.Schema, cfg Config) (*arrow.Schema, Config, error) {
	var spelled []string
	for _, field := range slices.Concat(cfg.Key, cfg.OrderBy, cfg.PartitionBy) {
		keys.Respell(field, func(path string) (string, bool) {
			if names.IsLegal(path) && !slices.Contains(spelled, path) {
				spelled = append(spelled, path)
			}
			return path, true
		})
	}
	fields := rows.Fields()
	for i, name := range names.Given(spelled).Assign(names.Of(fields)) {
		fields[i] = names.StoredAs(fields[i], name)
	}
	named := arrow.NewSchema(fields, nil)
	columns, err := schema.FromArrow("", named)
	if err != nil {
		return nil, cfg, err
	}
	return named, cfg.inStoredNames(columns), nil
}
