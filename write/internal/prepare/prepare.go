// Package prepare is the first stage of a write. It reads the input, converts it
// to the table's types, checks every row, and spools the keys.
//
// Its result does not depend on the table's files, so a write that loses a race
// uses it again.
package prepare

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow/array"
	"golang.org/x/sync/errgroup"

	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/write/internal/keyed"
	"github.com/weirlake/weir/write/internal/layout"
	"github.com/weirlake/weir/write/internal/segment"
	"github.com/weirlake/weir/write/internal/work"
)

// Traits say what a write does with its rows.
type Traits struct {
	// LooksUp matches the rows with the stored ones by key. Without it, every row is new.
	LooksUp bool
	// StoresRows writes the rows to the table. Without it, each row deletes its key.
	StoresRows bool
	// KeepsMeta takes rows that come from the table, and keeps their keys and commit times.
	KeepsMeta bool
}

// updates reports whether a row can replace a stored one.
func (t Traits) updates() bool { return t.LooksUp && t.StoresRows }

// Request is the input of one call.
type Request struct {
	Table   *layout.Table
	Traits  Traits
	Streams []array.RecordReader
	// Alive are streams of keys that change nothing, but count as part of the input.
	Alive []array.RecordReader
	// Partial makes a null keep the stored value, as a missing column always does.
	Partial bool
	// Partition is that of all rows, with Traits.KeepsMeta.
	Partition string

	// DeferKeys leaves keys out of Input.Keys until SpoolDeferred, which pays if no stored key is likely to meet them.
	DeferKeys bool
	// Readers is the number of streams that are read at once.
	Readers int
	// Seed hashes the keys.
	Seed maphash.Seed
}

// Input is the prepared rows of one call.
type Input struct {
	Rows *segment.Set
	// Keys has an entry for each row, if the rows are looked up.
	Keys   *spill.Spool
	Hasher keyed.Hasher
	// HasResets means that some key has the flag keyed.Resets.
	HasResets atomic.Bool

	env      *work.Env
	file     *spill.File
	deferred *deferredKeys // or nil
	// inMemory keeps the rows from spilling.
	inMemory bool
}

func newInput(env *work.Env, r *Request, rows *layout.Rows) *Input {
	file := env.NewSpillFile()
	return &Input{
		Rows:   segment.NewSet(env, rows, file),
		Keys:   spill.NewSpool(env.Budget, file),
		Hasher: keyed.Hasher{Seed: r.Seed, Scoped: r.Table.Scoped()},
		env:    env,
		file:   file,
	}
}

// Close frees the input's memory and disk space.
func (in *Input) Close() {
	in.Rows.Close()
	in.Keys.Close()
	if in.deferred != nil {
		in.deferred.hashes.Close()
	}
	in.env.CloseSpillFile(in.file)
}

// Run reads the streams, several at once. The result equals that of their
// concatenation. The caller closes it.
func Run(ctx context.Context, env *work.Env, r *Request) (*Input, error) {
	rows, streams, err := r.openStreams()
	if err != nil {
		return nil, err
	}
	in := newInput(env, r, rows)
	if r.DeferKeys && r.Traits.updates() {
		in.deferred = &deferredKeys{hashes: spill.NewSpool(env.Budget, in.file)}
	}
	jobs, running := errgroup.WithContext(ctx)
	jobs.SetLimit(1 + env.Lane.Workers()) // one is the readers' own
	jobs.Go(func() error {
		return r.eachStream(running, streams, func(ctx context.Context, s *stream) error {
			err := cutSegments(ctx, env.Budget, s.reader, func(raw rawSegment) error {
				return in.add(running, jobs, s, raw)
			})
			return s.blameUnlessEnded(ctx, err)
		})
	})
	if err := jobs.Wait(); err != nil {
		in.Close()
		return nil, err
	}
	in.Rows.Finish()
	return in, nil
}

// eachStream deals the streams to the readers.
func (r *Request) eachStream(ctx context.Context, streams []*stream, read func(context.Context, *stream) error) error {
	readers := max(1, r.Readers)
	return work.ForEach(ctx, readers, readers, func(ctx context.Context, reader int) error {
		for i := reader; i < len(streams); i += readers {
			if err := read(ctx, streams[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

// add starts the job that prepares a segment, once the budget has room for it.
func (in *Input) add(ctx context.Context, jobs *errgroup.Group, s *stream, raw rawSegment) error {
	release, err := in.env.Reserve(ctx, 3*raw.bytes)
	if err != nil {
		spill.Release(raw.slices)
		return err
	}
	seg := in.Rows.Add(s.number, raw.firstRow, raw.rows)
	jobs.Go(func() error {
		defer release()
		defer spill.Release(raw.slices)
		defer in.env.Meter.Advance(int64(raw.rows))
		job := &segmentJob{stream: s, in: in, seg: seg}
		return in.env.Lane.Do(ctx, cpu.Urgent, func(w *cpu.Worker) error { return s.blame(job.run(w, raw)) })
	})
	return nil
}

// blameUnlessEnded leaves alone the error that ended the reading, which may be another stream's.
func (s *stream) blameUnlessEnded(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return s.blame(err)
}

// blame names the stream that an error comes from.
func (s *stream) blame(err error) error {
	if bad, ok := errors.AsType[*errs.RowError](err); ok {
		bad.Stream = s.number
		return err
	}
	if err == nil || s.siblings == 1 || errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("input %d of %d: %w", s.number+1, s.siblings, err)
}

// badRow blames a row, and a column too if only one can be at fault.
func badRow(row int64, suspects []string, format string, args ...any) error {
	bad := &errs.RowError{Row: row, Err: fmt.Errorf(format, args...)}
	if len(suspects) == 1 {
		bad.Column = suspects[0]
	}
	return bad
}
