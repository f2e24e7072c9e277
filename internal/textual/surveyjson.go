package textual

import "github.com/weirlake/weir/internal/errs"

// JSONSurveyor adds JSON objects to surveys.
type JSONSurveyor struct {
	// Place is where the next row stands.
	Place  Place
	tokens tokens
}

// Add looks at a row. Its members become those of the survey.
func (j *JSONSurveyor) Add(rows *Survey, object string) error {
	rows.kinds |= sawObject
	rows.occurrences++
	return j.walk(object, func(name, first string) error {
		member := rows.Member(name)
		if len(rows.names) > maxMembers {
			return errs.BadInput("the objects have over %d different members", maxMembers)
		}
		member.occurrences++
		return member.addJSON(&j.tokens, first)
	})
}

// Check returns the error that Add would give for a malformed row, without the
// trace that the row would leave in a survey.
func (j *JSONSurveyor) Check(object string) error {
	return j.walk(object, func(_, first string) error { return j.tokens.skip(first) })
}

func (j *JSONSurveyor) walk(object string, member func(name, first string) error) error {
	t := &j.tokens
	t.place = &j.Place
	if first := t.reset(object); first != "{" {
		return unexpected(first, "an object")
	}
	if err := t.members(member); err != nil {
		return err
	}
	return t.end()
}

// addJSON looks at the value that starts with a token.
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
			member := s.Member(name)
			member.occurrences++
			return member.addJSON(t, first)
		})
	case "[":
		s.kinds |= sawArray
		element := s.elementOrNil()
		return t.elements(func(first string) error { return element.addJSON(t, first) })
	}
	text, err := t.scalar(first)
	if err == nil && !s.Settled() {
		s.addJSONText(first, text, t.place)
	}
	return err
}

// addJSONText looks at a value that tokens.value has read, and so found valid.
func (s *Survey) addJSONText(first, text string, at *Place) {
	if first == "{" || first == "[" {
		again := tokens{place: at}
		_ = s.addJSON(&again, again.reset(text))
		return
	}
	s.count(s.classifyJSON(first, text, at), text, at)
}

func (s *Survey) classifyJSON(token, text string, at *Place) kinds {
	switch {
	case text == "NaN", text == "Infinity", text == "-Infinity":
		return sawNonFinite
	case token == "true", token == "false":
		return sawBool
	case !isQuoted(token):
		s.comma.impossible = true
		if s.addPlainNumber(text) {
			return sawNumber
		}
		if s.addReading(&s.point, text, '.') == 0 || s.number.isPadded() {
			return sawText
		}
		return sawNumber // in JSON, even 12E3 is one
	case len(text) >= isoDateLength && text[4] == '-' && text[7] == '-':
		return s.addMoment(text, at)
	}
	// A quoted number stays text in a new column, but may widen one of numbers.
	if s.number.scan(text, '.') {
		s.point.room.merge(s.number.room())
	}
	// Another spelling stays text in a new column, but may show a column of dates their order.
	return s.addMoment(text, at) | sawOddTime
}
