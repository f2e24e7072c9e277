package gcs_test

import (
	"context"
	"fmt"
	"log"

	"cloud.google.com/go/storage"
	"gocloud.dev/blob/gcsblob"
	"google.golang.org/api/option"

	"github.com/weirlake/weir/store/gcs"
)

func ExampleFromBucket() {
	ctx := context.Background()
	client, err := storage.NewClient(ctx, option.WithEndpoint("http://127.0.0.1:4443/storage/v1/"), option.WithoutAuthentication())
	if err != nil {
		log.Fatal(err)
	}
	bucket, err := gcsblob.OpenBucket(ctx, nil, "lake", &gcsblob.Options{Client: client})
	if err != nil {
		log.Fatal(err)
	}
	orders, err := gcs.FromBucket(bucket, "orders") // for table.Options.Store
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(orders.URL(), orders.Close(), bucket.Close())
	// Output: gs://lake/orders <nil> <nil>
}
