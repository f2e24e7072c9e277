package weirio

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/hudi/schema"
)

// columns are those of some files, in the order in which they first come.
type columns struct {
	fields []arrow.Field
	places map[string]int
}

func (c *columns) add(file *arrow.Schema) {
	first := c.places == nil
	if first {
		c.places = map[string]int{}
	}
	for _, f := range file.Fields() {
		i, known := c.places[f.Name]
		switch {
		case !known && !first && f.Name == schema.IsDeleted: // it steers the write, and is no new column
		case !known:
			c.places[f.Name], c.fields = len(c.fields), append(c.fields, f)
		case c.fields[i].Type.ID() == arrow.NULL:
			c.fields[i] = f
		case !arrow.TypeEqual(c.fields[i].Type, f.Type):
			c.fields[i] = widened(c.fields[i], f)
		}
	}
}

// widened returns what a table's column becomes in order to hold another of its
// name. Types that clash are left for the worker to refuse, naming the file.
func widened(column, other arrow.Field) arrow.Field {
	before, err := schema.FromArrow("", arrow.NewSchema([]arrow.Field{column}, nil))
	if err != nil {
		return column
	}
	after, err := before.Evolve(arrow.NewSchema([]arrow.Field{other}, nil), schema.Rules{})
	if err != nil || after == before {
		return column
	}
	return after.Arrow().Field(0)
}
