package storetest

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/weirlake/weir/store"
)

// Open implements store.Store.
func (s *Store) Open(ctx context.Context, name string, size int64) (store.File, error) {
	return result(ctx, s, Open, name, &cost{}, func() (store.File, error) {
		inner, err := s.inner.Open(ctx, name, size)
		return &file{ctx: ctx, store: s, name: name, inner: inner}, err
	}, func(f store.File) { _ = f.Close() })
}

type file struct {
	ctx   context.Context
	store *Store
	name  string
	inner store.File

	mu     sync.Mutex
	loaded []store.Range // by offset, once for each Load that holds it
}

func byOffset(a, b store.Range) int {
	return cmp.Or(cmp.Compare(a.Offset, b.Offset), cmp.Compare(a.Length, b.Length))
}

// costOf prices the part of r that is not loaded.
func (f *file) costOf(r store.Range) *cost {
	f.mu.Lock()
	defer f.mu.Unlock()
	var missing int64
	at, end := r.Offset, r.Offset+r.Length
	for _, l := range f.loaded {
		if l.Offset >= end {
			break
		}
		missing += max(0, l.Offset-at)
		at = max(at, l.Offset+l.Length)
	}
	missing += max(0, end-at)
	return &cost{request: missing > 0, read: missing}
}

func (f *file) hold(r store.Range) {
	f.mu.Lock()
	defer f.mu.Unlock()
	i, _ := slices.BinarySearchFunc(f.loaded, r, byOffset)
	f.loaded = slices.Insert(f.loaded, i, r)
}

func (f *file) drop(ranges []store.Range) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, r := range ranges {
		i, _ := slices.BinarySearchFunc(f.loaded, r, byOffset)
		f.loaded = slices.Delete(f.loaded, i, i+1)
	}
}

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	var n int
	var readErr error // may be io.EOF beside n > 0
	wanted := store.Range{Offset: offset, Length: int64(len(p))}
	err := f.store.call(f.ctx, Read, f.name, f.costOf(wanted), func() error {
		n, readErr = f.inner.ReadAt(p, offset)
		return nil
	})
	if err != nil {
		return 0, err
	}
	return n, readErr
}

func (f *file) Load(ranges ...store.Range) (func(), error) {
	ranges = slices.Clone(ranges)
	var c cost
	for _, r := range ranges {
		c.read += f.costOf(r).read
		f.hold(r)
	}
	c.request = c.read > 0
	unload, err := result(f.ctx, f.store, Load, f.name, &c,
		func() (func(), error) { return f.inner.Load(ranges...) },
		func(unload func()) { unload() })
	if err != nil {
		f.drop(ranges)
		return nil, err
	}
	return sync.OnceFunc(func() {
		f.drop(ranges)
		unload()
	}), nil
}

func (f *file) Close() error { return f.inner.Close() }

// Create implements store.Store.
func (s *Store) Create(ctx context.Context, name string) (store.Upload, error) {
	return result(ctx, s, Create, name, &cost{}, func() (store.Upload, error) {
		inner, err := s.inner.Create(ctx, name)
		return &upload{ctx, s, name, inner}, err
	}, store.Upload.Abort)
}

// Stage implements store.Store.
func (s *Store) Stage(ctx context.Context, name, dir string, proceed func() error) (store.Upload, error) {
	return result(ctx, s, Create, name, &cost{request: true}, func() (store.Upload, error) {
		inner, err := s.inner.Stage(ctx, name, dir, func() error {
			if err := proceed(); err != nil {
				return err
			}
			return s.call(ctx, Publish, name, &cost{}, func() error { return nil })
		})
		return &upload{ctx, s, name, inner}, err
	}, store.Upload.Abort)
}

// Revoke implements store.Store.
func (s *Store) Revoke(ctx context.Context, dir string) error {
	return s.call(ctx, Revoke, dir, &cost{request: true}, func() error { return s.inner.Revoke(ctx, dir) })
}

type upload struct {
	ctx   context.Context
	store *Store
	name  string
	inner store.Upload
}

// step aborts the upload on a failure, so that a later Commit fails too.
func (u *upload) step(op Op, c *cost, do func() error) error {
	err := u.store.call(u.ctx, op, u.name, c, do)
	if err != nil {
		u.inner.Abort()
	}
	return err
}

func (u *upload) Write(p []byte) (int, error) {
	err := u.step(Write, &cost{written: int64(len(p))}, func() error {
		_, err := u.inner.Write(p)
		return err
	})
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

func (u *upload) Copy(from store.File, r store.Range) error {
	c := &cost{}
	if f, ok := from.(*file); ok {
		c, from = f.costOf(r), f.inner
	}
	c.written = r.Length
	return u.step(Copy, c, func() error { return u.inner.Copy(from, r) })
}

func (u *upload) Commit() error { return u.step(Commit, &cost{request: true}, u.inner.Commit) }
func (u *upload) Abort()        { u.inner.Abort() }
