package ingest

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/table"
)

// model is what a table holds if each change is committed on its own.
type model struct {
	ordered bool
	rows    map[string]testrows.Row
}

// play sends random changes of a few keys to both the writer and the model.
func (m *model) play(f *fixture, w *Writer, seed uint64) error {
	rng := testrows.Rand(seed)
	for range 60 {
		id, n := fmt.Sprintf("%d-%d", seed, rng.IntN(5)), rng.IntN(100)
		var receipt Receipt
		var err error
		if rng.IntN(4) == 0 {
			receipt, err = f.try(f.Context(), w, keysOnly, Change{Delete: true}, testrows.Row{id})
			delete(m.rows, id)
		} else {
			receipt, err = f.try(f.Context(), w, withValues, Change{}, row(id, n))
			if stored := m.rows[id]; stored == nil || !m.ordered || stored[1].(int64) <= int64(n) {
				m.rows[id] = row(id, n)
			}
		}
		if err == nil && rng.IntN(20) == 0 {
			err = receipt.Wait(f.Context())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func TestWritersMatchAModelUnderFaults(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			orderBy := [][]string{nil, {"n"}}[seed%2]
			f := newFixture(t, []int64{roomy, 64 << 10}[seed/2], orderBy...)
			if seed == 1 || seed == 2 {
				must(t, f.table.Alter(t.Context(), table.Alteration{Type: table.MergeOnRead}))
			}
			options := Options{FlushBytes: 32 << 10, FlushInterval: 5 * time.Millisecond}
			writers := []*Writer{f.start(f.table, options), f.start(f.rival(), options)}
			f.faulty.SetHook(failSometimes(seed))

			models := make([]model, 6)
			var callers sync.WaitGroup
			for i := range models {
				models[i] = model{ordered: orderBy != nil, rows: map[string]testrows.Row{}}
				callers.Go(func() {
					if err := models[i].play(f, writers[i%2], 100*seed+uint64(i)); err != nil {
						t.Error(err)
					}
				})
			}
			callers.Wait()
			for _, w := range writers {
				must(t, w.Close(t.Context()))
			}
			var want []testrows.Row
			for _, m := range models {
				want = slices.AppendSeq(want, maps.Values(m.rows))
			}
			f.wantRows(want...)
		})
	}
}

func failSometimes(seed uint64) storetest.Hook {
	var mu sync.Mutex
	rng := testrows.Rand(seed)
	return func(c storetest.Call) storetest.Fault {
		mu.Lock()
		defer mu.Unlock()
		// A lock that stays behind would only make the test wait for its lease.
		if rng.IntN(60) > 0 || c.Op == storetest.Lock || c.Op == storetest.Release {
			return storetest.None
		}
		return storetest.Faults[rng.IntN(2)]
	}
}

// An outage begins at each storage call in turn. While it lasts, a rival overwrites
// the row. A writer that applied its batch twice would bring its own value back.
func TestABatchIsAppliedOnce(t *testing.T) {
	settled := 0
	for n, fired := 0, true; fired; n++ {
		f := newFixture(t, roomy)
		rival := f.start(f.rival(), Options{})
		hadLanded := false
		w := f.start(f.table, Options{
			OnCommit: func(c Commit) {
				if c.Result.Replayed {
					settled++
				}
			},
			OnRetry: func(error) {
				hadLanded = commitSlot(f, f.rival()) != ""
				f.write(rival, Change{}, row("a", 2))
				must(t, rival.Flush(t.Context()))
				f.faulty.SetHook(nil)
			},
		})
		f.write(w, Change{}, row("a", 1))
		first := f.faulty.Stats().Calls + n
		f.faulty.SetHook(func(c storetest.Call) storetest.Fault {
			switch {
			case c.N < first || c.Op == storetest.Lock || c.Op == storetest.Release:
				return storetest.None
			case c.N == first:
				return storetest.FailAfter
			}
			return storetest.FailBefore
		})
		must(t, w.Close(t.Context()))
		fired = f.faulty.Stats().Calls > first
		if hadLanded {
			f.wantRows(row("a", 2))
		} else {
			f.wantRows(row("a", 1))
		}
	}
	if settled == 0 {
		t.Error("no outage left a commit in doubt")
	}
}

func commitSlot(f *fixture, t *table.Table) string {
	value, err := t.Checkpoint(f.Context(), slotPrefix+"0")
	must(f.T, err)
	return value
}
