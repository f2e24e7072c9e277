package predicate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/where"
)

// tested is the column of a test, and whether a NOT applies to the test.
type tested struct {
	path     string
	position int // among the predicate's columns
	negated  bool
}

type nullTest struct{ tested }

func (t nullTest) matches(b arrow.RecordBatch) ([]bool, error) {
	column, err := arrowutil.Leaf(b, t.path)
	if err != nil {
		return nil, err
	}
	result := make([]bool, b.NumRows())
	for row := range result {
		result[row] = column.IsNull(row) != t.negated
	}
	return result, nil
}

func (t nullTest) mayMatch(summaries []Summary) bool {
	if t.negated {
		return !summaries[t.position].AllNull
	}
	return !summaries[t.position].NoNulls
}

// valueTest compares a column with values. V is the Go type that Summary names for it.
type valueTest[V comparable] struct {
	tested
	op      where.Op
	values  []V // sorted; just one, unless op is OpIn
	compare func(a, b V) int
}

func newValueTest(subject tested, t arrow.DataType, f *where.Filter) (node, error) {
	op := f.Op
	var values []any
	for _, given := range f.Values {
		value, exact, err := convert(given, t)
		switch {
		case err != nil:
			return nil, err
		case value == nil && (subject.negated || op != where.OpIn):
			return never, nil // it is unknown wherever it is not false
		case value == nil || (!exact && op == where.OpIn):
			continue // no row equals it
		case !exact && (op == where.OpLt || op == where.OpLe):
			op = where.OpLe // x < 1.5 is x <= 1
		case !exact:
			op = where.OpGt
		case op != where.OpIn && isNaN(value):
			return nil, errors.New("nothing is less or greater than NaN")
		}
		values = append(values, value)
	}
	if len(f.Values) == 0 && subject.negated {
		return always, nil // even a null is not in an empty list
	}
	switch t.ID() {
	case arrow.FLOAT32, arrow.FLOAT64:
		return sortedTest(subject, op, values, cmp.Compare[float64]), nil
	case arrow.STRING, arrow.BINARY:
		return sortedTest(subject, op, values, strings.Compare), nil
	case arrow.DECIMAL128:
		return sortedTest(subject, op, values, decimal128.Num.Cmp), nil
	}
	return sortedTest(subject, op, values, cmp.Compare[int64]), nil
}

func sortedTest[V comparable](subject tested, op where.Op, values []any, compare func(a, b V) int) node {
	if op == where.OpIn && len(values) == 0 && !subject.negated {
		return never
	}
	t := &valueTest[V]{tested: subject, op: op, compare: compare}
	for _, value := range values {
		t.values = append(t.values, value.(V))
	}
	slices.SortFunc(t.values, compare)
	return t
}

func isNaN[V comparable](value V) bool {
	same := value
	return value != same
}

// holds reports whether a value passes the test, before any NOT.
func (t *valueTest[V]) holds(value V) bool {
	if t.op == where.OpIn {
		_, found := slices.BinarySearchFunc(t.values, value, t.compare)
		return found
	}
	order := t.compare(value, t.values[0])
	switch t.op {
	case where.OpGt:
		return order > 0
	case where.OpGe:
		return order >= 0
	case where.OpLt:
		return order < 0 && !isNaN(value) // which sorts first
	}
	return order <= 0 && !isNaN(value)
}

func (t *valueTest[V]) matches(b arrow.RecordBatch) ([]bool, error) {
	column, err := arrowutil.Leaf(b, t.path)
	if err != nil {
		return nil, err
	}
	valueOf, ok := accessor(column.Values).(func(int) V)
	if !ok {
		return nil, fmt.Errorf("column %q is a %s, which the filter was not bound to", t.path, column.Values.DataType())
	}
	result := make([]bool, b.NumRows())
	for row := range result {
		result[row] = !column.IsNull(row) && t.holds(valueOf(row)) != t.negated
	}
	return result, nil
}

// accessor returns a function from a row to its value, in the Go type that Summary names.
func accessor(values arrow.Array) any {
	switch a := values.(type) {
	case *array.Boolean:
		return func(row int) int64 { return boolToInt(a.Value(row)) }
	case *array.Int32:
		return func(row int) int64 { return int64(a.Value(row)) }
	case *array.Date32:
		return func(row int) int64 { return int64(a.Value(row)) }
	case *array.Timestamp:
		return func(row int) int64 { return int64(a.Value(row)) }
	case *array.Int64:
		return a.Value
	case *array.Float32:
		return func(row int) float64 { return float64(a.Value(row)) }
	case *array.Float64:
		return a.Value
	case *array.String:
		return a.Value
	case *array.Binary:
		return a.ValueString
	case *array.Decimal128:
		return a.Value
	}
	return nil
}

func (t *valueTest[V]) mayMatch(summaries []Summary) bool {
	summary := summaries[t.position]
	least, hasMin := summary.Min.(V)
	greatest, hasMax := summary.Max.(V)
	switch {
	case summary.AllNull:
		return false
	case !hasMin || !hasMax || isNaN(least) || isNaN(greatest):
		return true
	case t.negated:
		// Bounds leave NaNs out, and a NaN passes most tests that are negated.
		_, isFloat := summary.Min.(float64)
		return isFloat || !t.holdsForAll(least, greatest)
	case t.op == where.OpIn:
		first, _ := slices.BinarySearchFunc(t.values, least, t.compare)
		return isNaN(t.values[0]) || (first < len(t.values) && t.compare(t.values[first], greatest) <= 0)
	}
	return t.holds(least) || t.holds(greatest)
}

func (t *valueTest[V]) holdsForAll(least, greatest V) bool {
	if t.op == where.OpIn && least != greatest {
		return false
	}
	return t.holds(least) && t.holds(greatest)
}
