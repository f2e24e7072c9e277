package textual

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/google/uuid"
)

// Style is how a column's values are read. The zero value is right for JSON.
type Style struct {
	DateOrder DateOrder
	// Decimal is the decimal mark, '.' or ','. With 0 it is the point, and a
	// comma is refused.
	Decimal byte
	// Zone is that of times without an offset, in a column that needs one.
	Zone *time.Location
	// Key says that the column is part of the key, where nanoseconds are never cut off.
	Key bool
	// Declared says that the user named the column's type, and so accepts that
	// 007 becomes 7 and that a float rounds.
	Declared bool
}

// missingWords stand for null in a column that is not text.
var missingWords = []string{"NULL", "null", "Null", "NA", "N/A", "n/a", "#N/A", "None", `\N`, "-"}

func isMissing(text string) bool {
	return text == "" || !isDigit(text[0]) && len(text) <= len("NULL") && slices.Contains(missingWords, text)
}

var (
	trueWords  = []string{"true", "1", "t", "yes", "y"}
	falseWords = []string{"false", "0", "f", "no", "n"}

	errFirstValue = fmt.Errorf("is the column's first value, and until it has a type %w", ErrUnknownColumn)
)

// appendPlain is the quick way for a value in the usual spelling of its column's
// type. Such a value cannot change what a survey says of the column. It returns
// false, and adds nothing, for any other value.
func (c *column) appendPlain(text string) bool {
	switch c.id {
	case arrow.STRING:
		if c.watch == nil {
			c.appendString(text)
			return true
		}
	case arrow.INT64:
		if v, ok := plainInteger(text); ok {
			c.append64(uint64(v))
			return true
		}
	case arrow.INT32:
		if v, ok := plainInteger(text); ok && v == int64(int32(v)) {
			c.append32(uint32(v))
			return true
		}
	case arrow.FLOAT64:
		if v, _, _, ok := plainFloat(text); ok && c.pointIsCertain() {
			c.append64(math.Float64bits(v))
			return true
		}
	case arrow.BOOL:
		if text == "true" || text == "false" {
			c.appendBool(text == "true")
			return true
		}
	case arrow.DATE32:
		return len(text) == isoDateLength && startsWithISODate(text) && c.parseDate(text) == nil
	case arrow.TIMESTAMP:
		return startsWithISODate(text) && c.parseTimestamp(text) == nil
	}
	return false
}

// pointIsCertain is false while a survey has yet to see whether 1.234 is below 2.
func (c *column) pointIsCertain() bool {
	return c.style.Decimal != ',' && (c.watch == nil || c.watch.comma.impossible)
}

// parse adds a value of a flat column in any spelling that is accepted.
func (c *column) parse(text string) error {
	switch c.id {
	case arrow.STRING:
		c.appendString(text)
		return nil
	case arrow.BINARY:
		return valueError(text, c.parseBase64(text))
	case arrow.NULL:
		return valueError(text, errFirstValue)
	}
	text = strings.TrimSpace(text)
	if isMissing(text) {
		c.appendNull()
		return nil
	}
	return valueError(text, c.parseTyped(text))
}

func (c *column) parseTyped(text string) error {
	switch c.id {
	case arrow.BOOL:
		return c.parseBool(text)
	case arrow.INT32, arrow.INT64:
		return c.parseInteger(text)
	case arrow.FLOAT32, arrow.FLOAT64:
		return c.parseFloat(text)
	case arrow.DECIMAL128:
		return c.parseDecimal(text)
	case arrow.DATE32:
		return c.parseDate(text)
	}
	if c.epoch != nil && c.number.scan(text, cmp.Or(c.style.Decimal, '.')) {
		return c.appendEpoch()
	}
	err := c.parseTimestamp(text)
	if err != nil && c.number.scan(text, '.') {
		return ErrEpochUnit
	}
	return err
}

func (c *column) parseBase64(text string) (err error) {
	c.scratch, err = base64.StdEncoding.AppendDecode(c.scratch[:0], []byte(text))
	if err != nil {
		// A table may hold UUIDs as bytes. Their hyphens keep them from reading as base64.
		id, err := uuid.Parse(text)
		if err != nil {
			return errors.New("is not base64")
		}
		c.scratch = append(c.scratch[:0], id[:]...)
	}
	c.appendString(View(c.scratch))
	return nil
}

func (c *column) parseBool(text string) error {
	matches := func(word string) bool { return strings.EqualFold(text, word) }
	isTrue := slices.ContainsFunc(trueWords, matches)
	if !isTrue && !slices.ContainsFunc(falseWords, matches) {
		return errors.New("is not true or false")
	}
	c.appendBool(isTrue)
	return nil
}

