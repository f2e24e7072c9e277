package structs

import (
	"database/sql"
	"database/sql/driver"
	"encoding"
	"fmt"
	"reflect"
	"time"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
)

var (
	valuerType      = reflect.TypeFor[driver.Valuer]()
	scannerType     = reflect.TypeFor[sql.Scanner]()
	marshalerType   = reflect.TypeFor[encoding.TextMarshaler]()
	unmarshalerType = reflect.TypeFor[encoding.TextUnmarshaler]()
)

// driverTypes are the Go types of a driver.Value, by the column type that holds them.
var driverTypes = map[arrow.Type]reflect.Type{
	arrow.STRING:    reflect.TypeFor[string](),
	arrow.BINARY:    reflect.TypeFor[[]byte](),
	arrow.INT64:     reflect.TypeFor[int64](),
	arrow.FLOAT64:   reflect.TypeFor[float64](),
	arrow.BOOL:      reflect.TypeFor[bool](),
	arrow.TIMESTAMP: reflect.TypeFor[time.Time](),
	arrow.DATE32:    reflect.TypeFor[time.Time](),
}

// hasMethods reports whether a type says, through the standard interfaces, how it is stored.
func hasMethods(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return p.Implements(valuerType) || p.Implements(scannerType) || p.Implements(marshalerType)
}

// methodCodec stores what a type's Value or MarshalText method returns.
type methodCodec struct {
	goType reflect.Type
	// asText chooses MarshalText and UnmarshalText over Value and Scan.
	asText bool
	// inner stores the methods' values, which are of innerType.
	inner     codec
	innerType reflect.Type
}

func newMethodCodec(t reflect.Type, asked arrow.DataType) (codec, error) {
	p := reflect.PointerTo(t)
	hasSQLPair := p.Implements(valuerType) && p.Implements(scannerType)
	c := &methodCodec{goType: t, asText: p.Implements(marshalerType) && !hasSQLPair}
	switch {
	case asked != nil:
		c.innerType = driverTypes[asked.ID()]
	case c.asText:
		c.innerType = driverTypes[arrow.STRING]
	default:
		c.innerType = c.sampleType()
	}
	if c.innerType == nil {
		return nil, fmt.Errorf("%s cannot be stored as a %s", t, asked)
	}
	var err error
	c.inner, err = newCodec(c.innerType, site{asked: asked})
	return c, err
}

// sampleType learns the column's type from the Value of a zero value. Where that tells
// nothing, the column is of strings.
func (c *methodCodec) sampleType() reflect.Type {
	sample, err := guarded(c.valueOf, reflect.New(c.goType).UnsafePointer())
	if err != nil || sample == nil {
		return driverTypes[arrow.STRING]
	}
	return reflect.TypeOf(sample)
}

func (c *methodCodec) valueOf(value unsafe.Pointer) (driver.Value, error) {
	receiver := reflect.NewAt(c.goType, value).Interface()
	if c.asText {
		text, err := receiver.(encoding.TextMarshaler).MarshalText()
		return string(text), err
	}
	valuer, ok := receiver.(driver.Valuer)
	if !ok {
		return nil, fmt.Errorf("%s can be scanned, but not written: give it a Value method", c.goType)
	}
	stored, err := valuer.Value()
	if err != nil {
		return nil, err
	}
	return driver.DefaultParameterConverter.ConvertValue(stored)
}

func (c *methodCodec) dataType() arrow.DataType { return c.inner.dataType() }

func (c *methodCodec) newColumn() column {
	return &methodColumn{column: c.inner.newColumn(), codec: c, scratch: reflect.New(c.innerType).Elem()}
}

type methodColumn struct {
	column
	codec   *methodCodec
	scratch reflect.Value
}

func (c *methodColumn) add(value unsafe.Pointer) error {
	stored, err := c.codec.valueOf(value)
	if err != nil {
		return err
	}
	if stored == nil {
		c.addNull()
		return nil
	}
	got, want := reflect.TypeOf(stored), c.codec.innerType
	if got != want && (!isText(got) || !isText(want)) {
		return fmt.Errorf("%s gave a value of type %s for a column of type %s: name the column's type in the tag",
			c.codec.goType, got, c.codec.dataType())
	}
	c.scratch.Set(reflect.ValueOf(stored).Convert(want))
	return c.column.add(c.scratch.Addr().UnsafePointer())
}

func isText(t reflect.Type) bool {
	return t == driverTypes[arrow.STRING] || t == driverTypes[arrow.BINARY]
}

func (c *methodCodec) newReader(stored arrow.Array) (reader, error) {
	p := reflect.PointerTo(c.goType)
	scans := p.Implements(scannerType)
	unmarshals := p.Implements(unmarshalerType) && isText(c.innerType) && (c.asText || !scans)
	if !unmarshals && !scans {
		return nil, fmt.Errorf("%s cannot be scanned: give it a Scan or an UnmarshalText method", c.goType)
	}
	read, err := c.inner.newReader(stored)
	return func(row int, into unsafe.Pointer) error {
		value := reflect.New(c.innerType).Elem()
		if err := read(row, value.Addr().UnsafePointer()); err != nil {
			return err
		}
		receiver := reflect.NewAt(c.goType, into).Interface()
		if unmarshals {
			text := value.Convert(driverTypes[arrow.BINARY]).Bytes()
			return receiver.(encoding.TextUnmarshaler).UnmarshalText(text)
		}
		return scanInto(receiver.(sql.Scanner), value.Interface())
	}, err
}

// scanInto gives a Scanner its value. Drivers differ in whether text is a string or
// bytes, and many Scan methods were written for only one of them.
func scanInto(scanner sql.Scanner, value any) error {
	_, err := guarded(func(value any) (any, error) { return nil, scanner.Scan(value) }, value)
	if text, isString := value.(string); isString && err != nil {
		return scanner.Scan([]byte(text))
	}
	return err
}
