package connect

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math/big"
	"strconv"

	"github.com/parquet-go/jsonlite"
)

// These limits hold PostgreSQL's largest numeric.
const (
	maxDecimalBytes = 64 << 10
	maxScale        = 1 << 17
)

func fixedScale(scale int) rewriter {
	reader := new(decimalReader)
	return func(dst []byte, value *jsonlite.Value) ([]byte, error) { return reader.append(dst, value, scale) }
}

func variableScale() rewriter {
	reader := new(decimalReader)
	return func(dst []byte, value *jsonlite.Value) ([]byte, error) {
		scale, err := strconv.Atoi(Text(Member(value, "scale")))
		digits := Member(value, "value")
		if err != nil || digits == nil || digits.Kind() != jsonlite.String {
			return nil, errors.New("a decimal of variable scale needs a scale and a value")
		}
		return reader.append(dst, digits, scale)
	}
}

// decimalReader reads Connect's decimals, which are base64 of a big-endian two's
// complement integer. It reuses its buffers.
type decimalReader struct {
	text, bytes []byte
	number      big.Int
}

func (r *decimalReader) decode(value *jsonlite.Value) (err error) {
	r.text = append(r.text[:0], value.String()...)
	r.bytes, err = base64.StdEncoding.AppendDecode(r.bytes[:0], r.text)
	if err != nil || len(r.bytes) == 0 || len(r.bytes) > maxDecimalBytes {
		return fmt.Errorf("%.40s is not an encoded decimal of up to %d bytes", value.JSON(), maxDecimalBytes)
	}
	return nil
}

// append writes a decimal as a JSON string of digits.
func (r *decimalReader) append(dst []byte, value *jsonlite.Value, scale int) ([]byte, error) {
	if value.Kind() == jsonlite.Number { // from decimal.format=NUMERIC
		return jsonlite.AppendQuote(dst, value.JSON()), nil
	}
	if scale > maxScale || scale < -maxScale {
		return nil, fmt.Errorf("a decimal's scale is %d, and the limit is %d", scale, maxScale)
	}
	if err := r.decode(value); err != nil {
		return nil, err
	}
	dst = append(dst, '"')
	negative := r.bytes[0] >= 0x80
	if negative {
		dst = append(dst, '-')
	}
	digits := r.magnitude(negative)
	whole := min(max(len(digits)-scale, 0), len(digits))
	dst = append(dst, digits[:whole]...)
	if whole == 0 {
		dst = append(dst, '0')
	}
	if scale > 0 {
		dst = append(dst, '.')
	}
	// Zeros follow the point of a small number, or the digits of a negative scale.
	for range max(scale-len(digits), -scale) {
		dst = append(dst, '0')
	}
	dst = append(dst, digits[whole:]...)
	return append(dst, '"'), nil
}

// magnitude returns the digits of the decoded integer, without its sign.
func (r *decimalReader) magnitude(negative bool) []byte {
	if negative {
		for i := range r.bytes {
			r.bytes[i] = ^r.bytes[i]
		}
	}
	r.number.SetBytes(r.bytes)
	if negative {
		r.number.Add(&r.number, big.NewInt(1))
	}
	if r.number.IsUint64() { // which needs no allocation
		r.text = strconv.AppendUint(r.text[:0], r.number.Uint64(), 10)
	} else {
		r.text = r.number.Append(r.text[:0], 10)
	}
	return r.text
}
