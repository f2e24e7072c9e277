package names_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/names"
)

// grow returns the table that has also taken an input with these headers.
func grow(table *arrow.Schema, headers ...string) *arrow.Schema {
	var fields []arrow.Field
	if table != nil {
		fields = table.Fields()
	}
	for i, name := range names.Columns(table).Assign(headers) {
		if table == nil || !table.HasField(name) {
			header := arrow.NewMetadata([]string{names.HeaderKey}, []string{headers[i]})
			fields = append(fields, arrow.Field{Name: name, Type: arrow.BinaryTypes.String, Metadata: header})
		}
	}
	return arrow.NewSchema(fields, nil)
}

func TestLegal(t *testing.T) {
	for header, want := range map[string]string{
		"id": "id", "_id": "_id", " Order ID ": "Order_ID", "Prix d'été": "Prix_d_ete", "Margin %": "Margin",
		"2024": "_2024", "": "unnamed", "名前": "u540d_u524d", "住1": "u4f4f_u0031", "%": "u0025",
	} {
		if got := names.Legal(header); got != want {
			t.Errorf("%q is stored as %q, want %q", header, got, want)
		}
	}
}

func TestHeadersFindTheirColumns(t *testing.T) {
	for _, c := range []struct{ first, second, want string }{
		{"id|Order ID", "orderId|ID", "Order_ID|id"},
		{"Margin %", "Margin €", "Margin_2"},
		{"Margin", "Margin €", "Margin_2"},
		{"Margin %", "Margin", "Margin"},
		{"Growth %|Growth $", "growth $", "Growth_2"},
		{"Margin %|Margin", "Margin %|Margin", "Margin_2|Margin"},
		{"currency|currency", "Currency|Currency|Currency", "currency|currency_2|Currency_3"},
		{"a|A", "A", "A_2"},
		{"|x|", "|", "unnamed|unnamed_2"},
		{"Цена", "ЦЕНА", "u0426_u0435_u043d_u0430"},
		{"か", "が", "u304c"},
		{"id|a_1_1", "_id|a_11", "_id|a_11"},
		{"order_id|orderId", "ORDERID", "orderId"},
	} {
		table := grow(nil, strings.Split(c.first, "|")...)
		got := names.Columns(table).Assign(strings.Split(c.second, "|"))
		if strings.Join(got, "|") != c.want {
			t.Errorf("%s after %s is stored as %v, want %s", c.second, c.first, got, c.want)
		}
	}
}

func TestStoredNamesFindTheirOwnColumns(t *testing.T) {
	table := grow(grow(nil, "Margin %"), "Margin %", "Margin")
	if got := names.Columns(table).Match([]string{"Margin", "Margin_2"}); !slices.Equal(got, []int{0, 1}) {
		t.Fatal(got)
	}
}

func TestAColumnWithoutARecordedHeaderIsFoundByItsWords(t *testing.T) {
	unknown := arrow.NewMetadata([]string{names.UnknownHeadersKey}, []string{"Margin,Gro_e"})
	table := arrow.NewSchema(grow(nil, "Margin", "Gro_e", "Net").Fields(), &unknown)
	got := names.Columns(table).Match([]string{"Größe", "Margin %", "Net %"})
	if !slices.Equal(got, []int{1, 0, names.None}) {
		t.Fatal(got)
	}
	got = names.Given([]string{"order", "Net €"}).Match([]string{"Net %", "Order #", "net €"})
	if !slices.Equal(got, []int{names.None, 0, 1}) {
		t.Fatal(got)
	}
}

func TestPathsAndTypes(t *testing.T) {
	untyped := arrow.NewMetadata([]string{names.UntypedKey}, []string{"true"})
	tags := arrow.Field{Name: "tags", Type: arrow.ListOf(arrow.BinaryTypes.String), Metadata: untyped}
	customer := arrow.Field{Name: "customer", Type: arrow.StructOf(grow(nil, "Order No.").Field(0), tags)}
	index := names.Columns(arrow.NewSchema(append(grow(nil, "a.b").Fields(), customer), nil))
	paths := map[string]string{"Customer.Order No.": "customer.Order_No", "a.b": "a_b", "customer.x": ""}
	for given, want := range paths {
		if got, _ := index.Path(given); got != want {
			t.Errorf("%q is %q, want %q", given, got, want)
		}
	}
	parent, _ := index.Find("CUSTOMER")
	child, _ := names.Fields(parent.Type).Find("Tags")
	if !arrow.TypeEqual(child.Type, arrow.ListOf(arrow.Null)) {
		t.Error(child)
	}
}

func FuzzAssign(f *testing.F) {
	for _, seed := range []string{"a|A|a_2|a", "||-|.", "Margin %|Margin €|Margin", "名前|\xff|é|e\u0301"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, row string) {
		headers := strings.Split(row, "|")
		table := grow(nil, headers...)
		stored := names.Of(table.Fields())
		seen := map[string]bool{}
		for _, name := range stored {
			if !names.IsLegal(name) || seen[strings.ToLower(name)] {
				t.Fatalf("%q are stored as %q", headers, stored)
			}
			seen[strings.ToLower(name)] = true
		}
		for _, input := range [][]string{headers, stored} {
			if again := names.Columns(table).Assign(input); !slices.Equal(again, stored) {
				t.Fatalf("%q find %q, not %q", input, again, stored)
			}
		}
	})
}
