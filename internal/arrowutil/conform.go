package arrowutil

import (
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/names"
)

// ConformOptions loosen the match between input and table. Each applies to
// struct fields as it does to columns.
type ConformOptions struct {
	// FillMissing makes a nullable column that the input lacks all null.
	FillMissing bool
	// IgnoreExtra drops the input's columns that the table lacks.
	IgnoreExtra bool
	// Stored says that the input is an older file of the table. It is widened as
	// Hudi does it (long to double may round; long becomes string), and its text,
	// decimals and time zones are taken as they are.
	Stored bool
	// Exact lists the dotted paths, such as keys, at which a time is refused if it
	// has a part of a microsecond. Elsewhere that part is cut off.
	Exact []string
	// Retype says that the input is stored rows on their way to altered columns.
	// They also convert between kinds of values, such as text and numbers.
	Retype bool
}

// ErrNeedsRetype marks a value that its column holds only with another type.
var ErrNeedsRetype = errors.New("send the table's type, or change the column with the Retype option")

// Conformer turns batches of one schema into batches of a canonical schema.
// Columns must have their stored names. Struct fields are found by the rule of
// package names. It is safe for concurrent use.
type Conformer struct {
	from, to *arrow.Schema
	options  ConformOptions
	fields   []fieldPlan
}

// NewConformer refuses what no value could make right: a missing, unknown or
// repeated column. A column of the wrong type is refused at its first value,
// since many writers give an arbitrary type to a column of nulls.
func NewConformer(from, to *arrow.Schema, o ConformOptions) (*Conformer, error) {
	fields, err := o.planFields("", from.Fields(), to.Fields(), sameNames(from.Fields(), to.Fields()))
	if err != nil {
		return nil, err
	}
	return &Conformer{from, to, o, fields}, nil
}

// Conform converts b, sharing the buffers that need no change. Errors count rows
// from firstRow. The caller releases the result. As in any Arrow array, a slot
// that is null or below a null may hold anything.
func (c *Conformer) Conform(
	mem memory.Allocator, b arrow.RecordBatch, firstRow int64,
) (_ arrow.RecordBatch, err error) {
	if b.Schema() != c.from && !b.Schema().Equal(c.from) {
		c, err = NewConformer(b.Schema(), c.to, c.options)
		if err != nil {
			return nil, fmt.Errorf("the batch at row %d: %w", firstRow, err)
		}
	}
	defer func() {
		// Arrays from outside can have buffers that contradict their lengths.
		if cause := recover(); cause != nil {
			err = errs.BadInput("the batch at row %d is not valid Arrow data: %v", firstRow, cause)
		}
	}()
	columns := make([]arrow.ArrayData, b.NumCols())
	for i, column := range b.Columns() {
		columns[i] = column.Data()
	}
	out := &parts{length: int(b.NumRows())}
	defer out.release()
	row := func(i int) (int64, bool) { return firstRow + int64(i), true }
	if err := convertFields(mem, out, c.fields, columns, 0, row); err != nil {
		return nil, err
	}
	return out.batch(c.to), nil
}

// rowFunc finds the row that shows a slot; there is none below a null. It is
// asked only about bad values, so that good ones never pay for it.
type rowFunc func(slot int) (row int64, visible bool)

// input is an array on its way to a canonical type.
type input struct {
	mem   memory.Allocator
	data  arrow.ArrayData
	path  string
	outer rowFunc
}

func (in input) row(slot int) (int64, bool) {
	if isNull(in.data, slot) {
		return 0, false
	}
	return in.outer(slot)
}

// refuse reports a bad value, unless no row shows it.
func (in input) refuse(slot int, format string, args ...any) error {
	row, visible := in.row(slot)
	if !visible {
		return nil
	}
	return &errs.RowError{Row: row, Column: in.path, Err: fmt.Errorf(format, args...)}
}

func (in input) fail(err error) error { return errs.BadInput("column %q: %w", in.path, err) }

// converter returns an array of the same length, which the caller releases.
type converter func(in input) (arrow.ArrayData, error)

// fieldPlan fills one column, struct field or list element.
type fieldPlan struct {
	path    string
	source  int // names.None if the input lacks it
	to      arrow.Field
	convert converter
}

// sameNames returns, for each field of from, the position in to of the field of that very name.
func sameNames(from, to []arrow.Field) []int {
	positions := make(map[string]int, len(to))
	for i, f := range to {
		positions[f.Name] = i
	}
	targets := make([]int, len(from))
	for i, f := range from {
		target, found := positions[f.Name]
		if !found {
			target = names.None
		}
		targets[i] = target
	}
	return targets
}

