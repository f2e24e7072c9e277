package arrowutil

import "github.com/apache/arrow-go/v18/arrow/decimal128"

// DecimalBytes is the fewest bytes that hold any number of so many digits.
func DecimalBytes(precision int32) int {
	return decimal128.GetMaxValue(precision).BigInt().BitLen()/8 + 1
}
