package kafka

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
)

// connectSchema is a Kafka Connect schema, as its JSON converter writes it.
type connectSchema struct {
	Type, Name, Field   string
	Fields              []connectSchema
	Items, Keys, Values *connectSchema
	Parameters          map[string]string
}

// A rewriter appends a JSON value, which is not null, in the form that rows have.
type rewriter func(dst []byte, value string) ([]byte, error)

func verbatim(dst []byte, value string) ([]byte, error) { return append(dst, value...), nil }

func (r rewriter) nullable(dst []byte, value string) ([]byte, error) {
	if r == nil || value == null {
		return verbatim(dst, value)
	}
	return r(dst, value)
}

// columnType is what a Connect type becomes. A nil rewriter leaves values as they are.
type columnType struct {
	arrow.DataType
	rewrite rewriter
}

var (
	stringType = arrow.BinaryTypes.String
	localTime  = &arrow.TimestampType{Unit: arrow.Microsecond}

	literalTypes = map[string]arrow.DataType{
		"int8": arrow.PrimitiveTypes.Int32, "int16": arrow.PrimitiveTypes.Int32, "int32": arrow.PrimitiveTypes.Int32,
		"int64": arrow.PrimitiveTypes.Int64, "float": arrow.PrimitiveTypes.Float32, "double": arrow.PrimitiveTypes.Float64,
		"boolean": arrow.FixedWidthTypes.Boolean, "string": stringType, "bytes": arrow.BinaryTypes.Binary,
	}

	// A table has no type for times of day or for nanoseconds, so those become text.
	timeTypes = map[string]columnType{
		"io.debezium.time.Date":                   {arrow.FixedWidthTypes.Date32, days},
		"org.apache.kafka.connect.data.Date":      {arrow.FixedWidthTypes.Date32, days},
		"io.debezium.time.Timestamp":              {localTime, sinceEpoch(time.Millisecond, microseconds)},
		"org.apache.kafka.connect.data.Timestamp": {localTime, sinceEpoch(time.Millisecond, microseconds)},
		"io.debezium.time.MicroTimestamp":         {localTime, sinceEpoch(time.Microsecond, microseconds)},
		"io.debezium.time.NanoTimestamp":          {stringType, sinceEpoch(time.Nanosecond, nanoseconds)},
		"io.debezium.time.ZonedTimestamp":         {arrow.FixedWidthTypes.Timestamp_us, zoned},
		"io.debezium.time.Time":                   {stringType, sinceMidnight(time.Millisecond)},
		"org.apache.kafka.connect.data.Time":      {stringType, sinceMidnight(time.Millisecond)},
		"io.debezium.time.MicroTime":              {stringType, sinceMidnight(time.Microsecond)},
		"io.debezium.time.NanoTime":               {stringType, sinceMidnight(time.Nanosecond)},
	}
)

// columns is a Connect struct: its fields, and the rewriters of those that have one.
type columns struct {
	fields    []arrow.Field
	rewriters map[string]rewriter
}

func (s *connectSchema) columns() (*columns, error) {
	c := &columns{rewriters: map[string]rewriter{}}
	for _, f := range s.Fields {
		t, err := f.columnType()
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", f.Field, err)
		}
		c.fields = append(c.fields, arrow.Field{Name: f.Field, Type: t.DataType, Nullable: true})
		c.rewriters[f.Field] = t.rewrite
	}
	return c, nil
}

