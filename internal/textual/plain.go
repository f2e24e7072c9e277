package textual

import (
	"math"
	"strings"
)

// Most numbers are spelled as programs print them. These functions read such
// numbers in one pass, and leave all others to the type number.

// plainInteger reads the commonest spelling: up to 18 digits, perhaps after a minus.
func plainInteger(text string) (v int64, ok bool) {
	digits := text
	if text != "" && text[0] == '-' {
		digits = text[1:]
	}
	if digits == "" || len(digits) > int64Digits || digits[0] == '0' && len(text) > 1 {
		return 0, false
	}
	for i := range len(digits) {
		if !isDigit(digits[i]) {
			return 0, false
		}
		v = v*10 + int64(digits[i]-'0')
	}
	if len(digits) < len(text) {
		return -v, true
	}
	return v, true
}

// powersOfTen are those that a float64 holds exactly.
var powersOfTen = [...]float64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11,
	1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
}

// plainFloat reads a number such as -12.5 or 3, if a float64 gives it back. It
// also counts the digits before and after the point.
func plainFloat(text string) (v float64, whole, scale int, ok bool) {
	unsigned := strings.TrimPrefix(text, "-")
	digits, whole := addDigits(0, unsigned)
	rest := unsigned[whole:]
	if len(rest) > 1 && rest[0] == '.' {
		digits, scale = addDigits(digits, rest[1:])
		rest = rest[1+scale:]
	}
	if rest != "" || whole == 0 || whole > 1 && unsigned[0] == '0' || scale >= len(powersOfTen) {
		return 0, 0, 0, false
	}
	// Up to 15 digits both numbers are exact, so their quotient is rounded once, as ParseFloat rounds.
	v, ok = float64(digits)/powersOfTen[scale], true
	if digits >= 1e15 {
		v, ok = refine(v, digits, powersOfTen[scale])
		ok = ok && scale > 0
	}
	if len(unsigned) < len(text) {
		v = -v
	}
	return v, whole, scale, ok
}

// addDigits appends the digits that start a text to a number, which stays below 1e17.
func addDigits(number int64, text string) (_ int64, count int) {
	for count < len(text) && isDigit(text[count]) && number < 1e16 {
		number = number*10 + int64(text[count]-'0')
		count++
	}
	return number, count
}

// refine corrects a quotient of 16 or 17 digits by a power of ten, which was rounded
// twice. It reports whether the result is surely the nearest float, and prints as those digits.
func refine(v float64, digits int64, power float64) (_ float64, ok bool) {
	const margin = 0.499 // below a half, so that the rounding of excess cannot matter
	high := float64(digits)
	low := float64(digits - int64(high))
	// excess is by how many units of the last digit v is too large. FMA keeps the product exact.
	excess := math.FMA(v, power, -high) - low
	v -= excess / power
	excess = math.FMA(v, power, -high) - low
	gap := v - math.Float64frombits(math.Float64bits(v)-1) // to the float below, which is never farther than the next
	return v, math.Abs(excess) < margin*min(1, gap*power)
}
