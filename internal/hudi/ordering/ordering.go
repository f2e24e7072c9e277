// Package ordering decides which of several rows with one key wins. Writers and
// readers that merge rows both go by it, so that they cannot disagree.
//
// The rules are:
//
//   - The row with the greater ordering value wins. Between equal values, and in
//     a table without ordering fields, the row that came later wins.
//   - A delete is a row like any other. One that names only a key has no value. It
//     wins against all that came before it, and later rows start afresh.
//   - A delete with a value leaves a tombstone, which stands in for the stored row
//     while there is none.
//   - A stored row with a null in an ordering field has no value, and always loses.
//   - A partial update takes the columns that it leaves unset from the next best
//     row, down to the first complete row or delete.
package ordering

import (
	"bytes"
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"
)

// Value is the ordering fields of a row, joined in a form that sorts as bytes.
// It is empty if the row has none. Tombstones store it, so the form must stay.
type Value = []byte

// Compare orders two incoming rows by their values. If it returns 0, the later
// row wins. A row without a value counts as the greatest.
func Compare(a, b Value) int {
	order := bytes.Compare(a, b)
	if len(a) == 0 || len(b) == 0 {
		return -order
	}
	return order
}

// IsLate reports whether an incoming row loses to what the table has for its key.
func IsLate(incoming, stored Value) bool {
	return len(incoming) > 0 && bytes.Compare(incoming, stored) < 0
}

// Kind says how the values of one ordering field are compared.
type Kind int

const (
	bigEndian Kind = iota // decimals and booleans
	integer
	float
	varying
)

// KindOf returns the kind of a table's column.
func KindOf(t arrow.DataType) Kind {
	switch t.ID() {
	case arrow.STRING, arrow.BINARY:
		return varying
	case arrow.FLOAT32, arrow.FLOAT64:
		return float
	case arrow.DECIMAL128, arrow.BOOL:
		return bigEndian
	default:
		return integer
	}
}

// VariesInLength reports whether the field's values can be of any length.
func (k Kind) VariesInLength() bool { return k == varying }

// Append adds the next field to a value. The field is spelled as in Parquet's
// statistics: numbers in little-endian order, and decimals in big-endian.
func (k Kind) Append(v Value, field []byte) Value {
	start := len(v)
	switch {
	case k == varying:
		return appendTerminated(v, field)
	case k == bigEndian:
		v = append(v, field...)
	case len(field) == 4:
		v = binary.BigEndian.AppendUint32(v, binary.LittleEndian.Uint32(field))
	default:
		v = binary.BigEndian.AppendUint64(v, binary.LittleEndian.Uint64(field))
	}
	const sign = 0x80
	if k == float && v[start]&sign != 0 {
		// The bits of a negative float grow as its value falls.
		for i := start; i < len(v); i++ {
			v[i] ^= 0xff
		}
		return v
	}
	v[start] ^= sign
	return v
}

// appendTerminated ends a field with two zeros, which sort before any longer
// field, because each zero within it is followed by a one.
func appendTerminated(v Value, field []byte) Value {
	for _, b := range field {
		v = append(v, b)
		if b == 0 {
			v = append(v, 1)
		}
	}
	return append(v, 0, 0)
}
