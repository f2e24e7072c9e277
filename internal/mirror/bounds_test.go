package mirror

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
)

func TestBoundsAreSpelledForIceberg(t *testing.T) {
	decimal := &arrow.Decimal128Type{Precision: 9, Scale: 2}
	const none = "none"
	for _, c := range []struct {
		dataType      arrow.DataType
		parquet, want string
	}{
		{decimal, "\x00\x00\x00\x80", "\x00\x80"},
		{decimal, "\xff\xff\xff\x80", "\x80"},
		{decimal, "\x00\x00\x00\x00", "\x00"},
		{arrow.PrimitiveTypes.Int64, "\xfe\xff\xff\xff", "\xfe\xff\xff\xff\xff\xff\xff\xff"},
		{arrow.PrimitiveTypes.Float64, "\x00\x00\x80\x3f", "\x00\x00\x00\x00\x00\x00\xf0\x3f"},
		{arrow.FixedWidthTypes.Boolean, "\x01", "\x01"},
		{arrow.BinaryTypes.String, "", ""},
		{arrow.BinaryTypes.String, "cut in \xc3", none},
		{arrow.PrimitiveTypes.Int32, "\x01", none},
	} {
		got, ok := spellBound(c.dataType, []byte(c.parquet))
		if ok != (c.want != none) || ok && string(got) != c.want {
			t.Errorf("%s %x gave %x, %t", c.dataType, c.parquet, got, ok)
		}
	}
}
