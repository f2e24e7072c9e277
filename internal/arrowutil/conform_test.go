package arrowutil_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/decimal256"
	"github.com/apache/arrow-go/v18/arrow/extensions"
	"github.com/apache/arrow-go/v18/arrow/float16"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/testrows"
)

var (
	i32, i64     = arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Int64
	f32, f64     = arrow.PrimitiveTypes.Float32, arrow.PrimitiveTypes.Float64
	text, binary = arrow.BinaryTypes.String, arrow.BinaryTypes.Binary
	instant      = arrow.FixedWidthTypes.Timestamp_us
)

func dictionaryOf(t arrow.DataType) arrow.DataType {
	return &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: t}
}

func decimalOf(precision, scale int32) arrow.DataType {
	return &arrow.Decimal128Type{Precision: precision, Scale: scale}
}

func schemaOf(t arrow.DataType) *arrow.Schema {
	return arrow.NewSchema([]arrow.Field{testrows.Field("v", t)}, nil)
}

func single(mem memory.Allocator, t arrow.DataType, values ...any) arrow.RecordBatch {
	rows := make([]testrows.Row, len(values))
	for i, v := range values {
		rows[i] = testrows.Row{v}
	}
	return testrows.Batch(mem, schemaOf(t), rows)
}

func batchOf(d arrow.ArrayData) arrow.RecordBatch {
	return array.NewRecordBatch(schemaOf(d.DataType()), []arrow.Array{array.MakeFromData(d)}, int64(d.Len()))
}

// refused stands for an error that names the column and the row.
type refused struct{}

