package kafka

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"
)

const (
	microseconds = `"2006-01-02T15:04:05.999999"`
	nanoseconds  = `"2006-01-02T15:04:05.000000000"`
	secondsInDay = 24 * 60 * 60

	// PostgreSQL's infinities, as its JDBC driver numbers them in any unit.
	positiveInfinity = 9223372036825200000
	negativeInfinity = -9223372036832400000

	// maxDecimalBytes and maxScale hold PostgreSQL's largest numeric.
	maxDecimalBytes = 64 << 10
	maxScale        = 1 << 17
)

// The infinities become the ends of the range that SQL engines share.
var (
	latestTime   = time.Date(9999, 12, 31, 23, 59, 59, 999999000, time.UTC)
	earliestTime = time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC)
)

func integer(value string, bits int) (int64, error) {
	n, err := strconv.ParseInt(value, 10, bits)
	if err != nil {
		return 0, fmt.Errorf("%.40s is not the integer that its schema promises", value)
	}
	return n, nil
}

func days(dst []byte, value string) ([]byte, error) {
	n, err := integer(value, 32)
	return time.Unix(n*secondsInDay, 0).UTC().AppendFormat(dst, `"2006-01-02"`), err
}

func sinceEpoch(unit time.Duration, format string) rewriter {
	perSecond := int64(time.Second / unit)
	return func(dst []byte, value string) ([]byte, error) {
		n, err := integer(value, 64)
		t := time.Unix(n/perSecond, n%perSecond*int64(unit)).UTC()
		switch n {
		case positiveInfinity:
			t = latestTime
		case negativeInfinity:
			t = earliestTime
		}
		return t.AppendFormat(dst, format), err
	}
}

func zoned(dst []byte, value string) ([]byte, error) {
	switch value {
	case `"infinity"`:
		return latestTime.AppendFormat(dst, `"`+time.RFC3339Nano+`"`), nil
	case `"-infinity"`:
		return earliestTime.AppendFormat(dst, `"`+time.RFC3339Nano+`"`), nil
	}
	return verbatim(dst, value)
}

// sinceMidnight allows for MySQL, whose times can be negative or days long.
func sinceMidnight(unit time.Duration) rewriter {
	perHour := int64(time.Hour / unit)
	return func(dst []byte, value string) ([]byte, error) {
		n, err := integer(value, 64)
		hours, rest := n/perHour, n%perHour
		if dst = append(dst, '"'); n < 0 {
			dst, hours, rest = append(dst, '-'), -hours, -rest
		}
		if hours < 10 {
			dst = append(dst, '0')
		}
		dst = strconv.AppendInt(dst, hours, 10)
		return time.Unix(0, rest*int64(unit)).UTC().AppendFormat(dst, `:04:05.999999999"`), err
	}
}

// unscaled reads Connect's decimals: base64 of a big-endian two's complement integer.
type unscaled struct {
	text, bytes []byte
	number      big.Int
}

func (u *unscaled) decode(value string) (err error) {
	u.text = append(u.text[:0], strings.Trim(value, `"`)...)
	u.bytes, err = base64.StdEncoding.AppendDecode(u.bytes[:0], u.text)
	if err != nil || len(u.bytes) == 0 || len(u.bytes) > maxDecimalBytes {
		return fmt.Errorf("%.40s is not an encoded decimal of up to %d bytes", value, maxDecimalBytes)
	}
	return nil
}

// append writes the decimal as a JSON string of digits.
func (u *unscaled) append(dst []byte, value string, scale int) ([]byte, error) {
	if dst = append(dst, '"'); value[0] != '"' { // decimal.format=NUMERIC
		return append(append(dst, value...), '"'), nil
	}
	if scale > maxScale || scale < -maxScale {
		return nil, fmt.Errorf("a decimal's scale is %d, and the limit is %d", scale, maxScale)
	}
	if err := u.decode(value); err != nil {
		return nil, err
	}
	if u.bytes[0] >= 0x80 {
		dst = append(dst, '-')
	}
	digits := u.magnitude()
	whole := min(max(len(digits)-scale, 0), len(digits))
	if dst = append(dst, digits[:whole]...); whole == 0 {
		dst = append(dst, '0')
	}
	if scale > 0 {
		dst = append(dst, '.')
	}
	for range max(scale-len(digits), -scale) {
		dst = append(dst, '0')
	}
	return append(append(dst, digits[whole:]...), '"'), nil
}

func (u *unscaled) magnitude() []byte {
	negative := u.bytes[0] >= 0x80
	for i := 0; negative && i < len(u.bytes); i++ {
		u.bytes[i] = ^u.bytes[i]
	}
	if u.number.SetBytes(u.bytes); negative {
		u.number.Add(&u.number, big.NewInt(1))
	}
	if u.number.IsUint64() { // which needs no allocation
		u.text = strconv.AppendUint(u.text[:0], u.number.Uint64(), 10)
	} else {
		u.text = u.number.Append(u.text[:0], 10)
	}
	return u.text
}

func variableScale() rewriter {
	var parts object
	number := new(unscaled)
	return func(dst []byte, value string) ([]byte, error) {
		parts.split(value)
		scale, err := strconv.Atoi(parts.get("scale"))
		if err != nil || parts.get("value")[0] != '"' {
			return nil, errors.New("a decimal of variable scale needs a scale and a value")
		}
		return number.append(dst, parts.get("value"), scale)
	}
}
