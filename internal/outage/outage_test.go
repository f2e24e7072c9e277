package outage

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
)

func TestEachOutageIsLoggedOnce(t *testing.T) {
	var log strings.Builder
	watch := Of(Watching(t.Context(), slog.New(slog.NewTextHandler(&log, nil))))
	for range 2 {
		watch.Waiting(errors.New("503"))
		watch.Waiting(errors.New("503"))
		watch.Answered()
	}
	if lines := strings.Count(log.String(), "\n"); lines != 2 {
		t.Errorf("two outages logged %d lines:\n%s", lines, &log)
	}
}

func TestCleaningUpKnowsWhatBecameOfTheCall(t *testing.T) {
	call, cancel := context.WithCancel(t.Context())
	defer cancel()
	call = Watching(call, nil)
	cleanup := Of(context.WithoutCancel(call))
	if cleanup.CallEnded() || cleanup.GaveUp() {
		t.Fatal("a new call has ended or given up")
	}

	Of(call).GiveUp()
	cancel()
	if !cleanup.CallEnded() || !cleanup.GaveUp() {
		t.Error("cleaning up would wait for the store again")
	}
	cleanup.Answered()
	if cleanup.GaveUp() {
		t.Error("an answer did not end the outage")
	}
}

func TestARequestOutsideACallKnowsNothing(t *testing.T) {
	watch := Of(t.Context())
	watch.Waiting(errors.New("503"))
	watch.GiveUp()
	if watch.GaveUp() || watch.CallEnded() {
		t.Error("a context without a watch remembered an outage")
	}
}