func TestConversions(t *testing.T) {
	n, p := decimal128.FromI64, arrow.PrimitiveTypes
	big := decimal128.GetScaleMultiplier(30)
	paris := &arrow.TimestampType{Unit: arrow.Second, TimeZone: "Europe/Paris"}
	for _, c := range []struct {
		from, to arrow.DataType
		in, want any
	}{
		{p.Int8, i32, -128, -128}, {p.Int16, i64, -3, -3}, {p.Uint16, i32, 65535, 65535},
		{p.Uint32, i64, math.MaxUint32, math.MaxUint32}, {p.Uint32, i32, math.MaxUint32, refused{}},
		{p.Uint64, i64, math.MaxInt64, math.MaxInt64}, {p.Uint64, i64, uint64(1 << 63), refused{}},
		{p.Uint64, i32, uint64(math.MaxUint64), refused{}}, {p.Uint64, f64, uint64(math.MaxUint64), refused{}},
		{i64, i32, math.MinInt32, math.MinInt32}, {i64, i32, math.MinInt32 - 1, refused{}},
		{i64, f64, -1 << 53, float64(-1 << 53)}, {i64, f64, 1<<53 + 1, refused{}}, {i64, f64, math.MaxInt64, refused{}},
		{i32, f32, 1<<24 + 1, refused{}}, {f32, f64, 0.5, 0.5}, {f64, f32, 0.1, refused{}}, {f64, f32, math.NaN(), math.NaN()},
		{arrow.FixedWidthTypes.Float16, f32, float16.New(-1.5), -1.5},
		{arrow.FixedWidthTypes.Float16, f64, float16.FromBits(0x8001), -0x1p-24},
		{p.Date64, p.Date32, -86_400_000, -1}, {p.Date64, p.Date32, 1, refused{}},
		{paris, instant, -2, -2_000_000}, {paris, instant, math.MaxInt64 / 1000, refused{}},
		{arrow.FixedWidthTypes.Timestamp_ns, instant, -3000, -3}, {arrow.FixedWidthTypes.Timestamp_ns, instant, 3001, refused{}},
		{decimalOf(3, 1), decimalOf(3, 1), n(-999), n(-999)}, {decimalOf(3, 1), decimalOf(3, 1), n(-1000), refused{}},
		{decimalOf(5, 1), decimalOf(5, 3), n(999), n(99900)}, {decimalOf(5, 1), decimalOf(5, 3), n(1000), refused{}},
		{decimalOf(5, 3), decimalOf(5, 1), n(-1200), n(-12)}, {decimalOf(5, 3), decimalOf(5, 1), n(1201), refused{}},
		{decimalOf(38, 25), decimalOf(9, 0), big.Negate(), n(-100_000)}, {decimalOf(38, 25), decimalOf(9, 0), big.Add(n(1)), refused{}},
		{&arrow.Decimal32Type{Precision: 5, Scale: 2}, decimalOf(5, 2), -7, n(-7)},
		{&arrow.Decimal64Type{Precision: 15, Scale: -1}, decimalOf(16, 0), 7, n(70)},
		{&arrow.Decimal256Type{Precision: 76}, decimalOf(38, 0), decimal256.FromI64(-7), n(-7)},
		{&arrow.Decimal256Type{Precision: 76}, decimalOf(38, 0), decimal256.New(0, 1, 0, 7), refused{}},
		{&arrow.FixedSizeBinaryType{ByteWidth: 2}, binary, []byte("ab"), []byte("ab")},
		{text, binary, "é", []byte("é")}, {binary, text, []byte("é"), "é"}, {binary, text, []byte("\xff"), refused{}},
		{text, text, "\xc3", refused{}}, {arrow.BinaryTypes.StringView, text, "\xc3", refused{}},
		{dictionaryOf(text), text, "\xc3", refused{}}, {dictionaryOf(p.Uint64), i64, uint64(1 << 63), refused{}},
		{arrow.Null, testrows.ListOf(i32), nil, nil},
	} {
		t.Run(fmt.Sprint(c.from, " ", c.to, " ", c.in), func(t *testing.T) {
			mem := checked(t)
			in := single(mem, c.from, nil, c.in)
			defer in.Release()
			out, err := conform(mem, in, schemaOf(c.to), arrowutil.ConformOptions{})
			if _, ok := c.want.(refused); ok {
				wantError(t, err, `column "v", row 101`)
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			defer out.Release()
			if diff := testrows.Diff(testrows.FromBatch(out), []testrows.Row{{nil}, {c.want}}); diff != "" {
				t.Fatal(diff)
			}
		})
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}

func TestExtensionsConvertByStorage(t *testing.T) {
	storage := single(memory.DefaultAllocator, &arrow.FixedSizeBinaryType{ByteWidth: 16}, []byte("0123456789abcdef")).Column(0)
	in := batchOf(array.NewExtensionArrayWithStorage(extensions.NewUUIDType(), storage).Data())
	out, err := conform(memory.DefaultAllocator, in, schemaOf(binary), arrowutil.ConformOptions{})
	if err != nil || testrows.Text(testrows.FromBatch(out)[0]) != `[b"0123456789abcdef"]` || arrowutil.BatchBytes(in, 0, 1) != 20 {
		t.Fatal(out, err)
	}
}

func TestSchemasThatDoNotMatch(t *testing.T) {
	a, b := testrows.Field("a", i64), testrows.Field("b", i64)
	of := func(fields ...arrow.Field) *arrow.Schema { return arrow.NewSchema(fields, nil) }
	for want, pair := range map[string][2]*arrow.Schema{
		`"b" is missing`:            {of(a), of(a, b)},
		`"b" is not in the table`:   {of(a, b), of(a)},
		`"a" appears twice`:         {of(a, a), of(a)},
		`"v.b" is missing`:          {schemaOf(arrow.StructOf(a)), schemaOf(arrow.StructOf(a, b))},
		`"v" has type int64`:        {schemaOf(i64), schemaOf(text)},
		`"v" has type float64`:      {schemaOf(f64), schemaOf(i64)},
		`"v" has type timestamp[s]`: {schemaOf(&arrow.TimestampType{}), schemaOf(instant)},
		`"v.element" has type utf8`: {schemaOf(arrow.ListOf(text)), schemaOf(testrows.ListOf(i64))},
		`"v" has type map`:          {schemaOf(arrow.MapOf(text, i64)), schemaOf(testrows.ListOf(i64))},
	} {
		_, err := arrowutil.NewConformer(pair[0], pair[1], arrowutil.ConformOptions{})
		wantError(t, err, want)
	}
}

func TestStoredFilesAreFilledAndWidened(t *testing.T) {
	mem := checked(t)
	in := single(mem, arrow.StructOf(testrows.Field("n", i64), testrows.Field("x", i64), testrows.Field("gone", i64)), []any{-12, 1<<53 + 1, 0}, nil)
	defer in.Release()
	to := schemaOf(arrow.StructOf(testrows.Field("m", arrow.MapOf(text, i32)), testrows.Field("n", text), testrows.Field("x", f64)))
	out, err := conform(mem, in, to, arrowutil.ConformOptions{FillMissing: true, IgnoreExtra: true, Stored: true})
	if err != nil {
		t.Fatal(err)
	}
	defer out.Release()
	if diff := testrows.Diff(testrows.FromBatch(out), []testrows.Row{{[]any{nil, "-12", float64(1 << 53)}}, {nil}}); diff != "" {
		t.Fatal(diff)
	}
}

// masked returns the column with only the given rows valid, and all its values kept.
func masked(b arrow.RecordBatch, valid byte) arrow.RecordBatch {
	d := b.Column(0).Data()
	buffers := append([]*memory.Buffer{memory.NewBufferBytes([]byte{valid})}, d.Buffers()[1:]...)
	if d.DataType().ID() == arrow.DICTIONARY {
		return batchOf(array.NewDataWithDictionary(d.DataType(), d.Len(), buffers, -1, 0, d.Dictionary().(*array.Data)))
	}
	return batchOf(array.NewData(d.DataType(), d.Len(), buffers, d.Children(), -1, 0))
}

func TestBadValuesCountOnlyWhereARowShowsThem(t *testing.T) {
	required := arrow.StructOf(arrow.Field{Name: "x", Type: i64})
	for _, c := range []struct {
		from, to  arrow.DataType
		good, bad any
	}{
		{text, text, "é", "\xa9"},
		{i64, i32, 1, 1 << 40},
		{decimalOf(1, 0), decimalOf(1, 0), decimal128.FromI64(1), decimal128.FromI64(10)},
		{dictionaryOf(arrow.BinaryTypes.LargeString), text, "a", "\xff"},
		{arrow.ListOf(text), testrows.ListOf(text), []any{"a", "b"}, []any{"c", "\xff"}},
		{arrow.ListViewOf(text), testrows.ListOf(text), []any{"a", "b"}, []any{"c", "\xff"}},
		{arrow.MapOf(text, i64), arrow.MapOf(text, i32), []any{}, []any{[]any{"k", 1 << 40}}},
		{arrow.StructOf(testrows.Field("x", i64)), required, []any{1}, []any{nil}},
	} {
		in := single(memory.DefaultAllocator, c.from, c.good, c.bad, c.good, c.bad)
		_, err := conform(checked(t), masked(in, 0b1101), schemaOf(c.to), arrowutil.ConformOptions{})
		wantError(t, err, "row 103")
		if _, err := conform(memory.DefaultAllocator, masked(in, 0b0101), schemaOf(c.to), arrowutil.ConformOptions{}); err != nil {
			t.Errorf("%s: %v", c.from, err)
		}
	}
}

func TestACharacterSplitBetweenRowsIsRefused(t *testing.T) {
	_, err := conform(checked(t), single(memory.DefaultAllocator, text, "\xc3", "\xa9"), schemaOf(text), arrowutil.ConformOptions{})
	wantError(t, err, "row 100: the string is not valid UTF-8")
}

func TestMalformedArraysAreErrors(t *testing.T) {
	mem := memory.DefaultAllocator
	backwards := single(mem, binary, []byte("ab"), []byte("c"))
	backwards.Column(0).(*array.Binary).ValueOffsets()[1] = 9
	_, err := conform(mem, backwards, schemaOf(binary), arrowutil.ConformOptions{})
	wantError(t, err, "offsets")

	outside := single(mem, dictionaryOf(text), "a", "b")
	outside.Column(0).Data().Buffers()[1].Bytes()[1] = 0xfe
	_, err = conform(mem, outside, schemaOf(text), arrowutil.ConformOptions{})
	wantError(t, err, "row 101: index -2")
}

func TestABatchOfAnotherSchemaIsPlannedAnew(t *testing.T) {
	c, err := arrowutil.NewConformer(schemaOf(i64), schemaOf(i64), arrowutil.ConformOptions{})
	if err != nil {
		t.Fatal(err)
	}
	_, err = c.Conform(checked(t), single(memory.DefaultAllocator, f64, 1.5), 7)
	wantError(t, err, `row 7: column "v" has type float64`)
}
