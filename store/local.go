package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/weirlake/weir/store/internal/plain"
)

// local keeps objects as files below a directory.
type local struct{ root string }

func openLocal(dir string) (Store, error) {
	if dir == "" {
		return nil, errors.New("the table's location is empty: give a path or a URL")
	}
	root, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(root); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s is a file; a table is a directory", root)
	}
	return &local{root}, nil
}

func (s *local) URL() string {
	u := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(s.root), "/")}
	return u.String()
}

func (s *local) Traits() Traits { return Traits{UploadBytes: uploadBufferBytes} }
func (s *local) Close() error   { return nil }

func (s *local) path(ctx context.Context, name string) (string, error) {
	if err := plain.CheckName(ctx, name); err != nil {
		return "", err
	}
	relative, err := filepath.Localize(name)
	if err != nil {
		return "", fmt.Errorf("%q cannot be a file name on this system: %w", name, fs.ErrInvalid)
	}
	return filepath.Join(s.root, relative), nil
}

func (s *local) dirPath(ctx context.Context, dir string) (string, error) {
	if dir == "" {
		return s.root, ctx.Err()
	}
	return s.path(ctx, dir)
}

// absent tells whether err means that nothing of the wanted kind has the name.
func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.EISDIR)
}

func (s *local) Get(ctx context.Context, name string) ([]byte, error) {
	file, err := s.path(ctx, name)
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(file)
	if absent(err) {
		return nil, &fs.PathError{Op: "get", Path: file, Err: fs.ErrNotExist}
	}
	return data, err
}

func (s *local) Put(ctx context.Context, name string, data []byte) error {
	return s.put(ctx, name, data, replace)
}

func (s *local) PutNew(ctx context.Context, name string, data []byte) error {
	return s.put(ctx, name, data, os.Link)
}

func (s *local) put(ctx context.Context, name string, data []byte, place func(temp, final string) error) error {
	final, err := s.path(ctx, name)
	if err != nil {
		return err
	}
	if len(data) == 0 {
		if err := createEmpty(final); !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return despiteDeletes(func() error {
		temp, err := createFile(tempPath(final))
		if err != nil {
			return err
		}
		if _, err := temp.Write(data); err != nil {
			discard(temp)
			return err
		}
		return publish(temp, final, place)
	})
}

func (s *local) List(ctx context.Context, dir string) ([]Entry, error) {
	at, err := s.dirPath(ctx, dir)
	if err != nil {
		return nil, err
	}
	found, err := readDir(at)
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, 0, len(found))
	for _, e := range found {
		if e.IsDir() {
			entries = append(entries, Entry{Name: e.Name(), Dir: true})
			continue
		}
		if isTemp(e.Name()) || isChecksum(e.Name()) {
			continue
		}
		info, err := os.Stat(filepath.Join(at, e.Name())) // follows links
		switch {
		case absent(err): // deleted since the directory was read
		case err != nil:
			return nil, err
		case info.IsDir():
			entries = append(entries, Entry{Name: e.Name(), Dir: true})
		default:
			entries = append(entries, Entry{Name: e.Name(), Size: info.Size(), Modified: info.ModTime()})
		}
	}
	return entries, nil
}

// readDir reads a directory in name order; a missing one is empty.
func readDir(dir string) ([]os.DirEntry, error) {
	found, err := os.ReadDir(dir)
	if absent(err) {
		return nil, nil
	}
	return found, err
}

func (s *local) Walk(ctx context.Context, dir string) ([]Entry, error) { return walk(ctx, s, dir) }

// walk implements Walk by listing each directory.
func walk(ctx context.Context, s Store, root string) ([]Entry, error) {
	if err := plain.CheckDir(ctx, root); err != nil {
		return nil, err
	}
	var objects []Entry
	for pending := []string{""}; len(pending) > 0; pending = pending[1:] {
		entries, err := s.List(ctx, path.Join(root, pending[0]))
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			e.Name = path.Join(pending[0], e.Name)
			if e.Dir {
				pending = append(pending, e.Name)
			} else {
				objects = append(objects, e)
			}
		}
	}
	slices.SortFunc(objects, byName)
	return objects, nil
}
