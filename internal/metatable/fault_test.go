package metatable_test

import (
	"fmt"
	"path"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/store"
)

type scenario struct {
	name  string
	setUp func(*fixture)
	job   func(*fixture) error
}

func churn(commits int) func(*fixture) {
	return func(f *fixture) {
		for ts := range commits {
			f.upsert(event(0, 10+ts))
		}
	}
}

func archive(f *fixture) error {
	_, err := f.Archive(ctx)
	return err
}

var scenarios = []scenario{
	{"upsert", churn(1), func(f *fixture) error {
		_, err := f.Upsert(ctx, reader(eventsOf(0, 2, 99)), nil)
		return err
	}},
	{"clean", churn(4), func(f *fixture) error {
		_, err := f.Clean(ctx, nil)
		return err
	}},
	{"compaction", churn(8), archive},
	{"trimming", func(f *fixture) {
		churn(8)(f)
		must(f.t, f.upkeep())
		for ts := range 24 {
			f.upsert(event(0, 100+ts))
		}
		must(f.t, f.upkeep())
	}, archive},
	{"dropping", churn(1), func(f *fixture) error { return f.addColumn() }},
	{"restore", func(f *fixture) {
		_, err := f.Savepoint(ctx, f.upsert(event(1, 10)), "")
		must(f.t, err)
		churn(1)(f)
	}, func(f *fixture) error {
		instants, err := f.Timeline(ctx, false)
		for _, in := range instants {
			if in.Action == "savepoint" {
				_, err = f.Restore(ctx, in.Instant)
			}
		}
		return err
	}},
}

// Each call that the metadata table adds gets each fault. Calls overlap, so they are told apart by their
// order among the like. Afterwards the next writer must find or make the metadata table true.
func TestEveryCallFails(t *testing.T) {
	for _, sc := range scenarios {
		for _, name := range []string{"v6", "record_index"} {
			t.Run(sc.name+"/"+name, func(t *testing.T) {
				t.Parallel()
				start := sparkTable(t, name)
				sc.setUp(open(t, start))
				calls := sc.callsIn(t, start)
				if len(calls) == 0 {
					t.Fatal("the job does not touch the metadata table")
				}
				for _, call := range calls {
					for _, fault := range faultsFor(call) {
						t.Run(fmt.Sprint(call, fault), func(t *testing.T) { sc.run(t, clone(t, start), call, fault) })
					}
				}
			})
		}
	}
}

func (sc scenario) run(t *testing.T, s store.Store, call string, fault storetest.Fault) {
	kinds := new(callKinds)
	faulty := storetest.Wrap(s, storetest.Options{})
	f := open(t, faulty)
	faulty.SetHook(func(c storetest.Call) storetest.Fault {
		if kinds.add(c) == call {
			return fault
		}
		return storetest.None
	})
	_ = sc.job(f) // it may fail or not
	must(t, f.Close())

	seconds.Add(int64(time.Hour / time.Second))
	next := open(t, s)
	must(t, next.upkeep())
	must(t, next.Verify(ctx))
	next.upsert(event(2, 999))
	must(t, next.Verify(ctx))
	if !strings.Contains(next.indexes(), "files") {
		t.Fatal("the metadata table has gone")
	}
}

func (sc scenario) callsIn(t *testing.T, start store.Store) []string {
	kinds := new(callKinds)
	watched := storetest.Wrap(clone(t, start), storetest.Options{})
	f := open(t, watched)
	watched.SetHook(func(c storetest.Call) storetest.Fault {
		kinds.add(c)
		return storetest.None
	})
	must(t, sc.job(f))
	must(t, f.Close())
	return kinds.seen
}

func faultsFor(call string) []storetest.Fault {
	for _, op := range []storetest.Op{storetest.Put, storetest.Delete, storetest.Commit} {
		if strings.HasPrefix(call, string(op)) {
			return storetest.Faults
		}
	}
	return []storetest.Fault{storetest.FailBefore} // a call that changes nothing can only fail
}

func TestKeepingItAddsThreeRoundTrips(t *testing.T) {
	trips := func(adopt bool) (rounds int) {
		synctest.Test(t, func(t *testing.T) {
			s := storetest.Wrap(sparkTable(t, "v9"), storetest.Options{Latency: time.Millisecond, Remote: true})
			f := open(t, s)
			if adopt {
				_, err := f.Adopt(ctx)
				must(t, err)
			}
			f.upsert(event(3, 10))
			f.upsert(event(3, 11))
			time.Sleep(time.Second)
			began := time.Now()
			f.upsert(event(3, 99))
			rounds = int(time.Since(began) / time.Millisecond)
		})
		return rounds
	}
	if with, without := trips(false), trips(true); with > without+3 {
		t.Errorf("a commit takes %d round trips, and %d without the metadata table", with, without)
	}
}

// callKinds names each call to the metadata table by its kind and its number among those.
type callKinds struct {
	mu     sync.Mutex
	counts map[string]int
	seen   []string
}

// particulars are the parts of a name that tell files of one kind apart.
var particulars = regexp.MustCompile(`^.*_|\d+`)

// perKind bounds the calls of a kind that get faults. An index has up to ten file groups, which are all alike.
const perKind = 2

func (k *callKinds) add(c storetest.Call) string {
	if !strings.Contains(c.Name, "metadata/") && !strings.Contains(c.Name, "index") &&
		(c.Op != storetest.Put || !strings.HasSuffix(c.Name, ".properties")) {
		return ""
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.counts == nil {
		k.counts = map[string]int{}
	}
	kind := fmt.Sprint(c.Op, " ", particulars.ReplaceAllString(path.Base(c.Name), ""))
	k.counts[kind]++
	call := fmt.Sprint(kind, " ", k.counts[kind], " ")
	if k.counts[kind] <= perKind || c.Op == storetest.List {
		k.seen = append(k.seen, call)
	}
	return call
}
