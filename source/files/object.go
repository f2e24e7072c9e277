package files

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"sync/atomic"

	"github.com/weirlake/weir/store"
)

// object is bytes that can be read any number of times.
type object struct {
	name string // for messages, so without a URL's options
	// directory is where the object lies, with "/" between names.
	directory string
	size      int64
	remote    bool
	open      func(context.Context) (openObject, error)
}

type openObject interface {
	io.ReaderAt
	io.Closer
	// checkUnchanged returns ErrChanged if reads may have seen another content than the located one.
	checkUnchanged() error
}

func localObject(name string, located fs.FileInfo) object {
	return object{
		name: name, directory: filepath.ToSlash(filepath.Dir(name)), size: located.Size(),
		open: func(context.Context) (openObject, error) {
			f, err := os.Open(name)
			return localFile{f, located}, err
		},
	}
}

type localFile struct {
	*os.File
	located fs.FileInfo
}

func (f localFile) checkUnchanged() error {
	now, err := f.Stat()
	if err != nil {
		return err
	}
	if !os.SameFile(now, f.located) || now.Size() != f.located.Size() || !now.ModTime().Equal(f.located.ModTime()) {
		return ErrChanged
	}
	return nil
}

// storedObject is an entry of a store, whose root a URL and a path name.
func storedObject(st store.Store, origin, root string, entry store.Entry) object {
	fullPath := path.Join(root, entry.Name)
	firstVersion := new(atomic.Pointer[string])
	return object{
		name: origin + fullPath, directory: path.Dir(fullPath), size: entry.Size, remote: st.Traits().Remote,
		open: func(ctx context.Context) (openObject, error) {
			f, err := st.Open(ctx, entry.Name, entry.Size)
			return storedFile{f, firstVersion}, err
		},
	}
}

// storedFile relies on the store to give one version of an object while it is
// open, and checks that every pass gets the same.
type storedFile struct {
	store.File
	firstVersion *atomic.Pointer[string]
}

func (f storedFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(p, offset)
	if errors.Is(err, store.ErrChanged) {
		return n, ErrChanged
	}
	return n, err
}

func (f storedFile) checkUnchanged() error {
	versioned, ok := f.File.(interface{ Version() string })
	if !ok || versioned.Version() == "" {
		return nil
	}
	version := versioned.Version()
	f.firstVersion.CompareAndSwap(nil, &version)
	if *f.firstVersion.Load() != version {
		return ErrChanged
	}
	return nil
}

// tempFile makes a file that remove closes and deletes.
func tempFile(dir string) (file *os.File, remove func() error, err error) {
	file, err = os.CreateTemp(dir, "weir-input-")
	if err != nil {
		return nil, nil, err
	}
	// Unlinked now where the system allows it, so that a killed process leaves nothing.
	if os.Remove(file.Name()) == nil {
		return file, file.Close, nil
	}
	return file, func() error { return errors.Join(file.Close(), os.Remove(file.Name())) }, nil
}

// spool copies what can be read only once to a temporary file.
func (in *Input) spool(ctx context.Context, name string, r io.Reader) (object, error) {
	temp, remove, err := tempFile(in.TempDir)
	if err != nil {
		return object{}, err
	}
	in.closeLater(remove)

	// A read of a pipe cannot be cancelled, so it is left to end by itself.
	var size int64
	copied := make(chan error, 1)
	go func() {
		var err error
		size, err = io.Copy(temp, r)
		copied <- err
	}()
	select {
	case <-ctx.Done():
		return object{}, context.Cause(ctx)
	case err := <-copied:
		open := func(context.Context) (openObject, error) { return spooled{temp}, nil }
		return object{name: name, size: size, open: open}, inFile(name, err)
	}
}

// spooled stays open until the input is closed, and nobody else can change it.
type spooled struct{ io.ReaderAt }

func (spooled) Close() error          { return nil }
func (spooled) checkUnchanged() error { return nil }
