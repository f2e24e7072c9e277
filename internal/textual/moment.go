package textual

import (
	"errors"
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

const (
	secondsPerDay = 24 * 60 * 60
	nanosPerMicro = 1000
)

var (
	errNoSuchDay   = errors.New("is not a day of the calendar")
	errNanosInKey  = errors.New("has a part of a microsecond, which a key would lose: give the column the type string")
	errStrayZone   = errors.New("has a time zone, and the column has none")
	errTimeRange   = errors.New("is out of range for a timestamp")
	errClockChange = errors.New("is skipped or repeated when the clocks change: write it with its offset")
)

// moment is a date, with or without a time of day, taken apart.
type moment struct {
	year, month, day int
	// unordered means that month and day are in the order written, and may be swapped.
	unordered bool
	second    int // of the day
	nanos     int
	offset    int // seconds east of UTC
	hasClock  bool
	hasZone   bool
}

// days returns the date as days since 1970.
func (m *moment) days(order DateOrder) (int64, error) {
	month, day := m.month, m.day
	if m.unordered {
		if order == AnyOrder && month != day && max(month, day) <= 12 {
			return 0, ErrDateOrder
		}
		if order == DayFirst || order == AnyOrder && month > 12 {
			month, day = day, month
		}
	}
	// time.Date carries the 30th of February into March.
	date := time.Date(m.year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if month < 1 || month > 12 || day < 1 || day > 28 && date.Day() != day {
		return 0, errNoSuchDay
	}
	return date.Unix() / secondsPerDay, nil
}

// micros returns the time for a column with or without a zone. A table holds no
// nanoseconds, so they are cut off, except in a key: two keys could become one.
func (m *moment) micros(style *Style, zoned bool) (int64, error) {
	days, err := m.days(style.DateOrder)
	if err != nil {
		return 0, err
	}
	seconds := days*secondsPerDay + int64(m.second-m.offset)
	switch {
	case style.Key && m.nanos%nanosPerMicro != 0:
		return 0, errNanosInKey
	case m.hasZone && !zoned:
		return 0, errStrayZone
	case zoned && !m.hasZone:
		seconds, err = fromWallTime(seconds, style.Zone)
		if err != nil {
			return 0, err
		}
	}
	micros := seconds*1e6 + int64(m.nanos/nanosPerMicro)
	if time.UnixMicro(micros).Unix() != seconds {
		return 0, errTimeRange
	}
	return micros, nil
}

// fromWallTime refuses a time that a change of clocks skips or repeats.
func fromWallTime(wall int64, zone *time.Location) (seconds int64, err error) {
	if zone == nil {
		return 0, ErrTimeZone
	}
	offsetAt := func(seconds int64) int64 {
		_, offset := time.Unix(seconds, 0).In(zone).Zone()
		return int64(offset)
	}
	before := offsetAt(wall - secondsPerDay)
	after := offsetAt(wall + secondsPerDay)
	fitsBefore := offsetAt(wall-before) == before
	fitsAfter := offsetAt(wall-after) == after
	switch {
	case before == after, fitsBefore && !fitsAfter:
		return wall - before, nil
	case fitsAfter && !fitsBefore:
		return wall - after, nil
	}
	return 0, errClockChange
}
