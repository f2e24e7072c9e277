package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/weirlake/weir/store"
)

const globCharacters = "*?[{"

var jobFiles = []string{"_SUCCESS", "_temporary", "_metadata", "_common_metadata"}

// object is bytes that can be read any number of times.
type object struct {
	name   string // for messages, so without a URL's options
	size   int64
	remote bool
	open   func(context.Context) (readerAtCloser, error)
}

type readerAtCloser interface {
	io.ReaderAt
	io.Closer
}

// locate returns the objects that a location names, in name order.
func (in *Input) locate(ctx context.Context, location string) ([]object, error) {
	if location == "-" {
		o, err := in.spool(ctx, "standard input", in.options.Stdin)
		return []object{o}, err
	}
	if strings.Contains(location, "://") {
		return in.locateURL(ctx, location)
	}
	names := []string{location}
	if _, err := os.Stat(location); err != nil && strings.ContainsAny(location, globCharacters) {
		if names, err = doublestar.FilepathGlob(location, doublestar.WithFilesOnly(), doublestar.WithFailOnIOErrors()); err != nil {
			return nil, fmt.Errorf("%s: %w", location, err)
		}
		pattern := filepath.ToSlash(location)
		names = slices.DeleteFunc(names, func(name string) bool { return isHidden(pattern, filepath.ToSlash(name)) })
		slices.Sort(names)
	}
	var objects []object
	for _, name := range names {
		o, err := in.locatePath(ctx, name)
		if err != nil {
			return nil, err
		}
		objects = append(objects, o)
	}
	return objects, noMatch(location, objects)
}

// isHidden keeps a wildcard from matching checksums, an editor's old copies, and
// Hadoop's markers and unfinished output. A pattern may still spell them out.
func isHidden(pattern, name string) bool {
	spelled := strings.Split(pattern, "/")
	return slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool {
		return (strings.HasPrefix(part, ".") || slices.Contains(jobFiles, part)) && !slices.Contains(spelled, part)
	})
}

func isDirectory(name string) error {
	return fmt.Errorf("%s is a directory: name its files with a pattern, such as '%s/*.csv'", name, strings.TrimSuffix(name, "/"))
}

func noMatch(location string, objects []object) error {
	if len(objects) == 0 {
		return fmt.Errorf("%s: %w", location, fs.ErrNotExist)
	}
	return nil
}

func (in *Input) locatePath(ctx context.Context, name string) (object, error) {
	info, err := os.Stat(name)
	switch {
	case err != nil:
		return object{}, err
	case info.IsDir():
		return object{}, isDirectory(name)
	case info.Mode().IsRegular():
		return object{name: name, size: info.Size(), open: func(context.Context) (readerAtCloser, error) { return os.Open(name) }}, nil
	}
	pipe, err := os.Open(name)
	if err != nil {
		return object{}, err
	}
	defer func() { _ = pipe.Close() }()
	return in.spool(ctx, name, pipe)
}

func (in *Input) locateURL(ctx context.Context, location string) ([]object, error) {
	u, err := url.Parse(location)
	if err != nil || u.User != nil || u.Fragment != "" {
		// Neither is quoted: they may hold credentials.
		return nil, errors.New(`a file's URL is malformed, or has a user or a fragment; write a literal "%" as "%25" and "#" as "%23"`)
	}
	shown := u.Scheme + "://" + u.Host + u.Path
	base, pattern := doublestar.SplitPattern(u.Path)
	if pattern == "" {
		return nil, isDirectory(shown)
	}
	u.Path, u.RawPath = base, ""
	st, err := store.Open(ctx, u.String())
	if err != nil {
		return nil, err
	}
	in.closeLater(st.Close)
	list := st.List
	if strings.Contains(pattern, "/") || strings.Contains(pattern, "**") {
		list = st.Walk
	}
	entries, err := list(ctx, "")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", shown, err)
	}
	var objects []object
	for _, e := range entries {
		if e.Dir && e.Name == pattern && !slices.ContainsFunc(entries, func(o store.Entry) bool { return !o.Dir && o.Name == pattern }) {
			return nil, isDirectory(shown)
		}
		if matches, _ := doublestar.Match(pattern, e.Name); e.Dir || e.Name != pattern && (!matches || isHidden(pattern, e.Name)) {
			continue
		}
		objects = append(objects, object{
			name: u.Scheme + "://" + u.Host + path.Join(base, e.Name), size: e.Size, remote: st.Traits().Remote,
			open: func(ctx context.Context) (readerAtCloser, error) { return st.Open(ctx, e.Name, e.Size) },
		})
	}
	return objects, noMatch(shown, objects)
}

// spool copies what can be read only once to a temporary file.
func (in *Input) spool(ctx context.Context, name string, r io.Reader) (object, error) {
	temp, err := os.CreateTemp(in.options.TempDir, "weir-input-")
	if err != nil {
		return object{}, err
	}
	// Unlinked now where the system allows it, so that a killed process leaves nothing.
	if os.Remove(temp.Name()) != nil {
		in.closeLater(func() error { return os.Remove(temp.Name()) })
	}
	in.closeLater(temp.Close)

	// A read of a pipe cannot be cancelled, so it is left to end by itself.
	o := object{name: name, open: func(context.Context) (readerAtCloser, error) { return keptOpen{temp}, nil }}
	copied := make(chan error, 1)
	go func() {
		var err error
		o.size, err = io.Copy(temp, r)
		copied <- err
	}()
	select {
	case <-ctx.Done():
		return object{}, context.Cause(ctx)
	case err := <-copied:
		if err != nil {
			return object{}, fmt.Errorf("%s: %w", name, err)
		}
		return o, nil
	}
}

type keptOpen struct{ io.ReaderAt }

func (keptOpen) Close() error { return nil }
