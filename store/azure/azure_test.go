package azure

import (
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"gocloud.dev/blob/azureblob"

	"github.com/weirlake/weir/internal/storetest"
)

// No request is sent: making a store only parses its address.
func TestOtherEnginesGetAnAddressWithoutTheToken(t *testing.T) {
	for address, want := range map[string]string{
		"https://acme.blob.core.invalid/lake?sig=secret":  "abfss://lake@acme.dfs.core.invalid/a%20b/t",
		"https://acme.privatelink.blob.core.invalid/lake": "abfss://lake@acme.dfs.core.invalid/a%20b/t",
		"http://127.0.0.1:10000/acme/lake":                "abfss://lake@acme.dfs.core.windows.net/a%20b/t",
		"https://files.invalid/lake":                      "",
	} {
		client, err := container.NewClientWithNoCredential(address, nil)
		storetest.Must(t, err)
		bucket, err := azureblob.OpenBucket(t.Context(), client, nil)
		storetest.Must(t, err)
		s, err := FromBucket(bucket, "a b/t")
		storetest.Must(t, err)
		if got := s.Traits().HadoopURL; got != want {
			t.Errorf("%s gave %q", address, got)
		}
		storetest.Must(t, s.Close())
		storetest.Must(t, bucket.Close())
	}
}
