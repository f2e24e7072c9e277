package memory

import (
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
)

// Large buffers live outside the Go heap, because the collector lets a heap
// grow to twice what is live and the budget is a promise about resident bytes.
const (
	smallestMapping = 32 << 10
	// poolBytes of freed buffers are kept, to spare their page faults.
	poolBytes = 24 << 20
)

var (
	pool struct {
		sync.Mutex
		free  [][]byte // oldest first
		bytes int
	}
	allocated atomic.Int64
)

// Alloc returns a buffer with arbitrary content. Pass it to Free, with its
// start and capacity unchanged, and do not touch it afterwards.
func Alloc(size int) []byte {
	buf, _ := alloc(size)
	return buf
}

// Allocated returns the bytes that Alloc has handed out and Free has not taken
// back, in the whole process.
func Allocated() int64 { return allocated.Load() }

func alloc(size int) (buf []byte, zeroed bool) {
	if size < smallestMapping {
		allocated.Add(int64(size))
		return make([]byte, size), true
	}
	// Four size classes for each doubling let buffers be reused.
	step := 1 << (bits.Len(uint(size)) - 3)
	class := (size + step - 1) / step * step
	allocated.Add(int64(class))
	if buf := takePooled(class); buf != nil {
		return buf[:size], false
	}
	return mapPages(class)[:size], true
}

func takePooled(class int) []byte {
	pool.Lock()
	defer pool.Unlock()
	for i, buf := range slices.Backward(pool.free) {
		if len(buf) == class {
			pool.free = slices.Delete(pool.free, i, i+1)
			pool.bytes -= class
			return buf
		}
	}
	return nil
}

// Free takes back a buffer from Alloc. A nil one is ignored.
func Free(buf []byte) {
	buf = buf[:cap(buf)]
	allocated.Add(-int64(len(buf)))
	switch {
	case len(buf) < smallestMapping:
	case len(buf) > poolBytes/2:
		unmapPages(buf)
	default:
		for _, evicted := range putPooled(buf) {
			unmapPages(evicted)
		}
	}
}

func putPooled(buf []byte) (evicted [][]byte) {
	pool.Lock()
	defer pool.Unlock()
	pool.free = append(pool.free, buf)
	pool.bytes += len(buf)
	for pool.bytes > poolBytes {
		evicted = append(evicted, pool.free[0])
		pool.bytes -= len(pool.free[0])
		pool.free = pool.free[1:]
	}
	return evicted
}

// OffHeap allocates Arrow buffers with Alloc. Arrays made with it must be
// released, and not read afterwards.
var OffHeap arrowmemory.Allocator = offHeap{}

type offHeap struct{}

func (offHeap) Allocate(size int) []byte {
	buf, zeroed := alloc(size)
	if !zeroed {
		clear(buf)
	}
	return buf
}

func (a offHeap) Reallocate(size int, old []byte) []byte {
	if size <= cap(old) {
		clear(old[min(size, len(old)):size])
		return old[:size]
	}
	buf := a.Allocate(size)
	copy(buf, old)
	Free(old)
	return buf
}

func (offHeap) Free(buf []byte) { Free(buf) }
