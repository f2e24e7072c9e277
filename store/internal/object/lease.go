package object

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/weirlake/weir/store"
)

type lease struct {
	lock       *lock
	owner      string
	validUntil int64 // the latest ever sent, landed or not
	stop       context.CancelFunc
	stopped    chan struct{}
	release    sync.Once
}

func (l *lock) startLease() *lease {
	ctx, stop := context.WithCancel(l.store.life)
	held := &lease{lock: l, owner: l.record.Owner, validUntil: l.record.ValidUntil, stop: stop}
	held.stopped = make(chan struct{})
	l.store.background.Go(func() {
		defer close(held.stopped)
		for pause(ctx, renewEvery) == nil {
			// The next renewal mends a failure, or Release reports the loss.
			_ = held.update(ctx, false)
		}
	})
	return held
}

// update renews or ends the lease. It swaps a second time if the first met an
// earlier write of its own that landed late.
func (h *lease) update(ctx context.Context, expired bool) (err error) {
	for range 2 {
		if h.lock.record.Owner != h.owner {
			return fmt.Errorf("the lease ran out: %w", store.ErrChanged)
		}
		h.validUntil = max(h.validUntil+1, time.Now().Add(leaseTime).UnixMilli())
		err = h.lock.swap(ctx, lockRecord{Expired: expired, ValidUntil: h.validUntil, Owner: h.owner})
		if !errors.Is(err, store.ErrChanged) {
			break
		}
	}
	return err
}

// Release works even when ctx has ended, so that others need not wait. It stops
// trying when they would take the lock anyway.
func (h *lease) Release(ctx context.Context) (err error) {
	h.release.Do(func() {
		h.stop()
		<-h.stopped
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaseTime)
		defer cancel()
		err = h.update(ctx, true)
		<-h.lock.turn
	})
	return h.lock.store.named("unlock", h.lock.name, err)
}
