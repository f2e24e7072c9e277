package write

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/hudi/keys"
	"github.com/weirlake/weir/internal/hudi/schema"
)

// Traits say what a write does with its rows.
type Traits struct {
	// LooksUp matches the rows with the stored ones by key. Without it, every row is new.
	LooksUp bool
	// StoresRows writes the rows to the table. Without it, each row deletes its key.
	StoresRows bool
	// KeepsMeta takes rows that come from the table, and keeps their keys and commit times.
	KeepsMeta bool
}

// updates reports whether a row can replace a stored one.
func (t Traits) updates() bool { return t.LooksUp && t.StoresRows }

// Request is the input of one call.
type Request struct {
	*Layout
	Traits
	Streams []array.RecordReader
	// Partial makes missing columns and nulls keep the stored values.
	Partial bool
	Meter   *Meter

	partition string // of all rows, with KeepsMeta
	// neverSpills is set by Insert, which writes its rows out before they outgrow the budget.
	neverSpills bool
}

// directives are the input columns that steer a write and need not be stored.
var directives = []arrow.Field{
	{Name: schema.IsDeleted, Type: arrow.FixedWidthTypes.Boolean, Nullable: true},
	{Name: KeepColumn, Type: arrow.ListOfField(arrow.Field{Name: "element", Type: arrow.BinaryTypes.String, Nullable: true}), Nullable: true},
}

// preparer turns the segments of one stream into stashed rows and spooled keys.
type preparer struct {
	*Request
	stream  int
	stashed *stashed
	// conformed is the columns that are read from the stream.
	conformed *arrow.Schema
	conformer *arrowutil.Conformer
	ordered   bool
	// Of masked rows: whether the table has columns that are not stashed, and
	// where the partition fields are.
	lacksColumns     bool
	partitionColumns []int
	keptWith         [][]int
}

func (r *Request) preparers() ([]*preparer, *stashed, error) {
	form := r.stashedFor(r.stashes, r.updates() && (r.Partial || r.anyStreamHas(KeepColumn)))
	preparers := make([]*preparer, len(r.Streams))
	for i, stream := range r.Streams {
		p := &preparer{Request: r, stream: i, stashed: form, lacksColumns: slices.Contains(form.columnOf[metaColumns:], absent)}
		if stream.Schema().HasField(KeepColumn) {
			p.keptWith = r.keptWith(form)
		}
		for _, name := range topLevel(r.Keys.PartitionColumns()) {
			p.partitionColumns = append(p.partitionColumns, form.columnOf[r.Schema.WithMeta().FieldIndices(name)[0]])
		}
		if err := p.expect(stream.Schema()); err != nil {
			return nil, nil, r.inStream(err, i)
		}
		preparers[i] = p
	}
	return preparers, form, nil
}

func (r *Request) anyStreamHas(column string) bool {
	return slices.ContainsFunc(r.Streams, func(s array.RecordReader) bool { return s.Schema().HasField(column) })
}

// stashes reports whether prepared rows have a field of a base file. Those of a
// partial update need every column only if they can move to another partition.
func (r *Request) stashes(name string) bool {
	if !r.Schema.Arrow().HasField(name) {
		return r.KeepsMeta && r.anyStreamHas(name)
	}
	return !r.Partial || r.anyStreamHas(name) ||
		!r.withinPartition() && slices.ContainsFunc(topLevel(r.Keys.PartitionColumns()), r.anyStreamHas)
}

func topLevel(paths []string) (names []string) {
	for _, path := range paths {
		name, _, _ := strings.Cut(path, ".")
		names = append(names, name)
	}
	return names
}

// expect chooses the columns to read from a stream, and refuses one that lacks any.
func (p *preparer) expect(input *arrow.Schema) (err error) {
	needed := topLevel(p.properties.KeyFields)
	if p.withinPartition() {
		needed = append(needed, topLevel(p.Keys.PartitionColumns())...)
	}
	// A delete is ordered if it brings an ordering field beyond those.
	ordering := topLevel(p.properties.OrderingFields)
	p.ordered = p.StoresRows || slices.ContainsFunc(ordering, func(name string) bool { return input.HasField(name) && !slices.Contains(needed, name) })
	if p.ordered {
		needed = append(needed, ordering...)
	}

	var fields []arrow.Field
	for _, f := range p.Schema.Arrow().Fields() {
		if p.Partial && !p.withinPartition() && !input.HasField(f.Name) && slices.ContainsFunc(keys.DerivedFrom(p.properties, f.Name), input.HasField) {
			return errs.BadInput("the input has a partition column that is derived from %q, but not that column: send it, or neither", f.Name)
		}
	}
	for _, f := range p.stashed.schema.Fields() {
		optional := !p.StoresRows || p.Partial && !input.HasField(f.Name) || f.Name == schema.IsDeleted && f.Nullable && !input.HasField(f.Name)
		if slices.Contains(needed, f.Name) || !optional && (p.Schema.Arrow().HasField(f.Name) || p.KeepsMeta) {
			fields = append(fields, f)
		}
	}
	for _, name := range needed {
		if !p.stashed.schema.HasField(name) { // the conformer then names it as missing
			found, _ := p.Schema.Arrow().FieldsByName(name)
			fields = append(fields, found...)
		}
	}
	for _, f := range directives {
		steers := p.updates() || p.StoresRows && f.Name == schema.IsDeleted
		if steers && input.HasField(f.Name) && !p.Schema.Arrow().HasField(f.Name) {
			fields = append(fields, f)
		}
	}
	p.conformed = arrow.NewSchema(fields, nil)
	p.conformer, err = arrowutil.NewConformer(input, p.conformed, arrowutil.ConformOptions{IgnoreExtra: !p.StoresRows, Stored: p.KeepsMeta})
	return err
}
