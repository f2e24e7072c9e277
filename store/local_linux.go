package store

import (
	"os"

	"golang.org/x/sys/unix"
)

// copyFileRange appends up to n bytes of from, and returns how many.
func copyFileRange(to, from *os.File, offset int64, n int) int {
	copied, err := unix.CopyFileRange(int(from.Fd()), &offset, int(to.Fd()), nil, n, 0)
	if err != nil {
		return 0
	}
	return copied
}

// startWriteBack is only a hint: the final sync reports any failure.
func startWriteBack(f *os.File, offset, n int64) {
	_ = unix.SyncFileRange(int(f.Fd()), offset, n, unix.SYNC_FILE_RANGE_WRITE)
}
