package storetest

import (
	"cmp"
	"context"
	"sync"

	"github.com/weirlake/weir/store"
)

// URL implements store.Store.
func (s *Store) URL() string { return s.inner.URL() }

// Close implements store.Store.
func (s *Store) Close() error { return nil }

// Traits implements store.Store.
func (s *Store) Traits() store.Traits {
	traits := s.inner.Traits()
	traits.Remote = traits.Remote || s.options.Remote
	return traits
}

// result is call for a call with a result, which a fault withholds.
func result[T any](
	ctx context.Context, s *Store, op Op, name string, c *cost, do func() (T, error), undo func(T),
) (T, error) {
	var value, none T
	var landed bool
	err := s.call(ctx, op, name, c, func() (err error) {
		value, err = do()
		landed = err == nil
		return err
	})
	if err == nil {
		return value, nil
	}
	if landed && undo != nil {
		undo(value)
	}
	return none, err
}

// Get implements store.Store.
func (s *Store) Get(ctx context.Context, name string) ([]byte, error) {
	c := cost{request: true}
	return result(ctx, s, Get, name, &c, func() ([]byte, error) {
		data, err := s.inner.Get(ctx, name)
		c.read = int64(len(data))
		return data, err
	}, nil)
}

// Put implements store.Store.
func (s *Store) Put(ctx context.Context, name string, data []byte) error {
	sent := &cost{request: true, written: int64(len(data))}
	return s.call(ctx, Put, name, sent, func() error { return s.inner.Put(ctx, name, data) })
}

// PutNew implements store.Store.
func (s *Store) PutNew(ctx context.Context, name string, data []byte) error {
	sent := &cost{request: true, written: int64(len(data))}
	return s.call(ctx, PutNew, name, sent, func() error { return s.inner.PutNew(ctx, name, data) })
}

// Delete makes one call for each name, so that a fault can leave part of them
// deleted. Together they count as one round trip. Without a hook to see the
// states between them, they reach the store in one batch.
func (s *Store) Delete(ctx context.Context, names ...string) (err error) {
	s.mu.Lock()
	hooked := s.options.Hook != nil
	s.mu.Unlock()
	var batch []string
	landed := 0
	for i := 0; i < len(names) && err == nil; i++ {
		err = s.call(ctx, Delete, names[i], &cost{request: i == 0}, func() error {
			landed++
			if hooked {
				return s.inner.Delete(ctx, names[i])
			}
			batch = append(batch, names[i])
			return nil
		})
	}
	s.mu.Lock()
	s.stats.Requests += max(0, landed-1)
	s.mu.Unlock()
	return cmp.Or(err, s.inner.Delete(ctx, batch...))
}

// List implements store.Store.
func (s *Store) List(ctx context.Context, dir string) ([]store.Entry, error) {
	list := func() ([]store.Entry, error) { return s.inner.List(ctx, dir) }
	return result(ctx, s, List, dir, &cost{request: true}, list, nil)
}

// Walk implements store.Store.
func (s *Store) Walk(ctx context.Context, dir string) ([]store.Entry, error) {
	list := func() ([]store.Entry, error) { return s.inner.Walk(ctx, dir) }
	return result(ctx, s, Walk, dir, &cost{request: true}, list, nil)
}

// Lock implements store.Store. A lock whose reply is lost is freed at once,
// where a real one would expire.
func (s *Store) Lock(ctx context.Context, name string) (store.Lease, error) {
	inner, err := result(ctx, s, Lock, name, &cost{request: true},
		func() (store.Lease, error) { return s.inner.Lock(ctx, name) },
		func(l store.Lease) { _ = l.Release(context.Background()) })
	if err != nil {
		return nil, err
	}
	l := &lease{store: s, name: name, inner: inner}
	s.mu.Lock()
	s.leases[l] = true
	s.mu.Unlock()
	if s.Crashed() { // while it waited
		s.ExpireLeases()
		return nil, ErrCrashed
	}
	return l, nil
}

type lease struct {
	store *Store
	name  string
	inner store.Lease
}

// Release frees the lock even when it fails, where a real one would expire.
func (l *lease) Release(ctx context.Context) error {
	free := sync.OnceValue(func() error {
		l.store.mu.Lock()
		held := l.store.leases[l]
		delete(l.store.leases, l)
		l.store.mu.Unlock()
		if !held {
			return nil
		}
		return l.inner.Release(ctx)
	})
	err := l.store.call(ctx, Release, l.name, &cost{request: true}, free)
	_ = free() // err has the outcome
	return err
}
