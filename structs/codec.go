package structs

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/google/uuid"
)

// codec moves values of one Go type to and from Arrow. Reflection runs once, to
// build it. After that a value is reached through a pointer and field offsets,
// which is several times faster. Each pointer points to a value of the codec's type.
type codec interface {
	dataType() arrow.DataType
	newColumn() column
	// newReader fails if the array's type does not suit the Go type.
	newReader(stored arrow.Array) (reader, error)
}

// reader sets a zero value to that of a row. The row must not be null.
type reader func(row int, into unsafe.Pointer) error

// site is where in a row a type stands.
type site struct {
	// asked is the column type that the field's tag names, or nil. It applies to what
	// a pointer, slice or map holds.
	asked arrow.DataType
	outer []reflect.Type
}

var (
	timeType = reflect.TypeFor[time.Time]()
	// errEmbedding must not be got round through the methods that the embedded type
	// lends to the struct: they know nothing of the other fields.
	errEmbedding = errors.New("only a plain struct can be embedded: give the field a name")
)

// newCodec chooses how a type is stored. The first rule that applies wins.
func newCodec(t reflect.Type, at site) (codec, error) {
	if slices.Contains(at.outer, t) {
		return nil, fmt.Errorf("%s contains itself", t)
	}
	at.outer = append(slices.Clip(at.outer), t)
	switch {
	case t.Kind() == reflect.Pointer:
		return newPointerCodec(t, at)
	case t.Kind() == reflect.Struct && t.ConvertibleTo(timeType):
		return newTimeCodec(at.asked)
	case t == reflect.TypeFor[uuid.UUID]():
		return uuidCodec{}, nil
	case t == reflect.TypeFor[json.RawMessage]():
		return bytesCodec{arrow.BinaryTypes.String}, nil
	case t == reflect.TypeFor[decimal128.Num]():
		return newDecimalCodec(t, at.asked)
	case isNullable(t):
		return newNullableCodec(t, at)
	case isWrapper(t):
		return newCodec(t.Field(0).Type, at)
	case reflect.PointerTo(t).Implements(reflect.TypeFor[bigDecimal]()) && !embedsAmongOthers(t):
		return newDecimalCodec(t, at.asked)
	}

	// A struct, slice or map that shows all its content stays one that can be queried.
	plain, err := newPlainCodec(t, at)
	showsAll := err == nil && arrow.IsNested(plain.dataType().ID()) && !hidesFields(t)
	if !hasMethods(t) || embedsAmongOthers(t) || (showsAll && at.asked == nil) {
		return plain, err
	}
	return newMethodCodec(t, at.asked)
}

// newPlainCodec maps a type by its kind.
func newPlainCodec(t reflect.Type, at site) (codec, error) {
	switch t.Kind() {
	case reflect.Struct:
		return newStructCodec(t, at)
	case reflect.Map:
		return newMapCodec(t, at)
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return bytesCodec{arrow.BinaryTypes.Binary}, nil
		}
		return newSliceCodec(t, at)
	case reflect.Array:
		if t.Elem().Kind() == reflect.Uint8 {
			return byteArrayCodec{length: t.Len()}, nil
		}
		return nil, fmt.Errorf("%s is an array: use a slice", t)
	}
	scalar := scalarCodecs[t.Kind()]
	if scalar == nil {
		return nil, fmt.Errorf("%s has no column type: give it the methods MarshalText and UnmarshalText", t)
	}
	return scalar, nil
}

// isNullable finds sql.NullString, sql.Null[T], uuid.NullUUID and their like.
func isNullable(t reflect.Type) bool {
	if t.Kind() != reflect.Struct || t.NumField() != 2 || !reflect.PointerTo(t).Implements(valuerType) {
		return false
	}
	return t.Field(0).IsExported() && t.Field(1).Name == "Valid" && t.Field(1).Type.Kind() == reflect.Bool
}

// isWrapper finds a struct that only gives an embedded value other methods, as
// `type Day struct{ time.Time }` does.
func isWrapper(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.NumField() == 1 && isEmbeddedValue(t.Field(0))
}

func embedsAmongOthers(t reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return false
	}
	return slices.ContainsFunc(slices.Collect(t.Fields()), isEmbeddedValue)
}

// isEmbeddedValue tells an embedded value, such as a time, from an embedded group of fields.
func isEmbeddedValue(f reflect.StructField) bool {
	if _, tagged := f.Tag.Lookup("arrow"); tagged || !f.Anonymous || isSkipped(f) {
		return false
	}
	t := f.Type
	return t.Kind() != reflect.Struct || isNullable(t) || isWrapper(t) || (hidesFields(t) && hasMethods(t))
}

func hidesFields(t reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return false
	}
	isHidden := func(f reflect.StructField) bool { return !f.IsExported() && !f.Anonymous }
	return slices.ContainsFunc(slices.Collect(t.Fields()), isHidden)
}

// readerOf makes a codec's reader one that leaves the value zero for a null.
func readerOf(c codec, stored arrow.Array) (reader, error) {
	// A column that never had a value has no type yet.
	if stored.NullN() == stored.Len() {
		return func(int, unsafe.Pointer) error { return nil }, nil
	}
	read, err := c.newReader(stored)
	if err != nil || stored.NullN() == 0 {
		return read, err
	}
	return func(row int, into unsafe.Pointer) error {
		if stored.IsNull(row) {
			return nil
		}
		return read(row, into)
	}, nil
}

func mismatch(stored arrow.Array, goType string) error {
	return fmt.Errorf("it is a %s, which does not go into %s", stored.DataType(), goType)
}

// fieldError says which field an error is about.
type fieldError struct {
	path string
	err  error
}

func (e *fieldError) Error() string { return fmt.Sprintf("field %q: %v", e.path, e.err) }
func (e *fieldError) Unwrap() error { return e.err }

// inField puts a field's name before the path of an error from within it.
func inField(name string, err error) error {
	if inner, ok := errors.AsType[*fieldError](err); ok {
		return &fieldError{path: name + "." + inner.path, err: inner.err}
	}
	return &fieldError{path: name, err: err}
}
