package arrowutil_test

import (
	"errors"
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
	"github.com/weirlake/weir/internal/errs"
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

type conversion struct {
	from, to arrow.DataType
	in, want any
}

func checkConversions(t *testing.T, options arrowutil.ConformOptions, cases []conversion) {
	for _, c := range cases {
		t.Run(fmt.Sprint(c.from, " ", c.to, " ", c.in), func(t *testing.T) {
			mem := checked(t)
			in := single(mem, c.from, nil, c.in)
			defer in.Release()
			out, err := conform(mem, in, schemaOf(c.to), options)
			if _, ok := c.want.(refused); ok {
				bad, named := errors.AsType[*errs.RowError](err)
				if !named || bad.Row != 101 || !strings.HasPrefix(bad.Column, "v") {
					t.Fatalf("got %v, want an error for row 101 of column v", err)
				}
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

func TestConversions(t *testing.T) {
	n, p := decimal128.FromI64, arrow.PrimitiveTypes
	big := decimal128.GetScaleMultiplier(30)
	paris := &arrow.TimestampType{Unit: arrow.Second, TimeZone: "Europe/Paris"}
	nanos, clock := arrow.FixedWidthTypes.Timestamp_ns, arrow.FixedWidthTypes.Time64us
	checkConversions(t, arrowutil.ConformOptions{}, []conversion{
		{p.Int8, i32, -128, -128}, {p.Int16, i64, -3, -3}, {p.Uint16, i32, 65535, 65535},
		{p.Uint32, i64, math.MaxUint32, math.MaxUint32}, {p.Uint32, i32, math.MaxUint32, refused{}},
		{p.Uint64, i64, math.MaxInt64, math.MaxInt64}, {p.Uint64, i64, uint64(1 << 63), refused{}},
		{p.Uint64, i32, uint64(math.MaxUint64), refused{}}, {p.Uint64, f64, uint64(math.MaxUint64), refused{}},
		{i64, i32, math.MinInt32, math.MinInt32}, {i64, i32, math.MinInt32 - 1, refused{}},
		{i64, f64, -1 << 53, float64(-1 << 53)}, {i64, f64, 1<<53 + 1, refused{}},
		{i64, f64, math.MaxInt64, refused{}},
		{i32, f32, 1<<24 + 1, refused{}}, {f32, f64, 0.5, 0.5}, {f64, f32, 0.1, refused{}},
		{f64, f32, math.NaN(), math.NaN()},
		{arrow.FixedWidthTypes.Float16, f32, float16.New(-1.5), -1.5},
		{arrow.FixedWidthTypes.Float16, f64, float16.FromBits(0x8001), -0x1p-24},
		{p.Date64, p.Date32, -86_400_000, -1}, {p.Date64, p.Date32, 1, refused{}},
		{paris, instant, -2, -2_000_000}, {paris, instant, math.MaxInt64 / 1000, refused{}},
		{nanos, instant, -3000, -3}, {nanos, instant, 3999, 3}, {nanos, instant, -1, -1},
		{f64, i64, -6.0, -6}, {f32, i32, 7.0, 7}, {f64, i64, 0.5, refused{}}, {f64, i64, math.NaN(), refused{}},
		{f64, i64, float64(1 << 53), refused{}}, {f64, i32, float64(1 << 31), refused{}},
		{i64, decimalOf(4, 2), -99, n(-9900)}, {i64, decimalOf(4, 2), 100, refused{}},
		{clock, text, 34_200_500_000, "09:30:00.5"}, {clock, text, 86_400_000_000, "24:00:00"},
		{clock, text, -1, refused{}}, {arrow.FixedWidthTypes.Time32s, text, 61, "00:01:01"},
		{i64, text, 1, refused{}}, {i64, text, nil, nil}, {&arrow.TimestampType{}, instant, 1, refused{}},
		{arrow.ListOf(text), testrows.ListOf(i64), []any{"a"}, refused{}},
		{arrow.ListOf(text), testrows.ListOf(i64), []any{}, []any{}},
		{arrow.MapOf(text, i64), testrows.ListOf(i64), []any{}, refused{}},
		{decimalOf(3, 1), decimalOf(3, 1), n(-999), n(-999)}, {decimalOf(3, 1), decimalOf(3, 1), n(-1000), refused{}},
		{decimalOf(5, 1), decimalOf(5, 3), n(999), n(99900)}, {decimalOf(5, 1), decimalOf(5, 3), n(1000), refused{}},
		{decimalOf(5, 3), decimalOf(5, 1), n(-1200), n(-12)}, {decimalOf(5, 3), decimalOf(5, 1), n(1201), refused{}},
		{decimalOf(38, 25), decimalOf(9, 0), big.Negate(), n(-100_000)},
		{decimalOf(38, 25), decimalOf(9, 0), big.Add(n(1)), refused{}},
		{&arrow.Decimal32Type{Precision: 5, Scale: 2}, decimalOf(5, 2), -7, n(-7)},
		{&arrow.Decimal64Type{Precision: 15, Scale: -1}, decimalOf(16, 0), 7, n(70)},
		{&arrow.Decimal256Type{Precision: 76}, decimalOf(38, 0), decimal256.FromI64(-7), n(-7)},
		{&arrow.Decimal256Type{Precision: 76}, decimalOf(38, 0), decimal256.New(0, 1, 0, 7), refused{}},
		{&arrow.FixedSizeBinaryType{ByteWidth: 2}, binary, []byte("ab"), []byte("ab")},
		{text, binary, "é", []byte("é")}, {binary, text, []byte("é"), "é"}, {binary, text, []byte("\xff"), refused{}},
		{text, text, "\xc3", refused{}}, {arrow.BinaryTypes.StringView, text, "\xc3", refused{}},
		{dictionaryOf(text), text, "\xc3", refused{}}, {dictionaryOf(p.Uint64), i64, uint64(1 << 63), refused{}},
		{arrow.Null, testrows.ListOf(i32), nil, nil},
	})
	checkConversions(t, arrowutil.ConformOptions{Exact: []string{"v"}}, []conversion{
		{nanos, instant, 3000, 3}, {nanos, instant, 3001, refused{}},
	})
}

func TestRetyping(t *testing.T) {
	n, date := decimal128.FromI64, arrow.FixedWidthTypes.Date32
	wallClock := &arrow.TimestampType{Unit: arrow.Microsecond}
	checkConversions(t, arrowutil.ConformOptions{Retype: true}, []conversion{
		{text, i64, "-12", -12}, {text, i32, "3.0", 3}, {text, i64, "007", refused{}}, {text, i32, "3e9", refused{}},
		{text, i64, "", refused{}}, {text, i64, "1/1", refused{}},
		{text, f64, "0.10", 0.1}, {text, f64, "9007199254740993", refused{}}, {i64, f64, 1<<53 + 1, refused{}},
		{text, decimalOf(4, 2), "-1.5", n(-150)}, {text, decimalOf(4, 2), "1.555", refused{}},
		{text, decimalOf(4, 2), "100", refused{}}, {f64, decimalOf(4, 2), 0.1, n(10)},
		{decimalOf(4, 2), text, n(-5), "-0.05"}, {decimalOf(4, 2), i32, n(300), 3}, {f64, text, 1e6, "1000000"},
		{text, arrow.FixedWidthTypes.Boolean, "TRUE", true}, {i64, text, 7, "7"},
		{text, date, "1969-12-31", -1}, {text, date, "01/02/2024", refused{}}, {date, text, 1, "1970-01-02"},
		{text, instant, "1970-01-01 01:00:00.5+01:00", 500_000}, {text, wallClock, "1970-01-01T00:00:01", 1_000_000},
		{text, wallClock, "1970-01-01T01:00:00+01:00", refused{}}, {instant, date, 1, refused{}},
		{instant, text, 1, "1970-01-01T00:00:00.000001Z"}, {wallClock, instant, 5, 5},
		{testrows.ListOf(text), testrows.ListOf(i64), []any{"1", nil}, []any{1, nil}},
	})
}

// Any text that converts to a number converts back to that number's text.
func FuzzRetypeText(f *testing.F) {
	for _, seed := range []string{"1", "-0.50", "1e3", "NaN", "007", "2024-01-15", "2024-01-15 09:30:00Z"} {
		f.Add(seed)
	}
	options := arrowutil.ConformOptions{Retype: true}
	f.Fuzz(func(t *testing.T, value string) {
		mem := memory.DefaultAllocator
		for _, to := range []arrow.DataType{i32, i64, f32, f64, decimalOf(9, 3), arrow.PrimitiveTypes.Date32, instant} {
			first, err := conform(mem, single(mem, text, value), schemaOf(to), options)
			if err != nil {
				continue
			}
			spelled, err := conform(mem, first, schemaOf(text), options)
			if err != nil {
				t.Fatal(err)
			}
			again, err := conform(mem, spelled, schemaOf(to), options)
			if err == nil && testrows.Diff(testrows.FromBatch(again), testrows.FromBatch(first)) != "" {
				t.Fatalf("%q became %v, and then %v", value, first, again)
			}
		}
	})
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}

func TestAUUIDIsItsTextUnlessTheColumnHoldsBytes(t *testing.T) {
	mem, id := memory.DefaultAllocator, []byte("0123456789abcdef")
	storage := single(mem, &arrow.FixedSizeBinaryType{ByteWidth: 16}, make([]byte, 16), id).Column(0)
	in := batchOf(array.NewExtensionArrayWithStorage(extensions.NewUUIDType(), storage).Data()).NewSlice(1, 2)
	for to, want := range map[arrow.DataType]any{binary: id, text: "30313233-3435-3637-3839-616263646566"} {
		out, err := conform(mem, in, schemaOf(to), arrowutil.ConformOptions{})
		if err != nil || testrows.Diff(testrows.FromBatch(out), []testrows.Row{{want}}) != "" {
			t.Fatal(out, err)
		}
	}
	if size := arrowutil.BatchBytes(in, 0, 1); size != 20 {
		t.Fatal(size)
	}
}

func TestSchemasThatDoNotMatch(t *testing.T) {
	a, b := testrows.Field("a", i64), testrows.Field("b", i64)
	of := func(fields ...arrow.Field) *arrow.Schema { return arrow.NewSchema(fields, nil) }
	for want, pair := range map[string][2]*arrow.Schema{
		`"b" is missing`:          {of(a), of(a, b)},
		`"b" is not in the table`: {of(a, b), of(a)},
		`"a" appears twice`:       {of(a, a), of(a)},
		`"v.b" is missing`:        {schemaOf(arrow.StructOf(a)), schemaOf(arrow.StructOf(a, b))},
	} {
		_, err := arrowutil.NewConformer(pair[0], pair[1], arrowutil.ConformOptions{})
		wantError(t, err, want)
	}
}

func TestStoredFilesAreFilledAndWidened(t *testing.T) {
	mem := checked(t)
	field := testrows.Field
	stored := arrow.StructOf(field("n", i64), field("x", i64), field("gone", i64))
	in := single(mem, stored, []any{-12, 1<<53 + 1, 0}, nil)
	defer in.Release()
	to := schemaOf(arrow.StructOf(field("m", arrow.MapOf(text, i32)), field("n", text), field("x", f64)))
	out, err := conform(mem, in, to, arrowutil.ConformOptions{FillMissing: true, IgnoreExtra: true, Stored: true})
	if err != nil {
		t.Fatal(err)
	}
	defer out.Release()
	want := []testrows.Row{{[]any{nil, "-12", float64(1 << 53)}}, {nil}}
	if diff := testrows.Diff(testrows.FromBatch(out), want); diff != "" {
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
		_, err = conform(memory.DefaultAllocator, masked(in, 0b0101), schemaOf(c.to), arrowutil.ConformOptions{})
		if err != nil {
			t.Errorf("%s: %v", c.from, err)
		}
	}
}

func TestACharacterSplitBetweenRowsIsRefused(t *testing.T) {
	halves := single(memory.DefaultAllocator, text, "\xc3", "\xa9")
	_, err := conform(checked(t), halves, schemaOf(text), arrowutil.ConformOptions{})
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
	wantError(t, err, "row 7: 1.5 (float64) does not fit int64")
}
