package gcs

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"

	"cloud.google.com/go/storage"
	"golang.org/x/oauth2"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/iterator"

	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/store/internal/object"
)

const pageSize = 1000

// bucket sends requests through the client that gocloud configured. Its own
// calls would rename some keys, and report a refusal as a missing object.
type bucket struct {
	handle    *storage.BucketHandle
	closeIdle func()
}

func failure(err error) error {
	if err == nil {
		return nil
	}
	f := &object.Failure{Cause: err}
	if errors.Is(err, storage.ErrBucketNotExist) {
		f.Status = object.StatusNoBucket
	} else if errors.Is(err, storage.ErrObjectNotExist) {
		f.Status = http.StatusNotFound
	} else if reply, ok := errors.AsType[*googleapi.Error](err); ok {
		f.Status = reply.Code
	} else if signIn, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refused(signIn.Response) {
		f.Status = http.StatusUnauthorized
	}
	return f
}

// refused reports whether the token server has rejected the credentials, which waiting does not mend.
func refused(reply *http.Response) bool {
	return reply != nil && reply.StatusCode < http.StatusInternalServerError &&
		reply.StatusCode != http.StatusTooManyRequests
}

// writeFailure differs in that only the bucket can be missing.
func writeFailure(err error) error {
	err = failure(err)
	if f, ok := errors.AsType[*object.Failure](err); ok && f.Status == http.StatusNotFound {
		f.Status = object.StatusNoBucket
	}
	return err
}

func (b *bucket) Get(ctx context.Context, key string) ([]byte, string, error) {
	r, err := b.handle.Object(key).NewReader(ctx)
	if err != nil {
		return nil, "", failure(err)
	}
	data, err := io.ReadAll(r)
	if err := errors.Join(err, r.Close()); err != nil {
		// Not by status: a resumed read finds nothing once the object is replaced.
		return nil, "", &object.Failure{Cause: err}
	}
	return data, strconv.FormatInt(r.Attrs.Generation, 10), nil
}

func (b *bucket) Read(ctx context.Context, key string, r store.Range) (object.Body, error) {
	body, err := b.handle.Object(key).NewRangeReader(ctx, r.Offset, r.Length)
	if err != nil {
		return object.Body{}, failure(err)
	}
	version := strconv.FormatInt(body.Attrs.Generation, 10)
	return object.Body{ReadCloser: body, Length: body.Remain(), Size: body.Attrs.Size, Version: version}, nil
}

func (b *bucket) Put(ctx context.Context, key string, data []byte, only object.Condition) (string, error) {
	handle := b.handle.Object(key)
	if only.Absent {
		handle = handle.If(storage.Conditions{DoesNotExist: true})
	} else if only.Version != "" {
		generation, err := strconv.ParseInt(only.Version, 10, 64)
		if err != nil {
			return "", err
		}
		handle = handle.If(storage.Conditions{GenerationMatch: generation})
	}
	w := handle.NewWriter(ctx)
	w.ContentType, w.ChunkSize = object.ContentType, 0 // one request, and no buffer
	// After a failure the caller ends ctx, which drops the write; Close could publish it.
	if _, err := w.Write(data); err != nil {
		return "", writeFailure(err)
	}
	if err := w.Close(); err != nil {
		return "", writeFailure(err)
	}
	return strconv.FormatInt(w.Attrs().Generation, 10), nil
}

func (b *bucket) Delete(ctx context.Context, key string) error {
	return failure(b.handle.Object(key).Delete(ctx))
}

func (b *bucket) List(ctx context.Context, prefix, delimiter, page string) ([]store.Entry, string, error) {
	query := &storage.Query{Prefix: prefix, Delimiter: delimiter, Projection: storage.ProjectionNoACL}
	if err := query.SetAttrSelection([]string{"Name", "Size", "Updated"}); err != nil {
		return nil, "", err
	}
	var objects []*storage.ObjectAttrs
	next, err := iterator.NewPager(b.handle.Objects(ctx, query), pageSize, page).NextPage(&objects)
	if err != nil {
		return nil, "", failure(err)
	}
	entries := make([]store.Entry, len(objects))
	for i, o := range objects {
		entries[i] = store.Entry{Name: o.Name, Size: o.Size, Modified: o.Updated}
		if o.Prefix != "" {
			entries[i] = store.Entry{Name: o.Prefix, Dir: true}
		}
	}
	return entries, next, nil
}

func (b *bucket) Close() error {
	b.closeIdle()
	return nil
}
