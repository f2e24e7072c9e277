package textual

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

var errNotNumber = errors.New("is not a number")

// number is a numeral taken apart. Its digits are valid until the next scan.
type number struct {
	negative bool
	digits   []byte // without separators
	whole    int    // how many of them precede the decimal mark
	exponent int

	marked, hasExponent bool
	// grouping is the last byte of the separator between thousands, or 0.
	grouping byte
	// codeLike means a spelling that suggests an id: 007, +49 or 12E3.
	codeLike bool
}

// groupSeparators may stand between thousands, beside the unused decimal mark.
var groupSeparators = []string{" ", "'", "\u00a0", "\u202f", "\u2019"}

// scan reads a numeral whose decimal mark is '.' or ','.
func (n *number) scan(text string, mark byte) bool {
	*n = number{digits: n.digits[:0]}
	text = n.scanSign(text)
	text, ok := n.scanWhole(text, mark)
	if n.whole = len(n.digits); text != "" && text[0] == mark {
		n.marked = true
		text = n.scanDigits(text[1:])
	}
	if !ok || len(n.digits) == 0 {
		return false
	}
	n.codeLike = n.codeLike || n.whole > 1 && n.digits[0] == '0'
	if text == "" {
		return true
	}
	if text[0]|0x20 != 'e' {
		return false
	}
	exponent, err := strconv.ParseInt(text[1:], 10, 16)
	n.exponent, n.hasExponent = int(exponent), true
	n.codeLike = n.codeLike || err == nil && !n.marked && isDigit(text[1])
	return err == nil
}

func (n *number) scanSign(text string) string {
	if text == "" || isDigit(text[0]) {
		return text
	}
	if text, n.codeLike = strings.CutPrefix(text, "+"); n.codeLike {
		return text
	}
	if text, n.negative = strings.CutPrefix(text, "-"); !n.negative {
		text, n.negative = strings.CutPrefix(text, "\u2212")
	}
	return text
}

func (n *number) scanDigits(text string) string {
	i := countDigits(text)
	n.digits = append(n.digits, text[:i]...)
	return text[i:]
}

func countDigits(text string) (i int) {
	for i < len(text) && isDigit(text[i]) {
		i++
	}
	return i
}

// scanWhole accepts groups of three, and India's groups of two before the last.
func (n *number) scanWhole(text string, mark byte) (string, bool) {
	text = n.scanDigits(text)
	separator := groupSeparator(text, mark)
	if separator == "" {
		return text, true
	}
	if len(n.digits) == 0 || len(n.digits) > 3 || n.digits[0] == '0' {
		return text, false
	}
	n.grouping = separator[len(separator)-1]
	group := 0
	for strings.HasPrefix(text, separator) {
		text = text[len(separator):]
		if group = countDigits(text); group != 3 && (group != 2 || separator != ",") {
			return text, false
		}
		text = n.scanDigits(text)
	}
	return text, group == 3
}

func groupSeparator(text string, mark byte) string {
	if text == "" || text[0] == mark {
		return ""
	}
	if text[0] == '.' || text[0] == ',' {
		return text[:1]
	}
	for _, separator := range groupSeparators {
		if strings.HasPrefix(text, separator) {
			return separator
		}
	}
	return ""
}

// scale is the number of digits after the decimal mark.
func (n *number) scale() int { return len(n.digits) - n.whole - n.exponent }

func (n *number) float(bits int) (float64, error) {
	var buffer [48]byte
	text := strconv.AppendInt(append(append(buffer[:0], n.digits...), 'e'), int64(-n.scale()), 10)
	v, err := strconv.ParseFloat(View(text), bits)
	if err != nil || v == 0 && n.significant() != "" {
		return 0, fmt.Errorf("is out of range for float%d", bits)
	}
	if n.negative {
		v = -v
	}
	return v, nil
}

func (n *number) significant() string { return strings.Trim(View(n.digits), "0") }

// survivesFloat reports whether a float64 gives the same digits back.
func (n *number) survivesFloat() bool {
	const always, most = 15, 17
	if len(n.digits) <= always && !n.hasExponent {
		return true
	}
	digits := n.significant()
	v, err := n.float(64)
	if err != nil || len(digits) > most || digits == "" {
		return digits == ""
	}
	for _, precision := range []int{-1, len(digits) - 1} {
		var buffer [32]byte
		mantissa, _, _ := strings.Cut(View(strconv.AppendFloat(buffer[:0], max(v, -v), 'e', precision, 64)), "e")
		if mantissa[0] == digits[0] && mantissa[min(2, len(mantissa)):] == digits[1:] {
			return true
		}
	}
	return false
}

// decimal returns the value in units of a scale, if no digit is lost.
func (n *number) decimal(precision, scale int) (v decimal128.Num, ok bool) {
	digits, zeros := strings.TrimLeft(View(n.digits), "0"), scale-n.scale()
	if digits == "" {
		return v, true
	}
	for ; zeros < 0 && strings.HasSuffix(digits, "0"); zeros++ {
		digits = digits[:len(digits)-1]
	}
	if zeros < 0 || len(digits)+zeros > precision {
		return v, false
	}
	for digits != "" {
		run := min(len(digits), 18)
		v = v.IncreaseScaleBy(int32(run)).Add(decimal128.FromI64(digitsValue(digits[:run])))
		digits = digits[run:]
	}
	if v = v.IncreaseScaleBy(int32(zeros)); n.negative {
		v = v.Negate()
	}
	return v, true
}

// integer refuses an exponent, which is how spreadsheets round long ids.
func (n *number) integer() (int64, bool) {
	v, ok := n.decimal(19, 0)
	low := int64(v.LowBits())
	return low, ok && !n.hasExponent && v.HighBits() == low>>63
}

func digitsValue(digits string) (v int64) {
	for i := range len(digits) {
		v = v*10 + int64(digits[i]-'0')
	}
	return v
}

// shortInteger is the quick way for the commonest numbers.
func shortInteger(text string) (int64, bool) {
	digits, negative := strings.CutPrefix(text, "-")
	if digits == "" || len(digits) > 18 || countDigits(digits) != len(digits) || digits[0] == '0' && len(text) > 1 {
		return 0, false
	}
	if negative {
		return -digitsValue(digits), true
	}
	return digitsValue(digits), true
}

// isNonFinite knows the usual spellings of NaN and infinity.
func isNonFinite(text string) bool {
	unsigned := strings.TrimPrefix(text, "-")
	return strings.EqualFold(text, "nan") || strings.EqualFold(unsigned, "inf") || strings.EqualFold(unsigned, "infinity")
}
