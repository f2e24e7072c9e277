package files

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
)

// batchesAhead is how many batches a part decodes before its turn comes.
const batchesAhead = 4

// A part decodes consecutive rows of a file. emit takes over each batch.
type part func(emit func(arrow.RecordBatch) error) error

// A splitter cuts a file into parts. It calls start for each in order, then
// wait before it closes what they read.
type splitter func(ctx context.Context, start func(part) error, wait func()) error

// stream decodes several parts of a file at once and returns their batches in
// order. It opens the file on the first call of Next.
type stream struct {
	ctx     context.Context
	cancel  context.CancelFunc
	name    string
	schema  *arrow.Schema
	split   splitter
	workers int

	refs    atomic.Int64
	outputs chan *output
	current *output
	batch   arrow.RecordBatch
	err     error
}

// output is a part's result. err is set before batches is closed.
type output struct {
	batches chan arrow.RecordBatch
	err     error
}

func newStream(ctx context.Context, name string, schema *arrow.Schema, workers int, split splitter) *stream {
	s := &stream{name: name, schema: schema, split: split, workers: workers}
	s.ctx, s.cancel = context.WithCancel(ctx)
	s.refs.Store(1)
	return s
}

func (s *stream) run() {
	defer close(s.outputs)
	var parts sync.WaitGroup
	start := func(p part) error {
		out := &output{batches: make(chan arrow.RecordBatch, batchesAhead)}
		s.outputs <- out
		parts.Go(func() {
			defer close(out.batches)
			out.err = guard(func() error {
				return p(func(batch arrow.RecordBatch) error {
					out.batches <- batch
					return s.ctx.Err()
				})
			})
		})
		return s.ctx.Err()
	}
	if err := guard(func() error { return s.split(s.ctx, start, parts.Wait) }); err != nil {
		failed := &output{batches: make(chan arrow.RecordBatch), err: err}
		close(failed.batches)
		s.outputs <- failed
	}
}

// guard turns arrow-go's panics on damaged files into errors.
func guard(read func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the file is damaged: %v", cause)
		}
	}()
	return read()
}

func (s *stream) Next() bool {
	if s.outputs == nil {
		s.outputs = make(chan *output, s.workers)
		go s.run()
	}
	return s.advance() && s.err == nil
}

// advance moves to the next batch, to an error or to the end.
func (s *stream) advance() (ok bool) {
	if s.batch != nil {
		s.batch.Release()
		s.batch = nil
	}
	for {
		if s.current == nil {
			if s.current, ok = <-s.outputs; !ok {
				return false
			}
		}
		if s.batch, ok = <-s.current.batches; ok {
			return true
		}
		err := s.current.err
		if s.current = nil; err != nil && s.err == nil {
			s.err = &Error{File: s.name, Err: err}
			s.cancel()
			return true
		}
	}
}

func (s *stream) Release() {
	if s.refs.Add(-1) > 0 {
		return
	}
	s.cancel()
	for s.outputs != nil && s.advance() {
	}
}

func (s *stream) Retain()                        { s.refs.Add(1) }
func (s *stream) Schema() *arrow.Schema          { return s.schema }
func (s *stream) RecordBatch() arrow.RecordBatch { return s.batch }
func (s *stream) Record() arrow.RecordBatch      { return s.batch }
func (s *stream) Err() error                     { return s.err }