// planFields plans each field of to. Field i of from fills field targets[i].
func (o ConformOptions) planFields(prefix string, from, to []arrow.Field, targets []int) ([]fieldPlan, error) {
	plans := make([]fieldPlan, len(to))
	for i, f := range to {
		plans[i] = fieldPlan{path: prefix + f.Name, source: names.None, to: f}
	}
	for source, target := range targets {
		if target == names.None {
			if o.IgnoreExtra {
				continue
			}
			return nil, errs.BadInput("column %q is not in the table", prefix+from[source].Name)
		}
		p := &plans[target]
		if p.source != names.None {
			return nil, errs.BadInput("column %q appears twice", p.path)
		}
		convert, err := o.plan(p.path, from[source].Type, p.to.Type)
		if err != nil {
			return nil, err
		}
		p.source = source
		p.convert = convert
	}
	for _, p := range plans {
		canFill := o.FillMissing && p.to.Nullable
		if p.source == names.None && !canFill {
			return nil, errs.BadInput("column %q is missing from the input", p.path)
		}
	}
	return plans, nil
}

func (o ConformOptions) plan(path string, from, to arrow.DataType) (convert converter, err error) {
	switch from := from.(type) {
	case *arrow.NullType:
		return func(in input) (arrow.ArrayData, error) { return nulls(in.mem, to, in.data.Len()) }, nil
	case arrow.ExtensionType:
		if IsUUID(from) && to.ID() == arrow.STRING {
			return uuidText, nil
		}
		// An extension array has the buffers of its storage.
		return o.plan(path, from.StorageType(), to)
	case *arrow.DictionaryType:
		return o.planDictionary(path, from, to)
	case *arrow.StructType:
		convert, err = o.planStruct(path, from, to)
	case arrow.ListLikeType:
		convert, err = o.planList(path, from, to)
	default:
		convert = o.planValue(path, from, to)
		if convert == nil && (o.Retype || crossesDecimals(from, to)) {
			convert = planThroughText(from, to)
		}
	}
	if convert == nil {
		convert = onlyNulls(from, to)
	}
	return convert, err
}

// onlyNulls converts between types that have no value in common.
func onlyNulls(from, to arrow.DataType) converter {
	wayOut := errors.New("send the table's type, or alter the column")
	if text, ok := from.(arrow.BinaryDataType); ok && text.IsUtf8() && arrow.IsInteger(to.ID()) {
		wayOut = ErrNeedsRetype
	}
	return func(in input) (arrow.ArrayData, error) {
		for slot := range in.data.Len() {
			if isNull(in.data, slot) {
				continue
			}
			err := in.refuse(slot, "the input has type %s, but the table's is %s: %w", from, to, wayOut)
			if err != nil {
				return nil, err
			}
		}
		return nulls(in.mem, to, in.data.Len())
	}
}

// convertFields adds to out the fields made from slots [offset, offset+out.length) of sources.
func convertFields(
	mem memory.Allocator, out *parts, plans []fieldPlan, sources []arrow.ArrayData, offset int, row rowFunc,
) error {
	for _, p := range plans {
		var field arrow.ArrayData
		var err error
		if p.source == names.None {
			field, err = nulls(mem, p.to.Type, out.length)
		} else {
			field, err = p.run(mem, sources[p.source], offset, offset+out.length, row)
		}
		if err != nil {
			return err
		}
		out.children = append(out.children, field)
	}
	return nil
}

// run converts slots [lo,hi) of d.
func (p fieldPlan) run(mem memory.Allocator, d arrow.ArrayData, lo, hi int, row rowFunc) (arrow.ArrayData, error) {
	if lo != 0 || hi != d.Len() {
		d = array.NewSliceData(d, int64(lo), int64(hi))
		defer d.Release()
	}
	out, err := p.convert(input{mem, d, p.path, row})
	if err != nil || p.to.Nullable || out.NullN() == 0 {
		return out, err
	}
	defer out.Release()
	for i := range out.Len() {
		if !isNull(out, i) {
			continue
		}
		if at, visible := row(i); visible {
			return nil, &errs.RowError{Row: at, Column: p.path, Err: errors.New("null in a required column")}
		}
	}
	buffers := append([]*memory.Buffer{nil}, out.Buffers()[1:]...)
	return array.NewData(out.DataType(), out.Len(), buffers, out.Children(), 0, out.Offset()), nil
}
