//go:build interop

package object_test

import (
	"crypto/rand"
	"net/url"
	"os"
	"testing"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/store"
	_ "github.com/weirlake/weir/store/azure"
)

func TestConformanceOnARealServer(t *testing.T) {
	location := os.Getenv("WEIR_TEST_URL")
	if location == "" {
		t.Skip("set WEIR_TEST_URL to the URL of an existing bucket or container")
	}
	root, err := url.Parse(location)
	must(t, err)
	storetest.Conform(t, func(t *testing.T) storetest.Connect {
		table := root.JoinPath("conformance", rand.Text()).String()
		return func() store.Store { return open(t, table) }
	})
}
