package textual

import (
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
)

// room is what some numbers need of an int32 or a decimal column. Typed input
// widens such a column by its type, and text by its values.
type room struct {
	// whole and scale are the most digits on each side of the mark, without the zeros at either end.
	whole, scale int
	beyondInt32  bool
}

func (r *room) merge(other room) {
	r.whole = max(r.whole, other.whole)
	r.scale = max(r.scale, other.scale)
	r.beyondInt32 = r.beyondInt32 || other.beyondInt32
}

// room is nothing for a number that no column could hold, so that it does not stand in the way of others.
func (n *number) room() room {
	digits := View(n.digits)
	significant := len(n.significant())
	leadingZeros := len(digits) - len(strings.TrimLeft(digits, "0"))
	whole := n.whole + n.exponent - leadingZeros
	need := room{whole: max(0, whole), scale: max(0, significant-whole)}
	if significant == 0 || need.whole+need.scale > maxPrecision {
		return room{}
	}
	v, isInteger := n.integer()
	need.beyondInt32 = isInteger && v != int64(int32(v))
	return need
}

// widen returns a type of the same kind that has the room, or else the type itself.
// A key keeps its type, and so does a column whose type the user named.
func (r room) widen(t arrow.DataType, style Style) arrow.DataType {
	if style.Key || style.Declared {
		return t
	}
	if t.ID() == arrow.INT32 && r.beyondInt32 {
		return arrow.PrimitiveTypes.Int64
	}
	decimal, isDecimal := t.(*arrow.Decimal128Type)
	if !isDecimal {
		return t
	}
	whole := max(decimal.Precision-decimal.Scale, int32(r.whole))
	scale := max(decimal.Scale, int32(r.scale))
	if whole+scale > maxPrecision {
		return t
	}
	return &arrow.Decimal128Type{Precision: whole + scale, Scale: scale}
}

// MayGrow reports whether Survey.Type can return another type than a known one.
func MayGrow(known arrow.DataType) bool {
	return known.ID() == arrow.INT32 || known.ID() == arrow.DECIMAL128 || arrow.IsNested(known.ID())
}
