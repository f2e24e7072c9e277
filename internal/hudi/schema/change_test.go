package schema_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/internal/names"
	"github.com/weirlake/weir/internal/testrows"
)

func tableOf(t *testing.T, fields ...arrow.Field) *schema.Schema {
	t.Helper()
	return valid(t)(schema.FromArrow("t", of(fields...)))
}

func holding(c schema.Contents) schema.Rules {
	return schema.Rules{Contents: func(string) (schema.Contents, error) { return c, nil }}
}

func TestHowATypeEvolves(t *testing.T) {
	const inPlace, rewritten = true, false
	values, nulls, retype := holding(schema.SomeValues), holding(schema.OnlyNulls), schema.Rules{Retype: true}
	list, point := testrows.ListOf, arrow.StructOf(field("x", i32))
	for _, c := range []struct {
		stored, input, want arrow.DataType
		rules               schema.Rules
		readable            bool
	}{
		{i32, i64, i64, values, inPlace}, {i64, i32, i64, values, inPlace}, {f32, f64, f64, values, inPlace},
		{f32, i64, f32, values, inPlace}, {i64, f64, i64, values, inPlace}, {text, i64, text, values, inPlace},
		{i32, f32, f64, retype, rewritten}, {i64, text, text, retype, rewritten},
		{text, arrow.BinaryTypes.Binary, text, nulls, inPlace}, {i64, arrow.Null, i64, nulls, inPlace},
		{decimal(5, 2), decimal(20, 2), decimal(20, 2), values, inPlace},
		{decimal(3, 1), decimal(4, 3), decimal(5, 3), values, rewritten},
		{decimal(30, 0), decimal(38, 18), decimal(30, 0), values, inPlace},
		{list(i32), arrow.LargeListOf(i64), list(i64), values, inPlace},
		{arrow.MapOf(text, f32), arrow.MapOf(text, f64), arrow.MapOf(text, f64), values, inPlace},
		{point, arrow.StructOf(field("y", text), field("X", i64)),
			arrow.StructOf(field("x", i64), field("y", text)), values, inPlace},
		{arrow.Null, text, text, plain, inPlace}, {arrow.Null, point, point, plain, rewritten},
		{arrow.ListOf(arrow.Null), list(i64), list(i64), nulls, rewritten},
		{f64, text, text, nulls, rewritten}, {f64, text, f64, holding(schema.NoRows), inPlace},
		{i32, i64, i32, schema.Rules{Fixed: []string{"v"}}, inPlace},
		{point, text, point, schema.Rules{Fixed: []string{"v.x"}, Replace: true}, inPlace},
		{i64, i32, i32, schema.Rules{Replace: true}, rewritten},
	} {
		s := tableOf(t, field("v", c.stored))
		got := valid(t)(s.Evolve(of(field("v", c.input)), c.rules))
		if !got.Arrow().Equal(of(field("v", c.want))) || got.ReadsFilesOf(s) != c.readable {
			t.Errorf("%s with %s became %s, readable %t", c.stored, c.input, got.Arrow(), got.ReadsFilesOf(s))
		}
		if stored := valid(t)(schema.FromAvro(got.Avro())); !stored.Arrow().Equal(got.Arrow()) {
			t.Errorf("%s is stored as %s", got.Arrow(), stored.Arrow())
		}
	}
}

// withoutNotes returns the Avro that Spark, or the first release, would have stored.
func withoutNotes(t *testing.T, s *schema.Schema) string {
	var record map[string]any
	if err := json.Unmarshal([]byte(s.Avro()), &record); err != nil {
		t.Fatal(err)
	}
	delete(record, "weir.fields")
	avro, err := json.Marshal(record)
	if err != nil {
		t.Fatal(err)
	}
	return string(avro)
}

func TestHeadersAreRemembered(t *testing.T) {
	percent, euro := field(`Margin "%"`, f64), field("Margin €", f64)
	own := tableOf(t, percent, field("later", arrow.Null))
	afterSpark := valid(t)(schema.FromCommits(withoutNotes(t, own), own.Avro()))
	old := valid(t)(schema.FromAvro(withoutNotes(t, own)))
	learned := valid(t)(old.Evolve(of(percent), plain))
	for _, s := range []*schema.Schema{own, afterSpark, learned} {
		s = valid(t)(schema.FromAvro(s.Avro()))
		got := fmt.Sprint(s.StoredNames(of(euro), plain), s.StoredNames(of(percent), plain))
		if got != "[Margin_2] [Margin]" {
			t.Errorf("%s names them %s", s.Avro(), got)
		}
	}
	if names.TypeOf(own.Arrow().Field(1)) != arrow.Null || names.TypeOf(afterSpark.Arrow().Field(1)) != text {
		t.Error("a column is without a type only until another engine has written")
	}
}

