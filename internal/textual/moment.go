package textual

import (
	"errors"
	"math"
	"strings"
	"time"
)

// DateOrder says how to read 01/02/2024.
type DateOrder int

// The orders. With AnyOrder only a date that has one reading is accepted.
const (
	AnyOrder DateOrder = iota
	DayFirst
	MonthFirst
)

const secondsPerDay = 24 * 60 * 60

var (
	errNotDate   = errors.New("is not a date such as 2024-01-31, or a time such as 2024-01-31T13:00:00Z")
	errShortYear = errors.New("has no year of four digits")
	errDateOrder = errors.New("may have the day or the month first: set the date order to dmy or mdy")
)

// moment is a date, with or without a time of day, taken apart.
type moment struct {
	year, month, day int
	// unordered means that month and day are in the order written, and may be swapped.
	unordered       bool
	second, nanos   int
	offset          int
	hasClock, zoned bool
}

// cursor reads the pieces of a moment.
type cursor struct{ rest string }

func (c *cursor) number() (value, digits int) {
	digits = min(countDigits(c.rest), 9)
	value, c.rest = int(digitsValue(c.rest[:digits])), c.rest[digits:]
	return value, digits
}

func (c *cursor) word() (word string) {
	i := 0
	for i < len(c.rest) && c.rest[i]|0x20-'a' < 26 {
		i++
	}
	word, c.rest = c.rest[:i], c.rest[i:]
	return word
}

func (c *cursor) take(b byte) bool {
	found := c.rest != "" && c.rest[0] == b
	if found {
		c.rest = c.rest[1:]
	}
	return found
}

func (c *cursor) takeWord(word string) bool {
	found := len(c.rest) >= len(word) && strings.EqualFold(c.rest[:len(word)], word)
	if found {
		c.rest = c.rest[len(word):]
	}
	return found
}

func (c *cursor) skipSpaces() {
	for c.take(' ') || c.takeWord("\u202f") {
	}
}

func (c *cursor) skipSeparator() {
	if !c.take('-') && !c.take('/') {
		_ = c.take('.') || c.take(',')
		c.skipSpaces()
	}
}

// abbreviates reports whether a word is a name, or three or more of its first letters.
func abbreviates(word, name string) bool {
	return len(word) >= 3 && len(word) <= len(name) && strings.EqualFold(word, name[:len(word)])
}

// datePiece reads a number, or an English month, for which digits is 0.
func (c *cursor) datePiece() (value, digits int, ok bool) {
	if value, digits = c.number(); digits > 0 {
		if c.rest != "" && c.rest[0] >= 'a' {
			_ = c.takeWord("st") || c.takeWord("nd") || c.takeWord("rd") || c.takeWord("th")
		}
		return value, digits, true
	}
	word := c.word()
	for month := time.January; month <= time.December; month++ {
		if abbreviates(word, month.String()) {
			return int(month), 0, true
		}
	}
	return 0, 0, false
}

func (c *cursor) skipWeekday() {
	after := *c
	word := after.word()
	for day := time.Sunday; word != "" && day <= time.Saturday; day++ {
		if abbreviates(word, day.String()) {
			*c = after
			c.skipSeparator()
		}
	}
}

func scanMoment(text string) (m moment, err error) {
	c := cursor{text}
	if err := m.scanDate(&c); err != nil || c.rest == "" {
		return m, err
	}
	if !c.takeWord("T") {
		c.take(',')
		c.skipSpaces()
	}
	if !m.scanClock(&c) || !m.scanZone(&c) || c.rest != "" {
		return m, errNotDate
	}
	return m, nil
}

func (m *moment) scanDate(c *cursor) error {
	c.skipWeekday()
	sign := 1
	if c.take('-') {
		sign = -1
	}
	var v, digits [3]int
	for i := range v {
		var ok bool
		if v[i], digits[i], ok = c.datePiece(); !ok {
			return errNotDate
		}
		if digits[0] == len("20240131") {
			m.year, m.month, m.day = sign*v[0]/10000, v[0]/100%100, v[0]%100
			return nil
		}
		if i < 2 {
			c.skipSeparator()
		}
	}
	switch {
	case digits[0] >= 4 && digits[1] <= 2 && digits[2] > 0 && digits[2] <= 2:
		m.year, m.month, m.day = sign*v[0], v[1], v[2]
	case sign < 0 || digits[0] > 2 || digits[1] > 2 || digits[0]+digits[1] == 0:
		return errNotDate
	case digits[2] != 4:
		return errShortYear
	case digits[1] == 0:
		m.year, m.month, m.day = v[2], v[1], v[0]
	default:
		m.year, m.month, m.day, m.unordered = v[2], v[0], v[1], digits[0] > 0
	}
	return nil
}

