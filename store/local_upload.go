package store

import (
	"context"
	"math"
	"os"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/weirlake/weir/store/internal/plain"
)

const (
	uploadBufferBytes = 256 << 10
	// directBytes is the size from which a system call costs less than a copy
	// into the buffer.
	directBytes = 64 << 10
	// writeBackBytes is how much may gather in the page cache before the disk
	// is set to work on it, so that the final sync finds little left to do.
	writeBackBytes = 2 << 20
	// syncBytes is how much may gather in the disk's own cache, which write-back
	// fills and only a sync empties.
	syncBytes = 4 << 20
)

var uploadBuffers = sync.Pool{New: func() any { return new([uploadBufferBytes]byte) }}

type localUpload struct {
	ctx      context.Context
	final    string
	temp     *os.File
	buffer   *[uploadBufferBytes]byte // nil once finished
	buffered int
	written  int64 // bytes handed to the kernel
	started  int64 // of those, bytes on their way to the disk
	synced   int64 // of those, bytes that an early sync covers
	syncing  errgroup.Group
	err      error // the first failure, which Commit repeats
}

func (s *local) Create(ctx context.Context, name string) (Upload, error) {
	final, err := s.path(ctx, name)
	if err != nil {
		return nil, err
	}
	temp, err := createFile(tempPath(final))
	if err != nil {
		return nil, err
	}
	u := &localUpload{ctx: ctx, final: final, temp: temp, buffer: uploadBuffers.Get().(*[uploadBufferBytes]byte)}
	u.syncing.SetLimit(1)
	return u, nil
}

func (u *localUpload) ok() bool {
	if u.err == nil {
		u.err = u.ctx.Err()
	}
	return u.err == nil
}

func (u *localUpload) Write(p []byte) (int, error) {
	if len(p) >= directBytes || len(p) > uploadBufferBytes-u.buffered {
		u.flush()
	}
	if len(p) >= directBytes {
		u.write(p)
	} else if u.ok() {
		u.buffered += copy(u.buffer[u.buffered:], p)
	}
	if u.err != nil {
		return 0, u.err
	}
	return len(p), nil
}

func (u *localUpload) flush() {
	if u.ok() {
		u.write(u.buffer[:u.buffered])
		u.buffered = 0
	}
}

func (u *localUpload) write(p []byte) {
	for len(p) > 0 && u.ok() {
		var n int
		n, u.err = u.temp.Write(p[:min(len(p), writeBackBytes)])
		u.advance(n)
		p = p[n:]
	}
}

func (u *localUpload) advance(n int) {
	u.written += int64(n)
	// Whole blocks only: writing to a page that is on its way out may wait.
	if end := u.written &^ (writeBackBytes - 1); end > u.started {
		startWriteBack(u.temp, u.started, end-u.started)
		u.started = end
	}
	if u.started-u.synced >= syncBytes && u.syncing.TryGo(u.temp.Sync) {
		u.synced = u.started
	}
}

func (u *localUpload) Copy(from File, r Range) error {
	if u.ok() {
		u.err = plain.CheckRange("the source", r.Offset, r.Length, math.MaxInt64)
	}
	if f, ok := from.(*nearFile); ok && r.Length >= directBytes && r.Offset+r.Length <= f.size {
		if source, ok := f.data.(*os.File); ok {
			r = u.copyInKernel(source, r)
		}
	}
	for r.Length > 0 && u.ok() {
		n := int(min(r.Length, int64(uploadBufferBytes-u.buffered)))
		u.err = plain.Fill(from, u.buffer[u.buffered:][:n], r.Offset)
		r = Range{r.Offset + int64(n), r.Length - int64(n)}
		u.buffered += n
		if u.buffered == uploadBufferBytes {
			u.flush()
		}
	}
	return u.err
}

// copyInKernel returns what it could not copy. The plain copy then either
// succeeds, as across file systems, or meets the same fault and reports it.
func (u *localUpload) copyInKernel(source *os.File, r Range) Range {
	u.flush()
	for r.Length > 0 && u.ok() {
		n := copyFileRange(u.temp, source, r.Offset, int(min(r.Length, writeBackBytes)))
		if n == 0 {
			break
		}
		u.advance(n)
		r = Range{r.Offset + int64(n), r.Length - int64(n)}
	}
	return r
}

func (u *localUpload) Commit() error {
	// The kernel reports a failed write-back once, so an early sync may have had it.
	u.flush()
	if u.ok() {
		u.err = u.syncing.Wait()
	}
	if !u.ok() {
		err := u.err
		u.Abort()
		return err
	}
	u.finish()
	return publish(u.temp, u.final, replace)
}

func (u *localUpload) Abort() {
	if u.buffer != nil {
		u.finish()
		_ = u.syncing.Wait() // the file is discarded anyway
		discard(u.temp)
	}
}

func (u *localUpload) finish() {
	uploadBuffers.Put(u.buffer)
	u.buffer, u.err = nil, plain.ErrFinished
}
