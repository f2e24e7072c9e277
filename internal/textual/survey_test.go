package textual_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/textual"
)

func TestSpellingGoesByTheColumnAndThenByTheFile(t *testing.T) {
	for _, c := range []struct{ values, neighbour, want string }{
		{"-4,35|17,20", "", "float64 -4.35"},
		{"5,239|812", "0.25", "int64 5239"},
		{"5,239|812", "0,25", "float64 5.239"},
		{"5,239|812", "", "unclear"},
		{"1.234", "", "float64 1.234"},
		{"1.234", "0,25", "int64 1234"},
		{"1,2|3,4", "0.25", "unclear"},
		{"1 500|3", "", "int64 1500"},
		{"912 345 678|987 654 321", "0,25", `string "912 345 678"`},
		{"192.168.100.200|10.100.100.100", "", `string "192.168.100.200"`},
		{"1.234.567|12", "0,25", "int64 1234567"},
		{"01/02/2024|25/02/2024", "", `date "2024-02-01"`},
		{"01/02/2024|02/25/2024", "", `date "2024-01-02"`},
		{"01/02/2024", "", "unclear"},
		{"25/02/2024|02/25/2024", "", `string "25/02/2024"`},
	} {
		values := strings.Split(c.values, "|")
		var marks textual.Marks
		marks.Learn(surveyOf(c.neighbour))
		spelling := surveyOf(values...).Spelling(textual.Style{}, marks, true)
		dataType := spelling.Values.Type(nil, spelling.Style)
		got := "unclear"
		if _, err := spelling.Check(dataType); err == nil {
			first, err := parseValue(t, arrow.Field{Type: dataType}, spelling.Style, values[0])
			if err != nil {
				t.Fatal(c.values, err)
			}
			got = textual.TypeName(dataType) + " " + first
		}
		if got != c.want {
			t.Errorf("%s beside %q gave %s, want %s", c.values, c.neighbour, got, c.want)
		}
	}
}

func TestJSONTypes(t *testing.T) {
	for _, c := range []struct{ known, values, want string }{
		{"", `null`, "null"},
		{"", `[]|null`, "list<null>"},
		{"", `{"a":null,"b c":[1,2.5]}`, "struct<a:null,b c:list<float64>>"},
		{"", `{"2024":1}`, "string"},
		{"", `1|"1"`, "string"},
		{"", `12E3`, "float64"},
		{"", `"2024-01-25T13:00:04Z"|"2024-01-25T13:00:04.123456789Z"`, "timestamp"},
		{"", `"25 Jan 2024"`, "string"},
		{"struct<first_name:string>", `{"First Name":5,"age":5}`, "struct<first_name:string,age:int64>"},
		{"int32", `2147483647|-2147483648|1.5|1e40`, "int32"},
		{"int32", `1|2147483648`, "int64"},
		{"list<int32>", `[3000000000.0]`, "list<int64>"},
		{"decimal(2,2)", `0|0.500|-0.25|1e-2|0.000`, "decimal(2,2)"},
		{"decimal(3,1)", `7.125|100`, "decimal(6,3)"},
		{"decimal(3,1)", `"0.0050"|1e400`, "decimal(5,3)"},
		{"decimal(38,1)", `0.25`, "decimal(38,1)"},
	} {
		var rows textual.Survey
		var surveyor textual.JSONSurveyor
		for value := range strings.SplitSeq(c.values, "|") {
			if err := surveyor.Add(&rows, `{"v":`+value+`}`); err != nil {
				t.Fatal(err)
			}
		}
		var known arrow.DataType
		if c.known != "" {
			known = fieldOf(t, c.known).Type
		}
		if got := textual.TypeName(rows.Member("v").Type(known, textual.Style{})); got != c.want {
			t.Errorf("%s gave %s, want %s", c.values, got, c.want)
		}
	}
}

func TestOutlierIsTheFirstOfAFew(t *testing.T) {
	numbers := slices.Repeat([]string{"1"}, 200)
	s := surveyOf(slices.Concat([]string{"2", "NA", "tbd", "007"}, numbers)...)
	if first, majority := s.Outlier(s); first == nil || first.Text != "tbd" || first.Line != 3 ||
		majority != "numbers" {
		t.Errorf("got %v among %s", first, majority)
	}
	s = surveyOf(slices.Concat([]string{"1"}, slices.Repeat([]string{"word"}, 200))...)
	if first, _ := s.Outlier(s); first != nil || !s.Settled() {
		t.Errorf("a column of words has the outlier %v", first)
	}
}

func TestOrderingIsNotTextByAccident(t *testing.T) {
	field := schemaOf(t, "meta:struct<at:string,n:int64>").Field(0)
	if err := textual.CheckOrdering([]string{"meta.n", "other"}, field); err != nil {
		t.Error(err)
	}
	if err := textual.CheckOrdering([]string{"meta.n", "meta.at"}, field); !errors.Is(err, textual.ErrTextOrdering) {
		t.Errorf("got %v", err)
	}
}
