package store

import (
	"bytes"
	"context"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weirlake/weir/store/internal/plain"
)

var memories sync.Map // URL to Store

// mem keeps objects on the Go heap. Directories are indexed, so that a listing
// costs what it returns, and exist only while they hold an object.
type mem struct {
	url   string
	now   func() time.Time
	locks sync.Map // name to chan struct{}, full while held
	// revoking keeps Revoke from coming between a look at a ticket and its object.
	revoking sync.Mutex

	mu      sync.RWMutex
	objects map[string][]byte
	dirs    map[string]map[memKey]Entry // the root is "."
}

// memKey lets an object and a directory share a name, as on an object store.
type memKey struct {
	name string
	dir  bool
}

// NewMemory returns an empty store in memory that no URL opens. It stamps
// objects with now, or with the system's clock if now is nil.
func NewMemory(now func() time.Time) Store { return newMemory("mem://", now) }

func newMemory(url string, now func() time.Time) Store {
	if now == nil {
		now = time.Now
	}
	return &mem{url: url, now: now, objects: map[string][]byte{}, dirs: map[string]map[memKey]Entry{}}
}

func namedMemory(u *url.URL) Store {
	name := "mem://" + u.Host + strings.TrimRight(u.EscapedPath(), "/")
	s, _ := memories.LoadOrStore(name, newMemory(name, nil))
	return s.(Store)
}

func (s *mem) URL() string    { return s.url }
func (s *mem) Traits() Traits { return Traits{} }
func (s *mem) Close() error   { return nil }

func (s *mem) find(ctx context.Context, name string) ([]byte, error) {
	if err := plain.CheckName(ctx, name); err != nil {
		return nil, err
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	data, ok := s.objects[name]
	if !ok {
		return nil, &fs.PathError{Op: "get", Path: name, Err: fs.ErrNotExist}
	}
	return data, nil
}

func (s *mem) Get(ctx context.Context, name string) ([]byte, error) {
	data, err := s.find(ctx, name)
	return bytes.Clone(data), err
}

func (s *mem) Open(ctx context.Context, name string, size int64) (File, error) {
	data, err := s.find(ctx, name)
	if err != nil {
		return nil, err
	}
	return &nearFile{ctx, name, size, bytes.NewReader(data)}, nil
}

func (s *mem) Put(ctx context.Context, name string, data []byte) error {
	return s.keep(ctx, name, bytes.Clone(data), false)
}

func (s *mem) PutNew(ctx context.Context, name string, data []byte) error {
	return s.keep(ctx, name, bytes.Clone(data), true)
}

func (s *mem) keep(ctx context.Context, name string, data []byte, mustBeNew bool) error {
	if err := plain.CheckName(ctx, name); err != nil {
		return err
	}
	entry := Entry{Size: int64(len(data)), Modified: s.now()}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, exists := s.objects[name]; exists && mustBeNew {
		return &fs.PathError{Op: "create", Path: name, Err: fs.ErrExist}
	}
	s.objects[name] = data
	for ; name != "."; name, entry = path.Dir(name), (Entry{Dir: true}) {
		dir := path.Dir(name)
		if s.dirs[dir] == nil {
			s.dirs[dir] = map[memKey]Entry{}
		}
		entry.Name = path.Base(name)
		s.dirs[dir][memKey{entry.Name, entry.Dir}] = entry
	}
	return nil
}

func (s *mem) Delete(ctx context.Context, names ...string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range names {
		if err := plain.CheckName(ctx, name); err != nil {
			return err
		}
		delete(s.objects, name)
		for isDir := false; name != "."; name, isDir = path.Dir(name), true {
			dir := path.Dir(name)
			delete(s.dirs[dir], memKey{path.Base(name), isDir})
			if len(s.dirs[dir]) > 0 {
				break
			}
			delete(s.dirs, dir)
		}
	}
	return nil
}

func (s *mem) List(ctx context.Context, dir string) ([]Entry, error) {
	if err := plain.CheckDir(ctx, dir); err != nil {
		return nil, err
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	found := s.dirs[path.Clean(dir)]
	entries := make([]Entry, 0, len(found))
	for _, e := range found {
		entries = append(entries, e)
	}
	slices.SortFunc(entries, byName)
	return entries, nil
}

func (s *mem) Walk(ctx context.Context, dir string) ([]Entry, error) { return walk(ctx, s, dir) }

func (s *mem) Lock(ctx context.Context, name string) (Lease, error) {
	if err := plain.CheckName(ctx, name); err != nil {
		return nil, err
	}
	slot, _ := s.locks.LoadOrStore(name, make(chan struct{}, 1))
	held := slot.(chan struct{})
	select {
	case held <- struct{}{}:
		return memLease(sync.OnceFunc(func() { <-held })), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

type memLease func()

func (release memLease) Release(context.Context) error {
	release()
	return nil
}
