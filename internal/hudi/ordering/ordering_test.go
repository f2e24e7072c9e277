package ordering

import (
	"encoding/binary"
	"math"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
)

func TestValuesSortAsTheirFields(t *testing.T) {
	le := binary.LittleEndian
	double := func(v float64) []byte { return le.AppendUint64(nil, math.Float64bits(v)) }
	int32s := func(v int32) []byte { return le.AppendUint32(nil, uint32(v)) }
	for typ, ascending := range map[arrow.DataType][][]byte{
		arrow.PrimitiveTypes.Int32: {int32s(math.MinInt32), int32s(-1), int32s(0), int32s(255), int32s(256)},
		arrow.PrimitiveTypes.Float64: {
			double(math.Inf(-1)), double(-2), double(-0.5), double(0), double(0.5), double(3),
		},
		arrow.BinaryTypes.String:            {{}, {0}, {0, 0}, {0, 1}, {1}, []byte("a"), []byte("ab")},
		arrow.FixedWidthTypes.Boolean:       {{0}, {1}},
		&arrow.Decimal128Type{Precision: 4}: {{0x80, 0}, {0xff, 0xff}, {0, 0}, {0, 1}, {1, 0}},
	} {
		for i := 1; i < len(ascending); i++ {
			// A second field must not outweigh the first.
			low := integer.Append(KindOf(typ).Append(nil, ascending[i-1]), int32s(math.MaxInt32))
			high := integer.Append(KindOf(typ).Append(nil, ascending[i]), int32s(math.MinInt32))
			if Compare(low, high) >= 0 || !IsLate(low, high) || IsLate(high, low) || IsLate(low, low) {
				t.Errorf("%s: %x does not come before %x", typ, ascending[i-1], ascending[i])
			}
		}
	}
}

func TestARowWithoutAValueWinsIfIncomingAndLosesIfStored(t *testing.T) {
	some := Value{1}
	if Compare(nil, some) <= 0 || IsLate(nil, some) || IsLate(some, nil) {
		t.Fail()
	}
}

func TestABlendTakesOnlyRowsThatSetSomethingNew(t *testing.T) {
	var b Blend
	b.Start(Mask{0b011}, true)
	got := []bool{b.Takes(Mask{0b011}, true), b.Takes(Mask{0b110}, true), b.Takes(nil, false), b.Takes(Mask{0}, false)}
	if !slices.Equal(got, []bool{false, true, true, false}) {
		t.Fatal(got)
	}
}
