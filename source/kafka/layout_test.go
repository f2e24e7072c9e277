package kafka

import (
	"testing"

	"github.com/weirlake/weir/internal/textual"
)

func TestLayoutWidens(t *testing.T) {
	for _, c := range []struct{ old, other, want string }{
		{"int32", "int64", "int64"},
		{"int64", "int32", "int64"},
		{"int64", "string", "int64"},
		{"list<float32>", "list<float64>", "list<float64>"},
		{"map<int32>", "map<int64>", "map<int64>"},
		{"struct<a_b:int32>", "struct<A B:int64,c:date>", "struct<a_b:int64,c:date>"},
		{"decimal(6,2)", "decimal(6,4)", "decimal(8,4)"},
		{"decimal(8,4)", "decimal(6,2)", "decimal(8,4)"},
		{"decimal(37,0)", "decimal(5,4)", "decimal(38,1)"},
		{"decimal(30,30)", "decimal(20,0)", "decimal(38,30)"},
	} {
		fields, err := textual.ParseFields("x:" + c.old + ",X:" + c.other)
		if err != nil {
			t.Fatal(err)
		}
		l, grew := layout{fields: fields[:1]}.with(fields[1:])
		if got := textual.TypeName(l.fields[0].Type); got != c.want || len(l.fields) != 1 || grew == (got == c.old) {
			t.Errorf("%+v: got %v, grew: %v", c, l.fields, grew)
		}
	}
}