func (m *moment) scanClock(c *cursor) bool {
	hour, digits := c.number()
	if digits == 0 || !c.take(':') {
		return false
	}
	minute, digits := c.number()
	second, ok := 0, digits == 2
	if c.take(':') {
		second, digits = c.number()
		ok = ok && digits == 2
		if c.take('.') || c.take(',') {
			m.nanos, digits = c.number()
			m.nanos *= int(math.Pow10(9 - digits))
		}
	}
	c.skipSpaces()
	if afternoon := c.takeWord("PM"); afternoon || c.takeWord("AM") {
		ok = ok && hour >= 1 && hour <= 12
		if hour %= 12; afternoon {
			hour += 12
		}
		c.skipSpaces()
	}
	m.hasClock, m.second = true, (hour*60+minute)*60+second
	return ok && hour < 24 && minute < 60 && second < 60
}

func (m *moment) scanZone(c *cursor) bool {
	m.zoned = c.takeWord("Z") || c.takeWord("UTC") || c.takeWord("GMT")
	west := c.take('-')
	if !west && !c.take('+') {
		return true
	}
	hours, digits := c.number()
	minutes := 0
	if digits == 4 {
		hours, minutes = hours/100, hours%100
	} else if c.take(':') {
		minutes, digits = c.number()
	}
	if m.zoned, m.offset = true, (hours*60+minutes)*60; west {
		m.offset = -m.offset
	}
	return digits > 0 && hours <= 18 && minutes < 60
}

// days returns the date as days since 1970.
func (m moment) days(order DateOrder) (int64, error) {
	if m.unordered {
		if order == AnyOrder && m.month != m.day && max(m.month, m.day) <= 12 {
			return 0, errDateOrder
		}
		if order == DayFirst || order == AnyOrder && m.month > 12 {
			m.month, m.day = m.day, m.month
		}
	}
	date := time.Date(m.year, time.Month(m.month), m.day, 0, 0, 0, 0, time.UTC)
	if m.month < 1 || m.month > 12 || m.day < 1 || m.day > 28 && date.Day() != m.day {
		return 0, errors.New("is not a day of the calendar")
	}
	return date.Unix() / secondsPerDay, nil
}

// micros returns the time for a column with or without a zone.
func (m moment) micros(style *Style, zoned bool) (int64, error) {
	days, err := m.days(style.DateOrder)
	seconds := days*secondsPerDay + int64(m.second-m.offset)
	switch {
	case err != nil:
	case m.nanos%1000 != 0:
		err = errors.New("has a part of a microsecond, which a table cannot hold")
	case m.zoned && !zoned:
		err = errors.New("has a time zone, and the column has none")
	case zoned && !m.zoned:
		seconds, err = fromLocal(seconds, style.Zone)
	}
	t := time.Unix(seconds, int64(m.nanos))
	if err == nil && !time.UnixMicro(t.UnixMicro()).Equal(t) {
		err = errors.New("is out of range for a timestamp")
	}
	return t.UnixMicro(), err
}

// fromLocal refuses a wall time that a change of clocks skips or repeats.
func fromLocal(wall int64, zone *time.Location) (seconds int64, err error) {
	if zone == nil {
		return 0, errors.New("has no time zone, and the column needs one: set the time zone")
	}
	offsetAt := func(seconds int64) int64 {
		_, offset := time.Unix(seconds, 0).In(zone).Zone()
		return int64(offset)
	}
	before, after := offsetAt(wall-secondsPerDay), offsetAt(wall+secondsPerDay)
	switch early, late := offsetAt(wall-before) == before, offsetAt(wall-after) == after; {
	case before == after, early && !late:
		return wall - before, nil
	case late && !early:
		return wall - after, nil
	}
	return 0, errors.New("is skipped or repeated when the clocks change: write it with its offset")
}

// ParseTime reads a point in time. One without an offset is in the given zone.
func ParseTime(text string, zone *time.Location) (time.Time, error) {
	m, err := scanMoment(text)
	if err != nil {
		return time.Time{}, valueError(text, err)
	}
	micros, err := m.micros(&Style{Zone: zone}, true)
	return time.UnixMicro(micros), valueError(text, err)
}
