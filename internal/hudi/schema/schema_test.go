package schema_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/extensions"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/twmb/avro"

	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/internal/testrows"
)

var (
	field    = testrows.Field
	i32, i64 = arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Int64
	f32, f64 = arrow.PrimitiveTypes.Float32, arrow.PrimitiveTypes.Float64
	text     = arrow.BinaryTypes.String
	plain    schema.Rules
)

func of(fields ...arrow.Field) *arrow.Schema { return arrow.NewSchema(fields, nil) }

func decimal(precision, scale int32) arrow.DataType {
	return &arrow.Decimal128Type{Precision: precision, Scale: scale}
}

// valid checks a result with an independent Avro parser.
func valid(t *testing.T) func(*schema.Schema, error) *schema.Schema {
	return func(s *schema.Schema, err error) *schema.Schema {
		t.Helper()
		if err == nil {
			_, err = avro.Parse(s.Avro())
		}
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %.200v, want one with %q", err, part)
	}
}

func TestRandomSchemasRoundTripAndGrow(t *testing.T) {
	for seed := range uint64(200) {
		rng := testrows.Rand(seed)
		want := testrows.Schema(rng, 6)
		s := valid(t)(schema.FromArrow("9 my-table", want))
		if !s.Arrow().Equal(want) || s.Writable() != nil || s.WithMeta().Field(4).Name != schema.FileName {
			t.Fatalf("seed %d: got %s, want %s", seed, s.Arrow(), want)
		}
		dressed := testrows.Dress(rng, memory.DefaultAllocator, testrows.Batch(memory.DefaultAllocator, want, nil))
		if valid(t)(s.Evolve(dressed.Schema(), plain)) != s {
			t.Fatalf("seed %d: another layout changed the schema", seed)
		}
		small := valid(t)(schema.FromArrow("9 my-table", of(want.Fields()[:2]...)))
		if grown := valid(t)(small.Evolve(of(want.Fields()[1:]...), plain)); grown.Avro() != s.Avro() {
			t.Fatalf("seed %d: grew to %s, want %s", seed, grown.Avro(), s.Avro())
		}
	}
}

func TestInputTypesBecomeCanonical(t *testing.T) {
	p := arrow.PrimitiveTypes
	for from, want := range map[arrow.DataType]arrow.DataType{
		p.Int8: i32, p.Uint16: i32, p.Uint32: i64, p.Uint64: i64, p.Date64: p.Date32,
		arrow.FixedWidthTypes.Float16: f32, arrow.FixedWidthTypes.Time64ns: text, extensions.NewUUIDType(): text,
		&arrow.FixedSizeBinaryType{ByteWidth: 3}:                            arrow.BinaryTypes.Binary,
		&arrow.TimestampType{Unit: arrow.Nanosecond, TimeZone: "Asia/Baku"}: arrow.FixedWidthTypes.Timestamp_us,
		&arrow.Decimal256Type{Precision: 60, Scale: 4}:                      decimal(38, 4),
		&arrow.Decimal32Type{Precision: 4, Scale: -2}:                       decimal(6, 0),
		arrow.FixedSizeListOfNonNullable(3, p.Int16):                        testrows.ListOf(i32),
	} {
		s := valid(t)(schema.FromArrow("t", of(arrow.Field{Name: "v", Type: from})))
		if !s.Arrow().Equal(of(field("v", want))) {
			t.Errorf("%s became %s", from, s.Arrow())
		}
	}
}

func TestRefusals(t *testing.T) {
	deep, wide := i32, make([]arrow.Field, schema.MaxFields+1)
	for range schema.MaxDepth {
		deep = arrow.ListOf(deep)
	}
	for i := range wide {
		wide[i] = field(fmt.Sprint("c", i), i32)
	}
	valid(t)(schema.FromArrow("t", of(field("v", deep.(*arrow.ListType).Elem()))))
	table := valid(t)(schema.FromArrow("t", of(wide[1:]...)))
	_, err := table.Evolve(of(wide[0]), plain)
	wantError(t, err, "more than 20000 fields")
	table = valid(t)(schema.FromArrow("t", of(field("id", text))))
	for want, s := range map[string]*arrow.Schema{
		"no columns":             of(),
		"meta column":            of(field("_HOODIE_file_name", text)),
		"needs a bool":           of(field(schema.IsDeleted, text)),
		"struct without fields":  of(field("a", arrow.StructOf())),
		"map keys of type int32": of(field("a", arrow.MapOf(i32, i32))),
		"cannot hold":            of(field("a", arrow.FixedWidthTypes.Duration_s)),
		"more than 32 deep":      of(field("a", deep)),
		"more than 20000 fields": of(wide...),
	} {
		_, err := schema.FromArrow("t", s)
		wantError(t, err, want)
		_, err = table.Evolve(s, plain)
		wantError(t, err, want)
	}
}

