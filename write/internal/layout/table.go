// Package layout says where the columns of a table stand in its base files, and
// in the rows that a write holds.
package layout

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/fold"
	"github.com/weirlake/weir/internal/hudi/keys"
	"github.com/weirlake/weir/internal/hudi/logfile"
	"github.com/weirlake/weir/internal/hudi/ordering"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/hudi/schema"
)

// The meta columns, by their place among both the fields and the leaves of a base file.
const (
	CommitTime = iota
	Seqno
	RecordKey
	PartitionPath
	FileName
	MetaColumns
)

// Table is how a table's rows are keyed and stored.
type Table struct {
	Schema     *schema.Schema
	Properties *props.Properties
	Keys       *keys.Generator
	// CheckSpelling means that Hudi's releases spell this table's keys in several
	// ways, so another writer's files may not agree with Keys.
	CheckSpelling bool

	Parquet   *encode.Schema
	KeyLeaves []*encode.Leaf
	Ordering  []OrderingField
	// KeyCopy is the leaf that holds the same bytes as the record key, or nil.
	KeyCopy *encode.Leaf
	// OldLeaves has, for each of Parquet's leaves, the one to look for in an old
	// file. They differ only while columns are renamed.
	OldLeaves  []*encode.Leaf
	conversion *Conversion

	// Rule reads the table's logs, and LogSchema writes their rows.
	Rule      *fold.Rule
	LogSchema func() (*logfile.RowSchema, error)
}

// OrderingField is a column that decides which row of a key wins.
type OrderingField struct {
	Leaf *encode.Leaf
	Kind ordering.Kind
}

// Sizes shape the files that a write makes.
type Sizes struct {
	Encoding encode.Options
	// FileBytes is the size up to which inserts fill a file.
	FileBytes int64
	// RowGroupBytes is the decoded size up to which inserts fill a row group.
	RowGroupBytes int64
}

// SmallFileBytes is the size below which a file has room worth a rewrite.
func (s Sizes) SmallFileBytes() int64 { return s.FileBytes * 3 / 4 }

// New checks that base files can hold the schema, and finds the key and ordering
// fields in them.
func New(p *props.Properties, s *schema.Schema, generator *keys.Generator) (*Table, error) {
	parquet, err := encode.NewSchema(s.WithIDs())
	if err != nil {
		return nil, err
	}
	t := &Table{Schema: s, Properties: p, Keys: generator, CheckSpelling: generator.NeedsSample(), Parquet: parquet}
	t.OldLeaves = parquet.Leaves
	t.Rule = fold.NewRule(p, s)
	t.LogSchema = sync.OnceValues(func() (*logfile.RowSchema, error) { return t.Rule.SchemaOf(s) })
	for _, path := range p.KeyFields {
		leaf, _, err := t.find(path)
		if err != nil {
			return nil, err
		}
		t.KeyLeaves = append(t.KeyLeaves, leaf)
	}
	for _, path := range p.OrderingFields {
		leaf, field, err := t.find(path)
		if err != nil {
			return nil, err
		}
		t.Ordering = append(t.Ordering, OrderingField{leaf, ordering.KindOf(field.Type)})
	}

	// The record key is nullable, and only a nullable column has the same pages.
	_, bare := generator.BareKeyColumn()
	if bare && s.WithMeta().Field(t.KeyLeaves[0].Field).Nullable {
		t.KeyCopy = t.KeyLeaves[0]
	}
	return t, nil
}

func (t *Table) find(path string) (*encode.Leaf, arrow.Field, error) {
	field, err := schema.Find(t.Schema.WithMeta(), path)
	leaf := t.Parquet.Find(strings.Split(path, ".")...)
	if err != nil || leaf == nil {
		return nil, field, fmt.Errorf("the table has no plain column %q to key or order by", path)
	}
	return leaf, field, nil
}

// RecordKeyLeaf is the meta column of the record keys.
func (t *Table) RecordKeyLeaf() *encode.Leaf { return t.Parquet.Leaves[RecordKey] }

// Scoped reports whether a key is looked up in its own partition alone.
func (t *Table) Scoped() bool { return !t.Properties.GlobalKeys || t.Keys.PartitionInKey() }

// FieldsOf returns the top-level fields of a base file that hold the leaves.
func (t *Table) FieldsOf(leaves []*encode.Leaf) *arrow.Schema {
	indices := make([]int, len(leaves))
	for i, leaf := range leaves {
		indices[i] = leaf.Field
	}
	slices.Sort(indices)
	var fields []arrow.Field
	for _, i := range slices.Compact(indices) {
		fields = append(fields, t.Schema.WithMeta().Field(i))
	}
	return arrow.NewSchema(fields, nil)
}

// ReadKeys fills keys with rows [lo, hi) of a column of record keys.
func (t *Table) ReadKeys(keys *encode.Vector, column encode.Reader, lo, hi int) error {
	keys.Reset(t.RecordKeyLeaf())
	if err := column.AppendRows(keys, lo, hi); err != nil {
		return err
	}
	if keys.Len() != hi-lo {
		return errors.New("a row has no record key: the file was written without Hudi's meta columns")
	}
	return nil
}

// SourceOf returns a leaf of rows whose batches have the given schema.
func SourceOf(rows *encode.Selection, s *arrow.Schema, leaf *encode.Leaf) encode.Source {
	return rows.Column(leaf, s.FieldIndices(leaf.Path[0])[0])
}

// TopLevel returns the first name of each dotted path.
func TopLevel(paths []string) []string {
	names := make([]string, len(paths))
	for i, path := range paths {
		names[i], _, _ = strings.Cut(path, ".")
	}
	return names
}
