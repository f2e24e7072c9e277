package store

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// A file is written as .<name>.<random>.tmp beside its final name, synced,
// linked or renamed into place, and its directory is synced. A crash leaves
// the old state or the new one, and at worst a temporary file.

const (
	tempSuffix = ".tmp"
	// Hadoop keeps .<name>.crc beside its files; a stale one fails its reads.
	checksumSuffix = ".crc"
)

func tempPath(final string) string {
	return sibling(final, "."+rand.Text()[:12]+tempSuffix)
}

func sibling(file, suffix string) string {
	dir, name := filepath.Split(file)
	return dir + "." + name + suffix
}

func isTemp(name string) bool     { return name[0] == '.' && strings.HasSuffix(name, tempSuffix) }
func isChecksum(name string) bool { return name[0] == '.' && strings.HasSuffix(name, checksumSuffix) }

// tempTarget returns the name that a temporary file is meant to get.
func tempTarget(temp string) string {
	stem := strings.TrimSuffix(temp[1:], tempSuffix)
	return strings.TrimSuffix(stem, filepath.Ext(stem))
}

// despiteDeletes repeats a write whose directory or temporary file a
// concurrent Delete took away.
func despiteDeletes(write func() error) (err error) {
	const attempts = 100
	for range attempts {
		if err = write(); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return err
}

// createFile creates a file that must not exist yet, and its missing parents.
func createFile(file string) (f *os.File, err error) {
	create := func() error {
		f, err = os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		return err
	}
	if err := create(); !errors.Is(err, fs.ErrNotExist) {
		return f, err
	}
	err = despiteDeletes(func() error {
		if err := makeDir(filepath.Dir(file)); err != nil {
			return err
		}
		return create()
	})
	return f, err
}

// makeDir is os.MkdirAll, durably.
func makeDir(dir string) error {
	parent := filepath.Dir(dir)
	err := os.Mkdir(dir, 0o777)
	if errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err := makeDir(parent); err != nil {
			return err
		}
		err = os.Mkdir(dir, 0o777)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(parent)
}

// createEmpty needs no temporary file, since an empty one cannot be torn.
func createEmpty(file string) error {
	f, err := createFile(file)
	if err != nil {
		return err
	}
	return errors.Join(f.Close(), syncDir(filepath.Dir(file)))
}

// publish gives a written temporary file its final name, and closes it.
func publish(temp *os.File, final string, place func(temp, final string) error) error {
	err := errors.Join(temp.Sync(), temp.Close())
	if err == nil {
		err = place(temp.Name(), final)
	}
	_ = os.Remove(temp.Name()) // gone after a rename; Delete sweeps any other leftover
	if err != nil {
		return fmt.Errorf("write %s: %w", final, err)
	}
	return syncDir(filepath.Dir(final))
}

func replace(temp, final string) error {
	if err := remove(sibling(final, checksumSuffix)); err != nil {
		return err
	}
	return os.Rename(temp, final)
}

func discard(temp *os.File) {
	_ = temp.Close()
	_ = os.Remove(temp.Name()) // Delete sweeps what is left
}

func remove(file string) error {
	if err := os.Remove(file); !absent(err) {
		return err
	}
	return nil
}

func syncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // a directory opened by package os cannot be flushed there
	}
	d, err := os.Open(dir)
	if absent(err) {
		return nil // emptied and dropped by a concurrent Delete
	}
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}
