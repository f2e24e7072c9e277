package write

import (
	"context"
	"slices"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/weirlake/weir/internal/engine"
)

// Insert writes the streams' rows into new file groups as they arrive, looking
// no key up. It never spills: each reader writes out what it holds when that
// reaches its share of the budget, or others have taken the room.
func (w *Writer) Insert(ctx context.Context, r *Request, seed uuid.UUID, marker Marker) ([]engine.Written, error) {
	r.neverSpills = true
	streams := r.Streams
	preparers, _, err := r.preparers()
	if err != nil {
		return nil, err
	}
	// Held rows are charged double, and holders share half the budget.
	share := w.Budget.Total() / 4 / int64(max(1, min(len(streams), w.Pool.rule.max)))
	written := make([][]engine.Written, len(streams))
	err = w.eachStream(ctx, len(streams), func(ctx context.Context, i int) error {
		s := &insertStream{Writer: w, preparer: preparers[i], marker: marker, share: min(share, 8*w.FileBytes)}
		s.options = PlanOptions{Seed: seed, number: numbering(i, len(streams))}
		defer s.discard()
		err := r.inStream(w.cutSegments(ctx, streams[i], func(raw rawSegment) error { return s.add(ctx, raw) }), i)
		if err == nil {
			err = s.flush(ctx)
		}
		written[i] = s.written
		return err
	})
	return slices.Concat(written...), err
}

// insertStream inserts one stream, a share at a time.
type insertStream struct {
	*Writer
	preparer *preparer
	options  PlanOptions
	marker   Marker
	share    int64

	held    *Input // nil between shares
	jobs    *errgroup.Group
	bytes   int64
	written []engine.Written
}

func (s *insertStream) add(ctx context.Context, raw rawSegment) error {
	if s.held == nil {
		s.held, s.jobs, s.bytes = s.newInput(s.preparer.Request, s.preparer.stashed), new(errgroup.Group), 0
		s.jobs.SetLimit(s.Queue.Workers())
	}
	if err := s.held.add(ctx, s.jobs, s.preparer, raw); err != nil {
		return err
	}
	if s.bytes += raw.bytes + heldRowBytes*int64(raw.rows); s.bytes < s.share && !s.held.stash.Full() {
		return nil
	}
	return s.flush(ctx)
}

func (s *insertStream) flush(ctx context.Context) error {
	if s.held == nil {
		return nil
	}
	defer s.discard()
	if err := s.jobs.Wait(); err != nil {
		return err
	}
	s.held.rank()
	written, err := s.held.writeNew(ctx, s.options, s.marker)
	s.written = append(s.written, written...)
	return err
}

// writeNew puts rows whose keys are not looked up into new file groups.
func (in *Input) writeNew(ctx context.Context, o PlanOptions, marker Marker) ([]engine.Written, error) {
	located := in.newLocated(ctx)
	defer located.Close()
	plan, err := located.Plan(ctx, o)
	if err != nil {
		return nil, err
	}
	defer plan.Close()
	return plan.Merge(ctx, marker)
}

func (s *insertStream) discard() {
	if s.held != nil {
		_ = s.jobs.Wait() // flush reports it, unless another error came first
		s.held.Close()
		s.held = nil
	}
}
