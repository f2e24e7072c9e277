package schema

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// object is a JSON object. Avro schemas are edited as plain JSON, so that docs,
// defaults and attributes that we do not know survive.
type object = map[string]any

// DecimalBytes is the fewest bytes that hold any number of so many digits.
func DecimalBytes(precision int32) int {
	return decimal128.GetMaxValue(precision).BigInt().BitLen()/8 + 1
}

// newRecord and the functions below it name types as Spark does. They take
// nullable canonical types.
func newRecord(name, namespace string, fields []arrow.Field) object {
	nodes := make([]any, len(fields))
	for i, f := range fields {
		nodes[i] = newField(f, join(namespace, name))
	}
	return object{"type": "record", "name": name, "namespace": namespace, "fields": nodes}
}

func newField(f arrow.Field, namespace string) object {
	return object{"name": f.Name, "type": []any{"null", newType(f.Type, f.Name, namespace)}, "default": nil}
}

var primitives = map[string]arrow.DataType{
	"boolean": arrow.FixedWidthTypes.Boolean,
	"int":     arrow.PrimitiveTypes.Int32,
	"long":    arrow.PrimitiveTypes.Int64,
	"float":   arrow.PrimitiveTypes.Float32,
	"double":  arrow.PrimitiveTypes.Float64,
	"string":  arrow.BinaryTypes.String,
	"bytes":   arrow.BinaryTypes.Binary,
}

func newType(t arrow.DataType, name, namespace string) any {
	switch t := t.(type) {
	case *arrow.StructType:
		return newRecord(name, namespace, t.Fields())
	case *arrow.MapType:
		return object{"type": "map", "values": []any{"null", newType(t.ItemType(), name, namespace)}}
	case *arrow.ListType:
		return object{"type": "array", "items": []any{"null", newType(t.Elem(), name, namespace)}}
	case *arrow.Decimal128Type:
		return object{
			"type": "fixed", "name": "fixed", "namespace": join(namespace, name), "size": DecimalBytes(t.Precision),
			"logicalType": "decimal", "precision": t.Precision, "scale": t.Scale,
		}
	case *arrow.Date32Type:
		return object{"type": "int", "logicalType": "date"}
	case *arrow.TimestampType:
		if t.TimeZone == "" {
			return object{"type": "long", "logicalType": "local-timestamp-micros"}
		}
		return object{"type": "long", "logicalType": "timestamp-micros"}
	}
	for avro, primitive := range primitives {
		if primitive.ID() == t.ID() {
			return avro
		}
	}
	return nil
}
