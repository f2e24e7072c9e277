package timeline

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"syscall"
	"time"

	"github.com/weirlake/weir/internal/fanout"
	"github.com/weirlake/weir/internal/hudi/props"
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
func (j *Journal) Lock(ctx context.Context) (unlock func(), err error) {
	// A remote store has its own queue, and must see it to give other processes a turn.
	if j.store.Traits().Remote {
		release, err := j.lease(ctx)
		if err != nil {
			return nil, err
		}
		return func() { j.background.Go(release) }, nil
	}
	select {
	case j.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	release, err := j.lease(ctx)
	if err != nil {
		<-j.turn
		return nil, err
	}
	return func() {
		release()
		<-j.turn
	}, nil
}

func (j *Journal) lease(ctx context.Context) (release func(), err error) {
	lease, err := j.store.Lock(ctx, lockPath)
	if err != nil {
		return nil, err
	}
	return func() {
		if err := lease.Release(context.WithoutCancel(ctx)); err != nil {
			j.logger.Warn("the table's lock was not released and will expire", "error", err)
		}
	}, nil
}

// Decide takes the lock and makes one decision. plan fills it in from the
// current timeline, and runs again if a rival decides first.
func (j *Journal) Decide(ctx context.Context, plan func(*Timeline, *Decision) error) error {
	unlock, err := j.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	return j.decide(ctx, plan)
}

func (j *Journal) decide(ctx context.Context, plan func(*Timeline, *Decision) error) error {
	for range maxRaces {
		t, err := j.Load(ctx)
		if err != nil {
			return err
		}
		if t.partial {
			continue
		}
		if err := j.guard(t); err != nil {
			return err
		}
		t, err = j.Finish(ctx, t)
		if err != nil {
			return err
		}
		d := t.draft(j.now())
		err = plan(t, d)
		if err == nil {
			err = props.Migrate(ctx, j.store, t.props)
		}
		if err == nil {
			err = j.enact(ctx, d)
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
func (j *Journal) Finish(ctx context.Context, t *Timeline) (*Timeline, error) {
	if t.finished {
		return t, nil
	}
	if err := j.carryOut(ctx, t.last, time.Now()); err != nil {
		return nil, err
	}
	if t.partial {
		return t, nil
	}
	return j.remember(t.applied(t.last)), nil
}

// enact records a decision and carries it out. From the first put on it cannot
// be cancelled, since that would only leave the outcome in doubt.
func (j *Journal) enact(ctx context.Context, d *Decision) error {
	base := d.base
	d.base = nil
	record, err := json.Marshal(d)
	if err := errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	began := time.Now()
	var won bool
	err = persist(func() (err error) {
		won, err = j.claim(ctx, decisionPath(d.number), record)
		return err
	})
	if err == nil {
		// The number may have been free only because its first record was deleted.
		err = persist(func() error {
			_, err := j.headNear(ctx, d.number)
			return err
		})
	}
	if err == nil && !won {
		return errTaken
	}
	if err == nil {
		err = persist(func() error { return j.carryOut(ctx, d, began) })
	}
	if err != nil {
		return &doubt{d.number, err}
	}
	if in, ok := d.commit(); ok {
		// The body is read from storage if it cannot be kept.
		_ = j.keepBody(base, in, d)
	}
	d.result = j.remember(base.applied(d))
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

// Is lets one cause show, since the caller can do something about it.
func (d *doubt) Is(target error) bool { return target == syscall.ENOSPC && errors.Is(d.cause, target) }

// claim creates an object and reports whether what is stored there is ours.
func (j *Journal) claim(ctx context.Context, path string, data []byte) (bool, error) {
	putErr := j.store.PutNew(ctx, path, data)
	if putErr == nil {
		return true, nil
	}
	stored, err := j.store.Get(ctx, path)
	if err != nil {
		return false, errors.Join(putErr, err)
	}
	return bytes.Equal(stored, data), nil
}

// persist repeats a call that fails. The store has already waited and retried.
func persist(call func() error) (err error) {
	for range maxTries {
		err = call()
		if err == nil {
			break
		}
	}
	return err
}

func (j *Journal) carryOut(ctx context.Context, d *Decision, began time.Time) error {
	defer func() {
		if time.Since(began) > lateAfter {
			j.late.Store(true)
		}
	}()
	for _, s := range d.Steps {
		err := fanout.Each(slices.Sorted(maps.Keys(s.Create)), func(_ int, path string) error {
			return j.ensure(ctx, path, s.Create[path])
		})
		if err != nil {
			return err
		}
		if err := j.store.Delete(ctx, s.Delete...); err != nil {
			return err
		}
	}
	return nil
}

// ensure creates an object unless it exists.
func (j *Journal) ensure(ctx context.Context, path string, data []byte) error {
	if err := j.store.PutNew(ctx, path, data); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// WasLate reports, once, that a decision was carried out slowly enough to have
// left late files, which Sweep removes.
func (j *Journal) WasLate() bool { return j.late.Swap(false) }
