package keys_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/hudi/keys"
	"github.com/weirlake/weir/internal/hudi/props"
)

func TestReadPath(t *testing.T) {
	p := props.New("t", 0, []string{"id"}, nil, []string{"zone", "month(at)"})
	if err := keys.Configure(p, arrow.NewSchema(nil, nil)); err != nil {
		t.Fatal(err)
	}
	february := time.Date(2032, 2, 1, 0, 0, 0, 0, time.UTC)
	for path, want := range map[string]map[string]keys.Span{
		"zone=a%2Fb/at_month=2032-02": {
			"zone":     {Least: "a/b", Greatest: "a/b"},
			"at_month": {Least: "2032-02", Greatest: "2032-02"},
			"at":       {Least: february, Greatest: february.Add(29*24*time.Hour - time.Microsecond)},
		},
		"zone=default/at_month=__HIVE_DEFAULT_PARTITION__": {},
		"zone=%zz/other=2032-02":                           {},
		"zone=a/b/at_month=2032-02":                        nil,
	} {
		if got := keys.ReadPath(p, path); !reflect.DeepEqual(got, want) {
			t.Errorf("%s gave %v", path, got)
		}
	}
}
