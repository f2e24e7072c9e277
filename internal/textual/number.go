package textual

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

const (
	// A float gives back any number of this many digits.
	float64Digits = 15
	float32Digits = 6
	// longestFloat is the most digits that a float64's shortest spelling has.
	longestFloat = 17
	// int64Digits digits always fit an int64.
	int64Digits = 18
)

// number is a numeral taken apart. Its digits are valid until the next scan.
type number struct {
	negative bool
	digits   []byte // without separators
	whole    int    // how many of them precede the decimal mark
	exponent int

	hasPlus     bool
	hasMark     bool
	hasExponent bool
	// bareExponent means one without a sign, as in 12E3.
	bareExponent bool
	// grouping is the last byte of the separator between thousands, or 0.
	grouping byte
}

// groupSeparators may stand between thousands, beside the unused decimal mark.
var groupSeparators = []string{",", ".", " ", "'", "\u00a0", "\u202f", "\u2019"}

// scan reads a numeral whose decimal mark is '.' or ','.
func (n *number) scan(text string, mark byte) bool {
	*n = number{digits: n.digits[:0]}
	text, ok := n.scanWhole(n.scanSign(text), mark)
	n.whole = len(n.digits)
	if text != "" && text[0] == mark {
		n.hasMark = true
		text = n.scanDigits(text[1:])
	}
	if !ok || len(n.digits) == 0 {
		return false
	}
	return text == "" || n.scanExponent(text)
}

func (n *number) scanSign(text string) string {
	if text == "" || isDigit(text[0]) {
		return text
	}
	for _, sign := range []string{"-", "+", "\u2212"} {
		if rest, ok := strings.CutPrefix(text, sign); ok {
			n.hasPlus = sign == "+"
			n.negative = !n.hasPlus
			return rest
		}
	}
	return text
}

func (n *number) scanDigits(text string) string {
	count := countDigits(text)
	n.digits = append(n.digits, text[:count]...)
	return text[count:]
}

// scanWhole accepts groups of three, and India's groups of two before the last.
func (n *number) scanWhole(text string, mark byte) (rest string, ok bool) {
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
		group = countDigits(text)
		isIndian := group == 2 && separator == ","
		if group != 3 && !isIndian {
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
	for _, separator := range groupSeparators {
		if strings.HasPrefix(text, separator) {
			return separator
		}
	}
	return ""
}

func (n *number) scanExponent(text string) bool {
	if text[0] != 'e' && text[0] != 'E' {
		return false
	}
	exponent, err := strconv.ParseInt(text[1:], 10, 16)
	if err != nil {
		return false
	}
	n.exponent = int(exponent)
	n.hasExponent = true
	n.bareExponent = isDigit(text[1])
	return true
}

// isPadded reports a spelling such as 007 or +49, which no number gives back.
func (n *number) isPadded() bool {
	leadingZero := n.whole > 1 && n.digits[0] == '0'
	return leadingZero || n.hasPlus && !n.hasMark
}

// looksLikeID reports a spelling that is more likely a code than a quantity.
func (n *number) looksLikeID() bool { return n.isPadded() || n.bareExponent && !n.hasMark }

// scale is the number of digits after the decimal mark.
func (n *number) scale() int { return len(n.digits) - n.whole - n.exponent }

func (n *number) significant() string { return strings.Trim(View(n.digits), "0") }

func (n *number) hasFraction() bool {
	return len(strings.TrimRight(View(n.digits), "0")) > max(0, n.whole+n.exponent)
}

func (n *number) float(bits int) (float64, error) {
	var buffer [48]byte
	text := append(buffer[:0], n.digits...)
	text = strconv.AppendInt(append(text, 'e'), int64(-n.scale()), 10)
	v, err := strconv.ParseFloat(View(text), bits)
	if err != nil || v == 0 && n.significant() != "" {
		return 0, fmt.Errorf("is out of range for float%d", bits)
	}
	if n.negative {
		v = -v
	}
	return v, nil
}

// survivesFloat reports whether a float of some bits gives the same digits back.
func (n *number) survivesFloat(bits int) bool {
	safeDigits := float64Digits
	if bits == 32 {
		safeDigits = float32Digits
	}
	if len(n.digits) <= safeDigits && !n.hasExponent {
		return true
	}
	digits := n.significant()
	if digits == "" {
		return true
	}
	// A longer amount may match by chance. With an exponent it was printed from a
	// float, as NumPy does with 19 digits.
	if len(digits) > longestFloat && !n.hasExponent || len(digits) > maxPrecision {
		return false
	}
	v, err := n.float(bits)
	const shortest = -1
	return err == nil && (printsAs(v, digits, shortest, bits) || printsAs(v, digits, len(digits)-1, bits))
}

// printsAs reports whether a float, printed with a precision, has some digits.
func printsAs(v float64, digits string, precision, bits int) bool {
	var buffer [48]byte
	printed := View(strconv.AppendFloat(buffer[:0], math.Abs(v), 'e', precision, bits))
	mantissa, _, _ := strings.Cut(printed, "e")
	first, others, _ := strings.Cut(mantissa, ".")
	return first == digits[:1] && others == digits[1:]
}

// decimal returns the value in units of a scale, if no digit is lost.
func (n *number) decimal(precision, scale int) (v decimal128.Num, ok bool) {
	digits := strings.TrimLeft(View(n.digits), "0")
	if digits == "" {
		return v, true
	}
	zeros := scale - n.scale() // to append, or if negative to drop
	for zeros < 0 && strings.HasSuffix(digits, "0") {
		digits = digits[:len(digits)-1]
		zeros++
	}
	if zeros < 0 || len(digits)+zeros > precision {
		return v, false
	}
	for digits != "" {
		run := min(len(digits), int64Digits)
		v = v.IncreaseScaleBy(int32(run)).Add(decimal128.FromI64(digitsValue(digits[:run])))
		digits = digits[run:]
	}
	v = v.IncreaseScaleBy(int32(zeros))
	if n.negative {
		v = v.Negate()
	}
	return v, true
}

// scaled returns the value in units of a scale, if an int64 holds it exactly.
func (n *number) scaled(scale int) (int64, bool) {
	v, ok := n.decimal(int64Digits+1, scale)
	low := int64(v.LowBits())
	return low, ok && v.HighBits() == low>>63
}

// integer takes R's 1e+05. It refuses a code such as 12E3, and an exponent from
// twelve digits on, which is how spreadsheets round long ids.
func (n *number) integer() (int64, bool) {
	const roundedFrom = 100_000_000_000
	v, ok := n.scaled(0)
	isExact := !n.hasExponent || !n.bareExponent && -roundedFrom < v && v < roundedFrom
	return v, ok && isExact
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func countDigits(text string) (count int) {
	for count < len(text) && isDigit(text[count]) {
		count++
	}
	return count
}

func digitsValue(digits string) (v int64) {
	for i := range len(digits) {
		v = v*10 + int64(digits[i]-'0')
	}
	return v
}

// isNonFinite knows the usual spellings of NaN and infinity.
func isNonFinite(text string) bool {
	unsigned := strings.TrimPrefix(text, "-")
	isInfinite := strings.EqualFold(unsigned, "inf") || strings.EqualFold(unsigned, "infinity")
	return isInfinite || strings.EqualFold(text, "nan")
}
