package mirror

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/weirlake/weir/store"
)

// countingStore counts the calls that the mirror makes, and can fail them from some point on.
type countingStore struct {
	store.Store
	calls, failFrom atomic.Int64
}

// failAfter lets n more calls pass. With a negative n all do.
func (s *countingStore) failAfter(n int) {
	s.failFrom.Store(0)
	if n >= 0 {
		s.failFrom.Store(s.calls.Load() + int64(n) + 1)
	}
}

// count runs after a call, so a failed write has landed.
func (s *countingStore) count(err error) error {
	n := s.calls.Add(1)
	if from := s.failFrom.Load(); from > 0 && n >= from {
		return errors.New("injected")
	}
	return err
}

func (s *countingStore) Get(ctx context.Context, name string) ([]byte, error) {
	data, err := s.Store.Get(ctx, name)
	return data, s.count(err)
}

func (s *countingStore) List(ctx context.Context, dir string) ([]store.Entry, error) {
	entries, err := s.Store.List(ctx, dir)
	return entries, s.count(err)
}

func (s *countingStore) Put(ctx context.Context, name string, data []byte) error {
	return s.count(s.Store.Put(ctx, name, data))
}

func (s *countingStore) PutNew(ctx context.Context, name string, data []byte) error {
	return s.count(s.Store.PutNew(ctx, name, data))
}
