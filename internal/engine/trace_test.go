package engine

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/store"
)

var updateTrace = flag.Bool("update-trace", false, "rewrite testdata/calls.txt")

const traceFile = "testdata/calls.txt"

// traceStep is the time that each call takes, so that calls which overlap share a round.
const traceStep = 10 * time.Millisecond

var (
	instantPattern = regexp.MustCompile(`\d{17}`)
	fileIDPattern  = regexp.MustCompile(`a[0-9a-f]{7}-0000-4000-8000-0{12}-0`)
	zerosPattern   = regexp.MustCompile(`/0{10,}`)
)

// callTrace records storage calls by the round in which they were made.
type callTrace struct {
	mu    sync.Mutex
	began time.Time
	calls []string
}

func (c *callTrace) hook(call storetest.Call) storetest.Fault {
	name := zerosPattern.ReplaceAllString(call.Name, "/")
	name = instantPattern.ReplaceAllString(name, "T")
	name = fileIDPattern.ReplaceAllString(name, "ID")
	c.mu.Lock()
	round := time.Since(c.began)/traceStep + 1
	c.calls = append(c.calls, strings.TrimSpace(fmt.Sprintf("%02d %s %s", round, call.Op, name)))
	c.mu.Unlock()
	time.Sleep(traceStep)
	return storetest.None
}

// record returns the calls of a job, and of the background work that it starts.
func (c *callTrace) record(title string, job func()) string {
	c.mu.Lock()
	c.began = time.Now()
	c.calls = nil
	c.mu.Unlock()
	job()
	time.Sleep(time.Second)
	c.mu.Lock()
	defer c.mu.Unlock()
	slices.Sort(c.calls)
	return "# " + title + "\n" + strings.Join(c.calls, "\n") + "\n\n"
}

// TestStorageCalls pins the order of storage calls, on which safety after a crash rests.
func TestStorageCalls(t *testing.T) {
	var got string
	synctest.Test(t, func(t *testing.T) {
		trace := new(callTrace)
		process := storetest.Wrap(store.NewMemory(nil), storetest.Options{Hook: trace.hook, Remote: true})
		var table *Table
		got += trace.record("create", func() { table = create(t, process, 9, eager) })
		got += trace.record("insert into a new partition", func() { upsert(t, table, rows{"a1": "1"}) })
		got += trace.record("update", func() { upsert(t, table, rows{"a1": "2"}) })
		got += trace.record("open and update", func() { upsert(t, open(t, process, eager), rows{"a1": "3"}) })
		got += trace.record("overwrite after a rival's commit", func() {
			_, err := write(table, rows{"a2": "4"}, true, nil)
			must(t, err)
		})
		got += trace.record("clean", func() {
			_, err := table.Clean(ctx, nil)
			must(t, err)
		})
	})
	if *updateTrace {
		must(t, os.WriteFile(traceFile, []byte(got), 0o644))
	}
	want, err := os.ReadFile(traceFile)
	must(t, err)
	if got != string(want) {
		t.Errorf("the calls differ from %s; run with -update-trace and review the diff:\n%s", traceFile, got)
	}
}
