// Package fanout overlaps independent storage calls.
package fanout

import (
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

const maxCalls = 32

// Each calls do for every item, several at a time, and returns the first error.
// After an error it starts no more calls, but lets those under way end: a
// cancelled write could still land after its clean-up.
func Each[T any](items []T, do func(i int, item T) error) error {
	if len(items) == 1 {
		return do(0, items[0])
	}
	var group errgroup.Group
	var failed atomic.Bool
	group.SetLimit(maxCalls)
	for i, item := range items {
		if failed.Load() {
			break
		}
		group.Go(func() error {
			err := do(i, item)
			if err != nil {
				failed.Store(true)
			}
			return err
		})
	}
	return group.Wait()
}

// Map is Each with results, in the order of the items.
func Map[T, R any](items []T, do func(T) (R, error)) ([]R, error) {
	results := make([]R, len(items))
	return results, Each(items, func(i int, item T) (err error) {
		results[i], err = do(item)
		return err
	})
}

// All is Each for calls of different kinds.
func All(calls ...func() error) error {
	return Each(calls, func(_ int, call func() error) error { return call() })
}
