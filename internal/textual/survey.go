package textual

import (
	"cmp"
	"errors"
	"fmt"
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
	sawCode // a number that is spelled like an id
	sawDate
	sawLocalTime
	sawZonedTime
	sawOddTime // one that suggests, or needs, a column of text
	sawObject
	sawArray

	notDayFirst
	notMonthFirst

	sawMoment = sawDate | sawLocalTime | sawZonedTime
	sawValue  = notDayFirst - 1
)

// Survey is what some values of a column have in common. The zero value has
// seen none.
type Survey struct {
	kinds kinds
	// point and comma are the numbers, as read with each decimal mark.
	point, comma numerals
	// unclearNumber and unclearDate are the first values with two readings.
	unclearNumber, unclearDate *example

	element *Survey
	members map[string]*Survey
	names   []string // of members, as they first came

	number number
}

// numerals describes numbers under one reading.
type numerals struct {
	broken bool // some value has no such reading
	// marked means that some value has a decimal mark, and looseGroups that
	// some has thousands that a phone number or an IP address might have too.
	marked, looseGroups      bool
	hasExponent              bool
	beyondFloat, beyondInt64 bool
	whole, scale             int
}

// Place is where a value stands, for messages.
type Place struct {
	Line int
	// Separator is that of the file's fields.
	Separator byte
}

type example struct {
	Place
	text string
}

// maxMembers is the most names that the objects of one column may have.
const maxMembers = 20_000

var errDecimalMark = errors.New("can be read in two ways: set the decimal mark to a point or a comma")

// Settled reports whether no further value can change the column's type.
func (s *Survey) Settled() bool { return s.kinds&sawText != 0 }

// HasValues reports whether anything but null was seen.
func (s *Survey) HasValues() bool { return s.kinds != 0 }

// AddText looks at a CSV field that is not null.
func (s *Survey) AddText(text string, at *Place) {
	switch text = strings.TrimSpace(text); {
	case s.addInteger(text):
	case isMissing(text):
		s.kinds |= sawMissing
	case s.kinds&sawMoment == 0 && s.addNumber(text, at):
	case strings.EqualFold(text, "true"), strings.EqualFold(text, "false"):
		s.kinds |= sawBool
	case isNonFinite(text):
		s.kinds |= sawNonFinite
	default:
		s.addMoment(text, at)
	}
}

// addInteger takes what every reading agrees on, and a float holds.
func (s *Survey) addInteger(text string) bool {
	_, ok := shortInteger(text)
	if ok {
		const exact = 15
		s.kinds |= sawNumber
		for _, n := range [...]*numerals{&s.point, &s.comma} {
			n.whole, n.beyondFloat = max(n.whole, len(text)), n.beyondFloat || len(text) > exact
		}
	}
	return ok
}

func (s *Survey) addNumber(text string, at *Place) bool {
	asComma := s.addReading(&s.comma, text, ',')
	asPoint := s.addReading(&s.point, text, '.')
	if !asPoint && !asComma {
		return false
	}
	s.point.broken, s.comma.broken = !asPoint, !asComma
	// Where commas part fields, a point is taken for the decimal mark.
	if s.unclearNumber == nil && asComma && (strings.Contains(text, ",") || at.Separator == ';' && strings.Contains(text, ".")) {
		s.unclearNumber = &example{*at, strings.Clone(text)}
	}
	return true
}

func (s *Survey) addReading(to *numerals, text string, mark byte) bool {
	n := &s.number
	if to.broken || !n.scan(text, mark) {
		return false
	}
	if s.kinds |= sawNumber; n.codeLike {
		s.kinds |= sawCode
	}
	fits := true
	if !n.marked && !n.hasExponent {
		_, fits = n.integer()
	}
	to.merge(&numerals{
		marked: n.marked, looseGroups: n.grouping != 0 && n.grouping != ',', hasExponent: n.hasExponent,
		beyondFloat: to.beyondFloat || !n.survivesFloat(), beyondInt64: !fits, whole: n.whole + n.exponent, scale: n.scale(),
	})
	return true
}

