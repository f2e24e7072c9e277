package store

import (
	"context"
	"io"
	"os"

	"github.com/weirlake/weir/store/internal/plain"
)

// nearFile reads an object that needs no loading: a file or a slice.
type nearFile struct {
	ctx  context.Context
	name string
	size int64
	data io.ReaderAt
}

func (s *local) Open(ctx context.Context, name string, size int64) (File, error) {
	file, err := s.path(ctx, name)
	if err != nil {
		return nil, err
	}
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	return &nearFile{ctx, file, size, f}, nil
}

func (f *nearFile) ReadAt(p []byte, offset int64) (int, error) {
	return plain.ReadAt(f.ctx, p, offset, f.size, f.fill)
}

func (f *nearFile) fill(p []byte, offset int64) error {
	_, err := f.data.ReadAt(p, offset)
	if err == io.EOF {
		return plain.Truncated(f.name, f.size)
	}
	return err
}

func (f *nearFile) Load(ranges ...Range) (func(), error) {
	for _, r := range ranges {
		if err := plain.CheckRange(f.name, r.Offset, r.Length, f.size); err != nil {
			return nil, err
		}
	}
	return func() {}, nil
}

func (f *nearFile) Close() error {
	if closer, ok := f.data.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}
