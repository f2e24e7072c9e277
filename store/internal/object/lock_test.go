package object

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/timeline"
)

// fakeBucket has the versions of S3, and runs on the clock of synctest.
type fakeBucket struct {
	Bucket
	t *testing.T

	mu      sync.Mutex
	objects map[string][]byte
	written map[string]bool
}

var hudiRecord = regexp.MustCompile(`^{"expired":(true|false),"validUntil":\d+,"owner":"[^"]+"}$`)

func hash(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func (b *fakeBucket) Get(ctx context.Context, key string) ([]byte, string, error) {
	if key == "hangs" {
		<-ctx.Done()
		return nil, "", &Failure{Cause: ctx.Err()}
	}
	time.Sleep(30 * time.Millisecond)
	b.mu.Lock()
	defer b.mu.Unlock()
	data, ok := b.objects[key]
	if !ok {
		return nil, "", &Failure{http.StatusNotFound, errors.New("missing")}
	}
	return data, hash(data), nil
}

func (b *fakeBucket) Put(_ context.Context, key string, data []byte, only Condition) (string, error) {
	time.Sleep(30 * time.Millisecond)
	b.mu.Lock()
	defer b.mu.Unlock()
	old, exists := b.objects[key]
	if only.Absent && exists || only.Version != "" && only.Version != hash(old) {
		return "", &Failure{http.StatusPreconditionFailed, errors.New("changed")}
	}
	if key == "lock" && (b.written[string(data)] || !hudiRecord.Match(data)) {
		b.t.Errorf("repeated or malformed record %s", data)
	}
	b.objects[key], b.written[string(data)] = data, true
	return hash(data), nil
}

func (b *fakeBucket) Close() error { return nil }

func inBubble(t *testing.T, test func(t *testing.T, connect storetest.Connect)) {
	synctest.Test(t, func(t *testing.T) {
		b := &fakeBucket{t: t, objects: map[string][]byte{}, written: map[string]bool{}}
		test(t, func() store.Store {
			s, err := New(b, Location{})
			storetest.Must(t, err)
			t.Cleanup(func() { storetest.Must(t, s.Close()) })
			return s
		})
	})
}

func wantLockAfter(t *testing.T, s store.Store, least, most time.Duration) store.Lease {
	t.Helper()
	start := time.Now()
	ctx, cancel := context.WithTimeout(t.Context(), most)
	defer cancel()
	lease, err := s.Lock(ctx, "lock")
	storetest.Must(t, err)
	if waited := time.Since(start); waited < least {
		t.Fatalf("got the lock after only %v", waited)
	}
	return lease
}

func TestLeaseLastsAsLongAsItsHolder(t *testing.T) {
	inBubble(t, func(t *testing.T, connect storetest.Connect) {
		holder := connect()
		lost := wantLockAfter(t, holder, 0, time.Second)
		time.AfterFunc(time.Minute, func() { _ = holder.Close() }) // renewals stop, as in a crash
		taken := wantLockAfter(t, connect(), time.Minute, time.Minute+9*time.Second)
		storetest.WantError(t, lost.Release(t.Context()), store.ErrChanged)
		storetest.Must(t, taken.Release(t.Context()))
	})
}

func TestDeadHolders(t *testing.T) {
	for _, c := range []struct {
		owner          string
		validFor, wait time.Duration
	}{
		{"weir-ahead", 24 * time.Hour, leaseTime},
		{"weir-behind", -24 * time.Hour, leaseTime},
		{"spark", time.Minute, time.Minute},
		{"spark-expired", -time.Second, 0},
		{"spark-ahead", 24 * time.Hour, hudiLeaseTime},
	} {
		inBubble(t, func(t *testing.T, connect storetest.Connect) {
			s := connect()
			record := fmt.Sprintf(`{"expired":false,"validUntil":%d,"owner":%q}`,
				time.Now().Add(c.validFor).UnixMilli(), c.owner)
			storetest.Must(t, s.Put(t.Context(), "lock", []byte(record)))
			wantLockAfter(t, s, c.wait, c.wait+time.Second)
		})
	}
}

// It goes through a table's log, whose writers must queue where the lock sees them.
func TestABusyProcessLetsOthersIn(t *testing.T) {
	inBubble(t, func(t *testing.T, connect storetest.Connect) {
		ctx, stop := context.WithTimeout(t.Context(), 10*time.Second)
		logger := slog.New(slog.DiscardHandler)
		busy := timeline.NewJournal(connect(), time.Now, logger)
		other := timeline.NewJournal(connect(), time.Now, logger)
		var writers sync.WaitGroup
		for range 3 {
			writers.Go(func() {
				for ctx.Err() == nil {
					if unlock, err := busy.Lock(ctx); err == nil {
						time.Sleep(100 * time.Millisecond)
						unlock()
					}
				}
			})
		}
		time.Sleep(time.Second)
		if unlock, err := other.Lock(ctx); err != nil {
			t.Errorf("the other process was starved: %v", err)
		} else {
			unlock()
		}
		stop()
		writers.Wait()
		busy.Wait()
		other.Wait()
	})
}

func TestAHangingServerGivesAnError(t *testing.T) {
	inBubble(t, func(t *testing.T, connect storetest.Connect) {
		start := time.Now()
		if _, err := connect().Get(t.Context(), "hangs"); err == nil || time.Since(start) > 10*time.Minute {
			t.Fatalf("got %v after %v", err, time.Since(start))
		}
	})
}
