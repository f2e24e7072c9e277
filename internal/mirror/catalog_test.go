package mirror

import (
	"slices"
	"strings"
	"testing"
)

func TestACatalogURLGivesItsTable(t *testing.T) {
	address, err := ParseCatalog("https://host/api?table=a.b.rides&warehouse=main")
	if err != nil || !slices.Equal(address.Namespace, []string{"a", "b"}) || address.Table != "rides" {
		t.Fatalf("%+v, %v", address, err)
	}
	if address.URL.String() != "https://host/api" || address.Options.Encode() != "warehouse=main" {
		t.Errorf("%+v", address)
	}
}

func TestACatalogURLHoldsNoCredential(t *testing.T) {
	for _, url := range []string{
		"https://user:hunter2@host?table=a.b", "https://host?table=a.b&token=hunter2", "https://host?table=a.b#hunter2",
		"glue://?table=a.b&endpoint=http://user:hunter2@host", "https://user:hunter2%@host", "hive://hunter2?table=a.b",
		"https://hunter2?table=b", "glue://hunter2?table=a.b",
	} {
		if _, err := ParseCatalog(url); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v", url, err)
		}
	}
}

func TestAMissingClientIsNamed(t *testing.T) {
	_, err := NewCatalog(t.Context(), "glue://?table=a.b")
	if err == nil || !strings.Contains(err.Error(), "weir/iceberg/glue") {
		t.Error(err)
	}
}
