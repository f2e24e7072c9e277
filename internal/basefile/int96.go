package basefile

import (
	"encoding/binary"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// arrow-go reads INT96 times as nanoseconds, which end in 2262, while warehouses
// write 9999-12-31 for "no end". So it is told that they are strings of twelve
// bytes, which are encoded alike, and this file makes microseconds of them.

const (
	int96Bytes    = 12
	julianDay1970 = 2440588
	microsPerDay  = 24 * 60 * 60 * 1_000_000
)

func isInt96(node schema.Node) bool {
	leaf, ok := node.(*schema.PrimitiveNode)
	return ok && leaf.PhysicalType() == parquet.Types.Int96
}

func int96AsBytes(node schema.Node) (schema.Node, error) {
	if !isInt96(node) {
		return node, nil
	}
	return schema.NewFixedLenByteArrayNode(node.Name(), node.RepetitionType(), int96Bytes, node.FieldID()), nil
}

func int96AsMicros(node schema.Node) (schema.Node, error) {
	if !isInt96(node) {
		return node, nil
	}
	micros := schema.NewTimestampLogicalType(true, schema.TimeUnitMicros)
	return schema.NewPrimitiveNodeLogical(node.Name(), node.RepetitionType(), micros, parquet.Types.Int64, 0,
		node.FieldID())
}

// restoreTimes returns data in a type that differs from its own only in having
// timestamps for some strings of twelve bytes. The caller releases the result.
func restoreTimes(mem memory.Allocator, data arrow.ArrayData, to arrow.DataType) (_ arrow.ArrayData, err error) {
	if to.ID() == arrow.TIMESTAMP && data.DataType().ID() == arrow.FIXED_SIZE_BINARY {
		return decodeInt96(mem, data, to)
	}
	nested, ok := to.(arrow.NestedType)
	if !ok {
		data.Retain()
		return data, nil
	}
	children := make([]arrow.ArrayData, nested.NumFields())
	for i, field := range nested.Fields() {
		children[i], err = restoreTimes(mem, data.Children()[i], field.Type)
		if err != nil {
			return nil, err
		}
		defer children[i].Release()
	}
	return array.NewData(to, data.Len(), data.Buffers(), children, data.NullN(), data.Offset()), nil
}

// decodeInt96 reads eight bytes of nanoseconds since midnight, and four of a Julian day.
func decodeInt96(mem memory.Allocator, data arrow.ArrayData, to arrow.DataType) (arrow.ArrayData, error) {
	const mostDays = (1<<63-1)/microsPerDay - 1
	raw := array.NewFixedSizeBinaryData(data)
	defer raw.Release()
	times := array.NewTimestampBuilder(mem, to.(*arrow.TimestampType))
	defer times.Release()
	times.Reserve(raw.Len())
	for i := range raw.Len() {
		if raw.IsNull(i) {
			times.AppendNull()
			continue
		}
		nanos := int64(binary.LittleEndian.Uint64(raw.Value(i)))
		days := int64(int32(binary.LittleEndian.Uint32(raw.Value(i)[8:]))) - julianDay1970
		if nanos%1000 != 0 {
			return nil, errors.New("an INT96 time has a part of a microsecond, which a table cannot hold")
		}
		if max(days, -days) > mostDays || max(nanos, -nanos)/1000 > microsPerDay {
			return nil, errors.New("an INT96 time is out of range")
		}
		times.Append(arrow.Timestamp(days*microsPerDay + nanos/1000))
	}
	result := times.NewArray()
	defer result.Release()
	result.Data().Retain()
	return result.Data(), nil
}
