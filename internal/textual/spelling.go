package textual

import (
	"cmp"
	"fmt"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
)

// Marks are the decimal marks that the columns of one file prove.
type Marks struct{ point, comma bool }

// Learn looks at a column whose numbers may have only one reading.
func (m *Marks) Learn(column *Survey) {
	if column.kinds&(sawText|sawID) != 0 {
		return
	}
	m.point = m.point || column.comma.impossible && !column.point.impossible && column.point.hasMark
	m.comma = m.comma || column.point.impossible && !column.comma.impossible && column.comma.hasMark
}

// Spelling is how one file writes the numbers and dates of one column.
type Spelling struct {
	Style Style
	// Values is the column's survey, read in that style. Those of several files can
	// be merged, although the files may come from different countries.
	Values Survey

	unclearNumber, unclearDate *Example
}

// Spelling completes a style with what the column's values show, or else the
// file's other columns. inferred says that nothing vouches for the column's type.
func (s *Survey) Spelling(style Style, file Marks, inferred bool) *Spelling {
	sp := &Spelling{Style: style, Values: *s}
	if style.Decimal == 0 {
		sp.Style.Decimal, sp.unclearNumber = s.decimalMark(file, inferred)
	}
	chosen := *s.likelyReading()
	switch sp.Style.Decimal {
	case ',':
		chosen = s.comma
	case '.':
		chosen = s.point
	}
	if style.Decimal == 0 && chosen.mayBeCodes(file) {
		chosen.impossible = true
	}
	sp.Values.point, sp.Values.comma = chosen, chosen

	if style.DateOrder == AnyOrder {
		sp.Style.DateOrder, sp.unclearDate = s.dateOrder()
	}
	if sp.Style.DateOrder != AnyOrder {
		sp.Values.kinds &^= notDayFirst | notMonthFirst
	}
	return sp
}

// decimalMark returns the mark, or 0 if no value needs one, or a value that has two readings.
func (s *Survey) decimalMark(file Marks, inferred bool) (mark byte, unclear *Example) {
	unclear = cmp.Or(s.unclearComma, s.unclearPoint)
	onlyPoint := file.point && !file.comma
	onlyComma := file.comma && !file.point
	switch {
	case s.comma.impossible && s.point.impossible:
		return 0, nil
	case s.comma.impossible:
		return '.', nil
	case unclear == nil:
		return 0, nil
	case s.point.impossible && inferred && file.point:
		return 0, unclear // beside a column with 1.5, "1,2" is likely a list
	case s.point.impossible:
		return ',', nil
	case onlyPoint:
		return '.', nil
	case onlyComma:
		return ',', nil
	case s.unclearComma == nil && !file.comma && unclear.Separator != ';':
		return '.', nil // those who write 1.234 for a thousand part their fields with ";"
	}
	return 0, unclear
}

// mayBeCodes reports whether grouped integers may as well be phone numbers,
// postcodes or IP addresses.
func (r *reading) mayBeCodes(file Marks) bool {
	const shortestCode = len("560001")
	if r.hasMark || !r.pointGroups && !r.spaceGroups {
		return false
	}
	oneLength := bits.OnesCount64(r.lengths) == 1
	return oneLength && r.whole >= shortestCode || r.pointGroups && !file.comma
}

func (s *Survey) dateOrder() (order DateOrder, unclear *Example) {
	switch s.kinds & (notDayFirst | notMonthFirst) {
	case notDayFirst:
		return MonthFirst, nil
	case notMonthFirst:
		return DayFirst, nil
	}
	return AnyOrder, s.unclearDate
}

// Check fails if the values leave two readings for a column of a type. It also
// returns the line of the first such value.
func (sp *Spelling) Check(t arrow.DataType) (line int, err error) {
	id := t.ID()
	isNumber := arrow.IsInteger(id) || arrow.IsFloating(id) || arrow.IsDecimal(id)
	isMoment := id == arrow.DATE32 || id == arrow.TIMESTAMP
	switch {
	case isNumber && sp.unclearNumber != nil:
		return sp.unclearNumber.refuse(ErrDecimalMark)
	case isMoment && sp.unclearDate != nil:
		return sp.unclearDate.refuse(ErrDateOrder)
	}
	return 0, nil
}

func (e *Example) refuse(cause error) (line int, err error) {
	return e.Line, valueError(e.Text, fmt.Errorf("%w, %w", cause, ErrMaybeText))
}

// Serves reports whether values that were parsed in one style, without an error,
// would be the same in another. An unset mark or order refuses what is unclear.
func (s Style) Serves(other Style) bool {
	sameMark := s.Decimal == other.Decimal || s.Decimal == 0 && other.Decimal == '.'
	sameOrder := s.DateOrder == other.DateOrder || s.DateOrder == AnyOrder
	return sameMark && sameOrder
}
