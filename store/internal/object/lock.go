package object

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/store/internal/plain"
)

// The lock follows Hudi's StorageBasedLockProvider: one object that is only
// ever replaced by compare-and-swap. An S3 version is a hash of the content,
// so no content may repeat: each acquisition has its own owner, and each
// renewal a later validUntil.
const (
	leaseTime   = 8 * time.Second
	renewEvery  = 2 * time.Second
	ownerPrefix = "weir-"

	hudiLeaseTime = 5 * time.Minute
	hudiDrift     = 500 * time.Millisecond

	firstPoll, lastPoll = 10 * time.Millisecond, 160 * time.Millisecond
	// longestRun is how long the writers of one store may pass the lock among
	// themselves before they leave a gap for other processes.
	longestRun = 2 * time.Second
)

type lockRecord struct {
	Expired    bool   `json:"expired"`
	ValidUntil int64  `json:"validUntil"` // in Unix milliseconds
	Owner      string `json:"owner"`
}

// lock is one store's view of a lock object. Whoever has the turn owns it.
type lock struct {
	store *objectStore
	name  string
	turn  chan struct{}

	record   lockRecord
	version  string    // of record; "" if there is no object
	seen     time.Time // when version was first seen; zero before any read
	runStart time.Time
}

func (s *objectStore) Lock(ctx context.Context, name string) (store.Lease, error) {
	if err := plain.CheckName(ctx, name); err != nil {
		return nil, err
	}
	if err := s.checkConditions(ctx); err != nil {
		return nil, err
	}
	known, _ := s.locks.LoadOrStore(name, &lock{store: s, name: name, turn: make(chan struct{}, 1)})
	l := known.(*lock)
	queued := len(l.turn) > 0
	select {
	case l.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	err := l.giveWay(ctx, queued)
	if err == nil {
		err = l.acquire(ctx)
	}
	if err != nil {
		<-l.turn
		return nil, s.named("lock", name, err)
	}
	return l.startLease(), nil
}

// giveWay pauses when this store's writers have had the lock for longestRun without a gap.
func (l *lock) giveWay(ctx context.Context, queued bool) (err error) {
	if queued {
		if time.Since(l.runStart) < longestRun {
			return nil
		}
		err = pause(ctx, 3*lastPoll)
	}
	l.runStart = time.Now()
	return err
}

func (l *lock) acquire(ctx context.Context) error {
	owner := ownerPrefix + uuid.NewString()
	// A record last seen released is worth a swap without a read.
	needsRead := !l.record.Expired
	for poll := firstPoll; ; poll = min(2*poll, lastPoll) {
		if needsRead {
			if err := l.read(ctx); err != nil {
				return err
			}
		}
		if l.free() {
			err := l.take(ctx, owner)
			if !errors.Is(err, store.ErrChanged) {
				return err
			}
		}
		// A swap that lost has read the record. If that is free, others came and went.
		needsRead = !l.free()
		if needsRead || poll > firstPoll {
			if err := pause(ctx, poll); err != nil {
				return err
			}
		}
	}
}

// take swaps in a record of its own. After an outage that may be out of date
// when it lands, and Hudi's writers would take it for expired, so it is renewed at once.
func (l *lock) take(ctx context.Context, owner string) error {
	validUntil := time.Now().Add(leaseTime)
	err := l.swap(ctx, lockRecord{ValidUntil: validUntil.UnixMilli(), Owner: owner})
	if err == nil && time.Until(validUntil) < renewEvery {
		return l.swap(ctx, lockRecord{ValidUntil: time.Now().Add(leaseTime).UnixMilli(), Owner: owner})
	}
	return err
}

// free judges a Weir holder by its silence alone, which no skew of clocks can
// distort. Hudi's own holders renew rarely, so they get Hudi's rule.
func (l *lock) free() bool {
	silence := time.Since(l.seen)
	switch {
	case l.version == "" || l.record.Expired:
		return true
	case strings.HasPrefix(l.record.Owner, ownerPrefix):
		return silence > leaseTime
	}
	return time.Since(time.UnixMilli(l.record.ValidUntil)) > hudiDrift || silence > hudiLeaseTime
}

func (l *lock) read(ctx context.Context) error {
	return Retry(ctx, 0, l.readOnce)
}

func (l *lock) readOnce(ctx context.Context) error {
	data, version, err := l.store.bucket.Get(ctx, l.store.prefix+l.name)
	var record lockRecord
	switch {
	case errors.Is(err, fs.ErrNotExist):
		version = ""
	case err != nil:
		return err
	default:
		if err := json.Unmarshal(data, &record); err != nil {
			return fmt.Errorf("the lock object is damaged; delete it while no writer runs: %w", err)
		}
	}
	l.observe(record, version)
	return nil
}

func (l *lock) observe(record lockRecord, version string) {
	if version != l.version {
		l.record = record
		l.version = version
		l.seen = time.Now()
	}
}

// swap replaces the record last seen, or returns store.ErrChanged. It outlasts
// throttling, which GCS applies to an object that is written twice in a second.
func (l *lock) swap(ctx context.Context, to lockRecord) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return Retry(ctx, 0, func(ctx context.Context) error { return l.swapOnce(ctx, to) })
}

// swapOnce reads the object back after a failure, since the write may have
// landed with only its reply lost. Cancelling does not interrupt it, which
// would leave the lock held by nobody.
func (l *lock) swapOnce(ctx context.Context, to lockRecord) error {
	data, err := json.Marshal(to)
	if err != nil {
		return err
	}
	expected := l.version
	writing, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaseTime)
	defer cancel()
	only := Condition{Absent: expected == "", Version: expected}
	version, putErr := l.store.bucket.Put(writing, l.store.prefix+l.name, data, only)
	if putErr == nil {
		l.observe(to, version)
		return nil
	}
	reading, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaseTime)
	defer cancel()
	switch err := l.readOnce(reading); {
	case err != nil:
		return err
	case l.record == to:
		return nil
	case l.version != expected:
		return store.ErrChanged
	}
	return putErr
}
