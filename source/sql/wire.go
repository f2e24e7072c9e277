package sqlsource

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// PostgreSQL counts time from the year 2000.
const (
	epochDays   = 10_957
	epochMicros = epochDays * secondsPerDay * 1_000_000
)

var (
	utcTime   arrow.DataType = &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"}
	localTime arrow.DataType = &arrow.TimestampType{Unit: arrow.Microsecond}

	errMalformed = errors.New("the server sent a value of another type")
	errInfinite  = errors.New("a table cannot hold an infinite time, or one so distant")
	errShape     = errors.New("a list cannot hold an array that has several dimensions or does not start at 1")
)

// A decoder reads one type from PostgreSQL's protocol.
type decoder struct {
	put  func(*column, []byte) error
	size int  // of a value, if that is fixed
	text bool // the value comes as text, not in binary
}

func (d *decoder) format() int16 {
	if d.text {
		return pgtype.TextFormatCode
	}
	return pgtype.BinaryFormatCode
}

func (d *decoder) add(c *column, value []byte) error {
	if value == nil {
		c.addNull()
		return nil
	}
	if d.size > 0 && len(value) != d.size {
		return errMalformed
	}
	err := d.put(c, value)
	c.endValue(true)
	return err
}

func addWireRow(b *batch, values [][]byte) error {
	size := 0
	for i, value := range values {
		if err := b.fields[i].wire.add(b.columns[i], value); err != nil {
			return b.badValue(i, err)
		}
		size += len(value)
	}
	return b.endRow(size)
}

// postgresField maps a column. element is the type in an array, or else 0.
func postgresField(c pgconn.FieldDescription, element uint32) *field {
	f := &field{header: c.Name}
	if element == 0 {
		f.kind, f.wire = scalar(c.DataTypeOID, c.TypeModifier)
		f.textByAccident = f.kind.ID() == arrow.STRING && !sortsAsText(c.DataTypeOID)
		return f
	}
	kind, elements := scalar(element, c.TypeModifier)
	if elements.text {
		f.cast = "::text[]"
	}
	f.kind = arrow.ListOf(kind)
	f.wire.put = elements.putArray
	return f
}

// sortsAsText reports whether a type is text, or keeps its order when it is spelled out.
func sortsAsText(oid uint32) bool {
	switch oid {
	case pgtype.BPCharOID, pgtype.TextOID, pgtype.VarcharOID, pgtype.NameOID, pgtype.UUIDOID, pgtype.TimeOID:
		return true
	}
	return false
}

// scalar returns the Arrow type for a PostgreSQL type, and its decoder. A type
// that Arrow lacks is text, as the server spells it.
func scalar(oid uint32, modifier int32) (arrow.DataType, decoder) {
	switch oid {
	case pgtype.BoolOID:
		return arrow.FixedWidthTypes.Boolean, decoder{put: putBool, size: 1}
	case pgtype.Int2OID:
		return arrow.PrimitiveTypes.Int32, decoder{put: putInt16, size: 2}
	case pgtype.Int4OID:
		return arrow.PrimitiveTypes.Int32, decoder{put: put32, size: 4}
	case pgtype.Int8OID:
		return arrow.PrimitiveTypes.Int64, decoder{put: put64, size: 8}
	case pgtype.Float4OID:
		return arrow.PrimitiveTypes.Float32, decoder{put: put32, size: 4}
	case pgtype.Float8OID:
		return arrow.PrimitiveTypes.Float64, decoder{put: put64, size: 8}
	case pgtype.DateOID:
		return arrow.FixedWidthTypes.Date32, decoder{put: putDate, size: 4}
	case pgtype.TimestampOID:
		return localTime, decoder{put: putTimestamp, size: 8}
	case pgtype.TimestamptzOID:
		return utcTime, decoder{put: putTimestamp, size: 8}
	case pgtype.ByteaOID:
		return arrow.BinaryTypes.Binary, decoder{put: putBytes}
	case pgtype.BPCharOID, pgtype.TextOID, pgtype.VarcharOID:
		return arrow.BinaryTypes.String, decoder{put: putBytes}
	case pgtype.NumericOID:
		if kind := numericType(modifier); kind.ID() == arrow.DECIMAL128 {
			return kind, decoder{put: (*column).putDecimal, text: true}
		}
	}
	return arrow.BinaryTypes.String, decoder{put: putBytes, text: true}
}

// numericType reads the modifier of numeric(p, s). After an offset of 4, it has
// the precision above bit 16 and a signed scale in its lowest 11 bits.
func numericType(modifier int32) arrow.DataType {
	modifier -= 4
	if modifier < 0 { // a plain numeric, whose values have any size
		return arrow.BinaryTypes.String
	}
	return decimalType(modifier>>16, modifier<<21>>21)
}

func putBytes(c *column, v []byte) error {
	c.data = append(c.data, v...)
	return nil
}

func putBool(c *column, v []byte) error {
	c.putBool(v[0] != 0)
	return nil
}

func put32(c *column, v []byte) error {
	c.put32(binary.BigEndian.Uint32(v))
	return nil
}

func put64(c *column, v []byte) error {
	c.put64(binary.BigEndian.Uint64(v))
	return nil
}

func putInt16(c *column, v []byte) error {
	c.put32(uint32(int16(binary.BigEndian.Uint16(v))))
	return nil
}

func int32At(v []byte, offset int) int32 { return int32(binary.BigEndian.Uint32(v[offset:])) }

func putDate(c *column, v []byte) error {
	days := int32At(v, 0)
	if days == math.MinInt32 || days > math.MaxInt32-epochDays {
		return errInfinite
	}
	c.put32(uint32(days + epochDays))
	return nil
}

func putTimestamp(c *column, v []byte) error {
	micros := int64(binary.BigEndian.Uint64(v))
	if micros == math.MinInt64 || micros > math.MaxInt64-epochMicros {
		return errInfinite
	}
	c.put64(uint64(micros + epochMicros))
	return nil
}

// putArray reads the number of dimensions, flags and a type, then a length and
// a first index for each dimension, then each element after its size.
func (d *decoder) putArray(c *column, v []byte) error {
	const emptyBytes, headerBytes = 12, 20
	switch {
	case len(v) == emptyBytes:
		return nil
	case len(v) < headerBytes:
		return errMalformed
	case int32At(v, 0) != 1 || int32At(v, 16) != 1:
		return errShape
	}
	for v = v[headerBytes:]; len(v) > 0; {
		if len(v) < 4 || int(int32At(v, 0)) > len(v)-4 {
			return errMalformed
		}
		var element []byte
		if size := int32At(v, 0); size >= 0 {
			element = v[4 : 4+size]
		}
		if err := d.add(c.elements, element); err != nil {
			return err
		}
		v = v[4+len(element):]
	}
	return nil
}
