package textual

import (
	"errors"
	"strings"
	"time"
)

// This file takes dates and times apart. time.Parse needs one layout for each
// combination of date, clock and zone, allocates for each that it tries in vain,
// and cannot read back the years outside 0 to 9999 that a table may hold.

var (
	errNotDate   = errors.New("is not a date such as 2024-01-31, or a time such as 2024-01-31T13:00:00Z")
	errShortYear = errors.New("has no year of four digits")
)

const isoDateLength = len("2024-01-31")

// startsWithISODate reports whether text begins as 2024-01-31 does, with a year from 1000 on.
func startsWithISODate(text string) bool {
	return len(text) >= isoDateLength && text[4] == '-' && text[7] == '-' && text[0] != '0' &&
		countDigits(text) == 4 && isDigit(text[5]) && isDigit(text[6]) && countDigits(text[8:]) == 2
}

// scan reads a date, and the clock and zone that may follow it.
func (m *moment) scan(text string) error {
	*m = moment{}
	c := cursor{text}
	if err := m.scanDate(&c); err != nil {
		return err
	}
	if c.rest == "" {
		return nil
	}
	if !c.take('T') && !c.take('t') {
		c.take(',')
		c.skipSpaces()
	}
	if !m.scanClock(&c) || !m.scanZone(&c) || c.rest != "" {
		return errNotDate
	}
	return nil
}

// datePiece is one of a date's three parts. An English month has no digits.
type datePiece struct{ value, digits int }

func (m *moment) scanDate(c *cursor) error {
	if text := c.rest; startsWithISODate(text) {
		m.setDate(int(digitsValue(text[:4])), int(digitsValue(text[5:7])), int(digitsValue(text[8:10])))
		c.rest = text[isoDateLength:]
		return nil
	}
	c.skipWeekday()
	sign := 1
	if c.take('-') {
		sign = -1
	}
	var pieces [3]datePiece
	for i := range pieces {
		if i > 0 {
			c.skipSeparator()
		}
		piece, ok := c.datePiece()
		if !ok {
			return errNotDate
		}
		if i == 0 && piece.digits == len("20240131") {
			m.setDate(sign*piece.value/10000, piece.value/100%100, piece.value%100)
			return nil
		}
		pieces[i] = piece
	}
	return m.arrange(sign, pieces[0], pieces[1], pieces[2])
}

// arrange tells the year, the month and the day among a date's pieces.
func (m *moment) arrange(sign int, first, second, third datePiece) error {
	switch {
	case first.digits >= 4 && second.digits <= 2 && third.digits > 0 && third.digits <= 2:
		m.setDate(sign*first.value, second.value, third.value)
	case sign < 0 || first.digits > 2 || second.digits > 2 || first.digits+second.digits == 0:
		return errNotDate
	case third.digits != 4:
		return errShortYear
	case second.digits == 0:
		m.setDate(third.value, second.value, first.value)
	default:
		m.setDate(third.value, first.value, second.value)
		m.unordered = first.digits > 0
	}
	return nil
}

func (m *moment) setDate(year, month, day int) {
	m.year = year
	m.month = month
	m.day = day
}

func (m *moment) scanClock(c *cursor) bool {
	hour, digits := c.number()
	if digits == 0 || !c.take(':') {
		return false
	}
	minute, digits := c.number()
	if digits != 2 || minute > 59 {
		return false
	}
	second := 0
	if c.take(':') {
		second, digits = c.number()
		if digits != 2 || second > 59 {
			return false
		}
		if c.take('.') || c.take(',') {
			m.nanos = c.fraction()
		}
	}
	hour, ok := c.hourOfDay(hour)
	m.hasClock = true
	m.second = (hour*60+minute)*60 + second
	return ok
}

