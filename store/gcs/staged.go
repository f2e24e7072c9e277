package gcs

import (
	"context"
	"strconv"

	"cloud.google.com/go/storage"

	"github.com/weirlake/weir/store/internal/object"
)

// sourceKey names the metadata by which a writer knows its own object.
const sourceKey = "weir-source"

// staged is uploaded as its ticket, and composed from that alone. Once the
// ticket is deleted there is nothing to compose it from.
type staged struct {
	*resumable
	life          context.Context // outlasts the upload's own
	ticket, final *storage.ObjectHandle
}

func (b *bucket) Stage(ctx context.Context, key, ticket string) (object.Staged, error) {
	return &staged{b.begin(ctx, ticket), ctx, b.handle.Object(ticket), b.handle.Object(key)}, nil
}

func (s *staged) Publish() error {
	// A condition, since a generation that is named outlives its deletion in a versioned bucket.
	generation := s.writer.Attrs().Generation
	composer := s.final.ComposerFrom(s.ticket.If(storage.Conditions{GenerationMatch: generation}))
	composer.ContentType = object.ContentType
	composer.Metadata = map[string]string{sourceKey: strconv.FormatInt(generation, 10)}
	composer.DeleteSourceObjects = true // soft delete would keep a second copy, and bill it
	err := object.Retry(s.life, object.PartBytes, func(ctx context.Context) error {
		_, err := composer.Run(ctx)
		return failure(err)
	})
	if err != nil && s.composedFrom(composer.Metadata[sourceKey]) { // by an attempt whose reply was lost
		return nil
	}
	return err
}

func (s *staged) composedFrom(source string) (found bool) {
	_ = object.Retry(s.life, 0, func(ctx context.Context) error { // the caller has the error that matters
		attrs, err := s.final.Attrs(ctx)
		found = err == nil && attrs.Metadata[sourceKey] == source
		return failure(err)
	})
	return found
}

// CallOff has nothing to do: deleting the ticket is enough.
func (b *bucket) CallOff(context.Context, string, string) error { return nil }
