package write

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/hudi/keys"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/hudi/schema"
)

// The meta columns, by their place among both fields and leaves.
const (
	commitTimeColumn = iota
	seqnoColumn
	recordKeyColumn
	partitionColumn
	fileNameColumn
	metaColumns
)

// Layout is how a table's rows are keyed and stored.
type Layout struct {
	Schema     *schema.Schema
	properties *props.Properties
	Keys       *keys.Generator
	parquet    *encode.Schema

	keyLeaves, orderingLeaves []*encode.Leaf
	// twin is the leaf that holds the same bytes as the record key, or nil.
	twin *encode.Leaf
	// sampled means that the spelling of keys was taken from a stored row.
	sampled bool
}

// NewLayout checks that the properties suit the schema.
func NewLayout(p *props.Properties, s *schema.Schema) (*Layout, error) {
	generator, err := keys.NewGenerator(p, s.Arrow())
	if err != nil {
		return nil, err
	}
	return newLayout(p, s, generator)
}

// Settle returns the layout that spells keys as some stored rows do.
func (l *Layout) Settle(stored arrow.RecordBatch) (*Layout, error) {
	generator, err := l.Keys.Settle(stored)
	if err != nil {
		return nil, err
	}
	settled, err := newLayout(l.properties, l.Schema, generator)
	if err == nil {
		settled.sampled = true
	}
	return settled, err
}

func newLayout(p *props.Properties, s *schema.Schema, generator *keys.Generator) (l *Layout, err error) {
	l = &Layout{Schema: s, Keys: generator, properties: p}
	if l.parquet, err = encode.NewSchema(s.WithMeta()); err != nil {
		return nil, err
	}
	if l.keyLeaves, err = l.findLeaves(p.KeyFields); err != nil {
		return nil, err
	}
	if l.orderingLeaves, err = l.findLeaves(p.OrderingFields); err != nil {
		return nil, err
	}

	if _, bare := l.Keys.BareKeyColumn(); bare && s.WithMeta().Field(l.keyLeaves[0].Field).Nullable {
		l.twin = l.keyLeaves[0]
	}
	return l, nil
}

func (l *Layout) findLeaves(paths []string) (leaves []*encode.Leaf, err error) {
	for _, path := range paths {
		leaf := l.parquet.Find(strings.Split(path, ".")...)
		if leaf == nil {
			return nil, fmt.Errorf("the table has no plain column %q to key or order by", path)
		}
		leaves = append(leaves, leaf)
	}
	return leaves, nil
}

func (l *Layout) recordKey() *encode.Leaf { return l.parquet.Leaves[recordKeyColumn] }

// withinPartition reports whether a key is looked up in its partition alone.
func (l *Layout) withinPartition() bool { return !l.properties.GlobalKeys || l.Keys.PartitionInKey() }

// fieldsOf returns the top-level fields of a base file that hold the leaves.
func (l *Layout) fieldsOf(leaves []*encode.Leaf) *arrow.Schema {
	indices := make([]int, len(leaves))
	for i, leaf := range leaves {
		indices[i] = leaf.Field
	}
	slices.Sort(indices)
	var fields []arrow.Field
	for _, i := range slices.Compact(indices) {
		fields = append(fields, l.Schema.WithMeta().Field(i))
	}
	return arrow.NewSchema(fields, nil)
}

// sourceOf returns a leaf of rows whose batches have the given schema.
func sourceOf(rows *encode.Selection, s *arrow.Schema, leaf *encode.Leaf) encode.Source {
	return rows.Column(leaf, s.FieldIndices(leaf.Path[0])[0])
}
