package sqlsource

import (
	"math/big"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// wireTypes have a decoder each. Numerics get the modifier of numeric(12, 3).
var wireTypes = []uint32{
	pgtype.BoolOID, pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.Float4OID, pgtype.Float8OID, pgtype.DateOID,
	pgtype.TimestampOID, pgtype.TimestamptzOID, pgtype.ByteaOID, pgtype.TextOID, pgtype.NumericOID, pgtype.UUIDOID,
}

const numeric12x3 = 12<<16 + 3 + 4

// Whatever the server sends is refused, or becomes one value of a sound array.
func FuzzWireValue(f *testing.F) {
	pair, err := pgtype.NewMap().Encode(pgtype.Int4ArrayOID, pgtype.BinaryFormatCode, []*int32{new(int32), nil}, nil)
	if err != nil {
		f.Fatal(err)
	}
	values := [][]byte{{}, {1}, {0x80, 0, 0, 0}, []byte("-12.500"), []byte("12345678"), pair, pair[:25]}
	for kind := range wireTypes {
		for _, value := range values {
			f.Add(uint8(kind), false, value)
			f.Add(uint8(kind), true, value)
		}
	}
	f.Fuzz(func(t *testing.T, kind uint8, inArray bool, value []byte) {
		oid := wireTypes[int(kind)%len(wireTypes)]
		description := pgconn.FieldDescription{DataTypeOID: oid, TypeModifier: numeric12x3}
		var element uint32
		if inArray {
			element = oid
		}
		field := postgresField(description, element)
		c := newColumn(field.kind)
		c.addNull()
		if field.wire.add(c, value) != nil {
			return
		}
		decoded := array.MakeFromData(c.take())
		if decoded.Len() != 2 || !decoded.IsNull(0) || decoded.IsNull(1) != (value == nil) {
			t.Fatalf("%x became %v", value, decoded)
		}
		decoded.ValueStr(1) // reads every buffer, and panics if one is short
	})
}

func FuzzDecimal(f *testing.F) {
	for _, text := range strings.Fields("0 -0.001 999999999.999 1000000000 1.2345 NaN - . 1e3 1.2.3") {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		c := newColumn(numericType(numeric12x3))
		if c.putDecimal([]byte(text)) != nil {
			return
		}
		c.endValue(true)
		got := new(big.Rat).SetFrac(array.NewDecimal128Data(c.take()).Value(0).BigInt(), big.NewInt(1000))
		if want, ok := new(big.Rat).SetString(text); !ok || got.Cmp(want) != 0 {
			t.Fatalf("%q became %s", text, got.FloatString(3))
		}
	})
}
