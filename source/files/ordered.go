package files

import (
	"context"
	"sync"
)

// resultsAhead is how many results a part makes before its turn comes.
const resultsAhead = 2

// A part works on consecutive rows of a file, and emits its results in order.
type part[T any] func(emit func(T) error) error

// inOrder runs the parts that split starts, some at once, and passes their results
// to consume in the order of the parts. Nothing runs any more when it returns.
func inOrder[T any](
	ctx context.Context, workers int,
	split func(ctx context.Context, start func(part[T]) error) error, consume func(T) error,
) error {
	type output struct {
		results chan T
		err     error // set before results is closed
	}
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	outputs := make(chan *output, workers)
	start := func(p part[T]) error {
		out := &output{results: make(chan T, resultsAhead)}
		if err := send(ctx, outputs, out); err != nil {
			return err
		}
		running.Go(func() {
			defer close(out.results)
			emit := func(result T) error { return send(ctx, out.results, result) }
			out.err = guard(func() error { return p(emit) })
		})
		return nil
	}
	var splitErr error
	running.Go(func() {
		defer close(outputs)
		splitErr = guard(func() error { return split(ctx, start) })
	})

	for out := range outputs {
		for result := range out.results {
			if err := consume(result); err != nil {
				return err
			}
		}
		if out.err != nil {
			return out.err
		}
	}
	return splitErr
}

func send[T any](ctx context.Context, to chan<- T, value T) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	select {
	case to <- value:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
