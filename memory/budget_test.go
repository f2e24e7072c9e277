package memory

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func reserve(t *testing.T, b *Budget, bytes int64) func() {
	t.Helper()
	release, err := b.Reserve(t.Context(), bytes)
	if err != nil {
		t.Error(err)
	}
	return release
}

func TestTasksWaitTheirTurnAndOneIsAlwaysAdmitted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(100)
		release := reserve(t, b, 60)
		admitted := make(chan int64, 2)
		for _, bytes := range []int64{500, 10} {
			go func() {
				defer reserve(t, b, bytes)()
				admitted <- bytes
			}()
			synctest.Wait()
		}
		time.Sleep(time.Second)
		if len(admitted) != 0 {
			t.Fatal("a small task overtook a large one")
		}
		release()
		if first, second := <-admitted, <-admitted; first != 500 || second != 10 {
			t.Fatalf("admitted %d, then %d", first, second)
		}
		synctest.Wait()
		if got, want := b.Usage(), (Usage{Total: 100, Peak: 500, Waited: 2 * time.Second}); got != want {
			t.Fatalf("got %+v", got)
		}
	})
}

func TestACancelledWaiterLeavesTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(100)
		defer reserve(t, b, 60)()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := b.Reserve(ctx, 50); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatal(err)
		}
		defer reserve(t, b, 40)()
		if got := b.Usage().Tasks; got != 100 {
			t.Fatalf("%d reserved", got)
		}
	})
}

func TestHoldersShareHalf(t *testing.T) {
	b := NewBudget(100)
	if !b.TryHold(Input, 30) || !b.TryHold(Scan, 20) || b.TryHold(Cache, 1) {
		t.Fatalf("got %+v", b.Usage())
	}
	b.Drop(Input, 30)
	defer reserve(t, b, 75)()
	if b.TryHold(Index, 10) || !b.TryHold(Index, 5) {
		t.Fatalf("got %+v", b.Usage())
	}
}

func TestTheDefaultFollowsTheSmallestLimit(t *testing.T) {
	limit := func(bytes uint64, err error) func() (uint64, error) {
		return func() (uint64, error) { return bytes, err }
	}
	if got := smallestLimit(limit(1, errors.New("no cgroup")), limit(900, nil), limit(700, nil)); got != 700 {
		t.Fatal(got)
	}
}

func TestSizes(t *testing.T) {
	for text, want := range map[string]int64{"256MiB": 256 << 20, "2 gb": 2e9, "0": 0, "-1MiB": 0, "lots": 0} {
		if got, err := ParseSize(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q: %d, %v", text, got, err)
		}
	}
}

func TestArrowBuffersAreZeroedWhenReused(t *testing.T) {
	dirty := Alloc(100_000)
	for i := range dirty {
		dirty[i] = 1
	}
	Free(dirty)
	buf := OffHeap.Reallocate(100_000, OffHeap.Allocate(99_000))
	for i, b := range buf {
		if b != 0 {
			t.Fatalf("byte %d is set", i)
		}
	}
	OffHeap.Free(buf)
	if Allocated() != 0 {
		t.Fatalf("%d bytes allocated", Allocated())
	}
}
