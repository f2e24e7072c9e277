// Package outage lets the storage requests of one call, such as an upsert, share
// what they know of an outage.
//
// A request waits long for a store to come back. But a call that has failed or
// was cancelled still cleans up, under a context that cannot end, and each of
// those requests would wait as long again.
package outage

import (
	"context"
	"log/slog"
	"sync/atomic"
)

// Watch is what the requests of one call know. A nil Watch knows nothing.
type Watch struct {
	call   context.Context
	logger *slog.Logger

	reported atomic.Bool
	gaveUp   atomic.Bool
}

type watchKey struct{}

// Watching returns the context for a call's requests. The logger, which may be
// nil, hears when they wait for the store.
func Watching(ctx context.Context, logger *slog.Logger) context.Context {
	if logger == nil {
		logger = slog.New(slog.DiscardHandler)
	}
	return context.WithValue(ctx, watchKey{}, &Watch{call: ctx, logger: logger})
}

// Of returns the watch of a context, also through context.WithoutCancel, or nil.
func Of(ctx context.Context) *Watch {
	w, _ := ctx.Value(watchKey{}).(*Watch)
	return w
}

// CallEnded reports whether the caller's own context has ended.
func (w *Watch) CallEnded() bool { return w != nil && w.call.Err() != nil }

// GaveUp reports whether a request has waited in vain, and none was answered since.
func (w *Watch) GaveUp() bool { return w != nil && w.gaveUp.Load() }

// GiveUp notes that a request has waited in vain.
func (w *Watch) GiveUp() {
	if w != nil {
		w.gaveUp.Store(true)
	}
}

// Waiting logs that a request is waiting for the store, once for each outage.
func (w *Watch) Waiting(cause error) {
	if w != nil && !w.reported.Swap(true) {
		w.logger.Warn("the store is unavailable; trying again", "error", cause)
	}
}

// Answered notes that the store works.
func (w *Watch) Answered() {
	if w != nil {
		w.gaveUp.Store(false)
		w.reported.Store(false)
	}
}
