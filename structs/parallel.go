package structs

import (
	"fmt"
	"iter"
	"runtime"
	"sync"
)

// convertAll converts batches on all cores and yields the results in order,
// until the first error. The input runs on the caller's goroutine, and every
// batch taken from it is converted.
func convertAll[In, Out any](batches iter.Seq2[In, error], convert func(In) (Out, error)) iter.Seq2[Out, error] {
	type result struct {
		out Out
		err error
	}
	return func(yield func(Out, error) bool) {
		var running sync.WaitGroup
		defer running.Wait()
		var ahead []chan result
		deliver := func(leave int) bool {
			for ; len(ahead) > leave; ahead = ahead[1:] {
				r := <-ahead[0]
				if !yield(r.out, r.err) || r.err != nil {
					return false
				}
			}
			return true
		}
		for batch, err := range batches {
			done := make(chan result, 1)
			ahead = append(ahead, done)
			if err != nil {
				done <- result{err: err}
				break
			}
			running.Go(func() {
				out, err := guarded(convert, batch)
				done <- result{out, err}
			})
			if !deliver(runtime.GOMAXPROCS(0)) {
				return
			}
		}
		deliver(0)
	}
}

// guarded turns a panic, in a method of one of the caller's types, into an error.
func guarded[In, Out any](convert func(In) (Out, error), batch In) (_ Out, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return convert(batch)
}
