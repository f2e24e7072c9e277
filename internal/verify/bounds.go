package verify

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// exactBytes is the longest byte array that Weir never shortens in a bound.
const exactBytes = 64

// bound is a stated minimum or maximum.
type bound struct {
	value []byte
	exact *bool // nil where there is no such flag
}

// Sides of a range: the sign of a true bound's distance from the values.
const lower, upper = -1, 1

func (c chunk) checkBounds(real summary, low, high bound) error {
	if c.column.SortOrder() == schema.SortUNKNOWN {
		return nil
	}
	if err := c.checkBound(real.low, low, lower); err != nil {
		return fmt.Errorf("minimum %w", err)
	}
	if err := c.checkBound(real.high, high, upper); err != nil {
		return fmt.Errorf("maximum %w", err)
	}
	return nil
}

// checkBound names no value in its errors: a wrong bound may be deleted data.
func (c chunk) checkBound(real []byte, b bound, side int) error {
	physical := c.column.PhysicalType()
	switch {
	case c.ours && real == nil && b.value != nil:
		return errors.New("is set, but there is no value")
	case c.ours && real != nil && b.value == nil:
		return errors.New("is missing")
	case real == nil || b.value == nil:
		return nil
	case len(b.value) != len(real) && physical != parquet.Types.ByteArray:
		return errors.New("has the wrong length")
	case nanTest(physical)(b.value):
		if c.ours {
			return errors.New("is NaN")
		}
		return nil // readers ignore it
	}
	switch distance := c.compare(b.value, real); {
	case distance == -side:
		return errors.New("is false: a value lies beyond it")
	case distance != 0 && b.exact != nil && *b.exact:
		return errors.New("is flagged exact, but is no value")
	case !c.ours:
		return nil
	case distance != 0 && (physical != parquet.Types.ByteArray || !shortens(b.value, real)):
		return errors.New("is not tight")
	case isFloat(physical) && floatOf(real) == 0 && math.Signbit(floatOf(b.value)) != (side == lower):
		return errors.New("is a zero of the wrong sign")
	case physical == parquet.Types.ByteArray && side == lower && len(b.value) > exactBytes+utf8.UTFMax:
		return errors.New("is not shortened")
	case c.column.ConvertedType() == schema.ConvertedTypes.UTF8 && utf8.Valid(real) && !utf8.Valid(b.value):
		return errors.New("is not UTF-8")
	}
	return nil
}

// shortens reports whether a bound is a long start of a value, but for its last character.
func shortens(bound, value []byte) bool {
	return len(bound) > exactBytes && bytes.HasPrefix(value, bound[:len(bound)-utf8.UTFMax])
}

func (c chunk) checkColumnIndex() error {
	// Parquet has no true bounds for a page of NaNs.
	allNaN := slices.ContainsFunc(c.pages, func(p summary) bool { return p.low == nil && p.nulls < p.levels })
	at := c.meta.GetColumnIndexLocation()
	switch {
	case at == nil && allNaN:
		return nil
	case at == nil:
		return c.missing("column index")
	case allNaN && c.ours:
		return errors.New("there is a column index, though a page holds only NaN")
	}
	data, err := c.readIndex(at)
	if err != nil {
		return err
	}
	index := metadata.NewColumnIndex(c.column, data, nil, nil)
	if listed := len(index.GetNullPages()); listed != len(c.pages) {
		return fmt.Errorf("the column index lists %d pages of %d", listed, len(c.pages))
	}
	for i := range c.pages {
		if err := c.checkIndexedPage(index, i); err != nil {
			return fmt.Errorf("page %d: the column index's %w", i, err)
		}
	}
	return c.checkBoundaryOrder(index)
}

func (c chunk) checkIndexedPage(index metadata.ColumnIndex, i int) error {
	page := c.pages[i]
	switch onlyNulls := page.nulls == page.levels; {
	case index.GetNullPages()[i] != onlyNulls:
		return errors.New("null flag is false")
	case index.IsSetNullCounts() && index.GetNullCounts()[i] != page.nulls:
		return fmt.Errorf("null count is %d, but there are %d", index.GetNullCounts()[i], page.nulls)
	case c.ours && !index.IsSetNullCounts():
		return errors.New("null count is missing")
	case onlyNulls && c.ours && len(index.GetMinValues()[i])+len(index.GetMaxValues()[i]) > 0:
		return errors.New("bounds are set, but there is no value")
	case onlyNulls:
		return nil
	}
	return c.checkBounds(page, bound{value: index.GetMinValues()[i]}, bound{value: index.GetMaxValues()[i]})
}

// checkBoundaryOrder matters because readers search ordered bounds by halves.
func (c chunk) checkBoundaryOrder(index metadata.ColumnIndex) error {
	wrongWay := map[metadata.BoundaryOrder]int{metadata.Ascending: -1, metadata.Descending: 1}[index.GetBoundaryOrder()]
	lows, highs := index.GetMinValues(), index.GetMaxValues()
	previous := -1
	for i, onlyNulls := range index.GetNullPages() {
		if onlyNulls || wrongWay == 0 {
			continue
		}
		breaksOrder := func(bounds [][]byte) bool { return c.compare(bounds[i], bounds[previous]) == wrongWay }
		if previous >= 0 && (breaksOrder(lows) || breaksOrder(highs)) {
			return fmt.Errorf("the column index claims an order that page %d breaks", i)
		}
		previous = i
	}
	return nil
}
