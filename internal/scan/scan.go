// Package scan streams the rows of many slices in order, decoding row groups in
// parallel within a memory budget. A slice's logged rows follow those of its base file.
package scan

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/fold"
	"github.com/weirlake/weir/internal/predicate"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/store"
)

const (
	// aheadPerTask is what a row group needs, at most, to run while others are delivered.
	aheadPerTask = 32 << 20
	// minRemoteTasks keeps requests in flight on a machine of few cores.
	minRemoteTasks = 8
)

// Options of a scan. The zero value reads every row.
type Options struct {
	// Allocator makes the batches; the default is the Go heap.
	Allocator arrowmemory.Allocator
	// Budget is charged for decoders and for batches not yet delivered.
	Budget *memory.Budget
	// Workers caps the cores used; the default is all.
	Workers int
	// AnyOrder gives up the order of the rows where keeping it would idle a core.
	AnyOrder bool
	// Commits, unless nil, keeps the rows last written by one of them.
	Commits *Commits
	// Keys, unless nil, keeps the rows with one of these record keys.
	Keys []string
	// Where, unless nil, keeps the rows that match.
	Where *predicate.Predicate
	// Rule merges logs. Only a scan of slices without any can do without.
	Rule *fold.Rule
}

// Commits is a set of instants.
type Commits struct {
	// From is at or before all of them.
	From     string
	Includes func(instant string) bool
}

// New starts reading slices, in their order, as batches of the canonical schema
// want, which may name meta columns. It never waits on the budget: with none to
// spare it reads one batch at a time. Release ends its goroutines.
func New(
	ctx context.Context, st store.Store, live []fileview.Slice, want *arrow.Schema, o Options,
) (array.RecordReader, error) {
	if o.Workers < 0 {
		return nil, errors.New("a scan's Workers must not be negative")
	}
	if o.Allocator == nil {
		o.Allocator = arrowmemory.DefaultAllocator
	}
	if o.Budget == nil {
		o.Budget = memory.Default()
	}
	o.Workers = cmp.Or(o.Workers, runtime.GOMAXPROCS(0))
	s := &scanner{store: st, options: o, filter: newFilter(want, o), remote: st.Traits().Remote, tasks: o.Workers}
	if s.remote {
		s.tasks = max(2*o.Workers, minRemoteTasks)
	}
	// The rest of the budget is for whoever consumes the rows, perhaps an upsert.
	s.queue = newQueue(o.Budget, min(o.Budget.Total()/4, int64(s.tasks)*aheadPerTask), o.AnyOrder)
	s.ctx, s.cancel = context.WithCancel(ctx)
	s.references.Store(1)
	s.running.Go(func() {
		<-s.ctx.Done()
		s.queue.stop(context.Cause(s.ctx))
	})
	s.running.Go(func() { s.queue.end(s.plan(live)) })
	return s, nil
}

type scanner struct {
	store   store.Store
	options Options
	filter  *filter
	remote  bool
	tasks   int // files opened ahead, and row groups decoded at once

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	queue   *queue

	current    arrow.RecordBatch
	err        error
	done       bool
	references atomic.Int64
}

func (s *scanner) Schema() *arrow.Schema          { return s.filter.want }
func (s *scanner) RecordBatch() arrow.RecordBatch { return s.current }
func (s *scanner) Record() arrow.RecordBatch      { return s.current }
func (s *scanner) Err() error                     { return s.err }
func (s *scanner) Retain()                        { s.references.Add(1) }

func (s *scanner) Next() bool {
	if s.done {
		return false
	}
	s.setCurrent(nil)
	s.err = s.ctx.Err()
	if s.err == nil {
		s.current, s.err = s.queue.pop()
	}
	if s.current == nil {
		s.close()
	}
	return !s.done
}

func (s *scanner) Release() {
	if s.references.Add(-1) == 0 {
		s.close()
	}
}

func (s *scanner) setCurrent(b arrow.RecordBatch) {
	if s.current != nil {
		s.current.Release()
	}
	s.current = b
}

func (s *scanner) close() {
	s.done = true
	s.cancel()
	s.running.Wait()
	s.queue.drain()
	s.setCurrent(nil)
}
