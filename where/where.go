// Package where builds the filters of Table.Scan, DeleteWhere and UpdateWhere.
//
//	where.And(where.Eq("city", "Oslo"), where.Gt("fare", 10))
//
// A filter is made of values, so nothing that a user typed is ever parsed as one.
// A column is a name, or a dotted path into a struct. A value is a Go value of the
// column's kind, as package structs stores it, or text such as "12.50" or
// "2031-01-15". Text for a binary column is hex.
//
// Nulls behave as in SQL: a comparison with one is unknown, so that neither it nor
// its Not keeps the row. A NaN is neither less nor greater than any number.
package where

// Filter is a condition on a row. The functions of this package make one.
type Filter struct {
	Op Op
	// Column and Values belong to a test of one column.
	Column string
	Values []any
	// Operands belong to OpAnd, OpOr and OpNot.
	Operands []*Filter
}

// Op is a kind of filter.
type Op int

// The kinds of filter.
const (
	OpIn Op = iota + 1
	OpLt
	OpLe
	OpGt
	OpGe
	OpIsNull
	OpAnd
	OpOr
	OpNot
)

// Eq keeps the rows whose column equals the value.
func Eq(column string, value any) *Filter { return In(column, value) }

// Ne keeps the rows whose column has another value, and is not null.
func Ne(column string, value any) *Filter { return Not(Eq(column, value)) }

// Lt keeps the rows whose column is less than the value.
func Lt(column string, value any) *Filter { return compare(OpLt, column, value) }

// Le keeps the rows whose column is at most the value.
func Le(column string, value any) *Filter { return compare(OpLe, column, value) }

// Gt keeps the rows whose column is greater than the value.
func Gt(column string, value any) *Filter { return compare(OpGt, column, value) }

// Ge keeps the rows whose column is at least the value.
func Ge(column string, value any) *Filter { return compare(OpGe, column, value) }

func compare(op Op, column string, value any) *Filter {
	return &Filter{Op: op, Column: column, Values: []any{value}}
}

// In keeps the rows whose column equals one of the values. Without values it keeps none.
func In[V any](column string, values ...V) *Filter {
	f := &Filter{Op: OpIn, Column: column, Values: make([]any, len(values))}
	for i, value := range values {
		f.Values[i] = value
	}
	return f
}

// IsNull keeps the rows whose column, or a struct around it, is null.
func IsNull(column string) *Filter { return &Filter{Op: OpIsNull, Column: column} }

// And keeps the rows that all the filters keep. Using one without filters is an
// error, so that a list that came out empty cannot delete a whole table.
func And(filters ...*Filter) *Filter { return &Filter{Op: OpAnd, Operands: filters} }

// Or keeps the rows that any of the filters keeps. Without filters it keeps none.
func Or(filters ...*Filter) *Filter { return &Filter{Op: OpOr, Operands: filters} }

// Not keeps the rows for which the filter is false, and not those for which it is unknown.
func Not(filter *Filter) *Filter { return &Filter{Op: OpNot, Operands: []*Filter{filter}} }
