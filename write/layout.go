package write

import (
	"github.com/weirlake/weir/internal/hudi/keys"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/write/internal/layout"
)

// KeepColumn is the input column that lists, for each row, the columns whose
// stored values stay.
const KeepColumn = layout.KeepColumn

// Layout is how a table's rows are keyed and stored.
type Layout struct {
	Schema *schema.Schema
	Keys   *keys.Generator
	table  *layout.Table
}

// NewLayout returns the layout of a table whose keys the generator spells.
func NewLayout(p *props.Properties, s *schema.Schema, generator *keys.Generator) (*Layout, error) {
	table, err := layout.New(p, s, generator)
	if err != nil {
		return nil, err
	}
	return &Layout{Schema: s, Keys: generator, table: table}, nil
}

// CheckLayout reports why a table with these properties and columns cannot be written.
func CheckLayout(p *props.Properties, s *schema.Schema) error {
	generator, err := keys.NewGenerator(p, s.Arrow())
	if err != nil {
		return err
	}
	_, err = layout.New(p, s, generator)
	return err
}
