package mirror

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
)

// Catalog is one table's entry in a catalog.
type Catalog interface {
	// Move points the entry at a version of the mirror, and creates it if it is
	// missing. It leaves an entry that shows a later version as it is.
	Move(context.Context, *Published) error
}

// CatalogAddress is a parsed catalog URL.
type CatalogAddress struct {
	// URL has neither the table nor the options.
	URL *url.URL
	// Namespace has one element for each level.
	Namespace []string
	Table     string
	Options   url.Values
}

// OpenCatalog makes a client for an address. It sends no request yet.
type OpenCatalog func(context.Context, CatalogAddress) (Catalog, error)

// catalogKinds gives, for each URL scheme, the package with its client and the
// options that it takes. Any other option might hold a credential.
var catalogKinds = map[string]struct {
	client  string
	options []string
}{
	"glue":  {"glue", []string{"region", "endpoint", "catalog_id"}},
	"http":  {"rest", []string{"warehouse"}},
	"https": {"rest", []string{"warehouse"}},
}

var catalogClients sync.Map // a package's name to its OpenCatalog

// RegisterCatalog links a client. The packages below iceberg/ call it when they are imported.
func RegisterCatalog(client string, open OpenCatalog) { catalogClients.Store(client, open) }

// ParseCatalog checks a catalog's URL, which the table will store. Its errors
// quote no part that might be a credential.
func ParseCatalog(text string) (CatalogAddress, error) {
	const forms = "write glue://?table=DATABASE.TABLE or https://HOST/PATH?table=NAMESPACE.TABLE"
	u, err := url.Parse(text)
	if err != nil {
		return CatalogAddress{}, errors.New("the catalog's URL is malformed: " + forms)
	}
	kind, known := catalogKinds[u.Scheme]
	options, err := url.ParseQuery(u.RawQuery)
	names := strings.Split(options.Get("table"), ".")
	needsHost := u.Scheme != "glue"
	if !known || err != nil || len(names) < 2 || slices.Contains(names, "") || needsHost != (u.Host != "") {
		return CatalogAddress{}, errors.New("the catalog's URL names no catalog and table: " + forms)
	}
	options.Del("table")
	mayHoldSecret := u.User != nil || u.Fragment != "" || strings.Contains(options.Get("endpoint"), "@")
	for name := range options {
		mayHoldSecret = mayHoldSecret || !slices.Contains(kind.options, name)
	}
	if mayHoldSecret {
		return CatalogAddress{}, fmt.Errorf("the table stores the catalog's URL, so that takes no user or password, "+
			"and no option but table, %s: give credentials in the environment", strings.Join(kind.options, ", "))
	}
	u.RawQuery = ""
	last := len(names) - 1
	return CatalogAddress{URL: u, Namespace: names[:last], Table: names[last], Options: options}, nil
}

// NewCatalog returns the client for a catalog's URL.
func NewCatalog(ctx context.Context, text string) (Catalog, error) {
	address, err := ParseCatalog(text)
	if err != nil {
		return nil, err
	}
	client := catalogKinds[address.URL.Scheme].client
	open, linked := catalogClients.Load(client)
	if !linked {
		return nil, fmt.Errorf("the client for the table's catalog is not linked into this program: "+
			`add import _ "github.com/weirlake/weir/iceberg/%s"`, client)
	}
	return open.(OpenCatalog)(ctx, address)
}

// ErrNameTaken reports a catalog entry that belongs to another table.
var ErrNameTaken = errors.New("the catalog has another table under that name: choose another, or drop that entry")
