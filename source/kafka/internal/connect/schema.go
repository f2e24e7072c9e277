package connect

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// maxDepth is as deep as a table's columns go.
const maxDepth = 32

var errTooDeep = fmt.Errorf("the schema is nested more than %d deep", maxDepth)

// Schema is a Kafka Connect schema, as its JSON converter writes it.
type Schema struct {
	// Type is the literal type, and Name says what its values mean.
	Type, Name string
	// Field is the name that the schema has in its struct.
	Field    string
	Optional bool
	Default  json.RawMessage

	Fields              []Schema
	Items, Keys, Values *Schema
	Parameters          map[string]string
}

const (
	decimalName         = "org.apache.kafka.connect.data.Decimal"
	variableDecimalName = "io.debezium.data.VariableScaleDecimal"
	precisionParameter  = "connect.decimal.precision"
)

var (
	textType  = arrow.BinaryTypes.String
	dateType  = arrow.FixedWidthTypes.Date32
	zonedType = arrow.FixedWidthTypes.Timestamp_us
	localType = &arrow.TimestampType{Unit: arrow.Microsecond}
)

var literalTypes = map[string]arrow.DataType{
	"null":    arrow.Null,
	"boolean": arrow.FixedWidthTypes.Boolean,
	"int8":    arrow.PrimitiveTypes.Int32,
	"int16":   arrow.PrimitiveTypes.Int32,
	"int32":   arrow.PrimitiveTypes.Int32,
	"int64":   arrow.PrimitiveTypes.Int64,
	"float":   arrow.PrimitiveTypes.Float32,
	"double":  arrow.PrimitiveTypes.Float64,
	"string":  textType,
	"bytes":   arrow.BinaryTypes.Binary,
}

// timeTypes go by a schema's name. A table has no type for times of day, so those
// become text. So do Debezium's nanoseconds, which keeps them equal to the database's.
var timeTypes = map[string]Column{
	"io.debezium.time.Date":           {Type: dateType, rewrite: days},
	"io.debezium.time.Timestamp":      {Type: localType, rewrite: sinceEpoch(time.Millisecond, localFormat)},
	"io.debezium.time.MicroTimestamp": {Type: localType, rewrite: sinceEpoch(time.Microsecond, localFormat)},
	"io.debezium.time.NanoTimestamp":  {Type: textType, rewrite: sinceEpoch(time.Nanosecond, nineDecimals)},
	"io.debezium.time.ZonedTimestamp": {Type: zonedType, rewrite: zoned},
	"io.debezium.time.Time":           {Type: textType, rewrite: sinceMidnight(time.Millisecond)},
	"io.debezium.time.MicroTime":      {Type: textType, rewrite: sinceMidnight(time.Microsecond)},
	"io.debezium.time.NanoTime":       {Type: textType, rewrite: sinceMidnight(time.Nanosecond)},

	"org.apache.kafka.connect.data.Date":      {Type: dateType, rewrite: days},
	"org.apache.kafka.connect.data.Timestamp": {Type: localType, rewrite: sinceEpoch(time.Millisecond, localFormat)},
	"org.apache.kafka.connect.data.Time":      {Type: textType, rewrite: sinceMidnight(time.Millisecond)},

	// Avro's logical types.
	"date":                   {Type: dateType, rewrite: days},
	"time-millis":            {Type: textType, rewrite: sinceMidnight(time.Millisecond)},
	"time-micros":            {Type: textType, rewrite: sinceMidnight(time.Microsecond)},
	"timestamp-millis":       {Type: zonedType, rewrite: sinceEpoch(time.Millisecond, time.RFC3339Nano)},
	"timestamp-micros":       {Type: zonedType, rewrite: sinceEpoch(time.Microsecond, time.RFC3339Nano)},
	"timestamp-nanos":        {Type: zonedType, rewrite: sinceEpoch(time.Nanosecond, time.RFC3339Nano)},
	"local-timestamp-millis": {Type: localType, rewrite: sinceEpoch(time.Millisecond, localFormat)},
	"local-timestamp-micros": {Type: localType, rewrite: sinceEpoch(time.Microsecond, localFormat)},
	"local-timestamp-nanos":  {Type: localType, rewrite: sinceEpoch(time.Nanosecond, localFormat)},
}

// columns returns what the fields of a struct become.
func (s *Schema) columns(depth int) (*Columns, error) {
	c := &Columns{byName: make(map[string]*Column, len(s.Fields))}
	for i := range s.Fields {
		field := &s.Fields[i]
		column, err := field.column(depth + 1)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", field.Field, err)
		}
		column.Schema = field
		c.Fields = append(c.Fields, arrow.Field{Name: field.Field, Type: column.Type, Nullable: true})
		c.byName[field.Field] = &column
	}
	return c, nil
}

func (s *Schema) column(depth int) (Column, error) {
	if column, ok := timeTypes[s.Name]; ok {
		return column, nil
	}
	switch {
	case depth > maxDepth:
		return Column{}, errTooDeep
	case s.Name == decimalName:
		return s.decimalColumn()
	case s.Name == variableDecimalName:
		return Column{Type: textType, rewrite: variableScale()}, nil
	case literalTypes[s.Type] != nil:
		return Column{Type: literalTypes[s.Type]}, nil
	case s.Type == "struct":
		fields, err := s.columns(depth)
		if err != nil {
			return Column{}, err
		}
		return Column{Type: arrow.StructOf(fields.Fields...), rewrite: eachMember(fields.Column)}, nil
	case s.Type == "array" && s.Items != nil:
		item, err := s.Items.column(depth + 1)
		if err != nil {
			return Column{}, err
		}
		return Column{Type: arrow.ListOf(item.Type), rewrite: eachElement(&item)}, nil
	case s.Type == "map" && s.Values != nil && s.Keys != nil && s.Keys.Type == "string":
		item, err := s.Values.column(depth + 1)
		if err != nil {
			return Column{}, err
		}
		rewrite := eachMember(func(string) *Column { return &item })
		return Column{Type: arrow.MapOf(textType, item.Type), rewrite: rewrite}, nil
	}
	return Column{}, fmt.Errorf("a table has no type for this %.40q: leave it out with column.exclude.list", s.Type)
}

// decimalColumn keeps a decimal that is too wide for a table exact, as text.
func (s *Schema) decimalColumn() (Column, error) {
	scale, badScale := strconv.Atoi(s.Parameters["scale"])
	precision, badPrecision := strconv.Atoi(cmp.Or(s.Parameters[precisionParameter], "38"))
	if badScale != nil || badPrecision != nil || precision < 1 {
		return Column{}, errors.New("a decimal's scale and precision must be numbers")
	}
	column := Column{Type: textType, rewrite: fixedScale(scale)}
	digits := max(precision, scale) - min(scale, 0)
	if digits > 0 && digits <= decimal128.MaxPrecision {
		column.Type = &arrow.Decimal128Type{Precision: int32(digits), Scale: int32(max(scale, 0))}
	}
	return column, nil
}
