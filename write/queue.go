package write

import (
	"runtime"
	"sync"
	"weak"

	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/memory"
)

// workerBytes bounds one worker's codec state and scratch space, counted
// double because they are on the heap.
const workerBytes = 16 << 20

// newQueue returns a queue of at most the given number of workers, and of no
// more than a quarter of the budget has room for.
func newQueue(budget *memory.Budget, workers int) *cpu.Queue {
	affordable := max(2, budget.Total()/4/workerBytes)
	q := cpu.NewQueue(int(min(int64(workers), affordable)))
	// A weak pointer lets an unused budget and its queue be collected.
	owner := weak.Make(budget)
	q.OnUse = func(sign int64) {
		if budget := owner.Value(); budget != nil {
			budget.Hold(memory.Codec, sign*min(int64(q.Workers())*workerBytes, budget.Total()/4))
		}
	}
	return q
}

var sharedQueues sync.Map // by weak.Pointer[memory.Budget]

// sharedQueue returns the queue of all tables on a budget: a worker per core.
func sharedQueue(budget *memory.Budget) *cpu.Queue {
	key := weak.Make(budget)
	q, loaded := sharedQueues.LoadOrStore(key, newQueue(budget, runtime.GOMAXPROCS(0)))
	if !loaded {
		runtime.AddCleanup(budget, func(key any) { sharedQueues.Delete(key) }, any(key))
	}
	return q.(*cpu.Queue)
}
