package layout

import (
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/hudi/ordering"
	"github.com/weirlake/weir/internal/hudi/schema"
)

// KeepColumn is the input column that lists, for each row, the columns whose
// stored values stay. In held rows, the masks have this name.
const KeepColumn = "_weir_keep"

// Absent is the place of a column that held rows lack.
const Absent = -1

// Rows is the form in which one call holds its rows: some of the fields of a base
// file, and then a mask if a row can keep stored values.
type Rows struct {
	Table  *Table
	Schema *arrow.Schema
	// ColumnOf has the place in Schema of each field of a base file, or Absent.
	ColumnOf []int
	// MaskColumn is the place of the masks, which is last, or Absent.
	MaskColumn int
}

// Rows returns the form of rows that have the record key and the fields that has
// accepts. A key column that equals the record key is held only once.
func (t *Table) Rows(has func(name string) bool, masked bool) *Rows {
	r := &Rows{Table: t, MaskColumn: Absent}
	var fields []arrow.Field
	bareKey, bare := t.Keys.BareKeyColumn()
	for i, f := range t.Schema.WithMeta().Fields() {
		held := has(f.Name) || (i == RecordKey && !bare)
		if !held {
			r.ColumnOf = append(r.ColumnOf, Absent)
			continue
		}
		f.Nullable = f.Nullable || masked
		r.ColumnOf = append(r.ColumnOf, len(fields))
		fields = append(fields, f)
	}
	if r.ColumnOf[RecordKey] == Absent {
		r.ColumnOf[RecordKey] = slices.IndexFunc(fields, func(f arrow.Field) bool { return f.Name == bareKey })
	}
	if masked {
		r.MaskColumn = len(fields)
		fields = append(fields, arrow.Field{Name: KeepColumn, Type: arrow.BinaryTypes.Binary})
	}
	r.Schema = arrow.NewSchema(fields, nil)
	return r
}

// Masked reports whether a row can keep stored values.
func (r *Rows) Masked() bool { return r.MaskColumn != Absent }

// ErrRequired means that a new row keeps a column that cannot be null.
var ErrRequired = errors.New("the column is required, and the row has no value for it, stored or new")

// RequiredColumn is a column that cannot be null, and its place in held rows.
type RequiredColumn struct {
	Name   string
	Column int // or Absent
}

// Required lists the table's columns that cannot be null.
func (r *Rows) Required() (required []RequiredColumn) {
	for i, f := range r.Table.Schema.WithMeta().Fields() {
		if !f.Nullable {
			required = append(required, RequiredColumn{f.Name, r.ColumnOf[i]})
		}
	}
	return required
}

// Assemble takes the columns from a batch by name. Those that the batch lacks are
// the record key, the masks, or else null. The caller releases the result.
func (r *Rows) Assemble(
	mem arrowmemory.Allocator, batch arrow.RecordBatch, keys arrow.Array, m Masks,
) arrow.RecordBatch {
	columns := make([]arrow.Array, r.Schema.NumFields())
	for i, f := range r.Schema.Fields() {
		found := batch.Schema().FieldIndices(f.Name)
		switch {
		case i == r.MaskColumn:
			columns[i] = m.array(mem)
			defer columns[i].Release()
		case len(found) > 0:
			columns[i] = batch.Column(found[0])
		case f.Name == schema.RecordKey:
			columns[i] = keys
		default:
			columns[i] = array.MakeArrayOfNull(mem, f.Type, int(batch.NumRows()))
			defer columns[i].Release()
		}
	}
	return array.NewRecordBatch(r.Schema, columns, batch.NumRows())
}

// Source returns a leaf of some held rows, or nil if they lack it.
func (r *Rows) Source(rows *encode.Selection, leaf *encode.Leaf) encode.Source {
	column := r.ColumnOf[leaf.Field]
	if column == Absent {
		return nil
	}
	return rows.Column(leaf, column)
}

// Meta is the meta columns of the rows that a write adds to a file.
type Meta struct {
	Instant, Partition, FileName string
	Seqno                        encode.Counter
}

// Columns returns the new values of each leaf of a base file.
func (r *Rows) Columns(rows *encode.Selection, meta Meta) []encode.Column {
	t := r.Table
	columns := make([]encode.Column, len(t.Parquet.Leaves))
	for i, leaf := range t.Parquet.Leaves {
		col := encode.Column{New: r.Source(rows, leaf), Stable: slices.Contains(t.KeyLeaves, leaf)}
		switch {
		case i == RecordKey:
			col.Stable, col.Unique = true, true
		case leaf == t.KeyCopy:
			col.SameAs = RecordKey
		case col.New != nil: // the rows bring it
		case i == CommitTime:
			col.New = encode.Constant(meta.Instant)
		case i == Seqno:
			col.New, col.Unique = meta.Seqno, true
		case i == PartitionPath:
			col.New, col.Everywhere = encode.Constant(meta.Partition), true
		case i == FileName:
			col.New, col.Everywhere = encode.Constant(meta.FileName), true
		default: // stored rows keep their values, and new ones are null
			col.New, col.Stable = encode.Nulls{}, true
		}
		columns[i] = col
	}
	return columns
}

// Masks has a mask for each row of a batch, with a bit for each held column.
type Masks struct {
	bits   []byte
	stride int
}

// NewMasks returns masks that keep nothing.
func (r *Rows) NewMasks(rows int) Masks {
	stride := ordering.MaskBytes(r.MaskColumn)
	return Masks{make([]byte, rows*stride), stride}
}

// Of returns a row's mask.
func (m Masks) Of(row int) ordering.Mask { return m.bits[row*m.stride:][:m.stride] }

func (m Masks) array(mem arrowmemory.Allocator) arrow.Array {
	b := array.NewBinaryBuilder(mem, arrow.BinaryTypes.Binary)
	defer b.Release()
	for mask := range slices.Chunk(m.bits, m.stride) {
		b.Append(mask)
	}
	return b.NewArray()
}

// MaskOf returns the mask of a held row.
func (r *Rows) MaskOf(batch arrow.RecordBatch, row int) ordering.Mask {
	return batch.Column(r.MaskColumn).(*array.Binary).Value(row)
}
