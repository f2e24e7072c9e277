// Package azure keeps tables on Azure Blob Storage. Importing it makes
// azblob://container/path URLs work:
//
//	import _ "github.com/weirlake/weir/store/azure"
//
// Credentials and URL options are those of gocloud.dev/blob/azureblob.
package azure

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	azblob "github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"gocloud.dev/blob"
	"gocloud.dev/blob/azureblob"

	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/store/internal/object"
)

func init() { store.Register(azureblob.Scheme, open) }

// FromBucket returns the store below prefix in a bucket opened by azureblob,
// with that bucket's client and prefix. The caller still owns it.
func FromBucket(from *blob.Bucket, prefix string) (store.Store, error) {
	return fromBucket(from, prefix, func() {})
}

func fromBucket(from *blob.Bucket, prefix string, closeIdle func()) (store.Store, error) {
	var client *container.Client
	var listing *container.ListBlobsHierarchyOptions
	if from != nil && from.As(&client) {
		// Only a listing shows the prefix that gocloud puts before keys.
		_, _, _ = from.ListPage(context.Background(), blob.FirstPageToken, 1, &blob.ListOptions{
			Prefix: object.KeyProbe,
			BeforeList: func(as func(any) bool) error {
				as(&listing)
				return context.Canceled // so no request is sent
			},
		})
	}
	if listing == nil {
		return nil, errors.New("azure.FromBucket needs an open bucket from gocloud.dev/blob/azureblob")
	}
	address, err := azblob.ParseURL(client.URL())
	if err != nil {
		return nil, errors.New("the URL of the Azure container is malformed") // the parser would quote a SAS token
	}
	at := object.Location{
		Scheme: azureblob.Scheme, Bucket: address.ContainerName, ProbedKey: *listing.Prefix, Path: prefix,
		Hadoop: hadoopURL(address),
	}
	return object.New(&bucket{client, closeIdle}, at)
}

// hadoopURL spells a container as Spark, Trino and DuckDB do. It returns nil for
// a custom domain, which does not tell the account.
func hadoopURL(address azblob.URLParts) *url.URL {
	account, domain, found := strings.Cut(address.Host, ".blob.")
	if emulated := address.IPEndpointStyleInfo.AccountName; emulated != "" {
		account, domain, found = emulated, "core.windows.net", true
	}
	if !found {
		return nil
	}
	account = strings.TrimSuffix(account, ".privatelink")
	return &url.URL{Scheme: "abfss", User: url.User(address.ContainerName), Host: account + ".dfs." + domain}
}

// open makes the client itself, since gocloud's keeps only 10 idle connections.
func open(ctx context.Context, u *url.URL) (store.Store, error) {
	transport := object.NewTransport()
	options := new(container.ClientOptions)
	options.Transport = &http.Client{Transport: transport}
	opener := &azureblob.URLOpener{ServiceURLOptions: *azureblob.NewDefaultServiceURLOptions()}
	if opener.ServiceURLOptions.AccountName == "" && !u.Query().Has("storage_account") {
		return nil, errors.New("an azblob:// URL needs an account: " +
			"set AZURE_STORAGE_ACCOUNT, or add ?storage_account=NAME")
	}
	opener.MakeClient = func(service azureblob.ServiceURL, name azureblob.ContainerName) (*container.Client, error) {
		return signIn(string(service), string(name), options)
	}
	return object.OpenURL(ctx, u, opener, func(from *blob.Bucket, prefix string) (store.Store, error) {
		return fromBucket(from, prefix, transport.CloseIdleConnections)
	})
}

// signIn takes the first credential that the environment has, in gocloud's order.
func signIn(service, name string, options *container.ClientOptions) (*container.Client, error) {
	address, err := url.JoinPath(service, name)
	if err != nil {
		return nil, errors.New("AZURE_STORAGE_SAS_TOKEN does not fit in a URL")
	}
	account, key := os.Getenv("AZURE_STORAGE_ACCOUNT"), os.Getenv("AZURE_STORAGE_KEY")
	connection := cmp.Or(os.Getenv("AZURE_STORAGE_CONNECTION_STRING"), os.Getenv("AZURE_STORAGEBLOB_CONNECTIONSTRING"))
	switch {
	case account != "" && key != "":
		credential, err := container.NewSharedKeyCredential(account, key)
		if err != nil {
			return nil, err
		}
		return container.NewClientWithSharedKeyCredential(address, credential, options)
	case os.Getenv("AZURE_STORAGE_SAS_TOKEN") != "": // the address holds it
		return container.NewClientWithNoCredential(address, options)
	case connection != "":
		return container.NewClientFromConnectionString(connection, name, options)
	}
	credential, err := azidentity.NewDefaultAzureCredential(nil)
	if err != nil {
		return nil, err
	}
	return container.NewClient(address, credential, options)
}
