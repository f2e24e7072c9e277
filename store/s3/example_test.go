package s3_test

import (
	"context"
	"fmt"
	"log"

	"github.com/aws/aws-sdk-go-v2/aws"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"gocloud.dev/blob/s3blob"

	"github.com/weirlake/weir/store/s3"
)

func ExampleFromBucket() {
	client := awss3.New(awss3.Options{Region: "us-east-1", BaseEndpoint: aws.String("http://127.0.0.1:9000"), Credentials: aws.AnonymousCredentials{}})
	bucket, err := s3blob.OpenBucket(context.Background(), client, "lake", nil)
	if err != nil {
		log.Fatal(err)
	}
	orders, err := s3.FromBucket(bucket, "orders") // for table.Options.Store
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(orders.URL(), orders.Close(), bucket.Close())
	// Output: s3://lake/orders <nil> <nil>
}
