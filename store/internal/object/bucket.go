// Package object builds a store on any service with ranged reads and
// conditional writes. A cloud's package supplies only the single requests.
package object

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"gocloud.dev/blob"

	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/store/internal/plain"
)

// Bucket makes single requests, without retries, and returns a failed one as a
// *Failure. Keys are stored as given. Versions are never empty.
type Bucket interface {
	Get(ctx context.Context, key string) (data []byte, version string, err error)
	Read(ctx context.Context, key string, r store.Range) (Body, error)
	Put(ctx context.Context, key string, data []byte, only Condition) (version string, err error)
	Delete(ctx context.Context, key string) error
	// List returns a page of entries named by whole keys; next is "" on the last.
	List(ctx context.Context, prefix, delimiter, page string) (entries []store.Entry, next string, err error)
	// Begin starts an object that is sent in parts of PartBytes.
	Begin(ctx context.Context, key string) (Parts, error)
	// Stage is Begin for an object that cannot be published after CallOff and the
	// deletion of its ticket. The ticket exists once Complete has returned.
	Stage(ctx context.Context, key, ticket string) (Staged, error)
	// CallOff is no error if the object has been published, or its ticket is gone.
	CallOff(ctx context.Context, key, ticket string) error
	// Ordered means that parts go one at a time, through a buffer of the client.
	Ordered() bool
	io.Closer
}

// Body is the reply to a ranged read.
type Body struct {
	io.ReadCloser
	// Length is that of the range, which is short at the object's end.
	Length int64
	// Size and Version are the whole object's.
	Size    int64
	Version string
}

// SizeIn returns the object's size from the header "bytes 0-9/100". A reply
// without that header holds the whole object, whose length is given.
func SizeIn(contentRange string, length int64) int64 {
	_, total, _ := strings.Cut(contentRange, "/")
	if size, err := strconv.ParseInt(total, 10, 64); err == nil {
		return size
	}
	return length
}

// Parts is an object sent in parts. Its methods bound and retry their requests.
type Parts interface {
	// Put sends part n, counted from 0, and does not retain data.
	Put(n int, data []byte) error
	Complete() error
	// Abort works after the context given to Begin has ended.
	Abort()
}

// Staged is an object that is not visible after Complete, but after Publish.
type Staged interface {
	Parts
	Publish() error
}

// Condition guards a write. The zero value allows any.
type Condition struct {
	Absent  bool
	Version string
}

// ContentType is given to every object, so that no client guesses one.
const ContentType = "application/octet-stream"

// KeyProbe is a key to ask gocloud about, without sending a request, in order
// to learn the prefix that it puts before keys.
const KeyProbe = "k"

// Describe shows the request that gocloud would make to write KeyProbe to
// inspect, and tells whether that recognised it.
func Describe(bucket *blob.Bucket, inspect func(as func(any) bool) bool) bool {
	known := false
	_, _ = bucket.NewWriter(context.Background(), KeyProbe, &blob.WriterOptions{
		ContentType: ContentType,
		BeforeWrite: func(as func(any) bool) error {
			known = inspect(as)
			return context.Canceled // so no writer is made
		},
	})
	return known
}

// OpenURL opens the bucket of a URL through gocloud, and the store on it
// through wrap. The URL's path, which gocloud ignores, becomes the prefix.
func OpenURL(
	ctx context.Context, u *url.URL, opener blob.BucketURLOpener, wrap func(*blob.Bucket, string) (store.Store, error),
) (store.Store, error) {
	name := u.Scheme + "://" + u.Host
	options, err := url.ParseQuery(u.RawQuery)
	if err != nil || strings.Contains(options.Get("endpoint"), "@") {
		return nil, fmt.Errorf(
			"open %s: the URL's options must be URL-encoded, and an endpoint takes no user or password", name)
	}
	prefix := strings.TrimPrefix(u.Path, "/")
	if outer := strings.Trim(options.Get("prefix"), "/"); outer != "" {
		prefix = outer + "/" + prefix
	}
	options.Del("prefix")
	bare := &url.URL{Scheme: u.Scheme, Host: u.Host, RawQuery: options.Encode()}
	// Credentials keep this context to refresh themselves.
	bucket, err := opener.OpenBucketURL(context.WithoutCancel(ctx), bare)
	if err != nil {
		cause := strings.TrimPrefix(err.Error(), "open bucket "+bare.String()+": ") // the options may hold a secret
		return nil, fmt.Errorf("open %s: %s", name, cause)
	}
	defer func() { _ = bucket.Close() }() // the store keeps only the client, which stays usable
	return wrap(bucket, prefix)
}

// pingAfter is how long an HTTP/2 connection may be silent, and then how long it may take to answer a ping.
const pingAfter = 8 * time.Second

// Tune lets a transport keep the connections of many parallel requests, and
// drop one that has gone silent. Under HTTP/2 every retry would reuse that one.
func Tune(t *http.Transport) *http.Transport {
	t.MaxIdleConns, t.MaxIdleConnsPerHost = 256, 256
	if t.HTTP2 == nil {
		t.HTTP2 = &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingAfter}
	}
	return t
}

// NewTransport returns a tuned transport that takes its proxy from the environment.
func NewTransport() *http.Transport {
	return Tune(&http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: requestTimeout})
}

// keyPrefix joins a bucket's own prefix and a table's path.
func keyPrefix(outer, path string) (string, error) {
	path = strings.Trim(outer+strings.TrimPrefix(path, "/"), "/")
	if plain.CheckDir(context.Background(), path) != nil {
		return "", fmt.Errorf(`the table's path %q must be UTF-8 with no empty, "." or ".." segment: %w`,
			path, fs.ErrInvalid)
	}
	if path == "" {
		return "", nil
	}
	return path + "/", nil
}
