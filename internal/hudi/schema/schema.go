// Package schema maps between a table's Avro schema and its Arrow schema, and
// evolves both.
//
// A table's columns have canonical Arrow types: bool, int32, int64, float32,
// float64, decimal128, date32, timestamp[us] (in UTC or without a zone), string,
// binary, struct, list (of "element") and map (with string keys).
package schema

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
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
	avro           string
	data, withMeta *arrow.Schema
	unwritable     error
}

// FromArrow returns the schema of a new table for such input. Every column is
// nullable at every level, map keys aside.
func FromArrow(tableName string, s *arrow.Schema) (*Schema, error) {
	fields, err := canonicalColumns(s)
	if err != nil {
		return nil, err
	}
	name := sanitize(tableName)
	return fromTree(newRecord(name+"_record", "hoodie."+name, fields))
}

func fromTree(root object) (*Schema, error) {
	text, err := json.Marshal(root)
	if err != nil {
		return nil, err
	}
	return FromAvro(string(text))
}

func newSchema(avro string, fields []arrow.Field, unwritable error) *Schema {
	all := make([]arrow.Field, 0, len(metaNames)+len(fields))
	for _, name := range metaNames {
		all = append(all, arrow.Field{Name: name, Type: arrow.BinaryTypes.String, Nullable: true})
	}
	return &Schema{avro, arrow.NewSchema(fields, nil), arrow.NewSchema(append(all, fields...), nil), unwritable}
}

// Arrow returns the columns in their canonical types.
func (s *Schema) Arrow() *arrow.Schema { return s.data }

// WithMeta returns the columns of a base file: the five meta columns, then Arrow's.
func (s *Schema) WithMeta() *arrow.Schema { return s.withMeta }

// Avro returns the JSON that commits carry.
func (s *Schema) Avro() string { return s.avro }

// Writable refuses a schema with an Avro type that we read but would store in
// another form than it promises, such as timestamp-millis.
func (s *Schema) Writable() error { return s.unwritable }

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
	return arrow.NewSchema(slices.DeleteFunc(s.Fields(), func(f arrow.Field) bool { return !keep[f.Name] }), nil), nil
}

// Find returns the column or struct field at a dotted path.
func Find(s *arrow.Schema, path string) (arrow.Field, error) {
	names := strings.Split(path, ".")
	var field arrow.Field
	at := s.FieldIndices(names[0])
	found := len(at) > 0
	if found {
		field = s.Field(at[0])
	}
	for _, name := range names[1:] {
		parent, ok := field.Type.(*arrow.StructType)
		if found = found && ok; found {
			field, found = parent.FieldByName(name)
		}
	}
	if !found {
		return arrow.Field{}, fmt.Errorf("there is no column %q", path)
	}
	return field, nil
}

// limits counts the fields of one schema as a walk meets them.
type limits struct{ fields int }

func (l *limits) enter(path string, depth int) error {
	if l.fields++; l.fields > MaxFields {
		return fmt.Errorf("the schema has more than %d fields", MaxFields)
	}
	if depth > MaxDepth {
		return fmt.Errorf("column %q is nested more than %d deep", path, MaxDepth)
	}
	return nil
}

func join(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}
