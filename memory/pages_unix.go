//go:build unix

package memory

import "golang.org/x/sys/unix"

// mapPages returns zeroed memory, from the heap if the system has no mapping
// left to give.
func mapPages(size int) []byte {
	buf, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE|prefault)
	if err != nil {
		return make([]byte, size)
	}
	return buf
}

// unmapPages ignores the one error, which marks a buffer from the heap.
func unmapPages(buf []byte) { _ = unix.Munmap(buf) }
