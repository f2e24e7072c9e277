package object

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/weirlake/weir/internal/outage"
	"github.com/weirlake/weir/store"
)

const (
	// Patience is how long a request is repeated: a minute, and some seconds for
	// a server to start.
	Patience = 70 * time.Second
	// briefPatience is for cleaning up after a call that has ended. A longer wait is logged.
	briefPatience = 2500 * time.Millisecond

	// FirstBackoff doubles with each attempt, up to LastBackoff.
	FirstBackoff = 25 * time.Millisecond
	// LastBackoff is the longest pause between two attempts.
	LastBackoff = 2 * time.Second

	requestTimeout = 20 * time.Second
	// slowestRate, in bytes per second, extends the timeout of large requests.
	slowestRate = 128 << 10
)

// Timeout is how long one request that moves this many bytes may take.
func Timeout(bytes int) time.Duration {
	return requestTimeout + time.Duration(bytes/slowestRate)*time.Second
}

// Retry makes a request under a deadline, and repeats it while it fails with
// store.ErrUnavailable, for as long as Patience and the context allow.
func Retry(ctx context.Context, bytes int, request func(context.Context) error) error {
	watch, began := outage.Of(ctx), time.Now()
	var lastFailure error
	for backoff := FirstBackoff; ; backoff = min(2*backoff, LastBackoff) {
		// Measured before the attempt, which may hang on after the outage has ended.
		waited := time.Since(began)
		bounded, cancel := context.WithTimeout(ctx, Timeout(bytes))
		err := request(bounded)
		cancel()
		switch {
		case err != nil && ctx.Err() != nil:
			return interrupted(ctx, lastFailure)
		case !errors.Is(err, store.ErrUnavailable):
			watch.Answered()
			return err
		case waited >= patienceOf(watch):
			watch.GiveUp()
			return fmt.Errorf("%w: %w", store.ErrUnavailable, err)
		case waited >= briefPatience:
			watch.Waiting(err)
		}
		lastFailure = err
		if pause(ctx, backoff) != nil {
			return interrupted(ctx, lastFailure)
		}
	}
}

func patienceOf(watch *outage.Watch) time.Duration {
	switch {
	case watch.GaveUp():
		return 0
	case watch.CallEnded():
		return briefPatience
	}
	return Patience
}

// interrupted is the error of a context that has ended. If an outage used up its time, the error says both.
func interrupted(ctx context.Context, lastFailure error) error {
	if lastFailure != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("%w: %w: %w", ctx.Err(), store.ErrUnavailable, lastFailure)
	}
	return ctx.Err()
}

// pause sleeps for between half of d and d, so that rivals drift apart.
func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d/2 + rand.N(d/2)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
