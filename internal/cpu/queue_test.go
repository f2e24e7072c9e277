package cpu

import (
	"slices"
	"testing"
	"testing/synctest"
)

func TestWaitingJobsRunByRoundAndThenByWeight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lane, blocked := NewQueue(1).Open(), make(chan struct{})
		var ran []Priority
		for _, p := range []Priority{{9, 0}, {2, 5}, {1, 1}, {1, 7}} {
			go lane.queue.run(p, func(*Worker) {
				<-blocked
				ran = append(ran, p)
			})
			synctest.Wait()
		}
		close(blocked)
		synctest.Wait()
		if !slices.Equal(ran, []Priority{{9, 0}, {1, 7}, {1, 1}, {2, 5}}) {
			t.Fatal(ran)
		}
	})
}

func TestAPanicIsAnErrorAndResetsTheWorker(t *testing.T) {
	lane := NewQueue(1).Open()
	err := lane.Do(t.Context(), Urgent, func(w *Worker) error {
		*Local[int](w) = 1
		panic("damaged page")
	})
	if err == nil || *Local[int](lane.queue.idle[0]) != 0 {
		t.Fatal(err)
	}
}
