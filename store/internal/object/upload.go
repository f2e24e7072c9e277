package object

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"sync"

	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/store/internal/plain"
)

const (
	// PartBytes is the size of every part but the last: the least S3 accepts.
	PartBytes = 5 << 20
	// partBuffers is how many parts are being filled or sent at once.
	partBuffers = 3
	maxParts    = 10_000
)

// upload sends an object of one part as a plain write, and a larger one in
// parts while it is being written.
type upload struct {
	ctx   context.Context // its cause is the first failure
	fail  context.CancelCauseFunc
	store *objectStore
	name  string

	buffer  []byte
	filled  int
	parts   Parts
	sent    int
	slots   chan struct{} // one for each buffer
	sending sync.WaitGroup
	ordered chan struct{} // closed when the part before has been sent
}

func (s *objectStore) Create(ctx context.Context, name string) (store.Upload, error) {
	u, err := s.newUpload(ctx, name)
	if err != nil {
		return nil, err
	}
	s.probeEarly()
	return u, nil
}

func (s *objectStore) newUpload(ctx context.Context, name string) (*upload, error) {
	if err := plain.CheckName(ctx, name); err != nil {
		return nil, err
	}
	u := &upload{store: s, name: name}
	u.ctx, u.fail = context.WithCancelCause(ctx)
	buffers := partBuffers
	if s.bucket.Ordered() {
		buffers-- // the client has one
	}
	u.slots = make(chan struct{}, buffers)
	return u, nil
}

func (u *upload) Write(p []byte) (int, error) {
	if err := u.append(bytes.NewReader(p), store.Range{Length: int64(len(p))}); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (u *upload) Copy(from store.File, r store.Range) error {
	if err := plain.CheckRange("the source", r.Offset, r.Length, math.MaxInt64); err != nil {
		u.fail(err)
	}
	return u.append(from, r)
}

func (u *upload) append(from io.ReaderAt, r store.Range) error {
	for r.Length > 0 && u.makeRoom() {
		n := int(min(r.Length, int64(PartBytes-u.filled)))
		if err := plain.Fill(from, u.buffer[u.filled:][:n], r.Offset); err != nil {
			u.fail(err)
		}
		u.filled += n
		r = store.Range{Offset: r.Offset + int64(n), Length: r.Length - int64(n)}
	}
	return u.err()
}

func (u *upload) err() error {
	if u.ctx.Err() == nil {
		return nil
	}
	return u.store.named("write", u.name, context.Cause(u.ctx))
}

func (u *upload) makeRoom() bool {
	if u.filled == PartBytes {
		u.send()
	}
	if u.buffer == nil && u.ctx.Err() == nil {
		u.slots <- struct{}{}
		u.buffer = memory.Alloc(PartBytes)
	}
	return u.ctx.Err() == nil
}

// send hands the buffer to a goroutine, unless the upload has failed.
func (u *upload) send() {
	if u.sent == maxParts {
		u.fail(fmt.Errorf("an object holds at most %d MiB; write smaller files", maxParts*PartBytes>>20))
	}
	if u.parts == nil && u.ctx.Err() == nil {
		var err error
		u.parts, err = u.store.bucket.Begin(u.ctx, u.store.prefix+u.name)
		if err != nil {
			u.fail(err)
		}
	}
	if u.ctx.Err() != nil {
		return
	}
	n, buffer, filled := u.sent, u.buffer, u.filled
	before, done := u.ordered, make(chan struct{})
	u.sent++
	u.ordered = done
	u.buffer, u.filled = nil, 0
	u.sending.Go(func() {
		defer close(done)
		if n > 0 && u.store.bucket.Ordered() {
			<-before
		}
		if err := u.parts.Put(n, buffer[:filled]); err != nil {
			u.fail(err)
		}
		memory.Free(buffer)
		<-u.slots
	})
}

func (u *upload) Commit() error {
	defer u.Abort()
	if u.parts == nil && u.ctx.Err() == nil {
		return u.store.put(u.ctx, u.name, u.buffer[:u.filled], Condition{})
	}
	return u.complete()
}

func (u *upload) complete() error {
	u.send()
	u.sending.Wait()
	if err := u.err(); err != nil {
		return err
	}
	if err := u.parts.Complete(); err != nil {
		return u.store.named("write", u.name, err)
	}
	u.parts = nil
	return nil
}

func (u *upload) Abort() {
	u.fail(plain.ErrFinished)
	u.sending.Wait()
	if u.parts != nil {
		u.parts.Abort()
	}
	if u.buffer != nil {
		memory.Free(u.buffer)
	}
	u.parts = nil
	u.buffer, u.filled = nil, 0
}
