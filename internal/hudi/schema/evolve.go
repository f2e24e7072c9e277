package schema

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/names"
)

// Rules say how one input may change a table. The zero value adds and widens.
type Rules struct {
	// Fixed are the dotted paths that keep their types: keys, partitioning and ordering.
	Fixed []string
	// Ignored are columns that the input may have or lack with no effect on the
	// table: those that steer a write, and those that Weir computes.
	Ignored []string
	// Retype lets floats and strings turn a column of integers into their kind.
	Retype bool
	// WholeRows refuses input that both lacks a column and brings a new one.
	WholeRows bool
	// Replace gives the table the input's columns, as no stored row stays.
	Replace bool
	// Contents tells what the table's rows hold at a dotted path. It is asked only
	// where the input's type clashes with the table's. Nil means no rows.
	Contents func(path string) (Contents, error)
}

// Contents is what a table's rows hold in one field.
type Contents int

// A field within empty lists holds only nulls too.
const (
	NoRows Contents = iota
	OnlyNulls
	SomeValues
)

// StoredNames returns the name that each of an input's columns has in the table,
// or will have once Evolve has added it.
func (s *Schema) StoredNames(input *arrow.Schema, rules Rules) []string {
	return storedNames(s.index(), input, rules.Ignored)
}

// Evolve returns the schema that also holds such input, whose names may be spelled
// in any way. New columns and struct fields are appended as nullable, and numbers
// widen. It is s itself if nothing changes. A type that clashes with stored values
// is left as it is, for the conversion of the rows to refuse.
func (s *Schema) Evolve(input *arrow.Schema, rules Rules) (*Schema, error) {
	stored := s.StoredNames(input, rules)
	incoming, err := rootFor(input, stored)
	if err != nil {
		return nil, err
	}
	isIgnored := func(f *field) bool { return slices.Contains(rules.Ignored, f.name) }
	columns := slices.DeleteFunc(incoming.children, isIgnored)
	if rules.WholeRows {
		if err := rules.checkRename(s.root, columns); err != nil {
			return nil, err
		}
	}
	root, err := rules.evolveStruct("", s.root, columns)
	if err != nil {
		return nil, err
	}
	return s.changedTo(root)
}

// checkRename refuses what would split one column's values over two columns.
func (r Rules) checkRename(root *field, input []*field) error {
	stored, present := root.positions(), root.asStruct(input).positions()
	unknown := slices.IndexFunc(input, func(f *field) bool {
		_, known := stored[f.name]
		return !known
	})
	lacking := slices.IndexFunc(root.children, func(f *field) bool {
		_, has := present[f.name]
		return !has && !f.untyped && !slices.Contains(r.Ignored, f.name)
	})
	if unknown < 0 || lacking < 0 {
		return nil
	}
	return errs.BadInput("the input lacks the column %q and has an unknown one, %q, which looks like a rename: "+
		"rename or drop the column with Alter (weir alter --rename, --drop) or, to have both, "+
		"send both or use the Partial option (--partial)",
		root.children[lacking].header, input[unknown].given)
}

// evolveStruct takes input fields that have their stored names.
func (r Rules) evolveStruct(path string, stored *field, input []*field) (*field, error) {
	positions := stored.positions()
	evolved := make([]*field, len(input))
	for i, in := range input {
		position, known := positions[in.name]
		if !known {
			evolved[i] = in
			continue
		}
		f, err := r.evolve(join(path, in.name), stored.children[position], in)
		if err != nil {
			return nil, err
		}
		evolved[i] = f.learnHeader(in.given)
	}
	if r.Replace {
		return stored.asStruct(r.withIndispensable(path, stored, evolved)), nil
	}
	children := slices.Clone(stored.children)
	for _, f := range evolved {
		if position, known := positions[f.name]; known {
			children[position] = f
		} else {
			children = append(children, f)
		}
	}
	return stored.asStruct(children), nil
}

// withIndispensable appends the stored fields that fields lacks, but the table cannot lose.
func (r Rules) withIndispensable(path string, stored *field, fields []*field) []*field {
	present := stored.asStruct(fields).positions()
	for _, f := range stored.children {
		_, has := present[f.name]
		if at := join(path, f.name); !has && (holdsAny(at, r.Fixed) || slices.Contains(r.Ignored, at)) {
			fields = append(fields, f)
		}
	}
	return fields
}

