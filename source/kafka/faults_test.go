package kafka_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/table"
)

// Each storage call of a commit fails in turn, and the stream is run again.
func TestStorageFaults(t *testing.T) {
	for _, fault := range []storetest.Fault{storetest.FailAfter, storetest.CrashBefore, storetest.CrashAfter} {
		t.Run(fault.String(), func(t *testing.T) {
			r := newRig(t, 1)
			r.send(0, `{"id":1,"v":1}`, `{"id":2,"v":1}`, `bad`, `{"id":1,"v":2}`)
			for n, fired := 0, true; fired; n++ {
				r.store, r.options.DeadLetters = store.NewMemory(time.Now), filepath.Join(t.TempDir(), "bad")
				faulty := storetest.Wrap(r.store, storetest.Options{Hook: storetest.FailAt(n, fault)})
				r.options.Table.Store = faulty
				before, _ := r.drain()
				fired = faulty.Stats().Faults > 0
				r.options.Table.Store = r.store
				if total := messages(before) + messages(r.mustDrain()); total > 4 {
					t.Fatalf("call %d: %d messages were committed", n, total)
				}
				r.expect(`{"id":1,"v":2}`, `{"id":2,"v":1}`)
				if letters, err := os.ReadFile(r.options.DeadLetters); err != nil || !strings.Contains(string(letters), `"offset":2`) {
					t.Fatalf("call %d: dead letters %q, %v", n, letters, err)
				}
			}
		})
	}
}

// Storage goes away at a call, and is back once the table has given up.
func TestUnknownCommitIsSettled(t *testing.T) {
	r := newRig(t, 1)
	r.send(0, `{"id":1}`)
	settled := map[storetest.Fault]bool{}
	for _, fault := range []storetest.Fault{storetest.FailBefore, storetest.FailAfter} {
		for n, fired := 0, true; fired; n++ {
			r.store = store.NewMemory(time.Now)
			outage := &outage{from: n, first: fault}
			faulty := storetest.Wrap(r.store, storetest.Options{Hook: outage.hook})
			r.options.Table = &table.Options{Store: faulty, Logger: slog.New(slog.NewTextHandler(onLog(outage.hear), nil))}
			commits, err := r.drain()
			if fired = faulty.Stats().Faults > 0; !outage.over.Load() {
				continue
			}
			if settled[fault] = true; err != nil || messages(commits) != 1 {
				t.Fatalf("%v at call %d: %d messages, %v", fault, n, messages(commits), err)
			}
			r.expect(`{"id":1}`)
		}
	}
	if len(settled) != 2 {
		t.Fatalf("commits ended unknown only under %v", settled)
	}
}

// outage ends when the stream logs an unknown commit.
type outage struct {
	from  int
	first storetest.Fault
	over  atomic.Bool
}

func (o *outage) hook(c storetest.Call) storetest.Fault {
	switch {
	case c.N < o.from || o.over.Load():
		return storetest.None
	case c.N == o.from:
		return o.first
	}
	return storetest.FailBefore
}

func (o *outage) hear(line string) {
	if strings.Contains(line, "reading the table's offsets") {
		o.over.Store(true)
	}
}
