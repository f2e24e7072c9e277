// Package schema maps between a table's Avro schema and its Arrow schema, and
// changes both.
//
// A table's columns have canonical Arrow types: bool, int32, int64, float32,
// float64, decimal128, date32, timestamp[us] (in UTC or without a zone), string,
// binary, struct, list (of "element") and map (with string keys).
//
// Every change is worked out on a tree of fields (field.go), and then applied to
// the Avro JSON (toavro.go). What Avro has no place for, such as field ids and
// original names, is kept in one attribute of that JSON (notes.go).
package schema

import (
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/names"
)

// Hudi's own columns. All but IsDeleted are meta columns, which lead every base file.
const (
	CommitTime    = "_hoodie_commit_time"
	CommitSeqno   = "_hoodie_commit_seqno"
	RecordKey     = "_hoodie_record_key"
	PartitionPath = "_hoodie_partition_path"
	FileName      = "_hoodie_file_name"
	IsDeleted     = "_hoodie_is_deleted"
)

// Limits of a schema.
const (
	// MaxDepth counts a column and the structs, lists and maps around it.
	MaxDepth = 32
	// MaxFields counts columns, struct fields, list elements and map values.
	MaxFields = 20_000
)

var metaNames = []string{CommitTime, CommitSeqno, RecordKey, PartitionPath, FileName}

// Schema is a table's columns, without the meta columns. It is immutable.
type Schema struct {
	root *field
	// lastID is the greatest field id that the table has ever used.
	lastID     int
	avro       string
	unwritable error

	data, withMeta, withIDs *arrow.Schema
	index                   func() *names.Index
}

// FromArrow returns the schema of a new table for such input. Every column is
// nullable at every level, map keys aside.
func FromArrow(tableName string, input *arrow.Schema) (*Schema, error) {
	root, err := rootFor(input, storedNames(names.Columns(nil), input, []string{IsDeleted}))
	if err != nil {
		return nil, err
	}
	name := sanitize(tableName)
	return newSchema(newRecord(name+"_record", "hoodie."+name, root.children), root, len(metaNames), nil)
}

// newSchema numbers the fields that have no id yet. The Avro record describes root.
func newSchema(record object, root *field, lastID int, unwritable error) (*Schema, error) {
	s := &Schema{lastID: lastID, unwritable: unwritable}
	s.root = root.numbered(&s.lastID)
	avro, err := s.marshal(record)
	if err != nil {
		return nil, err
	}
	s.avro = avro

	var meta []*field
	for i, name := range metaNames {
		meta = append(meta, &field{name: name, header: name, flat: arrow.BinaryTypes.String, nullable: true, id: i + 1})
	}
	all := slices.Concat(meta, s.root.children)
	s.data = s.root.table()
	s.withMeta = arrow.NewSchema(arrowFields(all, nameMarks), nil)
	s.withIDs = arrow.NewSchema(arrowFields(all, idMarks), nil)
	s.index = sync.OnceValue(func() *names.Index { return names.Columns(s.data) })
	return s, nil
}

// Arrow returns the columns in their canonical types, with the metadata that
// package names reads.
func (s *Schema) Arrow() *arrow.Schema { return s.data }

// WithMeta returns the columns of a base file: the five meta columns, then Arrow's.
func (s *Schema) WithMeta() *arrow.Schema { return s.withMeta }

// WithIDs is WithMeta with FieldIDKey as the only metadata, on every field at every depth.
//
// The meta columns have the ids 1 to 5. A field keeps its id when it is renamed,
// and when it widens in a way that old files can be read in: to int64, to float64
// from float32, or to more precision. Any other new type takes a new id.
func (s *Schema) WithIDs() *arrow.Schema { return s.withIDs }

// LastID is the greatest field id that the table has used, dropped fields included.
func (s *Schema) LastID() int { return s.lastID }

// Names finds the columns by the names in input, flags and settings.
func (s *Schema) Names() *names.Index { return s.index() }

// Avro returns the JSON that commits carry.
func (s *Schema) Avro() string { return s.avro }

// Writable refuses a schema with an Avro type that we read but would store in
// another form than it promises, such as timestamp-millis.
func (s *Schema) Writable() error { return s.unwritable }

// SameColumns reports whether a base file of one schema is one of the other too.
func (s *Schema) SameColumns(other *Schema) bool { return s.root.sameColumns(other.root, true) }

// ReadsFilesOf reports whether every engine can read the files of an earlier
// schema under this one. If not, the commit that brings it must rewrite them.
func (s *Schema) ReadsFilesOf(earlier *Schema) bool { return s.root.extends(earlier.root) }

// Project returns the top-level fields that hold the dotted paths, in the order of s.
func Project(s *arrow.Schema, paths []string) (*arrow.Schema, error) {
	keep := map[string]bool{}
	for _, path := range paths {
		if _, err := Find(s, path); err != nil {
			return nil, err
		}
		top, _, _ := strings.Cut(path, ".")
		keep[top] = true
	}
	kept := slices.DeleteFunc(s.Fields(), func(f arrow.Field) bool { return !keep[f.Name] })
	return arrow.NewSchema(kept, nil), nil
}

// Find returns the column or struct field at a dotted path of stored names.
func Find(s *arrow.Schema, path string) (arrow.Field, error) {
	steps := strings.Split(path, ".")
	columns, _ := s.FieldsByName(steps[0])
	if len(columns) == 0 {
		return arrow.Field{}, noColumn(path)
	}
	found := columns[0]
	for _, name := range steps[1:] {
		parent, ok := found.Type.(*arrow.StructType)
		if ok {
			found, ok = parent.FieldByName(name)
		}
		if !ok {
			return arrow.Field{}, noColumn(path)
		}
	}
	return found, nil
}

func noColumn(path string) error { return errs.BadInput("there is no column %q", path) }

// limits counts the fields of one schema as a walk meets them.
type limits struct{ fields int }

func (l *limits) enter(path string, depth int) error {
	l.fields++
	if l.fields > MaxFields {
		return errs.BadInput("the schema has more than %d fields", MaxFields)
	}
	if depth > MaxDepth {
		return errs.BadInput("column %q is nested more than %d deep", path, MaxDepth)
	}
	return nil
}

func join(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}
