package write

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/hudi/schema"
)

// absent is the place of a column that prepared rows lack.
const absent = -1

// stashed is the form of one call's prepared rows: some of the fields of a
// base file, and then a mask if a row can keep stored values.
type stashed struct {
	schema *arrow.Schema
	// columnOf is the place of each field of a base file.
	columnOf []int
	mask     int
}

// stashedFor returns the form for rows that have the fields that has names.
func (l *Layout) stashedFor(has func(name string) bool, masked bool) *stashed {
	s := &stashed{mask: absent}
	var fields []arrow.Field
	bareKey, bare := l.Keys.BareKeyColumn()
	for i, f := range l.Schema.WithMeta().Fields() {
		if i == recordKeyColumn && bare && !has(f.Name) || i != recordKeyColumn && !has(f.Name) {
			s.columnOf = append(s.columnOf, absent)
			continue
		}
		f.Nullable = f.Nullable || masked
		s.columnOf, fields = append(s.columnOf, len(fields)), append(fields, f)
	}
	if s.columnOf[recordKeyColumn] == absent {
		s.columnOf[recordKeyColumn] = slices.IndexFunc(fields, func(f arrow.Field) bool { return f.Name == bareKey })
	}
	if masked {
		s.mask, fields = len(fields), append(fields, arrow.Field{Name: KeepColumn, Type: arrow.BinaryTypes.Binary})
	}
	s.schema = arrow.NewSchema(fields, nil)
	return s
}

// assemble takes the columns from a batch by name. Those that it lacks are the
// record key, the mask, or else null.
func (s *stashed) assemble(mem arrowmemory.Allocator, batch arrow.RecordBatch, keys, mask arrow.Array) arrow.RecordBatch {
	columns := make([]arrow.Array, s.schema.NumFields())
	for i, f := range s.schema.Fields() {
		switch found := batch.Schema().FieldIndices(f.Name); {
		case i == s.mask:
			columns[i] = mask
		case len(found) > 0:
			columns[i] = batch.Column(found[0])
		case f.Name == schema.RecordKey:
			columns[i] = keys
		default:
			columns[i] = array.MakeArrayOfNull(mem, f.Type, int(batch.NumRows()))
			defer columns[i].Release()
		}
	}
	return array.NewRecordBatch(s.schema, columns, batch.NumRows())
}

// source returns a leaf of some prepared rows, or nil if they lack it.
func (s *stashed) source(rows *encode.Selection, leaf *encode.Leaf) encode.Source {
	if column := s.columnOf[leaf.Field]; column != absent {
		return rows.Column(leaf, column)
	}
	return nil
}