// learnHeader records the first header that finds a column whose own is unknown.
// From then on a header with other signs is another column.
func (f *field) learnHeader(given string) *field {
	if !f.headerUnknown || names.IsLegal(given) {
		return f
	}
	learned := *f
	learned.header = given
	learned.headerUnknown = false
	return &learned
}

func (r Rules) evolve(path string, stored, in *field) (*field, error) {
	switch {
	case in.untyped:
		return stored, nil
	case stored.kind == arrow.STRUCT && in.kind == arrow.STRUCT:
		return r.evolveStruct(path, stored, underStoredNames(stored, in.children))
	case stored.flat == nil && stored.kind == in.kind:
		inner, err := r.evolve(join(path, stored.inner().name), stored.inner(), in.inner())
		if err != nil {
			return nil, err
		}
		return stored.withInner(inner), nil
	case holdsAny(path, r.Fixed):
		return stored, nil
	case r.Replace:
		return stored.withTypeOf(in), nil
	}
	if t := commonType(stored.flat, in.flat); t != nil && (!stored.untyped || t.ID() == in.flat.ID()) {
		return stored.withTypeOf(&field{flat: t}), nil
	}
	return r.settleClash(path, stored, in)
}

// underStoredNames names the fields of an input's struct as the table's struct does.
func underStoredNames(stored *field, input []*field) []*field {
	given := make([]string, len(input))
	for i, f := range input {
		given[i] = f.given
	}
	for i, name := range names.Fields(stored.dataType(nameMarks)).Assign(given) {
		input[i].name = name
	}
	return input
}

// settleClash decides between a stored type and one that does not widen it.
func (r Rules) settleClash(path string, stored, in *field) (_ *field, err error) {
	contents := NoRows
	if r.Contents != nil {
		contents, err = r.Contents(path)
		if err != nil {
			return nil, err
		}
	}
	// The type of a table without rows is what its creator asked for.
	if contents == OnlyNulls || contents == NoRows && stored.untyped {
		return stored.withTypeOf(in), nil
	}
	if !r.Retype || stored.flat == nil || in.flat == nil || !arrow.IsInteger(stored.flat.ID()) {
		return stored, nil
	}
	switch in.flat.ID() {
	case arrow.FLOAT32, arrow.FLOAT64:
		// A float32 would round most stored integers.
		return stored.withTypeOf(&field{flat: arrow.PrimitiveTypes.Float64}), nil
	case arrow.STRING:
		return stored.withTypeOf(in), nil
	}
	return stored, nil
}

// commonType returns the type that a flat column needs to take input of its own
// kind of value, or nil if the kinds differ.
func commonType(stored, in arrow.DataType) arrow.DataType {
	switch {
	case stored == nil || in == nil:
		return nil
	case stored.ID() == arrow.DECIMAL128 && in.ID() == arrow.DECIMAL128:
		return commonDecimal(stored.(*arrow.Decimal128Type), in.(*arrow.Decimal128Type))
	case readsAs(stored, in):
		return in
	case readsAs(in, stored), arrow.IsBinaryLike(stored.ID()) && arrow.IsBinaryLike(in.ID()):
		return stored
	case arrow.IsInteger(in.ID()) && (arrow.IsFloating(stored.ID()) || stored.ID() == arrow.DECIMAL128):
		return stored
	}
	return nil
}

// commonDecimal has room for the digits of both on each side of the point. If no
// decimal has, the stored scale stays, and each value must show that it fits.
func commonDecimal(stored, in *arrow.Decimal128Type) arrow.DataType {
	whole := max(stored.Precision-stored.Scale, in.Precision-in.Scale)
	scale := max(stored.Scale, in.Scale)
	if whole+scale > decimal128.MaxPrecision {
		scale = stored.Scale
	}
	return &arrow.Decimal128Type{Precision: min(whole+scale, decimal128.MaxPrecision), Scale: scale}
}

// holdsAny reports whether the field at a path is one of some paths, or has one inside.
func holdsAny(path string, paths []string) bool {
	return slices.ContainsFunc(paths, func(other string) bool { return strings.HasPrefix(other+".", path+".") })
}
