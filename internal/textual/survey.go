package textual

import (
	"cmp"
	"strings"
)

// kinds is a set of the things that values have been seen to be.
type kinds uint32

const (
	sawText    kinds = 1 << iota
	sawMissing       // a word such as N/A
	sawBool
	sawNumber
	sawNonFinite
	sawID // a number that is spelled like an id
	sawDate
	sawLocalTime
	sawZonedTime
	sawOddTime // one that suggests, or needs, a column of text
	sawObject
	sawArray

	// These three say more about the moments that were seen.
	sawNanos
	notDayFirst
	notMonthFirst

	sawMoment = sawDate | sawLocalTime | sawZonedTime
	sawValue  = sawNanos - 1
)

// maxMembers is the most names that the objects of one column may have.
const maxMembers = 20_000

// Survey is what some values of a column have in common. The zero value has
// seen none.
type Survey struct {
	kinds kinds
	// point and comma are the numbers, as read with each decimal mark.
	point, comma reading
	// The first values with two readings, such as 1,234 and 1.234 and 01/02/2024.
	unclearComma, unclearPoint, unclearDate *Example
	tallies                                 [classCount]tally

	element *Survey
	members map[string]*Survey
	names   []string // of members, as they first came
	// occurrences counts the objects that had this member, or a survey's rows.
	occurrences int

	number number
}

// reading describes a column's numbers under one decimal mark.
type reading struct {
	// impossible means that some number cannot be read with this mark.
	impossible  bool
	hasMark     bool
	hasFraction bool
	hasExponent bool
	// Thousands are parted by a point, as an IP address is, or by a space or an
	// apostrophe, as a phone number is.
	pointGroups, spaceGroups bool
	beyondFloat, beyondInt64 bool
	// whole and scale are the most digits before and after the mark.
	whole, scale int
	// lengths has bit n set if some number has n digits before the mark.
	lengths uint64
	room    room
}

// Place is where a value stands, for messages.
type Place struct {
	Line int
	// Separator is that of the file's fields.
	Separator byte
}

// Example is one value of a column.
type Example struct {
	Place
	Text string
}

// keepFirst fills in an example that is not yet set.
func keepFirst(example **Example, text string, at *Place) {
	if *example == nil {
		*example = &Example{*at, strings.Clone(text)}
	}
}

// HasValues reports whether anything but null was seen.
func (s *Survey) HasValues() bool { return s.kinds != 0 }

// Settled reports whether further values can change nothing: the column is text,
// and not for the sake of a few values.
func (s *Survey) Settled() bool {
	const enough = 64
	others := s.tallies[otherValues].count
	return s.kinds&sawText != 0 && others >= enough && others > s.tallies[s.commonestClass()].count
}

// AddText looks at a CSV field that is not null.
func (s *Survey) AddText(text string, at *Place) {
	trimmed := strings.TrimSpace(text)
	if isMissing(trimmed) {
		s.kinds |= sawMissing
		return
	}
	s.count(s.classify(trimmed, at), text, at)
}

// classify finds out what a value is, and notes its details.
func (s *Survey) classify(text string, at *Place) kinds {
	if s.addPlainNumber(text) {
		return sawNumber
	}
	if !startsWithISODate(text) {
		if kind := s.addNumber(text, at); kind != 0 {
			return kind
		}
	}
	switch {
	case strings.EqualFold(text, "true"), strings.EqualFold(text, "false"):
		return sawBool
	case isNonFinite(text):
		return sawNonFinite
	}
	return s.addMoment(text, at)
}

// addPlainNumber is the quick way for the commonest numbers.
func (s *Survey) addPlainNumber(text string) bool {
	if v, ok := plainInteger(text); ok {
		digits := len(strings.TrimPrefix(text, "-"))
		s.point.addInteger(v, digits)
		s.comma.addInteger(v, digits)
		return true
	}
	if !s.comma.impossible || s.point.impossible {
		return false
	}
	v, whole, scale, ok := plainFloat(text)
	if !ok {
		return false
	}
	seen := reading{hasMark: scale > 0, hasFraction: v != float64(int64(v)), whole: whole, scale: scale}
	seen.room.scale = len(strings.TrimRight(text[len(text)-scale:], "0"))
	seen.room.beyondInt32 = !seen.hasFraction && int64(v) != int64(int32(int64(v)))
	if int64(v) != 0 {
		seen.room.whole = whole
	}
	s.point.merge(&seen)
	return true
}

// addNumber returns 0 if a value is no number under the marks that are still possible.
func (s *Survey) addNumber(text string, at *Place) kinds {
	asComma := s.addReading(&s.comma, text, ',')
	asPoint := s.addReading(&s.point, text, '.')
	if asPoint == 0 && asComma == 0 {
		return 0
	}
	s.point.impossible = asPoint == 0
	s.comma.impossible = asComma == 0
	if asComma != 0 && strings.Contains(text, ",") {
		keepFirst(&s.unclearComma, text, at)
	} else if asComma != 0 && strings.Contains(text, ".") {
		keepFirst(&s.unclearPoint, text, at)
	}
	return asPoint | asComma
}

