package prepare

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/hudi/keys"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/write/internal/layout"
)

// These input columns steer a write, and need not be the table's.
var (
	deleteFlag = arrow.Field{Name: schema.IsDeleted, Type: arrow.FixedWidthTypes.Boolean, Nullable: true}
	keepList   = arrow.Field{Name: layout.KeepColumn, Type: arrow.ListOfField(keptName), Nullable: true}
	keptName   = arrow.Field{Name: "element", Type: arrow.BinaryTypes.String, Nullable: true}
)

// stream is one reader of the input, and how its batches are read.
type stream struct {
	reader           array.RecordReader
	number, siblings int
	table            *layout.Table
	rows             *layout.Rows
	traits           Traits
	partial          bool
	onlyAlive        bool
	partition        string // with traits.KeepsMeta

	// columns are those that are read from the stream, in the table's types.
	columns   *arrow.Schema
	conformer *arrowutil.Conformer
	// ordered means that the rows bring their ordering values.
	ordered bool
	masker  *masker // nil if no row can keep values
}

// openStreams chooses the form of the held rows, and refuses a stream that cannot fill it.
func (r *Request) openStreams() (*layout.Rows, []*stream, error) {
	rows := r.rowLayout()
	readers := slices.Concat(r.Streams, r.Alive)
	streams := make([]*stream, len(readers))
	for i, reader := range readers {
		s := &stream{
			reader: reader, number: i, siblings: len(readers),
			table: r.Table, rows: rows, traits: r.Traits, partial: r.Partial, partition: r.Partition,
		}
		if i >= len(r.Streams) {
			s.traits, s.onlyAlive = Traits{LooksUp: true}, true
		}
		if err := s.chooseColumns(reader.Schema()); err != nil {
			return nil, nil, s.blame(err)
		}
		if rows.Masked() && s.traits.StoresRows {
			s.masker = newMasker(rows, s.partial, s.columns.HasField(layout.KeepColumn))
		}
		streams[i] = s
	}
	return rows, streams, nil
}

// rowLayout leaves out the columns that every row keeps. A row that can move to
// another partition needs them all, since it takes its stored values along.
func (r *Request) rowLayout() *layout.Rows {
	table := r.Table.Schema.Arrow()
	masked := r.Traits.updates() && (r.Partial || r.anyStreamHas(layout.KeepColumn) || r.anyStreamLacksData())
	partitionColumns := layout.TopLevel(r.Table.Keys.PartitionColumns())
	canMove := !r.Table.Scoped() && slices.ContainsFunc(partitionColumns, r.anyStreamHas)
	held := func(name string) bool {
		if !table.HasField(name) { // a meta column
			return r.Traits.KeepsMeta && r.anyStreamHas(name)
		}
		return !masked || canMove || r.anyStreamHas(name) || !keepsLacking(name, r.Partial)
	}
	return r.Table.Rows(held, masked)
}

// keepsLacking reports whether a row that lacks a column keeps the stored value.
// Most inputs lack the delete flag, and are complete without it.
func keepsLacking(column string, partial bool) bool { return partial || column != schema.IsDeleted }

func (r *Request) anyStreamHas(column string) bool {
	return slices.ContainsFunc(r.Streams, func(s array.RecordReader) bool { return s.Schema().HasField(column) })
}

func (r *Request) anyStreamLacksData() bool {
	for _, f := range r.Table.Schema.Arrow().Fields() {
		for _, s := range r.Streams {
			if !s.Schema().HasField(f.Name) && keepsLacking(f.Name, false) {
				return true
			}
		}
	}
	return false
}

// chooseColumns sets the columns to read from a stream with the given schema.
func (s *stream) chooseColumns(input *arrow.Schema) (err error) {
	if err := s.checkDerived(input); err != nil {
		return err
	}
	table, needed := s.table.Schema.Arrow(), s.neededColumns(input)
	var fields []arrow.Field
	for _, f := range s.rows.Schema.Fields() {
		isData := table.HasField(f.Name) || s.traits.KeepsMeta
		// A row that replaces another may lack any column, and a new row those that can be null.
		mustRead := input.HasField(f.Name) || !f.Nullable
		if slices.Contains(needed, f.Name) || (s.traits.StoresRows && isData && mustRead) {
			// A delete by key alone has a null even in a required ordering field.
			orders := slices.Contains(s.table.Properties.OrderingFields, f.Name)
			f.Nullable = f.Nullable || (orders && s.traits.updates())
			fields = append(fields, f)
		}
	}
	for _, name := range needed {
		if !s.rows.Schema.HasField(name) { // the conformer then names it as missing
			found, _ := table.FieldsByName(name)
			fields = append(fields, found...)
		}
	}
	if s.traits.StoresRows && input.HasField(deleteFlag.Name) && !table.HasField(deleteFlag.Name) {
		fields = append(fields, deleteFlag)
	}
	if s.traits.updates() && input.HasField(keepList.Name) && !table.HasField(keepList.Name) {
		fields = append(fields, keepList)
	}
	s.columns = arrow.NewSchema(fields, nil)
	s.conformer, err = arrowutil.NewConformer(input, s.columns, s.conformOptions())
	return err
}

func (s *stream) conformOptions() arrowutil.ConformOptions {
	return arrowutil.ConformOptions{
		IgnoreExtra: !s.traits.StoresRows,
		Stored:      s.traits.KeepsMeta,
		Exact:       s.table.Properties.KeyFields,
	}
}

// neededColumns returns the columns that place and order a row, and sets ordered.
func (s *stream) neededColumns(input *arrow.Schema) []string {
	needed := layout.TopLevel(s.table.Properties.KeyColumns())
	if s.table.Scoped() {
		needed = append(needed, layout.TopLevel(s.table.Keys.PartitionColumns())...)
	}
	// A delete is ordered if it brings an ordering field beyond those.
	ordering := layout.TopLevel(s.table.Properties.OrderingFields)
	bringsOrdering := slices.ContainsFunc(ordering, func(name string) bool {
		return input.HasField(name) && !slices.Contains(needed, name)
	})
	s.ordered = s.traits.StoresRows || (bringsOrdering && !s.onlyAlive)
	if s.ordered {
		needed = append(needed, ordering...)
	}
	return needed
}

// checkDerived refuses to move a row to the partition of a time that it keeps.
func (s *stream) checkDerived(input *arrow.Schema) error {
	if !s.traits.updates() || s.table.Scoped() {
		return nil
	}
	for _, f := range s.table.Schema.Arrow().Fields() {
		derived := keys.DerivedFrom(s.table.Properties, f.Name)
		if !input.HasField(f.Name) && slices.ContainsFunc(derived, input.HasField) {
			return errs.BadInput("the input has a partition column that is derived from %q, "+
				"but not that column: send it, or neither", f.Name)
		}
	}
	return nil
}