func (c *column) misfit(reason string, need arrow.DataType) *MisfitError {
	return &MisfitError{Have: c.dataType, Need: need, Style: c.style, reason: reason}
}

// wouldChange refuses a value that only a declared type may alter.
func (c *column) wouldChange(reason string) error {
	err := c.misfit(reason, arrow.BinaryTypes.String)
	err.Convertible = true
	return err
}

// scanNumber leaves a numeral in c.number.
func (c *column) scanNumber(text string) error {
	n := &c.number
	ok := n.scan(text, cmp.Or(c.style.Decimal, '.'))
	if c.style.Decimal == 0 {
		hasComma := ok && n.grouping == ',' || !ok && n.scan(text, ',')
		if hasComma {
			return ErrDecimalMark
		}
	}
	if !ok {
		return c.misfit("is not a number", arrow.BinaryTypes.String)
	}
	if n.isPadded() && !c.style.Declared {
		return c.wouldChange("would lose its leading zero or plus sign")
	}
	return nil
}

func (c *column) parseInteger(text string) error {
	if err := c.scanNumber(text); err != nil {
		return err
	}
	v, isInteger := c.number.integer()
	switch {
	case isInteger && c.id == arrow.INT64:
		c.append64(uint64(v))
	case isInteger && v == int64(int32(v)):
		c.append32(uint32(v))
	case isInteger:
		return c.lacksRoom("is too large")
	case (c.number.hasMark || c.number.hasExponent) && c.number.survivesFloat(64) && !c.style.Key: // no key is a float
		return c.misfit("is not an integer", arrow.PrimitiveTypes.Float64)
	default:
		return c.misfit("is not an integer of 64 bits", arrow.BinaryTypes.String)
	}
	return nil
}

func (c *column) parseFloat(text string) error {
	v, err := c.floatValue(text, 8*c.width)
	switch {
	case err != nil:
		return err
	case c.id == arrow.FLOAT32:
		c.append32(math.Float32bits(float32(v)))
	default:
		c.append64(math.Float64bits(v))
	}
	return nil
}

func (c *column) floatValue(text string, bits int) (float64, error) {
	if isNonFinite(text) {
		return strconv.ParseFloat(text, bits)
	}
	if err := c.scanNumber(text); err != nil {
		return 0, err
	}
	v, err := c.number.float(bits)
	if err == nil && !c.style.Declared && !c.number.survivesFloat(bits) {
		return 0, c.wouldChange("would lose digits")
	}
	return v, err
}

func (c *column) parseDecimal(text string) error {
	if err := c.scanNumber(text); err != nil {
		return err
	}
	t := c.dataType.(*arrow.Decimal128Type)
	v, ok := c.number.decimal(int(t.Precision), int(t.Scale))
	if ok {
		c.appendFixed(arrow.GetBytes([]decimal128.Num{v}))
		return nil
	}
	return c.lacksRoom("has too many digits")
}

// lacksRoom refuses c.number, and names the narrowest type that holds it.
func (c *column) lacksRoom(reason string) error {
	wider := c.number.room().widen(c.dataType, Style{})
	if arrow.TypeEqual(wider, c.dataType) {
		return c.misfit(reason, arrow.BinaryTypes.String)
	}
	err := c.misfit(reason, wider)
	err.widens = true
	return err
}

func (c *column) parseDate(text string) error {
	var m moment
	if err := m.scan(text); err != nil {
		return err
	}
	days, err := m.days(c.style.DateOrder)
	if err != nil {
		return err
	}
	if m.second != 0 || m.nanos != 0 || m.offset != 0 || days != int64(int32(days)) {
		return errors.New("does not fit a column of dates")
	}
	c.append32(uint32(days))
	return nil
}

func (c *column) parseTimestamp(text string) error {
	var m moment
	if err := m.scan(text); err != nil {
		return err
	}
	micros, err := m.micros(&c.style, c.dataType.(*arrow.TimestampType).TimeZone != "")
	if err != nil {
		return err
	}
	c.append64(uint64(micros))
	return nil
}

// appendEpoch adds c.number as a count of the column's units since 1970.
func (c *column) appendEpoch() error {
	nanos, ok := c.number.decimal(maxPrecision, c.epoch.nanoDigits)
	if !ok {
		return errTimeRange
	}
	micros, cut := nanos.Div(decimal128.FromI64(nanosPerMicro))
	if cut.Sign() != 0 && c.style.Key {
		return errNanosInKey
	}
	if cut.Sign() < 0 {
		micros = micros.Sub(decimal128.FromI64(1)) // toward the past, as a time in text is cut
	}
	if !micros.FitsInPrecision(int64Digits) {
		return errTimeRange
	}
	c.append64(micros.LowBits())
	return nil
}
