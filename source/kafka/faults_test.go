package kafka_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/source/kafka"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/table"
)

// The store's made-up faults stand for an outage here.
func init() {
	storetest.ErrInjected = fmt.Errorf("%w: %w", storetest.ErrInjected, store.ErrUnavailable)
}

// Each storage call of a commit fails in turn, and the stream is run again.
func TestStorageFaults(t *testing.T) {
	for _, fault := range []storetest.Fault{storetest.FailAfter, storetest.CrashBefore, storetest.CrashAfter} {
		t.Run(fault.String(), func(t *testing.T) {
			r := newRig(t, 1)
			r.send(0, `{"id":1,"v":1}`, `{"id":2,"v":1}`, `bad`, `{"id":1,"v":2}`)
			for n, fired := 0, true; fired; n++ {
				r.store = store.NewMemory(time.Now)
				r.keepDeadLetters()
				faulty := storetest.Wrap(r.store, storetest.Options{Hook: storetest.FailAt(n, fault)})
				r.options.Table.Store = faulty
				before := r.drainUntilOutage()
				fired = faulty.Stats().Faults > 0
				r.options.Table.Store = r.store
				if total := messages(before) + messages(r.mustDrain()); total > 4 {
					t.Fatalf("call %d: %d messages were committed", n, total)
				}
				r.expect(`{"id":1,"v":2}`, `{"id":2,"v":1}`)
				letters, err := os.ReadFile(r.options.DeadLetters)
				if err != nil || !strings.Contains(string(letters), `"offset":2`) {
					t.Fatalf("call %d: dead letters %q, %v", n, letters, err)
				}
			}
		})
	}
}

// drainUntilOutage is for a store that never comes back.
func (r *rig) drainUntilOutage() (commits []kafka.Commit) {
	ctx, stop := context.WithCancel(r.Context())
	defer stop()
	options := r.options
	options.StopAtEnd = true
	options.OnCommit = func(c kafka.Commit) { commits = append(commits, c) }
	options.OnOutage = func(error) { stop() }
	if err := r.stream(ctx, options); errors.Is(err, os.ErrDeadlineExceeded) {
		r.Fatal("the stream did not stop")
	}
	return commits
}

// The store goes away at each call in turn, before or after it takes effect. It is
// back once the stream has said so.
func TestStoreOutage(t *testing.T) {
	for start, first := range []storetest.Fault{storetest.FailBefore, storetest.FailAfter} {
		t.Run(first.String(), func(t *testing.T) {
			r := newRig(t, 1)
			r.send(0, `{"id":1}`)
			reported := 0
			for n, fired := start, true; fired; n += 2 {
				r.store = store.NewMemory(time.Now)
				outage := &outage{from: n, first: first}
				faulty := storetest.Wrap(r.store, storetest.Options{Hook: outage.hook})
				r.options.Table = &table.Options{Store: faulty}
				r.options.OnOutage = outage.hear
				commits, err := r.drain()
				if err != nil || messages(commits) != 1 || outage.unhealthy.Load() {
					t.Fatalf("call %d: %d messages, %v, unhealthy: %v",
						n, messages(commits), err, outage.unhealthy.Load())
				}
				r.expect(`{"id":1}`)
				fired = faulty.Stats().Faults > 0
				if outage.over.Load() {
					reported++
				}
			}
			if reported == 0 {
				t.Fatal("no outage was reported")
			}
		})
	}
}

type outage struct {
	from            int
	first           storetest.Fault
	over, unhealthy atomic.Bool
}

func (o *outage) hook(c storetest.Call) storetest.Fault {
	switch {
	case c.N < o.from || o.over.Load():
		return storetest.None
	case c.N == o.from:
		return o.first
	}
	return storetest.FailBefore
}

func (o *outage) hear(cause error) {
	o.over.Store(true)
	o.unhealthy.Store(cause != nil)
}