func (s *Survey) addReading(to *reading, text string, mark byte) kinds {
	n := &s.number
	if to.impossible || !n.scan(text, mark) {
		return 0
	}
	_, isInt64 := n.integer()
	to.merge(&reading{
		hasMark:     n.hasMark,
		hasFraction: n.hasFraction(),
		hasExponent: n.hasExponent,
		pointGroups: n.grouping == '.',
		spaceGroups: n.grouping != 0 && n.grouping != '.' && n.grouping != ',',
		beyondFloat: to.beyondFloat || !n.survivesFloat(64),
		beyondInt64: !isInt64 && !n.hasMark && !n.hasExponent,
		whole:       n.whole + n.exponent,
		scale:       n.scale(),
		lengths:     1 << min(n.whole, 63),
		room:        n.room(),
	})
	if n.looksLikeID() {
		return sawNumber | sawID
	}
	return sawNumber
}

func (s *Survey) addMoment(text string, at *Place) kinds {
	var m moment
	if m.scan(text) != nil {
		return sawText
	}
	kind := sawDate
	if m.hasZone {
		kind = sawZonedTime
	} else if m.hasClock {
		kind = sawLocalTime
	}
	if m.nanos%nanosPerMicro != 0 {
		kind |= sawNanos
	}
	order, exists := s.addDateOrder(&m, text, at)
	// 0001-01-01 is Go's and .NET's zero time. Other early years suggest a code.
	usualYear := m.year >= 1000 && m.year <= 9999 || strings.HasPrefix(text, "0001-")
	if !exists || !usualYear || countDigits(text) > len("2024") {
		kind |= sawOddTime
	}
	return kind | order
}

// addDateOrder returns the order that a date rules out, and whether it exists in some order.
func (s *Survey) addDateOrder(m *moment, text string, at *Place) (ruledOut kinds, exists bool) {
	_, monthFirstErr := m.days(MonthFirst)
	if !m.unordered {
		return 0, monthFirstErr == nil
	}
	_, dayFirstErr := m.days(DayFirst)
	switch {
	case dayFirstErr != nil && monthFirstErr != nil:
		return 0, false
	case dayFirstErr != nil:
		return notDayFirst, true
	case monthFirstErr != nil:
		return notMonthFirst, true
	case m.month != m.day:
		keepFirst(&s.unclearDate, text, at)
	}
	return 0, true
}

// Member returns the survey of a member of objects, or of a column of rows.
func (s *Survey) Member(name string) *Survey {
	member := s.members[name]
	if member == nil {
		if s.members == nil {
			s.members = map[string]*Survey{}
		}
		name = strings.Clone(name)
		member = new(Survey)
		s.members[name] = member
		s.names = append(s.names, name)
	}
	return member
}

func (s *Survey) memberOrNil(name string) *Survey {
	if s == nil {
		return nil
	}
	return s.Member(name)
}

func (s *Survey) elementOrNil() *Survey {
	if s == nil {
		return nil
	}
	if s.element == nil {
		s.element = new(Survey)
	}
	return s.element
}

// Names returns the members' names, as they first came.
func (s *Survey) Names() []string { return s.names }

// Together reports whether some row must have had both of two members.
func (s *Survey) Together(a, b string) bool {
	return s.Member(a).occurrences+s.Member(b).occurrences > s.occurrences
}

// Merge adds what a survey of later values has seen.
func (s *Survey) Merge(later *Survey) {
	s.kinds |= later.kinds
	s.occurrences += later.occurrences
	s.point.merge(&later.point)
	s.comma.merge(&later.comma)
	s.unclearComma = cmp.Or(s.unclearComma, later.unclearComma)
	s.unclearPoint = cmp.Or(s.unclearPoint, later.unclearPoint)
	s.unclearDate = cmp.Or(s.unclearDate, later.unclearDate)
	for class := range s.tallies {
		s.tallies[class].merge(later.tallies[class])
	}
	if later.element != nil {
		s.elementOrNil().Merge(later.element)
	}
	for _, name := range later.names {
		member := later.members[name]
		if len(s.names) <= maxMembers && !member.isBlank() {
			s.Member(name).Merge(member)
		}
	}
}

// isBlank reports whether a survey was made, but never shown anything.
func (s *Survey) isBlank() bool {
	for _, member := range s.members {
		if !member.isBlank() {
			return false
		}
	}
	return s.kinds == 0 && s.occurrences == 0 && (s.element == nil || s.element.isBlank())
}

func (r *reading) addInteger(v int64, digits int) {
	if v != 0 {
		r.room.merge(room{whole: digits, beyondInt32: v != int64(int32(v))})
	}
	r.whole = max(r.whole, digits)
	r.beyondFloat = r.beyondFloat || digits > float64Digits
	r.lengths |= 1 << digits
}

func (r *reading) merge(other *reading) {
	r.impossible = r.impossible || other.impossible
	r.hasMark = r.hasMark || other.hasMark
	r.hasFraction = r.hasFraction || other.hasFraction
	r.hasExponent = r.hasExponent || other.hasExponent
	r.pointGroups = r.pointGroups || other.pointGroups
	r.spaceGroups = r.spaceGroups || other.spaceGroups
	r.beyondFloat = r.beyondFloat || other.beyondFloat
	r.beyondInt64 = r.beyondInt64 || other.beyondInt64
	r.whole = max(r.whole, other.whole)
	r.scale = max(r.scale, other.scale)
	r.lengths |= other.lengths
	r.room.merge(other.room)
}
