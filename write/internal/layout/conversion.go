package layout

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/fold"
	"github.com/weirlake/weir/internal/hudi/schema"
)

// Conversion says how the old files of a table whose columns are being altered
// become its new ones.
type Conversion struct {
	// Stored is the table's schema before the change.
	Stored *schema.Schema
	// UnderOldNames is the new schema, field for field, with the names of Stored.
	UnderOldNames *schema.Schema
}

// Converting returns the table as it is while its old files are converted.
func (t *Table) Converting(c Conversion) (*Table, error) {
	old, err := encode.NewSchema(c.UnderOldNames.WithMeta())
	if err != nil {
		return nil, err
	}
	converting := *t
	converting.conversion = &c
	converting.OldLeaves = old.Leaves
	converting.Rule = fold.NewRule(t.Properties, c.Stored)
	return &converting, nil
}

// ToDecode returns the fields to read from an old file for some that FieldsOf gave.
// If they need converting, it also returns what to: fields of the same layout as
// those wanted, under the old names.
func (t *Table) ToDecode(wanted *arrow.Schema) (read, convertTo *arrow.Schema) {
	if t.conversion == nil {
		return wanted, nil
	}
	var stored, converted []arrow.Field
	for _, f := range wanted.Fields() {
		old := t.conversion.UnderOldNames.WithMeta().Field(t.Schema.WithMeta().FieldIndices(f.Name)[0])
		namesakes, _ := t.conversion.Stored.WithMeta().FieldsByName(old.Name)
		stored = append(stored, namesakes...)
		converted = append(converted, old)
	}
	return arrow.NewSchema(stored, nil), arrow.NewSchema(converted, nil)
}
