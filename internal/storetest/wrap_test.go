package storetest

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirlake/weir/store"
)

func TestWrapperConforms(t *testing.T) {
	Conform(t, func(*testing.T) Connect {
		shared := store.NewMemory(nil)
		return func() store.Store { return Wrap(shared, Options{}) }
	})
}

func TestFaults(t *testing.T) {
	for fault, want := range map[Fault]struct{ landed, crashed bool }{
		FailBefore: {}, FailAfter: {landed: true}, CrashBefore: {crashed: true}, CrashAfter: {true, true},
	} {
		ctx, inner := t.Context(), store.NewMemory(nil)
		s := Wrap(inner, Options{Hook: FailAt(1, fault)})
		_, err := s.Lock(ctx, "lock")
		Must(t, err)
		WantError(t, s.Put(ctx, "a", nil), ErrInjected)

		_, missing := inner.Get(ctx, "a")
		later := s.Put(ctx, "b", nil)
		brief, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
		_, held := inner.Lock(brief, "lock")
		cancel()
		if (missing == nil) != want.landed || (later != nil) != want.crashed || (held == nil) != want.crashed {
			t.Errorf("%v: reading back gave %v, a later call %v, locking %v", fault, missing, later, held)
		}
	}
}

func TestCosts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := Wrap(store.NewMemory(nil), Options{Latency: time.Second, BytesPerSecond: 100})
		start := time.Now()
		f := Stored(t, s, "a", Noise(1000))
		var lists sync.WaitGroup
		for range 5 {
			lists.Go(func() { _, _ = s.List(t.Context(), "") })
		}
		lists.Wait()
		_, err := f.Load(store.Range{Length: 100}, store.Range{Offset: 50, Length: 150})
		Must(t, err)
		for _, offset := range []int64{0, 200} {
			_, err = f.ReadAt(make([]byte, 100), offset)
			Must(t, err)
		}
		got, took := s.Stats(), time.Since(start).Round(time.Second)
		if got.Requests != 8 || got.RoundTrips != 4 || got.BytesRead != 300 ||
			got.BytesWritten != 1000 || took != 17*time.Second {
			t.Fatalf("%+v in %v", got, took)
		}
	})
}