func (m *moment) scanZone(c *cursor) bool {
	if c.rest == "" {
		return true
	}
	m.hasZone = c.take('Z') || c.take('z') || c.takeWord("UTC") || c.takeWord("GMT")
	west := c.take('-')
	if !west && !c.take('+') {
		return true
	}
	hours, digits := c.number()
	minutes := 0
	if digits == len("0530") {
		hours, minutes = hours/100, hours%100
	} else if c.take(':') {
		minutes, digits = c.number()
	}
	m.hasZone = true
	m.offset = (hours*60 + minutes) * 60
	if west {
		m.offset = -m.offset
	}
	return digits > 0 && hours <= 18 && minutes < 60
}

// cursor consumes a text from its start.
type cursor struct{ rest string }

const nanoDigits = 9

// number reads up to nine digits.
func (c *cursor) number() (value, digits int) {
	for digits < len(c.rest) && digits < nanoDigits && isDigit(c.rest[digits]) {
		value = value*10 + int(c.rest[digits]-'0')
		digits++
	}
	c.rest = c.rest[digits:]
	return value, digits
}

// fraction reads the part of a second, as nanoseconds.
func (c *cursor) fraction() int {
	value, digits := c.number()
	return value * int(powersOfTen[nanoDigits-digits])
}

// hourOfDay applies the AM or PM that may follow a clock.
func (c *cursor) hourOfDay(hour int) (_ int, ok bool) {
	if len(c.rest) < len("PM") {
		return hour, hour < 24
	}
	c.skipSpaces()
	afternoon := c.takeWord("PM")
	if !afternoon && !c.takeWord("AM") {
		return hour, hour < 24
	}
	c.skipSpaces()
	ok = hour >= 1 && hour <= 12
	if afternoon {
		return hour%12 + 12, ok
	}
	return hour % 12, ok
}

func (c *cursor) word() string {
	length := 0
	for length < len(c.rest) && isLetter(c.rest[length]) {
		length++
	}
	word := c.rest[:length]
	c.rest = c.rest[length:]
	return word
}

func isLetter(c byte) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }

// take consumes a byte if it comes next.
func (c *cursor) take(b byte) bool {
	found := c.rest != "" && c.rest[0] == b
	if found {
		c.rest = c.rest[1:]
	}
	return found
}

// takeWord consumes a word, in any letter case, if it comes next.
func (c *cursor) takeWord(word string) bool {
	found := len(c.rest) >= len(word) && strings.EqualFold(c.rest[:len(word)], word)
	if found {
		c.rest = c.rest[len(word):]
	}
	return found
}

func (c *cursor) skipSpaces() {
	const narrowSpace = "\u202f" // browsers and Java put it before AM and PM
	c.rest = strings.TrimPrefix(c.rest, narrowSpace)
	c.rest = strings.TrimLeft(c.rest, " ")
}

func (c *cursor) skipSeparator() {
	if c.take('-') || c.take('/') {
		return
	}
	if !c.take('.') {
		c.take(',')
	}
	c.skipSpaces()
}

func (c *cursor) datePiece() (datePiece, bool) {
	value, digits := c.number()
	if digits > 0 {
		c.skipOrdinal()
		return datePiece{value, digits}, true
	}
	word := c.word()
	for month := time.January; month <= time.December; month++ {
		if abbreviates(word, month.String()) {
			return datePiece{value: int(month)}, true
		}
	}
	return datePiece{}, false
}

func (c *cursor) skipOrdinal() {
	for _, suffix := range []string{"st", "nd", "rd", "th"} {
		if rest, ok := strings.CutPrefix(c.rest, suffix); ok {
			c.rest = rest
			return
		}
	}
}

func (c *cursor) skipWeekday() {
	ahead := *c
	word := ahead.word()
	for day := time.Sunday; word != "" && day <= time.Saturday; day++ {
		if abbreviates(word, day.String()) {
			*c = ahead
			c.skipSeparator()
		}
	}
}

// abbreviates reports whether a word is a name, or three or more of its first letters.
func abbreviates(word, name string) bool {
	return len(word) >= 3 && len(word) <= len(name) && strings.EqualFold(word, name[:len(word)])
}
