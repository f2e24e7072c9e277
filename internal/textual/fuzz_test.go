package textual_test

import (
	"encoding/json"
	"math"
	"math/big"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/textual"
)

// FuzzNumber holds what is accepted to strconv and math/big.
func FuzzNumber(f *testing.F) {
	for _, seed := range []string{
		"0", "-0", "-0.0", "1.5", "0.1", "1e-400", "123456789012345.6", "9223372036854775808", "0.30000000000000004",
		"1.",
	} {
		f.Add(seed)
	}
	float, integer, decimal := fieldOf(f, "float64"), fieldOf(f, "int64"), fieldOf(f, "decimal(38,10)")
	f.Fuzz(func(t *testing.T, text string) {
		want, wantErr := strconv.ParseFloat(text, 64)
		got, err := parseValue(t, float, textual.Style{Declared: true}, text)
		if wantErr != nil || math.IsNaN(want) || math.IsInf(want, 0) || strings.ContainsAny(text, "xX_") {
			return
		}
		back, _ := strconv.ParseFloat(got, 64)
		if err == nil && math.Float64bits(back) != math.Float64bits(want) || err != nil && want != 0 {
			t.Fatalf("%q gave the float %s, %v", text, got, err)
		}
		for _, field := range []arrow.Field{integer, decimal} {
			got, err := parseValue(t, field, textual.Style{}, text)
			if err != nil {
				continue
			}
			exact, _ := new(big.Rat).SetString(text)
			if back, _ := new(big.Rat).SetString(got); back.Cmp(exact) != 0 {
				t.Fatalf("%q gave %s as %s", text, got, field.Type)
			}
		}
	})
}

// FuzzTime holds the reading of RFC 3339 to package time.
func FuzzTime(f *testing.F) {
	for _, seed := range []string{
		"2024-02-29T23:59:59.999999999+05:30", "0001-01-01T00:00:00Z", "2023-02-29T00:00:00Z",
		"Mon, 2 Jan 2006 3:04 PM GMT",
	} {
		f.Add(seed)
	}
	field := fieldOf(f, "timestamp")
	f.Fuzz(func(t *testing.T, text string) {
		got, err := parseValue(t, field, textual.Style{}, text)
		want, wantErr := time.Parse(time.RFC3339Nano, text)
		if wantErr != nil {
			return
		}
		_, offset := want.Zone()
		isUsual := want.Format(time.RFC3339Nano) == text && max(offset, -offset) <= 18*3600
		cut := strconv.Quote(want.UTC().Truncate(time.Microsecond).Format(time.RFC3339Nano))
		if err == nil && got != cut || err != nil && isUsual {
			t.Fatalf("%q gave %s, %v; want %s", text, got, err, cut)
		}
	})
}

// FuzzInference checks that an inferred type takes its values, and that watching
// later values tells what surveying them would.
func FuzzInference(f *testing.F) {
	for _, seed := range []string{
		"1|2.5", "1|007", "2.5|9007199254740993", "1.234|1,5", "true|1", "2024-01-25|2024-01-25T00:00:00", "NA|5",
		"2024-01-25T10:00:00Z|0999-01-01T00:00:00Z", "1 500|3", "1/25/2024|2/2/2024|NULL", "1e5|1.5e300|nan",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		values := strings.Split(text, "|")
		dataType, style, clear := infer(surveyOf(values...))
		if !utf8.ValidString(text) || !clear {
			return
		}
		if err := parseAll(t, dataType, style, nil, values); err != nil {
			t.Fatalf("%q is inferred as %s, and then: %v", values, dataType, err)
		}
		sample, unusual := surveyOf(values[0]), new(textual.Survey)
		guess, guessedStyle, clear := infer(sample)
		if !clear || parseAll(t, guess, guessedStyle, unusual, values) != nil {
			return
		}
		sample.Merge(unusual)
		confirmed, _, _ := infer(sample)
		if arrow.TypeEqual(confirmed, guess) && !arrow.TypeEqual(guess, dataType) {
			t.Fatalf("%q pass for %s, and are %s", values, guess, dataType)
		}
	})
}

func infer(s *textual.Survey) (_ arrow.DataType, _ textual.Style, clear bool) {
	spelling := s.Spelling(textual.Style{}, textual.Marks{}, true)
	dataType := spelling.Values.Type(nil, spelling.Style)
	_, err := spelling.Check(dataType)
	return dataType, spelling.Style, err == nil
}

func parseAll(
	t *testing.T, dataType arrow.DataType, style textual.Style, watch *textual.Survey, values []string,
) error {
	rows := newRows(t, arrow.NewSchema([]arrow.Field{{Name: "v", Type: dataType}}, nil), textual.RowOptions{
		Style: func(string) textual.Style { return style },
		Watch: func(string) *textual.Survey { return watch },
	})
	for _, text := range values {
		if err := rows.AppendFields([]textual.Field{{Text: text}}); err != nil {
			return err
		}
	}
	return nil
}

// FuzzJSON holds the walker to encoding/json, through a column that keeps any value as text.
func FuzzJSON(f *testing.F) {
	for _, seed := range []string{
		`{"v":"a\u00e9\ud83d\ude00\\ufffd\ufffd"}`, `{"v":[1,{"a":[]},"]"]}`, `{"v":-1.5e3}`, `{"v":1,}`, `{"v":"\"}`,
		`{"v":[[[[`,
	} {
		f.Add(seed)
	}
	schema := schemaOf(f, "v:string")
	f.Fuzz(func(t *testing.T, text string) {
		var survey textual.Survey
		surveyErr := new(textual.JSONSurveyor).Add(&survey, text)
		if surveyErr == nil && len(survey.Names()) > 0 {
			inferred := survey.Type(arrow.StructOf(), textual.Style{}).(*arrow.StructType)
			newRows(t, arrow.NewSchema(inferred.Fields(), nil), textual.RowOptions{}) // fails on a type it cannot read
		}
		rows := newRows(t, schema, textual.RowOptions{})
		var want, got map[string]any
		if !utf8.ValidString(text) || rows.AppendJSON(text) != nil || json.Unmarshal([]byte(text), &want) != nil {
			return
		}
		if err := json.Unmarshal([]byte(takeJSON(t, rows)), &got); err != nil || surveyErr != nil {
			t.Fatal(err, surveyErr)
		}
		value := got["v"]
		if _, isString := want["v"].(string); !isString && value != nil {
			if err := json.Unmarshal([]byte(value.(string)), &value); err != nil {
				t.Fatal(err)
			}
		}
		if !reflect.DeepEqual(value, want["v"]) {
			t.Fatalf("%s gave %v", text, got)
		}
	})
}

// FuzzSchema checks that what ParseFields reads is spelled back to the same types.
func FuzzSchema(f *testing.F) {
	for _, seed := range []string{
		"a:int, b : DECIMAL(10,2)", "s:struct<l:list<map<date>>,t:timestamp_ntz>", "a:list<", "a:decimal(99,1)", "",
		"a:" + strings.Repeat("list<", 100),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		fields, err := textual.ParseFields(text)
		if err != nil {
			return
		}
		for _, field := range fields {
			name := textual.TypeName(field.Type)
			if again := textual.TypeName(fieldOf(t, name).Type); again != name {
				t.Fatalf("%s reads back as %s", name, again)
			}
		}
	})
}