func (s *Survey) addMoment(text string, at *Place) {
	m, err := scanMoment(text)
	if err != nil {
		s.kinds |= sawText
		return
	}
	_, err = m.days(MonthFirst)
	if m.unordered {
		_, swapped := m.days(DayFirst)
		switch {
		case swapped != nil:
			s.kinds |= notDayFirst
		case err != nil:
			s.kinds, err = s.kinds|notMonthFirst, nil
		case s.unclearDate == nil && m.month != m.day:
			s.unclearDate = &example{*at, strings.Clone(text)}
		}
	}
	const firstYear, lastYear = 1000, 9999
	if err != nil || m.nanos%1000 != 0 || m.year < firstYear && !strings.HasPrefix(text, "0001-") || m.year > lastYear || countDigits(text) > 4 {
		s.kinds |= sawOddTime
	}
	switch {
	case m.zoned:
		s.kinds |= sawZonedTime
	case m.hasClock:
		s.kinds |= sawLocalTime
	default:
		s.kinds |= sawDate
	}
}

// JSONSurveyor adds JSON objects to surveys.
type JSONSurveyor struct{ tokens tokens }

// Add looks at a row. Its members become those of the survey.
func (j *JSONSurveyor) Add(rows *Survey, object string) error {
	rows.kinds |= sawObject
	return j.tokens.object(object, func(name, first string) error {
		if rows.Member(name); len(rows.names) > maxMembers {
			return fmt.Errorf("the objects have over %d different members", maxMembers)
		}
		return rows.Member(name).addJSON(&j.tokens, first)
	})
}

func (s *Survey) addJSON(t *tokens, first string) error {
	switch first {
	case "null":
		return nil
	case "{":
		s.kinds |= sawObject
		return t.members(func(name, first string) error {
			if len(s.names) > maxFields {
				return t.skip(first)
			}
			return s.Member(name).addJSON(t, first)
		})
	case "[":
		if s.kinds |= sawArray; s.element == nil {
			s.element = new(Survey)
		}
		return t.elements(func(first string) error { return s.element.addJSON(t, first) })
	}
	text, err := t.scalar(first)
	switch {
	case err != nil, s.Settled():
	case text == "NaN", text == "Infinity", text == "-Infinity":
		s.kinds |= sawNonFinite
	case first == "true", first == "false":
		s.kinds |= sawBool
	case first[0] != '"':
		if s.comma.broken = true; !s.addInteger(text) && !s.addReading(&s.point, text, '.') {
			s.kinds |= sawText
		}
		s.kinds &^= sawCode // in JSON, 12E3 is a number
	case len(text) >= len("2024-01-31") && text[4] == '-' && text[7] == '-':
		s.addMoment(text, &Place{})
	default:
		// It stays text in a new column, but may show a column of dates their order.
		// If none does, parsing fails with the line, which is not known here.
		s.addMoment(text, &Place{})
		s.kinds, s.unclearDate = s.kinds|sawOddTime, nil
	}
	return err
}

// Member returns the survey of a member of objects, or of a column of rows.
func (s *Survey) Member(name string) *Survey {
	member := s.members[name]
	if member == nil {
		if s.members == nil {
			s.members = map[string]*Survey{}
		}
		name, member = strings.Clone(name), new(Survey)
		s.members[name], s.names = member, append(s.names, name)
	}
	return member
}

// Names returns the members' names, as they first came.
func (s *Survey) Names() []string { return s.names }

// Merge adds what a survey of later values has seen.
func (s *Survey) Merge(later *Survey) {
	s.kinds |= later.kinds
	s.point.merge(&later.point)
	s.comma.merge(&later.comma)
	s.unclearNumber, s.unclearDate = cmp.Or(s.unclearNumber, later.unclearNumber), cmp.Or(s.unclearDate, later.unclearDate)
	if later.element != nil {
		s.element = cmp.Or(s.element, new(Survey))
		s.element.Merge(later.element)
	}
	for _, name := range later.names {
		if len(s.names) <= maxMembers {
			s.Member(name).Merge(later.members[name])
		}
	}
}

func (n *numerals) merge(o *numerals) {
	n.broken, n.marked, n.looseGroups = n.broken || o.broken, n.marked || o.marked, n.looseGroups || o.looseGroups
	n.hasExponent, n.beyondFloat, n.beyondInt64 = n.hasExponent || o.hasExponent, n.beyondFloat || o.beyondFloat, n.beyondInt64 || o.beyondInt64
	n.whole, n.scale = max(n.whole, o.whole), max(n.scale, o.scale)
}
