// Package spill keeps data in memory while the budget has room, and in a
// temporary file after that.
package spill

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

const namePattern = "weir-spill-*"

// File is a temporary file, made when it is first needed. It is unlinked at
// once where the system allows, so that no way of exiting leaves it behind.
type File struct {
	dir string

	mu     sync.Mutex
	file   *os.File
	buffer *bufio.Writer
	size   int64
}

// extent is a run of bytes in a File.
type extent struct{ offset, length int64 }

// NewFile returns a file in dir, or in the system's temporary directory.
func NewFile(dir string) *File { return &File{dir: cmp.Or(dir, os.TempDir())} }

// Size is the number of bytes spilled.
func (f *File) Size() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.size
}

func (f *File) append(write func(io.Writer) error) (extent, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	start := f.size
	err := f.open()
	if err == nil {
		err = write(f.buffer)
	}
	if err == nil {
		err = f.buffer.Flush()
	}
	if err == nil {
		f.size, err = f.file.Seek(0, io.SeekCurrent)
	}
	if err != nil {
		return extent{}, fmt.Errorf("the input exceeds the memory budget and cannot spill to %s: %w; "+
			"make room there, choose another temporary directory or raise the budget", f.dir, err)
	}
	return extent{start, f.size - start}, nil
}

func (f *File) open() (err error) {
	if f.file != nil {
		return nil
	}
	f.file, err = os.CreateTemp(f.dir, namePattern)
	if err != nil {
		return err
	}
	f.buffer = bufio.NewWriterSize(f.file, 64<<10)
	// This takes our own name, and any that a killed process left. A live file
	// needs no name, and systems that cannot unlink it refuse.
	names, err := fs.Glob(os.DirFS(f.dir), namePattern)
	for _, name := range names {
		_ = os.Remove(filepath.Join(f.dir, name))
	}
	return err
}

func (f *File) reader(e extent) *io.SectionReader {
	return io.NewSectionReader(f.file, e.offset, e.length)
}

// Close gives the disk space back.
func (f *File) Close() {
	if f.file != nil {
		_ = f.file.Close()
		_ = os.Remove(f.file.Name())
	}
}
