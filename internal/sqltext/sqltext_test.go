package sqltext

import (
	"errors"
	"math/big"
	"reflect"
	"strings"
	"testing"

	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/where"
)

func exactly(text string) any {
	number, _ := new(big.Rat).SetString(text)
	return number
}

var conditions = map[string]*where.Filter{
	"city = 'Oslo' AND fare > 10": where.And(where.Eq("city", "Oslo"), where.Gt("fare", exactly("10"))),
	"a<=-1.5e3 or not b and c is not null": where.Or(
		where.Le("a", exactly("-1.5e3")), where.And(where.Not(where.Eq("b", true)), where.Not(where.IsNull("c")))),
	`NOT NOT ("Order ""ID""".x <> 'it''s')`: where.Ne(`Order "ID".x`, "it's"),
	"`名 前` NOT IN ('', NULL, false)":        where.Not(where.In[any]("名 前", "", nil, false)),
	"date between date '2031-01-01' and '2032-01-01' AND ok": where.And(
		where.And(where.Ge("date", "2031-01-01"), where.Le("date", "2032-01-01")), where.Eq("ok", true)),
	"note = 'AND'": where.Eq("note", "AND"),
}

func TestWhere(t *testing.T) {
	for text, want := range conditions {
		got, err := Where(text)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gave %+v, %v", text, got, err)
		}
	}
}

func TestWhereNamesTheFault(t *testing.T) {
	for text, want := range map[string]string{
		"":                          "ends early",
		"city = Oslo":               `"Oslo" at character 8`,
		`city = "Oslo"`:             "at character 8",
		"city = 'Oslo":              "'Oslo",
		"a = 1 b = 2":               `"b"`,
		"a = 1; DROP TABLE t":       "; DROP",
		"a LIKE 'x%'":               `"LIKE"`,
		"a IN ()":                   `")"`,
		"a > 1e999999999":           "out of range",
		strings.Repeat("(", 10_000): "nested",
	} {
		_, err := Where(text)
		if !errors.Is(err, errs.ErrBadInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30s gave %v, want %s", text, err, want)
		}
	}
}

func TestSet(t *testing.T) {
	values := map[string]any{}
	err := Set("status='a, b', n = 2, note=null", values)
	for _, bare := range []string{"mail=a@example.org", "zip=007", "gone=NULL", "empty="} {
		err = errors.Join(err, Set(bare, values))
	}
	want := map[string]any{
		"status": "a, b", "n": exactly("2"), "note": nil,
		"mail": "a@example.org", "zip": "007", "gone": nil, "empty": "",
	}
	if err != nil || !reflect.DeepEqual(values, want) {
		t.Errorf("got %v, %v", values, err)
	}
	for _, text := range []string{"n = 3", "m = m + 1", "m"} {
		if err := Set(text, values); !errors.Is(err, errs.ErrBadInput) {
			t.Errorf("%s gave %v", text, err)
		}
	}
}

func FuzzWhere(f *testing.F) {
	for text := range conditions {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		filter, err := Where(text)
		if (filter == nil) != errors.Is(err, errs.ErrBadInput) {
			t.Fatalf("got %v, %v", filter, err)
		}
		bracketed, err := Where("(" + text + ")")
		if filter != nil && err == nil && !reflect.DeepEqual(bracketed, filter) {
			t.Fatalf("brackets turned %+v into %+v", filter, bracketed)
		}
	})
}
