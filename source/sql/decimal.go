package sqlsource

import (
	"bytes"
	"fmt"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
)

const maxPrecision = 38

// decimalType holds any NUMERIC(precision, scale). It is text if no decimal can.
// PostgreSQL allows a scale below zero or above the precision, and Parquet does not.
func decimalType(precision, scale int32) arrow.DataType {
	if scale < 0 {
		precision -= scale
		scale = 0
	}
	precision = max(precision, scale)
	if precision < 1 || precision > maxPrecision {
		return arrow.BinaryTypes.String
	}
	return &arrow.Decimal128Type{Precision: precision, Scale: scale}
}

// putDecimal takes digits with a sign and a point. Arrow's parser would round
// them, and allocates.
func (c *column) putDecimal(text []byte) error {
	kind := c.kind.(*arrow.Decimal128Type)
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	whole, fraction, _ := bytes.Cut(digits, []byte("."))
	hasDigits := len(whole)+len(fraction) > 0
	whole = bytes.TrimLeft(whole, "0")
	fits := hasDigits && len(whole) <= int(kind.Precision-kind.Scale) && len(fraction) <= int(kind.Scale)

	// The 128-bit number takes the whole digits, the fraction, and zeros up to the scale.
	var high, low uint64
	for i := 0; fits && i < len(whole)+int(kind.Scale); i++ {
		var digit byte
		if i < len(whole) {
			digit = whole[i] - '0'
		} else if i-len(whole) < len(fraction) {
			digit = fraction[i-len(whole)] - '0'
		}
		fits = digit <= 9
		overflow, tens := bits.Mul64(low, 10)
		var carry uint64
		low, carry = bits.Add64(tens, uint64(digit), 0)
		high = high*10 + overflow + carry
	}
	if !fits {
		return fmt.Errorf("%s is not a %s", text, kind)
	}
	if negative {
		var borrow uint64
		low, borrow = bits.Sub64(0, low, 0)
		high = -high - borrow
	}
	c.put64(low)
	c.put64(high)
	return nil
}
