package azure

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/store/internal/object"
)

// folderKey marks the empty blob that stands for a directory, in Hadoop and under a hierarchical namespace.
const folderKey = "hdi_isfolder"

// bucket sends requests through a container's client. gocloud's own calls would
// rename the "%" of an escaped partition path, and hide the version that a write made.
type bucket struct {
	client    *container.Client
	closeIdle func()
}

// once makes a call one attempt.
func once(ctx context.Context) context.Context {
	return policy.WithRetryOptions(ctx, policy.RetryOptions{MaxRetries: -1})
}

// valueOf reads an optional field of a reply.
func valueOf[T any](field *T) (value T) {
	if field != nil {
		value = *field
	}
	return value
}

// metadata finds a value by name. HTTP may have changed the name's letter case.
func metadata(all map[string]*string, name string) string {
	for key, value := range all {
		if strings.EqualFold(key, name) {
			return valueOf(value)
		}
	}
	return ""
}

func version(etag *azcore.ETag) (string, error) {
	if v := strings.Trim(string(valueOf(etag)), `"`); v != "" {
		return v, nil
	}
	return "", fmt.Errorf("the server sends no ETag: %w", errors.ErrUnsupported)
}

func conditions(only object.Condition) *blob.AccessConditions {
	match := new(blob.ModifiedAccessConditions)
	if only.Absent {
		match.IfNoneMatch = new(azcore.ETagAny)
	} else if only.Version != "" {
		match.IfMatch = new(azcore.ETag(`"` + only.Version + `"`))
	}
	return &blob.AccessConditions{ModifiedAccessConditions: match}
}

func headers() *blob.HTTPHeaders { return &blob.HTTPHeaders{BlobContentType: new(object.ContentType)} }

func bodyOf(data []byte) io.ReadSeekCloser { return streaming.NopCloser(bytes.NewReader(data)) }

func (b *bucket) Get(ctx context.Context, key string) ([]byte, string, error) {
	out, err := b.client.NewBlobClient(key).DownloadStream(once(ctx), nil)
	if err != nil {
		return nil, "", failure(err)
	}
	data, err := io.ReadAll(out.Body)
	if err := errors.Join(err, out.Body.Close()); err != nil {
		return nil, "", failure(err)
	}
	v, err := version(out.ETag)
	return data, v, err
}

func (b *bucket) Read(ctx context.Context, key string, r store.Range) (object.Body, error) {
	options := &blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: r.Offset, Count: r.Length}}
	out, err := b.client.NewBlobClient(key).DownloadStream(once(ctx), options)
	if err != nil {
		return object.Body{}, failure(err)
	}
	length := valueOf(out.ContentLength)
	size := object.SizeIn(valueOf(out.ContentRange), length)
	return object.Body{ReadCloser: out.Body, Length: length, Size: size, Version: string(valueOf(out.ETag))}, nil
}

func (b *bucket) Put(ctx context.Context, key string, data []byte, only object.Condition) (string, error) {
	options := &blockblob.UploadOptions{HTTPHeaders: headers(), AccessConditions: conditions(only)}
	out, err := b.client.NewBlockBlobClient(key).Upload(once(ctx), bodyOf(data), options)
	if err != nil {
		return "", failure(err)
	}
	return version(out.ETag)
}

func (b *bucket) Delete(ctx context.Context, key string) error {
	_, err := b.client.NewBlobClient(key).Delete(once(ctx), nil)
	return failure(err)
}

func (b *bucket) List(ctx context.Context, prefix, delimiter, page string) ([]store.Entry, string, error) {
	var marker *string
	if page != "" {
		marker = &page
	}
	include := container.ListBlobsInclude{Metadata: true}
	if delimiter == "" {
		options := &container.ListBlobsFlatOptions{Prefix: &prefix, Marker: marker, Include: include}
		out, err := b.client.NewListBlobsFlatPager(options).NextPage(once(ctx))
		if err != nil {
			return nil, "", failure(err)
		}
		return entriesOf(valueOf(out.Segment).BlobItems), valueOf(out.NextMarker), nil
	}
	options := &container.ListBlobsHierarchyOptions{Prefix: &prefix, Marker: marker, Include: include}
	out, err := b.client.NewListBlobsHierarchyPager(delimiter, options).NextPage(once(ctx))
	if err != nil {
		return nil, "", failure(err)
	}
	segment := valueOf(out.Segment)
	entries := entriesOf(segment.BlobItems)
	for _, dir := range segment.BlobPrefixes {
		entries = append(entries, store.Entry{Name: valueOf(dir.Name), Dir: true})
	}
	return entries, valueOf(out.NextMarker), nil
}

func entriesOf(items []*container.BlobItem) (entries []store.Entry) {
	for _, item := range items {
		if metadata(item.Metadata, folderKey) == "true" {
			continue
		}
		properties := valueOf(item.Properties)
		entries = append(entries, store.Entry{
			Name:     valueOf(item.Name),
			Size:     valueOf(properties.ContentLength),
			Modified: valueOf(properties.LastModified),
		})
	}
	return entries
}

func (b *bucket) Close() error {
	b.closeIdle()
	return nil
}
