package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// A blocking flock cannot be cancelled, so waiters poll. Only the one that
// holds the gate polls the lock, and it can afford to do so often. A writer
// that releases the lock must pass the gate too, so it cannot jump ahead.
const (
	gatePoll = 2 * time.Millisecond
	lockPoll = 250 * time.Microsecond
)

// A stopped process keeps its flock. So a holder touches the file, and a waiter
// that has seen it untouched for stoppedAfter deletes it and locks a new one.
const (
	touchEvery   = 2 * time.Second
	stoppedAfter = 8 * time.Second
)

func (s *local) Lock(ctx context.Context, name string) (Lease, error) {
	file, err := s.path(ctx, name)
	if err != nil {
		return nil, err
	}
	gate, err := lockFile(ctx, file+".gate", gatePoll)
	if err != nil {
		return nil, err
	}
	// A failure to give the gate up would leave nothing else to try.
	defer func() { _ = gate.Release(ctx) }()
	return lockFile(ctx, file+".flock", lockPoll)
}

func lockFile(ctx context.Context, file string, poll time.Duration) (Lease, error) {
	lock := flock.New(file, flock.SetPermissions(0o666))
	err := despiteDeletes(func() error {
		err := waitFor(ctx, lock, poll)
		if absent(err) {
			return errors.Join(err, makeDir(filepath.Dir(file)))
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", file, err)
	}
	lease := &localLease{lock: lock}
	lease.touch()
	return lease, nil
}

func waitFor(ctx context.Context, lock *flock.Flock, poll time.Duration) error {
	var touched, since time.Time
	for {
		round, cancel := context.WithTimeout(ctx, touchEvery/2)
		_, err := lock.TryLockContext(round, poll)
		cancel()
		if errors.Is(err, ctx.Err()) || !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
		info, err := os.Stat(lock.Path())
		switch {
		case err != nil:
		case !info.ModTime().Equal(touched):
			touched, since = info.ModTime(), time.Now()
		case time.Since(since) >= stoppedAfter:
			err = remove(lock.Path())
		}
		if err != nil {
			return err
		}
	}
}

type localLease struct {
	mu   sync.Mutex
	lock *flock.Flock
	next *time.Timer
}

func (l *localLease) touch() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lock.Locked() {
		// At worst a rival takes the lock early, which any holder must allow for.
		_ = os.Chtimes(l.lock.Path(), time.Time{}, time.Now())
		l.next = time.AfterFunc(touchEvery, l.touch)
	}
}

func (l *localLease) Release(context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.next.Stop()
	return l.lock.Unlock()
}
