// Package storetest holds the conformance suite of all stores, and a wrapper
// that fails, pauses, slows and counts the calls made to a store.
package storetest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/weirlake/weir/store"
)

var (
	// ErrInjected is in every error that the wrapper makes up.
	ErrInjected = errors.New("injected storage fault")
	// ErrCrashed is returned by every call from a crash on.
	ErrCrashed = fmt.Errorf("the process crashed: %w", ErrInjected)
)

// Op is a kind of call.
type Op string

// The calls of a store and of its files, uploads and leases.
const (
	Get     Op = "get"
	Put     Op = "put"
	PutNew  Op = "put-new"
	Delete  Op = "delete" // one call for each name
	List    Op = "list"
	Walk    Op = "walk"
	Open    Op = "open"
	Read    Op = "read"
	Load    Op = "load"
	Create  Op = "create"
	Write   Op = "write"
	Copy    Op = "copy"
	Commit  Op = "commit"
	Publish Op = "publish" // within the Commit of a staged upload, after its last check
	Revoke  Op = "revoke"
	Lock    Op = "lock"
	Release Op = "release"
)

// Call is a call that is about to be made.
type Call struct {
	N    int // counted from 0 since Wrap or Reset
	Op   Op
	Name string
}

// Fault is what happens to a call.
type Fault int

// The faults. After a crash every call fails and held leases die.
const (
	None        Fault = iota
	FailBefore        // the call has no effect
	FailAfter         // the call has its effect, and the reply is lost
	CrashBefore       // FailBefore, as a crash
	CrashAfter        // FailAfter, as a crash
)

// Faults lists every fault but None.
var Faults = []Fault{FailBefore, FailAfter, CrashBefore, CrashAfter}

func (f Fault) String() string {
	return [...]string{"none", "fail-before", "fail-after", "crash-before", "crash-after"}[f]
}

// Hook decides the fate of each call, and pauses it by blocking. It is called
// from many goroutines.
type Hook func(Call) Fault

// FailAt returns a hook that gives call n a fault.
func FailAt(n int, fault Fault) Hook {
	return func(c Call) Fault {
		if c.N == n {
			return fault
		}
		return None
	}
}

// Options shape a wrapper. The zero value only counts.
type Options struct {
	Hook Hook
	// Latency is added to each request.
	Latency time.Duration
	// BytesPerSecond caps reads and writes together.
	BytesPerSecond int64
	// Remote makes Traits report a remote store.
	Remote bool
}

// Stats count what an object store would have been asked to do. Open, Create,
// Write, Copy and reads of loaded ranges are calls but not requests.
type Stats struct {
	Calls, Requests, Faults int
	ByOp                    map[Op]int
	// RoundTrips is the longest chain of requests in which each began after the
	// one before had ended. Overlap only shows with some Latency.
	RoundTrips              int
	BytesRead, BytesWritten int64
}

// Store wraps a store as seen by one process.
type Store struct {
	inner store.Store

	mu       sync.Mutex
	options  Options
	stats    Stats
	crashed  bool
	leases   map[*lease]bool
	linkFree time.Time // when the bytes sent so far will have passed
}

// Wrap returns a wrapper. Closing it leaves inner open for other wrappers.
func Wrap(inner store.Store, o Options) *Store {
	return &Store{inner: inner, options: o, stats: Stats{ByOp: map[Op]int{}}, leases: map[*lease]bool{}}
}

// SetHook replaces the hook; nil removes it.
func (s *Store) SetHook(h Hook) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.options.Hook = h
}

// Stats returns the counts since Wrap or Reset.
func (s *Store) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := s.stats
	stats.ByOp = maps.Clone(stats.ByOp)
	return stats
}

// Reset returns the counts and starts them again.
func (s *Store) Reset() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := s.stats
	s.stats = Stats{ByOp: map[Op]int{}}
	return stats
}

// Crash makes every later call fail, and frees the locks held.
func (s *Store) Crash() {
	s.mu.Lock()
	s.crashed = true
	s.mu.Unlock()
	s.ExpireLeases()
}

// Crashed tells whether a crash has happened.
func (s *Store) Crashed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.crashed
}

// ExpireLeases frees the locks held without telling their holders, as happens
// to a process that pauses for longer than its lease.
func (s *Store) ExpireLeases() {
	s.mu.Lock()
	held := s.leases
	s.leases = map[*lease]bool{}
	s.mu.Unlock()
	for l := range held {
		_ = l.inner.Release(context.Background()) // nobody is left to tell
	}
}

// cost is what a call would cost on an object store.
type cost struct {
	request       bool
	read, written int64
}

// call runs do under the hook. do may add to the cost.
func (s *Store) call(ctx context.Context, op Op, name string, c *cost, do func() error) error {
	fault := s.decide(op, name)
	if fault == CrashBefore {
		s.Crash()
	}
	if s.Crashed() {
		return fmt.Errorf("%s %s: %w", op, name, ErrCrashed)
	}
	err := ErrInjected
	if fault != FailBefore {
		err = s.timed(ctx, c, do)
	}
	switch fault {
	case None:
		return err
	case CrashAfter:
		s.Crash()
		return fmt.Errorf("%s %s: %w", op, name, ErrCrashed)
	}
	return fmt.Errorf("%s %s: %w", op, name, ErrInjected)
}

func (s *Store) decide(op Op, name string) Fault {
	s.mu.Lock()
	call, hook, crashed := Call{s.stats.Calls, op, name}, s.options.Hook, s.crashed
	s.stats.Calls++
	s.stats.ByOp[op]++
	s.mu.Unlock()
	if hook == nil || crashed {
		return None
	}
	fault := hook(call)
	if fault != None {
		s.mu.Lock()
		s.stats.Faults++
		s.mu.Unlock()
	}
	return fault
}

func (s *Store) timed(ctx context.Context, c *cost, do func() error) error {
	s.mu.Lock()
	depth := s.stats.RoundTrips + 1
	s.mu.Unlock()
	if c.request {
		sleep(ctx, s.options.Latency)
	}
	err := do()
	sleep(ctx, s.transferTime(c.read+c.written))

	s.mu.Lock()
	defer s.mu.Unlock()
	s.stats.BytesRead += c.read
	s.stats.BytesWritten += c.written
	if c.request {
		s.stats.Requests++
		// The second bound keeps a request that spans a Reset from carrying its depth over.
		s.stats.RoundTrips = max(s.stats.RoundTrips, min(depth, s.stats.RoundTrips+1))
	}
	return err
}

func (s *Store) transferTime(bytes int64) time.Duration {
	if s.options.BytesPerSecond == 0 || bytes == 0 {
		return 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// Small debts are carried over, since a sleep overshoots them.
	const slack = 2 * time.Millisecond
	if idle := time.Now().Add(-slack); s.linkFree.Before(idle) {
		s.linkFree = idle
	}
	seconds := float64(bytes) / float64(s.options.BytesPerSecond)
	s.linkFree = s.linkFree.Add(time.Duration(seconds * float64(time.Second)))
	return time.Until(s.linkFree)
}

func sleep(ctx context.Context, d time.Duration) {
	if d <= 0 {
		return
	}
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
