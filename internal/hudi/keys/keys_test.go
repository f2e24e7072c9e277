package keys_test

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/hudi/keys"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/internal/testrows"
)

type row = testrows.Row

var (
	field, list   = testrows.Field, strings.Fields
	text, i64     = arrow.BinaryTypes.String, arrow.PrimitiveTypes.Int64
	date, instant = arrow.FixedWidthTypes.Date32, arrow.FixedWidthTypes.Timestamp_us
)

// columns names its types a, b, c...
func columns(types ...arrow.DataType) *arrow.Schema {
	fields := make([]arrow.Field, len(types))
	for i, t := range types {
		fields[i] = field(string(rune('a'+i)), t)
	}
	return arrow.NewSchema(fields, nil)
}

func batch(s *arrow.Schema, rows ...row) arrow.RecordBatch {
	return testrows.Batch(memory.DefaultAllocator, s, rows)
}

func table(key, partition string) *props.Properties {
	return props.New("t", 9, list(key), nil, list(partition))
}

func generator(t testing.TB, p *props.Properties, s *arrow.Schema) *keys.Generator {
	t.Helper()
	g, err := keys.NewGenerator(p, s)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

// keyOf returns the key of a row, or the text of the error.
func keyOf(t *testing.T, g *keys.Generator, s *arrow.Schema, r row) string {
	mem := memory.NewCheckedAllocator(memory.DefaultAllocator)
	defer mem.AssertSize(t, 0)
	got, err := g.RecordKeys(mem, batch(s, r, r).NewSlice(1, 2), 7)
	if err != nil {
		return err.Error()
	}
	defer got.Release()
	return strings.Clone(got.Value(0))
}

func TestKeyText(t *testing.T) {
	n := decimal128.FromI64
	scale := func(s int32) arrow.DataType { return &arrow.Decimal128Type{Precision: 38, Scale: s} }
	for _, c := range []struct {
		t     arrow.DataType
		value any
		want  string
	}{
		{text, "a:b,c", "a:b,c"}, {i64, math.MinInt64, "-9223372036854775808"}, {arrow.PrimitiveTypes.Int32, -1, "-1"},
		{arrow.FixedWidthTypes.Boolean, true, "true"}, {arrow.BinaryTypes.Binary, []byte{0xab, 1}, "ab01"},
		{date, 19737, "2024-01-15"}, {date, 2932897, "+10000-01-01"}, {instant, 1705314600000000, "1705314600000000"},
		{scale(2), n(150), "1.50"}, {scale(2), n(-5), "-0.05"}, {scale(0), n(0), "0"}, {scale(10), n(0), "0E-10"},
		{scale(6), n(1), "0.000001"}, {scale(7), n(1), "1E-7"}, {scale(9), n(-123), "-1.23E-7"},
		{scale(3), n(123), "0.123"},
		{scale(1), decimal128.GetMaxValue(38), strings.Repeat("9", 37) + ".9"},
		{text, nil, `column "a", row 7: the key is null or empty`},
		{text, "", `column "a", row 7: the key is null or empty`},
		{i64, nil, `column "a", row 7: the key is null or empty`},
	} {
		s := columns(c.t)
		if got := keyOf(t, generator(t, table("a", ""), s), s, row{c.value}); got != c.want {
			t.Errorf("%s: got %s, want %s", c.t, got, c.want)
		}
	}
}

func TestCompositeKeys(t *testing.T) {
	s := columns(text, arrow.StructOf(field("x", text)))
	g := generator(t, table("b.x a", ""), s)
	for want, r := range map[string]row{
		"b.x:r,a:p,q": {"p,q", row{"r"}}, "b.x:__null__,a:10:30": {"10:30", nil}, "b.x:r,a:__empty__": {"", row{"r"}},
		"null or empty": {"", row{nil}}, `holds ",a:"`: {"3", row{"1,a:2"}}, "__null__ too": {"__null__", row{"r"}},
	} {
		if got := keyOf(t, g, s, r); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAcceptedCompositeKeysNeverCollide(t *testing.T) {
	s, rng := columns(text, text, text), testrows.Rand(1)
	g, parts := generator(t, table("a b c", ""), s), []string{",", "a:", "b:", "c:", ",b:", ",c:", "__null__", "1"}
	seen := map[string]string{}
	for range 10_000 {
		r := make(row, 3)
		for i := range r {
			for range rng.IntN(3) {
				previous, _ := r[i].(string)
				r[i] = previous + parts[rng.IntN(len(parts))]
			}
		}
		key := keyOf(t, g, s, r)
		if other, ok := seen[key]; ok && other != testrows.Text(r) && !strings.HasPrefix(key, "column") {
			t.Fatalf("%s and %s are both %s", other, testrows.Text(r), key)
		}
		seen[key] = testrows.Text(r)
	}
}

func TestSettle(t *testing.T) {
	for _, c := range []struct {
		key          arrow.DataType
		value        any
		stored, bare string
		settles      bool
	}{
		{text, "k1", "a:k1", "", true}, {text, "k1", "k1", "a", true}, {text, "k1", "id:k1", "", false},
		{instant, 5, "5", "", true}, {instant, 5, "a:1970-01-01 00:00:00.0", "", false}, {date, 3, "3", "", false},
	} {
		s := arrow.NewSchema(append(columns(c.key, text, text).Fields(), field(schema.RecordKey, text)), nil)
		g, r := generator(t, table("a", "b c"), s), row{c.value, "x", "y", c.stored}
		settled, err := g.Settle(batch(s, r))
		if !g.NeedsSample() || c.settles == errors.Is(err, props.ErrUnsupported) {
			t.Fatalf("%s: %v", c.stored, err)
		}
		if c.settles {
			if name, _ := settled.BareKeyColumn(); name != c.bare || keyOf(t, settled, s, r) != c.stored {
				t.Errorf("%s settled wrongly", c.stored)
			}
		}
	}
	s, p := columns(text, text, text), table("a", "b c")
	if err := keys.Configure(p, s); err != nil {
		t.Fatal(err)
	}
	if g := generator(t, p, s); g.NeedsSample() || keyOf(t, g, s, row{"k", "x", "y"}) != "a:k" {
		t.Error("a new table leaves its spelling open")
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}

func TestUnusableFields(t *testing.T) {
	s := columns(text, arrow.PrimitiveTypes.Float64, instant, testrows.ListOf(text))
	as := func(kind props.KeyGenerator, p *props.Properties) *props.Properties {
		p.KeyGenerator = kind
		return p
	}
	for want, p := range map[string]*props.Properties{
		`no column "z"`: table("z", ""), `"b" is a float64`: table("b", ""),
		`"d" is a list`: table("d", ""), "named twice": table("a a", ""), "day(c)": table("a", "c"),
		"float64 value": table("a", "b"), "ordering field": props.New("t", 9, list("a"), list("d"), nil),
		"com.example.Keys":    as("com.example.Keys", table("a", "")),
		"SIMPLE or TIMESTAMP": as(props.Custom, table("a", "c")),
		"2 key fields":        as(props.Simple, table("a c", "a")),
	} {
		_, err := keys.NewGenerator(p, s)
		wantError(t, err, want)
	}
}

func TestCheckOrdering(t *testing.T) {
	s := columns(text, arrow.PrimitiveTypes.Float32)
	g := generator(t, props.New("t", 9, list("a"), list("a b"), nil), s)
	wantError(t, g.CheckOrdering(batch(s, row{"k", 1}, row{"k", nil}), 10),
		`column "b", row 11: the ordering value is null`)
	wantError(t, g.CheckOrdering(batch(s, row{"k", math.NaN()}), 10), `column "b", row 10: the ordering value is NaN`)
	if err := g.CheckOrdering(batch(s, row{"", math.Inf(-1)}), 0); err != nil {
		t.Error(err)
	}
}

func TestPartitionInKey(t *testing.T) {
	s := columns(text, text)
	got := []bool{}
	for _, p := range []*props.Properties{table("a", ""), table("a b", "b"), table("a", "a b")} {
		got = append(got, generator(t, p, s).PartitionInKey())
	}
	if !slices.Equal(got, []bool{true, true, false}) {
		t.Error(got)
	}
}
