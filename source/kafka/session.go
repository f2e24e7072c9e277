package kafka

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/ingest"
)

// session is consumers that feed one writer, which batches and commits their rows.
type session struct {
	stream     *stream
	topic      topic
	layout     layout
	stored     *arrow.Schema     // the table's columns at the start, or nil
	start      offsets           // the table's offsets at the start
	checkpoint string            // those offsets, as they are stored
	refused    map[address]error // the stream's at the start

	writer *ingest.Writer // nil while there is no table
	// writing outlives the stream's context, so that what was read is committed.
	// giveUp ends it, if the store is away when the stream is told to stop.
	writing context.Context
	giveUp  func(error)

	// These belong to the writer's goroutine, which must not wait for mu.
	reread   rereader
	refusals badRun // of rows that parsed, and that the table refused
	// allRefused takes the error that ends the stream if those go on.
	allRefused chan error

	// mu makes the offsets reach the writer in the order of the rows.
	mu      sync.Mutex
	read    offsets // after the last chunk
	waiting tally   // of chunks that the writer has not had
	bad     badRun
}

func (s *stream) newSession(ctx context.Context) (*session, error) {
	n := &session{stream: s, refused: s.refused, reread: rereader{source: &s.source}}
	n.allRefused = make(chan error, 1)
	var err error
	if s.table != nil {
		// The checkpoint comes first, or a rival's commit could put it past the topic's end.
		n.checkpoint, err = s.table.Checkpoint(ctx, s.options.Checkpoint)
		if err != nil {
			return nil, err
		}
		n.stored = s.table.Schema()
	}
	s.health.recover(storeService)
	n.layout, err = s.currentLayout(n.stored)
	if err != nil {
		return nil, err
	}
	n.topic, err = s.describe(ctx)
	if err != nil {
		return nil, err
	}
	if s.ends == nil {
		s.ends = n.topic.stable
	}
	n.start, err = s.resume(n.checkpoint, n.topic)
	if err != nil {
		return nil, err
	}
	n.read = n.start
	n.bad.everGood = n.checkpoint != ""
	n.refusals.everGood = n.bad.everGood
	s.metrics.committed(n.start, tally{})
	return n, nil
}

// run reads until something ends the session, commits what it has read, and returns that cause.
func (s *session) run(ctx context.Context) error {
	s.writing, s.giveUp = context.WithCancelCause(context.WithoutCancel(ctx))
	defer s.giveUp(nil)
	if err := s.openWriter(ctx); err != nil {
		return err
	}
	cause := s.consumeAll(ctx)
	if s.writer != nil {
		if err := s.closeWriter(); err != nil {
			return err
		}
	}
	if len(s.allRefused) > 0 {
		return <-s.allRefused
	}
	isLast := errors.Is(cause, errAtEnd) || ctx.Err() != nil
	if isLast && s.bad.onlyBad() {
		return s.bad.err()
	}
	return cause
}

// consumeAll deals the partitions out to consumers. The first to fail stops all.
func (s *session) consumeAll(ctx context.Context) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	count := s.stream.consumerCount(len(s.start.Partitions))
	s.stream.log.Debug("consuming", "consumers", count, "offsets", s.start.next())
	var group sync.WaitGroup
	var atEnd atomic.Int32
	for i := range count {
		share := map[int32]cursor{}
		for p := i; p < len(s.start.Partitions); p += count {
			share[int32(p)] = s.start.Partitions[p]
		}
		group.Go(func() {
			err := s.consume(ctx, share)
			if !errors.Is(err, errAtEnd) || int(atEnd.Add(1)) == count {
				stop(err)
			}
		})
	}
	stop(s.watch(ctx))
	group.Wait()
	return context.Cause(ctx)
}

// watch returns when the writer fails, the topic changes, or it has only bad messages.
func (s *session) watch(ctx context.Context) error {
	var writerDone <-chan struct{}
	if s.writer != nil {
		writerDone = s.writer.Done()
	}
	ticker := time.NewTicker(min(max(s.stream.options.FlushInterval, 250*time.Millisecond), 10*time.Second))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-writerDone:
			return s.writer.Err()
		case err := <-s.allRefused:
			return err
		case <-ticker.C:
		}
		if s.stream.hasChanged(ctx, s.topic) {
			return errRestart
		}
		if err := s.checkNotAllBad(); err != nil {
			return err
		}
	}
}

// checkNotAllBad fails if the stream has read all that the topic held at its start, and none was good.
func (s *session) checkNotAllBad() error {
	if !s.mu.TryLock() {
		return nil // a consumer may be waiting for the writer, which takes only good rows
	}
	defer s.mu.Unlock()
	if s.bad.onlyBad() && s.stream.allAtEnd(s.read) {
		return s.bad.err()
	}
	return nil
}

// add hands a chunk to the writer, and waits while that is full.
func (s *session) add(c *chunk) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	read := s.read
	read.Partitions = slices.Clone(read.Partitions)
	for partition, at := range c.cursors {
		read.Partitions[partition] = at
	}
	if slices.Equal(read.Partitions, s.read.Partitions) {
		return nil
	}
	s.bad.add(c)
	waiting := s.waiting.plus(c.tally)
	// The offsets do not pass bad messages until one is good, so that the stream
	// reads them again once its settings are mended.
	if s.writer != nil && !s.bad.onlyBad() {
		if err := s.write(c, read, waiting); err != nil {
			return err
		}
		waiting = tally{}
	}
	s.read, s.waiting = read, waiting
	if s.bad.count >= maxBadRun {
		return s.bad.err()
	}
	return nil
}
