package timeline

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/weirlake/weir/internal/props"
)

var (
	// ErrConflict means that a rival came first, and nothing was published.
	ErrConflict = errors.New("conflict with another writer")
	// ErrCommitUnknown means that the change may or may not have been made.
	ErrCommitUnknown = errors.New("the outcome of the commit is unknown")
	// ErrNothingToDo is how a plan declines to decide. Decide returns nil for it.
	ErrNothingToDo = errors.New("nothing to do")

	errTaken = errors.New("another writer made this decision")
)

const (
	lockPath = props.Dir + "/.locks/table_lock.json"
	// maxRaces bounds the lost races of one decision. Under the lock they are rare.
	maxRaces = 20
	// maxTries bounds the calls for one step that must not be left in doubt.
	maxTries = 3
	// A decision that takes longer than lateAfter may have been overtaken.
	lateAfter = 2 * time.Second
)

// Lock waits for the table's lock. On a remote store unlock does not wait.
func (l *Log) Lock(ctx context.Context) (unlock func(), err error) {
	// A remote store has its own queue, and must see it to give other processes a turn.
	if l.store.Traits().Remote {
		release, err := l.lease(ctx)
		if err != nil {
			return nil, err
		}
		return func() { l.background.Go(release) }, nil
	}
	select {
	case l.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	release, err := l.lease(ctx)
	if err != nil {
		<-l.turn
		return nil, err
	}
	return func() { release(); <-l.turn }, nil
}

func (l *Log) lease(ctx context.Context) (release func(), err error) {
	lease, err := l.store.Lock(ctx, lockPath)
	if err != nil {
		return nil, err
	}
	return func() {
		if err := lease.Release(context.WithoutCancel(ctx)); err != nil {
			l.logger.Warn("the table's lock was not released and will expire", "error", err)
		}
	}, nil
}

// Decide takes the lock and makes one decision. plan fills it in from the
// current timeline, and runs again if a rival decides first.
func (l *Log) Decide(ctx context.Context, plan func(*Timeline, *Decision) error) error {
	unlock, err := l.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	return l.decide(ctx, plan)
}

func (l *Log) decide(ctx context.Context, plan func(*Timeline, *Decision) error) error {
	for range maxRaces {
		t, err := l.Load(ctx)
		if err != nil {
			return err
		}
		if t.torn {
			continue
		}
		if t, err = l.Finish(ctx, t); err != nil {
			return err
		}
		d := t.draft(l.now())
		if err = t.props.Writable(); err == nil {
			err = plan(t, d)
		}
		if err == nil {
			err = l.enact(ctx, d)
		}
		if errors.Is(err, ErrNothingToDo) {
			return nil
		}
		if !errors.Is(err, errTaken) {
			return err
		}
	}
	return fmt.Errorf("%w: others decided first %d times in a row", ErrConflict, maxRaces)
}

// Finish carries out the last decision of t, if its maker has not.
func (l *Log) Finish(ctx context.Context, t *Timeline) (*Timeline, error) {
	if t.finished {
		return t, nil
	}
	if err := l.carryOut(ctx, t.last, time.Now()); err != nil {
		return nil, err
	}
	if t.torn {
		return t, nil
	}
	return l.remember(t.applied(t.last)), nil
}

// enact records a decision and carries it out. From the first put on it cannot
// be cancelled, since that would only leave the outcome in doubt.
func (l *Log) enact(ctx context.Context, d *Decision) error {
	base := d.base
	d.base = nil
	record, err := json.Marshal(d)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	ctx, began := context.WithoutCancel(ctx), time.Now()
	var won bool
	err = persist(func() (err error) { won, err = l.claim(ctx, decisionPath(d.number), record); return err })
	if err == nil {
		err = persist(func() error { _, err := l.headNear(ctx, d.number); return err })
	}
	if err == nil && !won {
		return errTaken
	}
	if err == nil {
		err = persist(func() error { return l.carryOut(ctx, d, began) })
	}
	if err != nil {
		return &doubt{d.number, err}
	}
	if in, ok := d.commit(); ok {
		// The body is read from storage if it cannot be kept.
		_ = l.keepBody(base, in, d)
	}
	l.remember(base.applied(d))
	return nil
}

// doubt is the failure of a decision that may have been recorded.
type doubt struct {
	number int64
	cause  error
}

// Error leaves the cause unwrapped, so that it cannot pass for a plain failure.
func (d *doubt) Error() string { return fmt.Sprintf("%v: %v", ErrCommitUnknown, d.cause) }
func (d *doubt) Unwrap() error { return ErrCommitUnknown }

// claim creates an object and reports whether what is stored there is ours.
func (l *Log) claim(ctx context.Context, path string, data []byte) (bool, error) {
	putErr := l.store.PutNew(ctx, path, data)
	if putErr == nil {
		return true, nil
	}
	stored, err := l.store.Get(ctx, path)
	if err != nil {
		return false, errors.Join(putErr, err)
	}
	return bytes.Equal(stored, data), nil
}

// persist repeats a call that fails. The store has already waited and retried.
func persist(call func() error) (err error) {
	for range maxTries {
		if err = call(); err == nil {
			break
		}
	}
	return err
}

func (l *Log) carryOut(ctx context.Context, d *Decision, began time.Time) error {
	defer func() {
		if time.Since(began) > lateAfter {
			l.late.Store(true)
		}
	}()
	for _, s := range d.Steps {
		for path, data := range s.Create {
			if err := l.ensure(ctx, path, data); err != nil {
				return err
			}
		}
		if err := l.store.Delete(ctx, s.Delete...); err != nil {
			return err
		}
	}
	return nil
}

// ensure creates an object unless it exists.
func (l *Log) ensure(ctx context.Context, path string, data []byte) error {
	if err := l.store.PutNew(ctx, path, data); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// WasLate reports, once, that a decision was carried out slowly enough to have
// left strays, which Sweep removes.
func (l *Log) WasLate() bool { return l.late.Swap(false) }
