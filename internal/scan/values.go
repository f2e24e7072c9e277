package scan

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/hudi/keys"
	"github.com/weirlake/weir/internal/hudi/schema"
)

// RecordKeys spells keys, each a value for every key field, for Options.Keys.
func RecordKeys(g *keys.Generator, s *arrow.Schema, fields []string, values [][]any) ([]string, error) {
	b, err := batchOf(s, fields, values)
	if err != nil {
		return nil, err
	}
	defer b.Release()
	spelled, err := g.RecordKeys(memory.DefaultAllocator, b, 0)
	if err != nil {
		return nil, err
	}
	defer spelled.Release()
	texts := make([]string, spelled.Len())
	for i := range texts {
		texts[i] = strings.Clone(spelled.Value(i))
	}
	return texts, nil
}

// batchOf puts the values of some dotted paths into the columns of s that hold them.
func batchOf(s *arrow.Schema, paths []string, rows [][]any) (arrow.RecordBatch, error) {
	s, err := schema.Project(s, paths)
	if err != nil {
		return nil, err
	}
	b := array.NewRecordBuilder(memory.DefaultAllocator, s)
	defer b.Release()
	for _, row := range rows {
		if len(row) != len(paths) {
			return nil, fmt.Errorf("%v has %d values: give one for each of %s",
				row, len(row), strings.Join(paths, ", "))
		}
		for i, column := range b.Fields() {
			if err := appendAt(column, s.Field(i).Name, paths, row); err != nil {
				return nil, err
			}
		}
	}
	return b.NewRecordBatch(), nil
}

func appendAt(b array.Builder, path string, paths []string, row []any) error {
	if members, ok := b.(*array.StructBuilder); ok {
		members.Append(true)
		for i, member := range b.Type().(*arrow.StructType).Fields() {
			if err := appendAt(members.FieldBuilder(i), path+"."+member.Name, paths, row); err != nil {
				return err
			}
		}
	} else if i := slices.Index(paths, path); i < 0 || row[i] == nil {
		b.AppendNull()
	} else if err := appendValue(b, row[i]); err != nil {
		return fmt.Errorf("%#v is no value of %q, whose type is %s: %w", row[i], path, b.Type(), err)
	}
	return nil
}

// appendValue takes a Go value or its text, and rounds neither.
func appendValue(b array.Builder, value any) error {
	text := textOf(value, b.Type())
	switch b := b.(type) {
	case *array.StringBuilder:
		if _, named := value.(fmt.Stringer); !named && reflect.TypeOf(value).Kind() != reflect.String {
			return errors.New("give a string")
		}
		b.Append(text)
		return nil
	case *array.BinaryBuilder:
		bytes, err := hex.DecodeString(text)
		b.Append(bytes)
		return err
	case *array.Decimal128Builder:
		return appendDecimal(b, text)
	}
	if text == array.NullValueStr {
		return errors.New("a null is given as nil")
	}
	return b.AppendValueFromString(text)
}

func textOf(value any, t arrow.DataType) string {
	switch v := value.(type) {
	case []byte:
		return hex.EncodeToString(v)
	case decimal128.Num:
		if decimal, ok := t.(*arrow.Decimal128Type); ok {
			return fmt.Sprintf("%de%d", v.BigInt(), -decimal.Scale)
		}
	case time.Time:
		if t.ID() == arrow.DATE32 {
			return v.UTC().Format(time.DateOnly)
		}
		if stamp, ok := t.(*arrow.TimestampType); ok && stamp.TimeZone == "" {
			return v.UTC().Format("2006-01-02T15:04:05.999999999")
		}
		return v.UTC().Format(time.RFC3339Nano)
	}
	// A named type counts as what is stored, whatever its String method says.
	switch v := reflect.ValueOf(value); {
	case v.Kind() == reflect.String:
		return v.String()
	case v.CanInt() || v.CanUint():
		return fmt.Sprintf("%d", value)
	}
	return fmt.Sprint(value)
}

func appendDecimal(b *array.Decimal128Builder, text string) error {
	t := b.Type().(*arrow.Decimal128Type)
	n, ok := new(big.Rat).SetString(text)
	if !ok {
		return errors.New("give a number")
	}
	n.Mul(n, new(big.Rat).SetInt(decimal128.GetScaleMultiplier(int(t.Scale)).BigInt()))
	if !n.IsInt() || n.Num().CmpAbs(decimal128.GetMaxValue(t.Precision).BigInt()) > 0 {
		return errors.New("it has too many digits")
	}
	b.Append(decimal128.FromBigInt(n.Num()))
	return nil
}
