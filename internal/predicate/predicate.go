// Package predicate binds a filter to a table's columns. It then tells which rows
// match, and from statistics which partitions, row groups and pages cannot.
package predicate

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/internal/names"
	"github.com/weirlake/weir/where"
)

// Predicate is a filter whose values have the types of their columns. It is immutable.
type Predicate struct {
	root    node
	columns []Column
}

// Column is a column that a predicate tests.
type Column struct {
	// Path is dotted, and of stored names.
	Path string
	Type arrow.DataType
	// Root is the top-level column that holds it.
	Root arrow.Field
}

// Summary is what statistics say of a column in some rows. The zero value says nothing.
type Summary struct {
	// Min and Max enclose the values other than NaN, or are nil. They are an int64 for
	// integers, bools, dates and timestamps, a float64, a string for strings and binary
	// values, or a decimal128.Num.
	Min, Max any
	NoNulls  bool
	AllNull  bool
}

// Between summarises a column that has no null, and values from least to greatest.
// They are read as a filter's are. If that fails, the summary says nothing.
func Between(least, greatest any, t arrow.DataType) Summary {
	low, _, lowErr := convert(least, t)
	high, _, highErr := convert(greatest, t)
	if lowErr != nil || highErr != nil {
		return Summary{}
	}
	return Summary{Min: low, Max: high, NoNulls: true}
}

// node is a part of a predicate. Each NOT has been moved down into the tests, so a
// node need only tell true from not true, and "unknown" needs no value of its own.
type node interface {
	matches(b arrow.RecordBatch) ([]bool, error)
	mayMatch(summaries []Summary) bool
}

// Bind checks a filter against the columns of a table. Its errors match errs.ErrBadInput.
func Bind(filter *where.Filter, columns *arrow.Schema) (*Predicate, error) {
	b := &binder{schema: columns, index: names.Columns(columns)}
	root, err := b.bind(filter, false)
	if err != nil {
		return nil, errs.BadInput("filter: %w", err)
	}
	return &Predicate{root: root, columns: b.columns}, nil
}

// Columns returns the columns that the predicate tests, each once.
func (p *Predicate) Columns() []Column { return p.columns }

// Matches tells for each row whether the predicate is true. The batch has the
// predicate's columns, in the table's types.
func (p *Predicate) Matches(b arrow.RecordBatch) ([]bool, error) { return p.root.matches(b) }

// MayMatch is false if no row can match, given a summary for each of Columns.
func (p *Predicate) MayMatch(summaries []Summary) bool { return p.root.mayMatch(summaries) }

type binder struct {
	schema  *arrow.Schema
	index   *names.Index
	columns []Column
}

func (b *binder) bind(f *where.Filter, negated bool) (node, error) {
	switch {
	case f == nil:
		return nil, errors.New("it is nil, or has a nil part")
	case f.Op == where.OpNot && len(f.Operands) == 1:
		return b.bind(f.Operands[0], !negated)
	case f.Op == where.OpAnd && len(f.Operands) == 0:
		return nil, errors.New("an And has no filters, and would keep every row")
	case f.Op == where.OpAnd || f.Op == where.OpOr:
		return b.bindJunction(f, negated)
	case f.Op == where.OpIn || f.Op == where.OpIsNull:
		return b.bindTest(f, negated)
	case f.Op >= where.OpLt && f.Op <= where.OpGe && len(f.Values) == 1:
		return b.bindTest(f, negated)
	}
	return nil, errors.New("it was not made by a function of package where")
}

// bindJunction follows De Morgan's laws, which hold with unknowns too.
func (b *binder) bindJunction(f *where.Filter, negated bool) (node, error) {
	j := junction{needsAll: (f.Op == where.OpAnd) != negated}
	for _, operand := range f.Operands {
		bound, err := b.bind(operand, negated)
		if err != nil {
			return nil, err
		}
		j.operands = append(j.operands, bound)
	}
	return j, nil
}

func (b *binder) bindTest(f *where.Filter, negated bool) (node, error) {
	path, found := b.index.Path(f.Column)
	if !found {
		return nil, fmt.Errorf("the table has no column %q", f.Column)
	}
	field, err := schema.Find(b.schema, path)
	if err != nil {
		return nil, err
	}
	position := slices.IndexFunc(b.columns, func(c Column) bool { return c.Path == path })
	if position < 0 {
		position = len(b.columns)
		name, _, _ := strings.Cut(path, ".")
		root := b.schema.Field(b.schema.FieldIndices(name)[0])
		b.columns = append(b.columns, Column{Path: path, Type: field.Type, Root: root})
	}
	subject := tested{path: path, position: position, negated: negated}
	if f.Op == where.OpIsNull {
		return nullTest{subject}, nil
	}
	if names.TypeOf(field).ID() == arrow.NULL {
		return never, nil // the column has had no value yet, and so has no type to check
	}
	test, err := newValueTest(subject, field.Type, f)
	if err != nil {
		return nil, fmt.Errorf("column %q: %w", f.Column, err)
	}
	return test, nil
}

// junction is an AND or an OR.
type junction struct {
	needsAll bool
	operands []node
}

// An OR of nothing is never true, and an AND of nothing always.
var (
	never  node = junction{}
	always node = junction{needsAll: true}
)

func (j junction) matches(b arrow.RecordBatch) ([]bool, error) {
	result := slices.Repeat([]bool{j.needsAll}, int(b.NumRows()))
	for _, operand := range j.operands {
		rows, err := operand.matches(b)
		if err != nil {
			return nil, err
		}
		for row, match := range rows {
			if match != j.needsAll {
				result[row] = match
			}
		}
	}
	return result, nil
}

func (j junction) mayMatch(summaries []Summary) bool {
	for _, operand := range j.operands {
		if operand.mayMatch(summaries) != j.needsAll {
			return !j.needsAll
		}
	}
	return j.needsAll
}
