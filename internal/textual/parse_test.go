package textual_test

import (
	"errors"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/textual"
)

func TestValuesParse(t *testing.T) {
	oslo := time.FixedZone("", 3600)
	for _, c := range []struct {
		column, text string
		style        textual.Style
		want         string
	}{
		{column: "string", text: " 007 ", want: `" 007 "`},
		{column: "int64", text: " -5 ", want: "-5"},
		{column: "int64", text: "6.0", want: "6"},
		{column: "int64", text: "1e+05", want: "100000"},
		{column: "int64", text: "-9223372036854775808", want: "-9223372036854775808"},
		{column: "int64", text: "N/A", want: "null"},
		{column: "int64", text: "007", style: textual.Style{Declared: true}, want: "7"},
		{column: "int32", text: "12,34,567", style: textual.Style{Decimal: '.'}, want: "1234567"},
		{column: "float64", text: "1 234,5", style: textual.Style{Decimal: ','}, want: "1234.5"},
		{column: "float64", text: "+0.5", want: "0.5"},
		{column: "float64", text: "0.30000000000000004", want: "0.30000000000000004"},
		{column: "float64", text: "1.000000000000000056e-01", want: "0.1"},
		{column: "float64", text: "-inf", want: `"-Infinity"`},
		{column: "float32", text: "0.10000000149011612", want: "0.1"},
		{column: "float32", text: "0.123456789", style: textual.Style{Declared: true}, want: "0.12345679"},
		{column: "decimal(5,2)", text: "-1.500", want: "-1.50"},
		{column: "bool", text: "Yes", want: "true"},
		{column: "binary", text: "AP8=", want: `"AP8="`},
		{column: "date", text: "Thu, 25th Jan 2024", want: `"2024-01-25"`},
		{column: "date", text: "1/2/2024", style: textual.Style{DateOrder: textual.DayFirst}, want: `"2024-02-01"`},
		{column: "timestamp_ntz", text: "1/25/2024 12:05 AM", want: `"2024-01-25T00:05:00"`},
		{column: "timestamp", text: "2024-01-25 13:00", style: textual.Style{Zone: oslo},
			want: `"2024-01-25T12:00:00Z"`},
		{column: "timestamp", text: "2024-01-25T13:00:04.123456789-01:30", want: `"2024-01-25T14:30:04.123456Z"`},
		{column: "epoch_s", text: "1700000000.25", want: `"2023-11-14T22:13:20.25Z"`},
		{column: "epoch_ms", text: "1700000000001", want: `"2023-11-14T22:13:20.001Z"`},
		{column: "epoch_ns", text: "-1", want: `"1969-12-31T23:59:59.999999Z"`},
		{column: "epoch_us", text: "2024-01-25T13:00:00Z", want: `"2024-01-25T13:00:00Z"`},
		{column: "list<epoch_s>", text: "[0,null]", want: `["1970-01-01T00:00:00Z",null]`},
		{column: "map<struct<a:int32>>", text: `{"k":{"A":1},"l":null}`, want: `{"k":{"a":1},"l":null}`},
	} {
		if got, err := parseValue(t, fieldOf(t, c.column), c.style, c.text); err != nil || got != c.want {
			t.Errorf("%q as %s gave %s, %v; want %s", c.text, c.column, got, err, c.want)
		}
	}
}

func TestValuesThatWouldChangeAreRefused(t *testing.T) {
	for _, c := range []struct{ column, text, want string }{
		{"int64", "007", "needs a column of string"},
		{"int64", "+4712", "needs a column of string"},
		{"int64", "10.5", "needs a column of float64"},
		{"int64", "1.23457E+11", "is not an integer"},
		{"int64", "12E3", "is not an integer"},
		{"int32", "3000000000", "needs a column of int64"},
		{"float64", "9007199254740993", "would lose digits"},
		{"float64", "1e999", "out of range"},
		{"float64", "1,5", "decimal mark"},
		{"float32", "16777217", "would lose digits"},
		{"decimal(3,1)", "7.125", "needs a column of decimal(5,3)"},
		{"date", "2024-02-30", "not a day of the calendar"},
		{"date", "2024-01-25T10:00", "does not fit"},
		{"timestamp", "2024-01-25T10:00", "set the time zone"},
		{"timestamp", "1700000000", "epoch_s"},
		{"timestamp", "999999999-01-01T00:00Z", "out of range"},
		{"timestamp_ntz", "2024-01-25T10:00Z", "the column has none"},
		{"epoch_s", "1e30", "out of range"},
		{"list<string>", `["\ud83d"]`, "not Unicode"},
	} {
		_, err := parseValue(t, fieldOf(t, c.column), textual.Style{}, c.text)
		if !errors.Is(err, errs.ErrBadInput) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q as %s gave %v, want %s", c.text, c.column, err, c.want)
		}
	}
}

func TestKeysKeepTheirNanoseconds(t *testing.T) {
	const at = "2024-01-25T13:00:04.123456789Z"
	key := textual.Style{Key: true}
	if got := textual.TypeName(surveyOf(at).Type(nil, key)); got != "string" {
		t.Errorf("a new key is %s", got)
	}
	for column, text := range map[string]string{"timestamp": at, "epoch_ns": "1001"} {
		if got, err := parseValue(t, fieldOf(t, column), key, text); err == nil {
			t.Errorf("a key of %s took %s as %s", column, text, got)
		}
	}
}

func TestClockChangesAreRefused(t *testing.T) {
	oslo, err := time.LoadLocation("Europe/Oslo")
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		"2024-03-31 02:30": "", "2024-10-27 02:30": "", "2024-03-31 03:00": `"2024-03-31T01:00:00Z"`,
	} {
		if got, err := parseValue(t, fieldOf(t, "timestamp"), textual.Style{Zone: oslo}, text); got != want {
			t.Errorf("%s gave %s, %v", text, got, err)
		}
	}
}

func TestBadRowsLeaveNoTrace(t *testing.T) {
	schema := schemaOf(t, "id:int64,s:string,l:list<struct<a:bool,m:map<string>>>,n:int32")
	rows := newRows(t, schema, textual.RowOptions{Required: []string{"id"}})
	good := []string{
		`{"id":1,"s":"a","l":[{"a":true,"m":{"k":"v"}},null],"n":null}`,
		`{"id":2,"s":null,"l":null,"n":2}`,
	}
	for _, row := range good {
		for _, bad := range []string{
			`{"id":9,"s":"lost","l":[{"a":false,"m":{"x":"y","z":`, `{"l":[null,{"a":5}]}`, `{"s":"no key"}`,
			`{"id":9,"n":1,"n":2}`, `{"id":9,"s":"x","other":1}`, `{"id":9} x`, `[]`,
		} {
			if err := rows.AppendJSON(bad); !errors.Is(err, errs.ErrBadInput) {
				t.Errorf("%s gave %v", bad, err)
			}
		}
		if err := rows.AppendJSON(row); err != nil {
			t.Fatal(err)
		}
	}
	if got := takeJSON(t, rows); got != strings.Join(good, "\n") {
		t.Errorf("got %s", got)
	}
	if got := takeJSON(t, rows); got != "" {
		t.Errorf("the next batch has %s", got)
	}
}
