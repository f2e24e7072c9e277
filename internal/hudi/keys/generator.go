// Package keys spells record keys and partition paths as Hudi's key generators do.
package keys

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/hudi/schema"
)

const (
	encodingKey   = "hoodie.table.complex.keygenerator.encoding"
	fieldPrefixed = "FIELD_PREFIXED"
	valueOnly     = "VALUE_ONLY"
)

// Generator derives keys and partition paths from rows. It is immutable. Its
// batches have canonical types and need only the columns that a call reads.
type Generator struct {
	key, ordering []string
	// named keys read "field:value,field:value"; the others are one bare value.
	named bool
	// guessed is set when the table's settings leave named open.
	guessed bool
	// disputed is set when writers spell the type of a key column differently.
	disputed bool
	bare     bool // the only key field is a top-level string

	partition                     []partitionField
	hiveStyle, urlEncode, slashes bool
}

// NewGenerator refuses key, partition and ordering fields that s lacks or that
// cannot be spelled or compared as Hudi would.
func NewGenerator(p *props.Properties, s *arrow.Schema) (*Generator, error) {
	g := &Generator{key: p.KeyColumns(), ordering: p.OrderingFields, hiveStyle: p.HiveStyle, urlEncode: p.URLEncode}
	if err := g.setUpKey(p, s); err != nil {
		return nil, err
	}
	if err := g.setUpPartition(p, s); err != nil {
		return nil, err
	}
	if _, err := fieldTypes("ordering", g.ordering, s); err != nil {
		return nil, err
	}
	return g, nil
}

func (g *Generator) setUpKey(p *props.Properties, s *arrow.Schema) error {
	if p.Keyless() {
		return nil // rows bring their generated key, which is spelled as it is
	}
	types, err := fieldTypes("key", g.key, s)
	if err != nil {
		return err
	}
	for i, t := range types {
		if arrow.IsFloating(t.ID()) {
			return fmt.Errorf("key field %q is a %s, whose text differs between Java versions; "+
				"use an integer, a decimal or a string", g.key[i], t)
		}
		g.disputed = g.disputed || t.ID() == arrow.TIMESTAMP || t.ID() == arrow.DATE32
	}
	g.named = len(g.key) > 1
	g.bare = !g.named && types[0].ID() == arrow.STRING && !strings.Contains(g.key[0], ".")
	switch p.KeyGenerator {
	case props.NonPartitioned, props.Custom:
	case props.Simple, props.Timestamp:
		if g.named {
			return fmt.Errorf("%w: key generator %s with %d key fields", props.ErrUnsupported, p.KeyGenerator,
				len(g.key))
		}
	case props.Complex:
		if !g.named {
			return g.setSpelling(p.Get(encodingKey))
		}
	default:
		return fmt.Errorf("%w: key generator %s", props.ErrUnsupported, p.KeyGenerator)
	}
	return nil
}

func (g *Generator) setSpelling(encoding string) error {
	if encoding != "" && encoding != fieldPrefixed && encoding != valueOnly {
		return fmt.Errorf("%w: %s=%s", props.ErrUnsupported, encodingKey, encoding)
	}
	g.named, g.guessed = encoding != valueOnly, encoding == ""
	return nil
}

// fieldTypes finds flat columns by their dotted paths.
func fieldTypes(role string, paths []string, s *arrow.Schema) ([]arrow.DataType, error) {
	types := make([]arrow.DataType, len(paths))
	for i, path := range paths {
		field, err := schema.Find(s, path)
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s field: %w", role, err)
		case arrow.IsNested(field.Type.ID()):
			return nil, fmt.Errorf("%s field %q is a %s; name a column of single values", role, path, field.Type.Name())
		case slices.Contains(paths[:i], path):
			return nil, fmt.Errorf("%s field %q is named twice", role, path)
		}
		types[i] = field.Type
	}
	return types, nil
}

// BareKeyColumn names the top-level string column whose value is the record key, if there is one.
func (g *Generator) BareKeyColumn() (name string, ok bool) {
	if g.named || !g.bare {
		return "", false
	}
	return g.key[0], true
}

// PartitionColumns returns the dotted paths that Partitions reads.
func (g *Generator) PartitionColumns() []string {
	paths := make([]string, len(g.partition))
	for i, f := range g.partition {
		paths[i] = f.path
	}
	return paths
}

// Columns returns the key, partition and ordering fields, whose types must not evolve.
func (g *Generator) Columns() []string { return slices.Concat(g.key, g.PartitionColumns(), g.ordering) }

// PartitionInKey reports whether the key determines the partition.
func (g *Generator) PartitionInKey() bool {
	return !slices.ContainsFunc(g.partition, func(f partitionField) bool { return !slices.Contains(g.key, f.source) })
}

// NeedsSample reports whether the table's settings leave the spelling of its keys
// open, so that Settle must see a stored row, if there is one, before a write.
func (g *Generator) NeedsSample() bool { return g.guessed || g.disputed }

// Settle returns the generator that spells the keys of stored rows as they are
// stored. The batch has the key columns and _hoodie_record_key; one row is enough.
// If no spelling of ours fits, the error wraps props.ErrUnsupported.
func (g *Generator) Settle(stored arrow.RecordBatch) (*Generator, error) {
	err := g.CheckStored(stored)
	if err == nil {
		return g, nil
	}
	if g.guessed {
		other := *g
		other.named = !g.named
		if other.CheckStored(stored) == nil {
			return &other, nil
		}
	}
	return nil, fmt.Errorf("%w: %w", props.ErrUnsupported, err)
}

// CheckStored compares each _hoodie_record_key of a batch with its key columns.
func (g *Generator) CheckStored(stored arrow.RecordBatch) error {
	keys, err := arrowutil.Leaf(stored, schema.RecordKey)
	if err != nil {
		return err
	}
	speller, err := g.newSpeller(stored)
	if err != nil {
		return err
	}
	var text []byte
	for row := range int(stored.NumRows()) {
		// Other writers store ambiguous keys, and those still show the spelling.
		text, _ = speller.appendKey(text[:0], row)
		if key := keys.Values.(*array.String).Value(row); key != string(text) {
			return fmt.Errorf("a stored record key is %q where Weir would write %q, "+
				"so an upsert would duplicate rows", key, text)
		}
	}
	return nil
}

// CheckOrdering refuses ordering values that cannot be compared: null and NaN.
func (g *Generator) CheckOrdering(b arrow.RecordBatch, firstRow int64) error {
	for _, path := range g.ordering {
		c, err := arrowutil.Leaf(b, path)
		if err != nil {
			return err
		}
		for row := 0; c.HasNulls() && row < c.Values.Len(); row++ {
			if c.IsNull(row) {
				return rowError(path, firstRow+int64(row), errors.New("the ordering value is null"))
			}
		}
		if row := firstNaN(c.Values); row >= 0 {
			return rowError(path, firstRow+int64(row), errors.New("the ordering value is NaN"))
		}
	}
	return nil
}

func firstNaN(a arrow.Array) int {
	switch a := a.(type) {
	case *array.Float32:
		return slices.IndexFunc(a.Values(), func(v float32) bool { return v != v })
	case *array.Float64:
		return slices.IndexFunc(a.Values(), func(v float64) bool { return v != v })
	}
	return -1
}

func rowError(column string, row int64, err error) error {
	return &errs.RowError{Column: column, Row: row, Err: err}
}
