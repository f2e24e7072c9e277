package structs

import (
	"reflect"
	"strconv"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
)

func FuzzParseTag(f *testing.F) {
	for _, seed := range []string{"", "total,decimal(12, 2)", ",dict,date32", "n,decimal(39,0)", "a,("} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, tag string) {
		field := reflect.StructField{Name: "F", Tag: reflect.StructTag("arrow:" + strconv.Quote(tag))}
		name, asked, err := parseTag(field)
		if err == nil && name == "" {
			t.Errorf("%q gave no name", tag)
		}
		d, isDecimal := asked.(*arrow.Decimal128Type)
		if isDecimal && (d.Precision < 1 || d.Precision > maxPrecision || d.Scale > d.Precision) {
			t.Errorf("%q gave a %s", tag, d)
		}
	})
}
