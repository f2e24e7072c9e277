package store_test

import (
	"context"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gofrs/flock"
)

// waitForLock returns how long the lock of a directory took to get.
func waitForLock(t *testing.T, dir string) time.Duration {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	began := time.Now()
	lease, err := open(t, dir).Lock(ctx, "lock")
	must(t, err)
	must(t, lease.Release(ctx))
	return time.Since(began)
}

func TestAStoppedProcessLosesTheLocalLock(t *testing.T) {
	for _, file := range []string{"lock.gate", "lock.flock"} {
		synctest.Test(t, func(t *testing.T) {
			dir := t.TempDir()
			stopped := flock.New(filepath.Join(dir, file))
			must(t, stopped.Lock())
			defer func() { must(t, stopped.Close()) }()
			if first, second := waitForLock(t, dir), waitForLock(t, dir); first < 8*time.Second || second > 0 {
				t.Errorf("with %s held, writers waited %v and %v", file, first, second)
			}
		})
	}
}

func TestALiveProcessKeepsTheLocalLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const held = 12 * time.Second
		dir := t.TempDir()
		lease, err := open(t, dir).Lock(t.Context(), "lock")
		must(t, err)
		time.AfterFunc(held, func() { must(t, lease.Release(t.Context())) })
		if waited := waitForLock(t, dir); waited < held {
			t.Errorf("the lock was taken after %v", waited)
		}
	})
}
