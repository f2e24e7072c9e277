package gcs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"cloud.google.com/go/storage"
	"github.com/googleapis/gax-go/v2"

	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/store/internal/object"
)

var errStalled = fmt.Errorf("%w: the upload made no progress before its deadline", store.ErrUnavailable)

// resumable leaves retries to the client, which alone knows the session.
type resumable struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	writer *storage.Writer
}

func (b *bucket) Ordered() bool { return true }

func (b *bucket) Begin(ctx context.Context, key string) (object.Parts, error) {
	return b.begin(ctx, key), nil
}

func (b *bucket) begin(ctx context.Context, key string) *resumable {
	r := &resumable{}
	r.ctx, r.cancel = context.WithCancelCause(ctx)
	r.writer = b.handle.Object(key).Retryer(
		storage.WithPolicy(storage.RetryAlways),
		storage.WithBackoff(gax.Backoff{Initial: object.FirstBackoff, Max: object.LastBackoff}),
		storage.WithErrorFunc(func(err error) bool { return errors.Is(failure(err), store.ErrUnavailable) }),
	).NewWriter(r.ctx)
	r.writer.ContentType, r.writer.ChunkSize = object.ContentType, object.PartBytes
	r.writer.ChunkTransferTimeout = object.Timeout(object.PartBytes)
	r.writer.ChunkRetryDeadline = object.Patience
	return r
}

// bounded gives a step a deadline; the client has none for opening the session.
func (r *resumable) bounded(step func() error) error {
	watchdog := time.AfterFunc(object.Patience+r.writer.ChunkTransferTimeout, func() { r.cancel(errStalled) })
	defer watchdog.Stop()
	err := step()
	if err != nil && r.ctx.Err() != nil {
		return context.Cause(r.ctx)
	}
	return writeFailure(err)
}

func (r *resumable) Put(_ int, data []byte) error {
	return r.bounded(func() error {
		_, err := r.writer.Write(data)
		return err
	})
}

func (r *resumable) Complete() error {
	defer r.Abort()
	return r.bounded(r.writer.Close)
}

// Abort only cancels: closing the writer is what publishes the object.
func (r *resumable) Abort() { r.cancel(nil) }
