// Package rest keeps the entry of a table's Iceberg mirror in an Iceberg REST
// catalog up to date. Import it for that effect:
//
//	import _ "github.com/weirlake/weir/iceberg/rest"
//
// The catalog's URL is https://HOST/PATH?table=NAMESPACE.TABLE, with the option
// warehouse. Credentials come from the variable WEIR_CATALOG_CREDENTIALS.
package rest

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/weirlake/weir/internal/mirror"
)

// maxRaces bounds the commits that one call may lose to rivals.
const maxRaces = 10

func init() { mirror.RegisterCatalog("rest", open) }

type entry struct {
	address mirror.CatalogAddress
	client  *http.Client

	mu sync.Mutex
	// namespaceURL is known once the catalog has told its prefix.
	namespaceURL string
}

func open(_ context.Context, address mirror.CatalogAddress) (mirror.Catalog, error) {
	client, err := newClient(address.URL)
	return &entry{address: address, client: client}, err
}

func (e *entry) Move(ctx context.Context, to *mirror.Published) error {
	for races := 1; ; races++ {
		err := e.try(ctx, to)
		if err == nil {
			return nil
		}
		if !hasStatus(err, http.StatusConflict) || races == maxRaces {
			namespace := strings.Join(e.address.Namespace, ".")
			return fmt.Errorf("%s.%s in %s: %w", namespace, e.address.Table, e.address.URL, err)
		}
	}
}

func (e *entry) try(ctx context.Context, to *mirror.Published) error {
	namespace, err := e.namespace(ctx)
	if err != nil {
		return err
	}
	table := namespace + "/tables/" + url.PathEscape(e.address.Table)
	var loaded struct{ Metadata mirror.Metadata }
	err = call(ctx, e.client, table, nil, &loaded)
	if hasStatus(err, http.StatusNotFound) {
		request := object{"name": e.address.Table, "metadata-location": to.File}
		return call(ctx, e.client, namespace+"/register", request, nil)
	}
	if err != nil {
		return err
	}
	old := &loaded.Metadata
	if old.UUID != to.Metadata.UUID {
		return mirror.ErrNameTaken
	}
	if old.LastSequence >= to.Metadata.LastSequence {
		return nil
	}
	// A table cannot be registered twice, so the catalog gets the difference.
	return call(ctx, e.client, table, commitRequest(old, to.Metadata), nil)
}

// namespace returns the URL of the table's namespace.
func (e *entry) namespace(ctx context.Context) (string, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.namespaceURL != "" {
		return e.namespaceURL, nil
	}
	root := e.address.URL.JoinPath("v1").String()
	var settings struct{ Defaults, Overrides map[string]string }
	if err := call(ctx, e.client, root+"/config?"+e.address.Options.Encode(), nil, &settings); err != nil {
		return "", err
	}
	if prefix := cmp.Or(settings.Overrides["prefix"], settings.Defaults["prefix"]); prefix != "" {
		root += "/" + prefix
	}
	const levelSeparator = "\x1f"
	e.namespaceURL = root + "/namespaces/" + url.PathEscape(strings.Join(e.address.Namespace, levelSeparator))
	return e.namespaceURL, nil
}
