package store

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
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

func (s *local) Lock(ctx context.Context, name string) (Lease, error) {
	file, err := s.path(ctx, name)
	if err != nil {
		return nil, err
	}
	gate, err := lockFile(ctx, file+".gate", gatePoll)
	if err != nil {
		return nil, err
	}
	// Close gives the gate up; a failure would leave nothing else to try.
	defer func() { _ = gate.Close() }()
	lock, err := lockFile(ctx, file+".flock", lockPoll)
	if err != nil {
		return nil, err
	}
	return localLease{lock}, nil
}

func lockFile(ctx context.Context, file string, poll time.Duration) (*flock.Flock, error) {
	lock := flock.New(file, flock.SetPermissions(0o666))
	err := despiteDeletes(func() error {
		_, err := lock.TryLockContext(ctx, poll)
		if absent(err) {
			return errors.Join(err, makeDir(filepath.Dir(file)))
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", file, err)
	}
	return lock, nil
}

type localLease struct{ lock *flock.Flock }

func (l localLease) Release(context.Context) error { return l.lock.Unlock() }
