package connect

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
)

// Errors of the registry. Neither says that a message is bad.
var (
	// ErrRegistryUnavailable means that the registry did not answer, and may later.
	ErrRegistryUnavailable = errors.New("the schema registry is unavailable")
	// ErrRegistryRefused means that the registry's address or login is wrong.
	ErrRegistryRefused = errors.New("the schema registry refuses the request")
)

// maxReferences bounds the schemas that one schema may draw on, at any depth.
const maxReferences = 1000

// Registry fetches schemas, and keeps them since an id never changes its meaning.
// It is safe for concurrent use.
type Registry struct {
	client *sr.Client

	mu   sync.Mutex
	byID map[int]*avro.Schema
}

// NewRegistry returns a registry that asks a client.
func NewRegistry(client *sr.Client) *Registry {
	return &Registry{client: client, byID: map[int]*avro.Schema{}}
}

func (r *Registry) schema(ctx context.Context, id int) (*avro.Schema, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if schema := r.byID[id]; schema != nil {
		return schema, nil
	}
	source, err := r.client.SchemaByID(ctx, id)
	if err != nil {
		return nil, classify(err)
	}
	if source.Type != sr.TypeAvro {
		return nil, fmt.Errorf("it is a %s schema, and only Avro is read from a registry", source.Type)
	}
	schema, err := r.parse(ctx, source, new(avro.SchemaCache), map[sr.SchemaReference]bool{})
	if err != nil {
		return nil, err
	}
	r.byID[id] = schema
	return schema, nil
}

// parse reads a schema, after those that define the names in it.
func (r *Registry) parse(
	ctx context.Context, source sr.Schema, defined *avro.SchemaCache, fetched map[sr.SchemaReference]bool,
) (*avro.Schema, error) {
	for _, reference := range source.References {
		if fetched[reference] {
			continue
		}
		if len(fetched) == maxReferences {
			return nil, fmt.Errorf("it refers to more than %d others", maxReferences)
		}
		fetched[reference] = true
		other, err := r.client.SchemaByVersion(ctx, reference.Subject, reference.Version)
		if err != nil {
			return nil, classify(err)
		}
		if _, err := r.parse(ctx, other.Schema, defined, fetched); err != nil {
			return nil, err
		}
	}
	return defined.Parse(source.Schema)
}

// classify tells a schema that does not exist, which makes a message bad, from other failures.
func classify(err error) error {
	response, answered := errors.AsType[*sr.ResponseError](err)
	_, distrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case distrusted:
		return fmt.Errorf("%w: %w", ErrRegistryRefused, err)
	case !answered:
		return fmt.Errorf("%w: %w", ErrRegistryUnavailable, err)
	case sr.IsNotFoundError(response.ErrorCode):
		return errors.New("the registry does not have it")
	}
	cause := ErrRegistryRefused
	switch status := response.StatusCode; {
	case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests,
		status == http.StatusRequestTimeout:
		cause = ErrRegistryUnavailable
	}
	return fmt.Errorf("%w: %s gave status %d", cause, response.URL, response.StatusCode)
}

// IsRegistryFailure reports whether an error is the registry's, and not the message's.
func IsRegistryFailure(err error) bool {
	return errors.Is(err, ErrRegistryUnavailable) || errors.Is(err, ErrRegistryRefused)
}
