package fanout

import (
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestMapKeepsTheOrderOfTheItems(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		got, err := Map([]int{3, 1, 2}, func(n int) (int, error) {
			time.Sleep(time.Duration(n) * time.Second)
			return 10 * n, nil
		})
		if err != nil || !slices.Equal(got, []int{30, 10, 20}) || time.Since(began) != 3*time.Second {
			t.Errorf("got %v, %v after %v", got, err, time.Since(began))
		}
	})
}

func TestAFailureStartsNoMoreCallsAndWaitsForTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failure := errors.New("failed")
		var started, ended atomic.Int32
		err := Each(make([]int, 10*maxCalls), func(i, _ int) error {
			started.Add(1)
			defer ended.Add(1)
			if i == 0 {
				time.Sleep(time.Second)
				return failure
			}
			time.Sleep(time.Minute)
			return nil
		})
		if !errors.Is(err, failure) || started.Load() > maxCalls+1 || ended.Load() != started.Load() {
			t.Errorf("got %v, with %d calls started and %d ended", err, started.Load(), ended.Load())
		}
	})
}