func (s *connectSchema) columnType() (columnType, error) {
	if t, ok := timeTypes[s.Name]; ok {
		return t, nil
	}
	switch {
	case s.Name == "org.apache.kafka.connect.data.Decimal":
		return s.decimalType()
	case s.Name == "io.debezium.data.VariableScaleDecimal":
		return columnType{stringType, variableScale()}, nil
	case literalTypes[s.Type] != nil:
		return columnType{DataType: literalTypes[s.Type]}, nil
	case s.Type == "struct":
		c, err := s.columns()
		if err != nil {
			return columnType{}, err
		}
		return columnType{arrow.StructOf(c.fields...), eachMember(func(name string) rewriter { return c.rewriters[name] })}, nil
	case s.Type == "array" && s.Items != nil:
		item, err := s.Items.columnType()
		if err != nil {
			return item, err
		}
		return columnType{arrow.ListOf(item.DataType), eachMember(func(string) rewriter { return item.rewrite })}, nil
	case s.Type == "map" && s.Values != nil && s.Keys != nil && s.Keys.Type == "string":
		item, err := s.Values.columnType()
		if err != nil {
			return item, err
		}
		return columnType{arrow.MapOf(stringType, item.DataType), eachMember(func(string) rewriter { return item.rewrite })}, nil
	}
	return columnType{}, fmt.Errorf("a table has no type for this %.40q: leave the column out with column.exclude.list", s.Type)
}

func (s *connectSchema) decimalType() (columnType, error) {
	const maxPrecision = 38
	scale, err := strconv.Atoi(s.Parameters["scale"])
	precision, other := strconv.Atoi(cmp.Or(s.Parameters["connect.decimal.precision"], "38"))
	if err != nil || other != nil || precision < 1 {
		return columnType{}, errors.New("a decimal's scale and precision must be numbers")
	}
	number := new(unscaled)
	t := columnType{stringType, func(dst []byte, value string) ([]byte, error) { return number.append(dst, value, scale) }}
	// A wider decimal stays exact as text.
	if digits := max(precision, scale) - min(scale, 0); digits <= maxPrecision && digits > 0 {
		t.DataType = &arrow.Decimal128Type{Precision: int32(digits), Scale: int32(max(scale, 0))}
	}
	return t, nil
}

// eachMember rewrites what an object or an array holds.
func eachMember(rewriterOf func(name string) rewriter) rewriter {
	var members object
	return func(dst []byte, value string) (_ []byte, err error) {
		if members.split(value); len(members) == 0 {
			return verbatim(dst, value)
		}
		dst = append(dst, value[0])
		for _, m := range members {
			if value[0] == '{' {
				dst = appendName(dst, m.name)
			} else {
				dst = separate(dst)
			}
			if dst, err = rewriterOf(m.name).nullable(dst, m.value); err != nil {
				return nil, err
			}
		}
		return append(dst, value[len(value)-1]), nil
	}
}

// undeclaredColumns is for events without a schema, which the table's types must explain.
func undeclaredColumns(fields []arrow.Field) *columns {
	c := &columns{rewriters: map[string]rewriter{}}
	for _, f := range fields {
		c.rewriters[f.Name] = undeclared(f.Type)
	}
	return c
}

func undeclared(t arrow.DataType) rewriter {
	switch t := t.(type) {
	case *arrow.StructType:
		c := undeclaredColumns(t.Fields())
		return eachMember(func(name string) rewriter { return c.rewriters[name] })
	case *arrow.ListType:
		item := undeclared(t.Elem())
		return eachMember(func(string) rewriter { return item })
	case *arrow.Date32Type:
		return func(dst []byte, value string) ([]byte, error) {
			if value[0] == '"' {
				return verbatim(dst, value)
			}
			return days(dst, value)
		}
	case *arrow.TimestampType:
		return func(dst []byte, value string) ([]byte, error) {
			if value[0] != '"' {
				return nil, errors.New("the timestamp's unit is unknown: set schemas.enable=true on the converters")
			}
			return zoned(dst, value)
		}
	case *arrow.Decimal128Type:
		number := new(unscaled)
		return func(dst []byte, value string) ([]byte, error) {
			if value[0] == '"' && number.decode(value) == nil {
				return nil, errors.New("the decimal may be encoded, at an unknown scale: set schemas.enable=true or decimal.format=NUMERIC on the converters")
			}
			return verbatim(dst, value)
		}
	}
	return nil
}
