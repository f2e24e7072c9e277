// Package gcs keeps tables on Google Cloud Storage. Importing it makes
// gs://bucket/path URLs work:
//
//	import _ "github.com/weirlake/weir/store/gcs"
//
// Credentials and URL options are those of gocloud.dev/blob/gcsblob.
package gcs

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strconv"

	"cloud.google.com/go/storage"
	"gocloud.dev/blob"
	"gocloud.dev/blob/gcsblob"
	"gocloud.dev/gcp"
	"golang.org/x/oauth2/google"
	"google.golang.org/api/option"

	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/store/internal/object"
)

func init() { store.Register(gcsblob.Scheme, open) }

// FromBucket returns the store below prefix in a bucket opened by gcsblob over
// HTTP, with that bucket's client and prefix. The caller still owns it.
func FromBucket(from *blob.Bucket, prefix string) (store.Store, error) {
	return fromBucket(from, prefix, func() {})
}

func fromBucket(from *blob.Bucket, prefix string, closeIdle func()) (store.Store, error) {
	var client *storage.Client
	var probed **storage.ObjectHandle
	if from == nil || !from.As(&client) || !object.Describe(from, func(as func(any) bool) bool { return as(&probed) }) {
		return nil, errors.New("gcs.FromBucket needs an open bucket from gocloud.dev/blob/gcsblob")
	}
	name := (*probed).BucketName()
	b := &bucket{client.Bucket(name).Retryer(storage.WithPolicy(storage.RetryNever)), closeIdle}
	at := object.Location{Scheme: gcsblob.Scheme, Bucket: name, ProbedKey: (*probed).ObjectName(), Path: prefix}
	return object.New(b, at)
}

// open finds credentials itself: gocloud's default opener prints its warnings,
// and asks the metadata server even for anonymous access.
func open(ctx context.Context, u *url.URL) (store.Store, error) {
	options := u.Query()
	if isSet(options, "grpc") || isSet(options, "zonal") {
		return nil,
			fmt.Errorf("open gs://%s: remove the grpc and zonal options; only the HTTP API is supported", u.Host)
	}
	transport := object.NewTransport()
	opener := &gcsblob.URLOpener{Client: gcp.NewAnonymousHTTPClient(transport)}
	clientOptions := []option.ClientOption{storage.WithJSONReads()}
	if !isSet(options, "anonymous") && options.Get("access_id") != "-" && os.Getenv("STORAGE_EMULATOR_HOST") == "" {
		universe, err := signIn(context.WithoutCancel(ctx), opener, options.Get("universe_domain"))
		if err != nil {
			return nil, fmt.Errorf("open gs://%s: no usable Google credentials; set GOOGLE_APPLICATION_CREDENTIALS, "+
				"or add ?anonymous=true: %s", u.Host, err.Error())
		}
		clientOptions = append(clientOptions, option.WithUniverseDomain(universe))
	}
	opener.Options.ClientOptions = append(clientOptions, option.WithHTTPClient(&opener.Client.Client))
	return object.OpenURL(ctx, u, opener, func(from *blob.Bucket, prefix string) (store.Store, error) {
		return fromBucket(from, prefix, transport.CloseIdleConnections)
	})
}

// signIn gives the opener's client the default credentials.
func signIn(ctx context.Context, opener *gcsblob.URLOpener, universe string) (string, error) {
	credentials, err := gcp.DefaultCredentialsWithParams(ctx, google.CredentialsParams{UniverseDomain: universe})
	if err != nil {
		return "", err
	}
	opener.Client, err = gcp.NewHTTPClient(opener.Client.Transport, credentials.TokenSource)
	if err != nil {
		return "", err
	}
	return credentials.GetUniverseDomain()
}

// isSet leaves a malformed value for gocloud to refuse.
func isSet(options url.Values, name string) bool {
	set, _ := strconv.ParseBool(options.Get(name))
	return set
}
