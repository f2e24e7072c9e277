package store

import (
	"context"
	"io"
	"math"

	"github.com/weirlake/weir/store/internal/plain"
)

type memUpload struct {
	ctx   context.Context
	store *mem
	name  string
	data  []byte
	err   error // the first failure, which Commit repeats
}

func (s *mem) Create(ctx context.Context, name string) (Upload, error) {
	if err := plain.CheckName(ctx, name); err != nil {
		return nil, err
	}
	return &memUpload{ctx: ctx, store: s, name: name}, nil
}

func (u *memUpload) Write(p []byte) (int, error) {
	if u.err != nil {
		return 0, u.err
	}
	u.data = append(u.data, p...)
	return len(p), nil
}

func (u *memUpload) Copy(from File, r Range) error {
	if u.err == nil {
		u.err = plain.CheckRange("the source", r.Offset, r.Length, math.MaxInt64)
	}
	if u.err == nil && r.Length > 0 {
		_, u.err = io.CopyN(u, io.NewSectionReader(from, r.Offset, r.Length), r.Length)
		if u.err == io.EOF {
			u.err = plain.Truncated("the source", r.Offset+r.Length)
		}
	}
	return u.err
}

func (u *memUpload) Commit() error {
	defer u.Abort()
	if u.err != nil {
		return u.err
	}
	return u.store.keep(u.ctx, u.name, u.data, false)
}

func (u *memUpload) Abort() { u.data, u.err = nil, plain.ErrFinished }