func TestALikelyRenameIsRefused(t *testing.T) {
	s := tableOf(t, field("id", text), field("town", text), field("never", arrow.Null), field("at_day", text))
	rules := schema.Rules{WholeRows: true, Ignored: []string{"at_day", schema.IsDeleted}}
	_, err := s.Evolve(of(field("id", text), field("city", text)), rules)
	wantError(t, err, `lacks the column "town" and has an unknown one, "city"`)
	valid(t)(s.Evolve(of(field("id", text), field("town", text), field("city", text)), rules))
	if valid(t)(s.Evolve(of(field("id", text), field("_HOODIE_IS_DELETED", arrow.Null)), rules)) != s {
		t.Error("a column that steers the write changed the table")
	}
}

func TestAlter(t *testing.T) {
	item := arrow.StructOf(field("sku", text), field("Unit Price", decimal(5, 2)))
	s := tableOf(t, field("id", text), field("a", item), field("items", arrow.ListOf(item)), field("n", text))
	fixed := []string{"id"}
	after, underOldNames, err := s.Alter(schema.Alteration{
		Rename: map[string]string{"A": "n", "n": "Count %", "items.unit price": "price"},
		Drop:   []string{"items.element.sku"},
		Retype: map[string]arrow.DataType{"n": i64},
	}, fixed)
	valid(t)(after, err)
	got := fmt.Sprint(names.Of(underOldNames.Arrow().Fields()), names.Of(after.Arrow().Fields()))
	if got != "[id a items n] [id n items Count]" || after.Arrow().Field(3).Type != i64 {
		t.Error(got, after.Arrow())
	}
	if path, _ := after.Names().Path("items.Unit Price"); path != "items.element.price" {
		t.Errorf("the header now finds %q", path)
	}
	// The Avro types of a renamed column must not block its old name.
	valid(t)(after.Evolve(of(field("a", item)), plain))

	for want, a := range map[string]schema.Alteration{
		`no column "x"`:       {Drop: []string{"x"}},
		"key, ordering":       {Rename: map[string]string{"id": "key"}},
		"named twice":         {Drop: []string{"n"}, Retype: map[string]arrow.DataType{"N": i64}},
		"dropped and renamed": {Drop: []string{"a"}, Rename: map[string]string{"a.sku": "b"}},
		"no field left":       {Drop: []string{"a.sku", "a.Unit_Price"}},
		"differ only by case": {Rename: map[string]string{"n": "ID"}},
		"meta column":         {Rename: map[string]string{"n": schema.FileName}},
		"needs a name":        {Rename: map[string]string{"n": " "}},
	} {
		_, _, err := s.Alter(a, fixed)
		wantError(t, err, want)
	}
}

// idsOf lists the ids of all but the meta columns, as "path=id".
func idsOf(s *schema.Schema) string {
	var ids []string
	var visit func(prefix string, fields []arrow.Field)
	visit = func(prefix string, fields []arrow.Field) {
		for _, f := range fields {
			id, _ := f.Metadata.GetValue(schema.FieldIDKey)
			ids = append(ids, prefix+f.Name+"="+id)
			switch t := f.Type.(type) {
			case *arrow.MapType:
				visit(prefix+f.Name+".", []arrow.Field{t.KeyField(), t.ItemField()})
			case arrow.NestedType:
				visit(prefix+f.Name+".", t.Fields())
			}
		}
	}
	visit("", s.WithIDs().Fields()[5:])
	return strings.Join(ids, " ")
}

func TestFieldIDsLastAndAreNeverReused(t *testing.T) {
	want := func(s *schema.Schema, ids string) *schema.Schema {
		t.Helper()
		s = valid(t)(schema.FromAvro(s.Avro()))
		if got := idsOf(s); got != ids {
			t.Fatalf("got %s, want %s", got, ids)
		}
		return s
	}
	s := tableOf(t, field("s", arrow.StructOf(field("x", i32))), field("m", arrow.MapOf(text, i32)), field("n", i32))
	const first = "s=6 s.x=7 m=8 m.key=9 m.value=10 n=11"
	want(s, first)
	s = want(valid(t)(schema.FromAvro(withoutNotes(t, s))), first)

	wider := of(field("s", arrow.StructOf(field("x", i64), field("y", arrow.ListOf(i32)))))
	const second = "s=6 s.x=7 s.y=12 s.y.element=13 m=8 m.key=9 m.value=10 n=11"
	bySpark := withoutNotes(t, valid(t)(s.Evolve(wider, plain)))
	want(valid(t)(schema.FromCommits(bySpark, s.Avro())), second)
	s = want(valid(t)(s.Evolve(wider, plain)), second)

	s, _, err := s.Alter(schema.Alteration{
		Rename: map[string]string{"s": "t"}, Drop: []string{"m", "s.y"}, Retype: map[string]arrow.DataType{"n": text},
	}, nil)
	s = want(valid(t)(s, err), "t=6 t.x=7 n=14")
	want(valid(t)(s.Evolve(of(field("m", text)), plain)), "t=6 t.x=7 n=14 m=15")
	want(valid(t)(s.Evolve(of(field("k", text), field("n", text)), schema.Rules{Replace: true})), "k=15 n=14")
}
