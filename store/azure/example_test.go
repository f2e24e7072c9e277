package azure_test

import (
	"context"
	"fmt"
	"log"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"gocloud.dev/blob/azureblob"

	"github.com/weirlake/weir/store/azure"
)

func ExampleFromBucket() {
	client, err := container.NewClientWithNoCredential("http://127.0.0.1:10000/account/lake", nil)
	if err != nil {
		log.Fatal(err)
	}
	bucket, err := azureblob.OpenBucket(context.Background(), client, nil)
	if err != nil {
		log.Fatal(err)
	}
	orders, err := azure.FromBucket(bucket, "orders") // for table.Options.Store
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(orders.URL(), orders.Close(), bucket.Close())
	// Output: azblob://lake/orders <nil> <nil>
}