func record(fields string) string {
	return `{"type":"record","name":"trips_record","namespace":"hoodie.trips","fields":[` + fields + `]}`
}

func TestEvolveKeepsWhatSparkWrote(t *testing.T) {
	s := valid(t)(schema.FromAvro(record(`{"name":"_hoodie_record_key","type":["null","string"]},
		{"name":"n","type":"int","doc":"a count"},{"name":"big","type":"long","default":9007199254740993},
		{"name":"at","type":[{"type":"record","name":"Place","fields":[{"name":"x","type":"double"}]},"null"]}`)))
	at := field("at", arrow.StructOf(field("cost", decimal(10, 2))))
	got := valid(t)(s.Evolve(of(at, field("n", i64)), plain))
	for _, part := range []string{
		`{"doc":"a count","name":"n","type":"long"}`, `9007199254740993`, `"name":"Place"`,
		`"name":"fixed","namespace":"hoodie.trips.Place.cost","precision":10,"scale":2,"size":5`,
	} {
		if !strings.Contains(got.Avro(), part) {
			t.Errorf("%s lacks %s", got.Avro(), part)
		}
	}
	if first := got.Arrow().Field(0); first.Name != "n" || first.Nullable || strings.Contains(got.Avro(), "_hoodie") {
		t.Error(got.Avro())
	}
}

func TestOneOfTwoColumnsThatShareAnAvroTypeChanges(t *testing.T) {
	s := valid(t)(schema.FromAvro(record(`{"name":"a","type":{"type":"record","name":"P","fields":[
		{"name":"x","type":"int"}]}},{"name":"b","type":"P"}`)))
	for changed, name := range []string{"a", "b"} {
		evolved := valid(t)(s.Evolve(of(field(name, arrow.StructOf(field("y", i32)))), plain))
		read := valid(t)(schema.FromAvro(evolved.Avro())).Arrow()
		if read.Field(changed).Type.(*arrow.StructType).NumFields() != 2 ||
			!read.Field(1-changed).Equal(s.Arrow().Field(1-changed)) {
			t.Error(read)
		}
	}
}

func FuzzFromAvro(f *testing.F) {
	f.Add(record(`{"name":"a","type":["null",{"type":"array","items":{"type":"map","values":"long"}}]}`))
	f.Add(`{"type":"record","name":"r","fields":[{"name":"a","type":"int"}],"weir.fields":{"ids":{"a":9}}}`)
	f.Fuzz(func(t *testing.T, avro string) {
		s, err := schema.FromAvro(avro)
		if err != nil || s.Writable() != nil {
			return
		}
		again, err := schema.FromAvro(s.Avro())
		if err != nil || !again.SameColumns(s) {
			t.Fatalf("%s does not read back: %v", s.Avro(), err)
		}
	})
}

func TestForeignAvro(t *testing.T) {
	for _, avro := range []string{
		`{"type":"long","logicalType":"timestamp-millis"}`, `{"type":"enum","name":"E","symbols":["A"]}`,
		`{"type":"fixed","name":"F","size":4}`, `{"type":"bytes","logicalType":"decimal","precision":4}`,
	} {
		s := valid(t)(schema.FromAvro(record(`{"name":"v","type":` + avro + `}`)))
		wantError(t, s.Writable(), "reads but cannot write")
	}
	for want, avro := range map[string]string{
		"not Avro JSON": `{`, "not an Avro record": `{"type":"int"}`, "no fields": record(``), `type ""`: record(`7`),
		"union of 2":        record(`{"name":"v","type":["int","string"]}`),
		"more than 32 deep": record(`{"name":"next","type":["null","trips_record"]}`),
	} {
		_, err := schema.FromAvro(avro)
		wantError(t, err, want)
	}
}

func TestProject(t *testing.T) {
	s := of(field("a", i32), field("b", i32), field("s", arrow.StructOf(field("x", i32))))
	if got, err := schema.Project(s, []string{"s.x", "a", "a"}); err != nil || !got.Equal(of(s.Field(0), s.Field(2))) {
		t.Fatal(got, err)
	}
	for _, path := range []string{"c", "s.y", "a.x", ""} {
		_, err := schema.Project(s, []string{path})
		wantError(t, err, "no column")
	}
}
