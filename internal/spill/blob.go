package spill

import (
	"fmt"
	"io"
)

// Blob is some bytes in a File.
type Blob struct {
	file *File
	extent
}

// Put appends bytes to the file.
func (f *File) Put(data []byte) (Blob, error) {
	spilled, err := f.append(func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
	return Blob{f, spilled}, err
}

// Read returns the bytes.
func (b Blob) Read() ([]byte, error) {
	data := make([]byte, b.length)
	if _, err := io.ReadFull(b.file.reader(b.extent), data); err != nil {
		return nil, fmt.Errorf("reading spilled data: %w", err)
	}
	return data, nil
}
