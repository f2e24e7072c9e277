// Package s3 keeps tables on Amazon S3 and on servers that speak its protocol.
// Importing it makes s3://bucket/path URLs work:
//
//	import _ "github.com/weirlake/weir/store/s3"
//
// Credentials and URL options are those of gocloud.dev/blob/s3blob.
package s3

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go/logging"
	"gocloud.dev/blob"
	"gocloud.dev/blob/s3blob"

	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/store/internal/object"
)

func init() {
	store.Register(s3blob.Scheme, func(ctx context.Context, u *url.URL) (store.Store, error) {
		return object.OpenURL(ctx, u, &s3blob.URLOpener{}, FromBucket)
	})
}

// FromBucket returns the store below prefix in a bucket opened by s3blob,
// with that bucket's client, prefix and encryption. The caller still owns it.
func FromBucket(from *blob.Bucket, prefix string) (store.Store, error) {
	var client *awss3.Client
	var write *transfermanager.UploadObjectInput
	if from == nil || !from.As(&client) || !object.Describe(from, func(as func(any) bool) bool { return as(&write) }) {
		return nil, errors.New("s3.FromBucket needs an open bucket from gocloud.dev/blob/s3blob")
	}
	b := &bucket{
		client:     client,
		name:       write.Bucket,
		encryption: types.ServerSideEncryption(write.ServerSideEncryption),
		kmsKey:     write.SSEKMSKeyID,
		checksums:  client.Options().RequestChecksumCalculation == aws.RequestChecksumCalculationWhenSupported,
	}
	// The SDK's own HTTP client keeps 10 idle connections; a caller's is left alone.
	if standard, ok := client.Options().HTTPClient.(*awshttp.BuildableClient); ok {
		b.http = &http.Client{
			Transport:     object.Tune(standard.GetTransport()),
			Timeout:       standard.GetTimeout(),
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}
	}
	at := object.Location{Scheme: s3blob.Scheme, Bucket: *write.Bucket, ProbedKey: *write.Key, Path: prefix}
	return object.New(b, at)
}

// bucket sends requests through the client that gocloud configured. Its own
// calls would rename some keys, and hide the version that a write made.
type bucket struct {
	client     *awss3.Client
	http       *http.Client
	name       *string
	encryption types.ServerSideEncryption
	kmsKey     *string
	checksums  bool
	// signedIn is set once credentials have been found.
	signedIn atomic.Bool
}

// once makes a call one quiet attempt.
func (b *bucket) once(o *awss3.Options) {
	o.Retryer = aws.NopRetryer{}
	o.Logger = logging.Nop{}
	o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	o.ContinueHeaderThresholdBytes = -1 // waiting for "100 Continue" costs a round trip
	if b.http != nil {
		o.HTTPClient = b.http
	}
}

// unhashed spares a body the SHA-256 pass that TLS or its CRC makes needless.
func (b *bucket) unhashed(o *awss3.Options) {
	if b.checksums {
		o.APIOptions = append(o.APIOptions, v4.SwapComputePayloadSHA256ForUnsignedPayloadMiddleware)
	}
}

func (b *bucket) Close() error {
	if b.http != nil {
		b.http.CloseIdleConnections()
	}
	return nil
}
