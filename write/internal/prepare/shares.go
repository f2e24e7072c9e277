package prepare

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/weirlake/weir/write/internal/segment"
	"github.com/weirlake/weir/write/internal/work"
)

// TakeShare writes out some rows of a stream, which are freed when it returns.
// Calls for one stream do not overlap.
type TakeShare func(ctx context.Context, stream int, rows *segment.Set) error

// InShares is Run for rows that are not looked up, and it never spills. Each reader
// hands over what it holds when that reaches shareBytes, or when others have taken
// the budget's room.
func InShares(ctx context.Context, env *work.Env, r *Request, shareBytes int64, take TakeShare) error {
	_, streams, err := r.openStreams()
	if err != nil {
		return err
	}
	return r.eachStream(ctx, streams, func(ctx context.Context, s *stream) error {
		reader := &shareReader{env: env, request: r, stream: s, limit: shareBytes, take: take}
		defer reader.discard()
		err := cutSegments(ctx, env.Budget, s.reader, func(raw rawSegment) error { return reader.add(ctx, raw) })
		if err != nil {
			return s.blameUnlessEnded(ctx, err)
		}
		return reader.flush(ctx)
	})
}

// shareReader prepares one stream, a share at a time.
type shareReader struct {
	env     *work.Env
	request *Request
	stream  *stream
	limit   int64
	take    TakeShare

	held  *Input // nil between shares
	jobs  *errgroup.Group
	bytes int64
}

func (r *shareReader) add(ctx context.Context, raw rawSegment) error {
	if r.held == nil {
		r.held = newInput(r.env, r.request, r.stream.rows)
		r.held.inMemory = true
		r.jobs = new(errgroup.Group)
		r.jobs.SetLimit(r.env.Lane.Workers())
		r.bytes = 0
	}
	if err := r.held.add(ctx, r.jobs, r.stream, raw); err != nil {
		return err
	}
	r.bytes += raw.bytes + segment.HeldRowBytes*int64(raw.rows)
	if r.bytes < r.limit && !r.held.Rows.Full() {
		return nil
	}
	return r.flush(ctx)
}

func (r *shareReader) flush(ctx context.Context) error {
	if r.held == nil {
		return nil
	}
	defer r.discard()
	if err := r.jobs.Wait(); err != nil {
		return err
	}
	r.held.Rows.Finish()
	return r.take(ctx, r.stream.number, r.held.Rows)
}

func (r *shareReader) discard() {
	if r.held != nil {
		_ = r.jobs.Wait() // flush reports it, unless another error came first
		r.held.Close()
		r.held = nil
	}
}
