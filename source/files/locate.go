package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/weirlake/weir/store"
)

const globCharacters = "*?[{"

// jobFiles are what Hadoop and Spark leave beside their output.
var jobFiles = []string{"_SUCCESS", "_temporary", "_metadata", "_common_metadata"}

// errBadURL does not quote the URL, which may hold credentials.
var errBadURL = errors.New(`a file's URL is malformed, or has a user or a fragment; ` +
	`write a literal "%" as "%25" and "#" as "%23"`)

// locate returns the objects that a location names, in name order.
func (in *Input) locate(ctx context.Context, location string) ([]object, error) {
	if location == "-" {
		o, err := in.spool(ctx, "standard input", in.Stdin)
		return []object{o}, err
	}
	if strings.Contains(location, "://") {
		return in.locateURL(ctx, location)
	}
	return in.locatePaths(ctx, location)
}

func (in *Input) locatePaths(ctx context.Context, pattern string) ([]object, error) {
	names, err := expand(pattern)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", pattern, err)
	}
	var objects []object
	for _, name := range names {
		o, err := in.locatePath(ctx, name)
		if err != nil {
			return nil, err
		}
		objects = append(objects, o)
	}
	return objects, noMatch(pattern, objects)
}

// expand takes a pattern for a name if a file has that name.
func expand(pattern string) ([]string, error) {
	if _, err := os.Stat(pattern); err == nil || !strings.ContainsAny(pattern, globCharacters) {
		return []string{pattern}, nil
	}
	names, err := doublestar.FilepathGlob(pattern, doublestar.WithFilesOnly(), doublestar.WithFailOnIOErrors())
	names = slices.DeleteFunc(names, func(name string) bool {
		return isHidden(filepath.ToSlash(pattern), filepath.ToSlash(name))
	})
	slices.Sort(names)
	return names, err
}

// isHidden keeps a wildcard from matching checksums, an editor's old copies, and
// Hadoop's markers and unfinished output. A pattern may still spell them out.
func isHidden(pattern, name string) bool {
	spelled := strings.Split(pattern, "/")
	return slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool {
		return (strings.HasPrefix(part, ".") || slices.Contains(jobFiles, part)) && !slices.Contains(spelled, part)
	})
}

func refuseDirectory(name string) error {
	example := strings.TrimSuffix(name, "/") + "/*.csv"
	return fmt.Errorf("%s is a directory: name its files with a pattern, such as '%s'", name, example)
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
		return object{}, refuseDirectory(name)
	case info.Mode().IsRegular():
		return localObject(name, info), nil
	}
	pipe, err := os.Open(name)
	if err != nil {
		return object{}, err
	}
	defer func() { _ = pipe.Close() }() // it was only read
	return in.spool(ctx, name, pipe)
}

func (in *Input) locateURL(ctx context.Context, location string) ([]object, error) {
	u, err := url.Parse(location)
	if err != nil || u.User != nil || u.Fragment != "" {
		return nil, errBadURL
	}
	if u.Scheme == "file" && u.Host == "" {
		return in.locatePaths(ctx, filepath.FromSlash(u.Path))
	}
	origin := u.Scheme + "://" + u.Host
	shown := origin + u.Path
	root, pattern := doublestar.SplitPattern(u.Path)
	if pattern == "" {
		return nil, refuseDirectory(shown)
	}
	u.Path, u.RawPath = root, ""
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
	namesDirectory := false
	for _, entry := range entries {
		if entry.Dir {
			namesDirectory = namesDirectory || entry.Name == pattern
		} else if matches(pattern, entry.Name) {
			objects = append(objects, storedObject(st, origin, root, entry))
		}
	}
	if namesDirectory && len(objects) == 0 {
		return nil, refuseDirectory(shown)
	}
	return objects, noMatch(shown, objects)
}

func matches(pattern, name string) bool {
	matched, _ := doublestar.Match(pattern, name) // a malformed pattern may still be a name
	return name == pattern || matched && !isHidden(pattern, name)
}
