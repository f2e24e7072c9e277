package azure

import (
	"context"
	"errors"
	"io/fs"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"

	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/store/internal/object"
)

// staged is published by committing its blocks. Anyone can prevent that by
// committing an empty list first, which makes the service drop them.
type staged struct {
	*blocks
	bucket *bucket
	ticket string
}

func (b *bucket) Stage(ctx context.Context, key, ticket string) (object.Staged, error) {
	return &staged{b.begin(ctx, key), b, ticket}, nil
}

// Complete writes the ticket after the last block, so that whoever sees it can drop them all.
func (s *staged) Complete() error {
	return object.Retry(s.ctx, 0, func(ctx context.Context) error {
		_, err := s.bucket.Put(ctx, s.ticket, nil, object.Condition{})
		return err
	})
}

// Publish never replaces a blob, since CallOff cannot drop the blocks of one that exists.
func (s *staged) Publish() error {
	err := s.commit(object.Condition{Absent: true})
	if errors.Is(err, store.ErrChanged) && s.isPublished() { // by an attempt whose reply was lost
		return nil
	}
	return err
}

func (s *staged) isPublished() (found bool) {
	_ = object.Retry(s.ctx, 0, func(ctx context.Context) error { // the caller has the error that matters
		out, err := s.blob.GetProperties(once(ctx), nil)
		found = err == nil && metadata(out.Metadata, tokenKey) == s.token
		return failure(err)
	})
	return found
}

func (b *bucket) CallOff(ctx context.Context, key, _ string) error {
	target := b.client.NewBlockBlobClient(key)
	options := &blockblob.CommitBlockListOptions{AccessConditions: conditions(object.Condition{Absent: true})}
	_, err := target.CommitBlockList(once(ctx), nil, options)
	err = failure(err)
	if err == nil || errors.Is(err, store.ErrChanged) {
		err = deleteIfEmpty(ctx, target)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, store.ErrChanged) { // a rival has removed the empty blob
		return nil
	}
	return err
}

// deleteIfEmpty removes what this or an interrupted CallOff has left. A staged blob is never empty.
func deleteIfEmpty(ctx context.Context, target *blockblob.Client) error {
	out, err := target.GetProperties(once(ctx), nil)
	if err != nil || valueOf(out.ContentLength) > 0 {
		return failure(err)
	}
	v, err := version(out.ETag)
	if err != nil {
		return err
	}
	_, err = target.Delete(once(ctx), &blob.DeleteOptions{AccessConditions: conditions(object.Condition{Version: v})})
	return failure(err)
}
