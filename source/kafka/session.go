package kafka

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
)

// session is consumers that fill one batch while the one before it commits.
type session struct {
	*stream
	topic      topic
	layout     layout
	stored     *arrow.Schema // the table's columns, as of the last commit
	checkpoint string        // likewise
	committed  offsets
	refused    map[address]error // the stream's at the start

	mu      sync.Mutex
	pending *batch
	due     chan struct{} // the pending batch is full
}

func (s *stream) newSession(ctx context.Context) (n *session, err error) {
	n = &session{stream: s, refused: s.refused, due: make(chan struct{}, 1)}
	if s.table != nil {
		// The checkpoint comes first, or a rival's commit could put it past the topic's end.
		if n.checkpoint, err = s.table.Checkpoint(ctx, s.Checkpoint); err != nil {
			return nil, err
		}
		n.stored = s.table.Schema()
	}
	if n.layout, err = s.currentLayout(n.stored); err != nil {
		return nil, err
	}
	if n.topic, err = s.describe(ctx); err != nil {
		return nil, err
	}
	if s.ends == nil {
		s.ends = n.topic.stable
	}
	n.committed, err = s.resume(n.checkpoint, n.topic)
	return n, err
}

// run commits batches until something ends the session, and returns that cause.
func (s *session) run(ctx context.Context) error {
	s.pending = s.newBatch(s.committed)
	defer func() { s.pending.close() }()
	reading, stop := context.WithCancelCause(ctx)
	wait := s.startConsumers(reading, stop)
	defer wait()
	defer stop(nil)

	ticker := time.NewTicker(s.FlushInterval)
	defer ticker.Stop()
	for last := false; !last; {
		select {
		case <-ticker.C:
		case <-s.due:
		case <-reading.Done():
		}
		if last = reading.Err() != nil; last {
			wait()
		}
		if err := s.flush(context.WithoutCancel(ctx), s.take()); err != nil {
			return err
		}
	}
	return context.Cause(reading)
}

// startConsumers deals out the partitions. The first consumer to fail stops all.
func (s *session) startConsumers(ctx context.Context, stop context.CancelCauseFunc) (wait func()) {
	var group sync.WaitGroup
	var running atomic.Int32
	start := slices.Clone(s.committed.Partitions)
	count := s.consumerCount(len(start))
	s.log.Debug("consuming", "consumers", count, "offsets", s.committed.next())
	running.Store(int32(count))
	for i := range count {
		share := map[int32]cursor{}
		for p := i; p < len(start); p += count {
			share[int32(p)] = start[p]
		}
		group.Go(func() {
			if err := s.consume(ctx, share); !errors.Is(err, errAtEnd) || running.Add(-1) == 0 {
				stop(err)
			}
		})
	}
	group.Go(func() { stop(s.watch(ctx)) })
	return group.Wait
}

// add appends to the pending batch, and waits while that is full.
func (s *session) add(ctx context.Context, c chunk) error {
	s.mu.Lock()
	b := s.pending
	err := b.add(c)
	full := b.rows.size >= s.FlushBytes
	if full {
		select {
		case s.due <- struct{}{}:
		default:
		}
	}
	s.mu.Unlock()
	if full && err == nil {
		select {
		case <-b.taken:
		case <-ctx.Done():
		}
	}
	return err
}

// take returns the pending batch and starts the next.
func (s *session) take() *batch {
	s.mu.Lock()
	defer s.mu.Unlock()
	b := s.pending
	s.pending = s.newBatch(b.offsets)
	close(b.taken)
	select {
	case <-s.due:
	default:
	}
	return b
}
