package store

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
)

// Opener opens the store at a URL.
type Opener func(ctx context.Context, u *url.URL) (Store, error)

var (
	openers   sync.Map // scheme to Opener
	hasScheme = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]+://`)
	packageOf = map[string]string{"s3": "s3", "gs": "gcs", "azblob": "azure"}
)

// Register makes Open serve a URL scheme. The packages store/s3, store/gcs and
// store/azure call it when they are imported.
func Register(scheme string, open Opener) { openers.Store(scheme, open) }

// Open returns the store at a location: a plain path, file:///path,
// mem://name, s3://bucket/path, gs://bucket/path or azblob://container/path. It
// creates nothing. Within a process, the same mem:// name is the same store.
func Open(ctx context.Context, location string) (Store, error) {
	if !hasScheme.MatchString(location) {
		return openLocal(location)
	}
	u, err := url.Parse(location)
	if err != nil {
		// The parser's error quotes the URL, which may hold credentials.
		return nil, errors.New(`the table's URL is malformed; write a literal "%" as "%25"`)
	}
	if u.User != nil || strings.Contains(location, "#") {
		return nil, errors.New(`a table's URL takes no user, password or fragment; write a literal "#" as "%23"`)
	}
	switch u.Scheme {
	case "file":
		return openFileURL(u)
	case "mem":
		return namedMemory(u), nil
	}
	if open, ok := openers.Load(u.Scheme); ok {
		return open.(Opener)(ctx, u)
	}
	if name, ok := packageOf[u.Scheme]; ok {
		return nil, fmt.Errorf("%s:// is not linked into this program: add import _ %q",
			u.Scheme, "github.com/weirlake/weir/store/"+name)
	}
	return nil, fmt.Errorf("unknown URL scheme %q: use a path, file://, mem://, s3://, gs:// or azblob://", u.Scheme)
}

func openFileURL(u *url.URL) (Store, error) {
	if u.Host != "" && u.Host != "localhost" || u.RawQuery != "" {
		return nil, errors.New("a file URL takes no host or options: write file:///absolute/path, or a plain path")
	}
	path := u.Path
	if drive := strings.TrimPrefix(path, "/"); filepath.VolumeName(drive) != "" {
		path = drive
	}
	return openLocal(filepath.FromSlash(path))
}

func byName(a, b Entry) int { return strings.Compare(a.Name, b.Name) }
