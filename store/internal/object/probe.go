package object

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"

	"github.com/weirlake/weir/store"
)

const (
	// probeName lies where other engines look for neither data nor instants.
	// It is never deleted, so that every later check takes one round trip.
	probeName = ".hoodie/.locks/conditional_write_probe"
	// wrongVersion is well formed, but no object has it.
	wrongVersion = "1"
)

// probe remembers that the service was seen to enforce conditions.
type probe struct {
	turn   chan struct{}
	early  sync.Once
	passed atomic.Bool
}

// probeEarly starts the check at the first write, so that it is likely over
// when a conditional one needs it. That write reports any failure.
func (s *objectStore) probeEarly() {
	s.probe.early.Do(func() {
		s.background.Go(func() { _ = s.checkConditions(s.life) })
	})
}

// checkConditions refuses a service that accepts writes which it must reject.
func (s *objectStore) checkConditions(ctx context.Context) error {
	if s.probe.passed.Load() {
		return nil
	}
	select {
	case s.probe.turn <- struct{}{}:
		defer func() { <-s.probe.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	// The first round may only create the object.
	for round := 0; round < 2 && !s.probe.passed.Load(); round++ {
		rejected, err := s.tryWrongWrites(ctx)
		if err != nil {
			return err
		}
		s.probe.passed.Store(rejected)
	}
	if !s.probe.passed.Load() {
		return fmt.Errorf("%s ignores conditional writes, so writers could overwrite each other's commits; "+
			"use a server that enforces both create-if-absent and compare-and-swap: %w", s.url, errors.ErrUnsupported)
	}
	return nil
}

func (s *objectStore) tryWrongWrites(ctx context.Context) (rejected bool, err error) {
	var outcomes [2]error
	var both sync.WaitGroup
	for i, only := range []Condition{{Absent: true}, {Version: wrongVersion}} {
		both.Go(func() { outcomes[i] = s.put(ctx, probeName, []byte("probe\n"), only) })
	}
	both.Wait()
	rejected = true
	for i, err := range outcomes {
		swap := i == 1
		switch {
		case errors.Is(err, store.ErrChanged):
		case err == nil, swap && errors.Is(err, fs.ErrNotExist):
			rejected = false
		default:
			return false, err
		}
	}
	return rejected, nil
}
