package object

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/store/internal/plain"
)

type file struct {
	ctx   context.Context
	store *objectStore
	name  string
	size  int64

	mu       sync.Mutex
	version  string // of the first reply, which all others must have
	segments segments
	loads    map[*[]*segment]bool // nil once closed
}

func (s *objectStore) Open(ctx context.Context, name string, size int64) (store.File, error) {
	if err := plain.CheckName(ctx, name); err != nil {
		return nil, err
	}
	return &file{ctx: ctx, store: s, name: name, size: size, loads: map[*[]*segment]bool{}}, nil
}

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	return plain.ReadAt(f.ctx, p, offset, f.size, f.fill)
}

// fill copies what is loaded and fetches the rest.
func (f *file) fill(p []byte, offset int64) error {
	var few [4]*segment
	f.mu.Lock()
	held := f.segments.hold(few[:0], offset, offset+int64(len(p)))
	f.mu.Unlock()
	defer f.drop(held)
	for _, seg := range held {
		if hole := seg.start - offset; hole > 0 {
			if err := f.fetchAll(p[:hole], offset); err != nil {
				return err
			}
			p, offset = p[hole:], seg.start
		}
		if err := seg.wait(); err != nil {
			return err
		}
		n := copy(p, seg.data[offset-seg.start:])
		p, offset = p[n:], offset+int64(n)
	}
	return f.fetchAll(p, offset)
}

func (f *file) Load(ranges ...store.Range) (func(), error) {
	for _, r := range ranges {
		if err := plain.CheckRange(f.name, r.Offset, r.Length, f.size); err != nil {
			return nil, err
		}
	}
	f.mu.Lock()
	held, fresh := f.segments.cover(coalesce(ranges))
	f.mu.Unlock()

	var fetches errgroup.Group
	fetches.SetLimit(parallelRequests)
	for _, seg := range fresh {
		fetches.Go(func() error { return f.fetchSegment(seg) })
	}
	err := fetches.Wait()
	for _, seg := range held { // some may be in flight for other loads
		if err == nil {
			err = seg.wait()
		}
	}
	if err == nil {
		err = f.register(&held)
	}
	if err != nil {
		f.drop(held)
		return nil, err
	}
	return func() { f.unload(&held) }, nil
}

func (f *file) fetchSegment(seg *segment) error {
	defer close(seg.done)
	seg.data = memory.Alloc(int(seg.end - seg.start))
	seg.err = f.fetch(seg.data, seg.start)
	if seg.err != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.segments.forget(seg) // a later read tries again
	}
	return seg.err
}

func (f *file) register(load *[]*segment) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.loads == nil {
		return fs.ErrClosed
	}
	f.loads[load] = true
	return nil
}

func (f *file) unload(load *[]*segment) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.loads[load] {
		delete(f.loads, load)
		f.segments.drop(*load)
	}
}

func (f *file) drop(held []*segment) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.segments.drop(held)
}

func (f *file) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for load := range f.loads {
		f.segments.drop(*load)
	}
	f.loads = nil
	return nil
}

// fetchAll fetches a range of any size, a large one in parallel.
func (f *file) fetchAll(p []byte, offset int64) error {
	if len(p) == 0 {
		return nil
	}
	var fetches errgroup.Group
	fetches.SetLimit(parallelRequests)
	for piece := range slices.Chunk(p, segmentBytes) {
		at := offset
		fetches.Go(func() error { return f.fetch(piece, at) })
		offset += segmentBytes
	}
	return fetches.Wait()
}

// fetch resumes where a body was cut off.
func (f *file) fetch(p []byte, offset int64) error {
	err := Retry(f.ctx, len(p), func(ctx context.Context) error {
		n, err := f.request(ctx, p, offset)
		p, offset = p[n:], offset+int64(n)
		return err
	})
	return f.store.named("read", f.name, err)
}

func (f *file) request(ctx context.Context, p []byte, offset int64) (int, error) {
	want := store.Range{Offset: offset, Length: int64(len(p))}
	body, err := f.store.bucket.Read(ctx, f.store.prefix+f.name, want)
	if HasStatus(err, http.StatusRequestedRangeNotSatisfiable) {
		return 0, plain.Truncated(f.name, f.size)
	}
	if err != nil {
		return 0, err
	}
	defer func() { _ = body.Close() }()
	switch {
	case !f.pin(body.Version):
		return 0, fmt.Errorf("while it was being read: %w", store.ErrChanged)
	case body.Length > want.Length:
		return 0, errors.New("the server ignores ranges")
	case body.Length < want.Length || body.Size < f.size:
		return 0, plain.Truncated(f.name, f.size)
	case body.Size > f.size:
		return 0, fmt.Errorf("it has %d bytes, not %d: %w", body.Size, f.size, store.ErrChanged)
	}
	n, err := io.ReadFull(body, p)
	if err != nil {
		return n, &Failure{Cause: err}
	}
	return n, nil
}

// pin reports whether a reply has the version of the first one.
// Ranges of two versions would make a file that never existed.
func (f *file) pin(version string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.version == "" {
		f.version = version
	}
	return f.version == version
}

// Version identifies the content that the file reads. It is "" before the first read.
func (f *file) Version() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.version
}
