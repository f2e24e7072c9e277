package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/weirlake/weir/ingest"
	"github.com/weirlake/weir/table"
)

// errGaveUp means that a stream was told to stop while it could not commit.
var errGaveUp = errors.New("stopped during an outage; the next run reads the uncommitted messages again")

// receipt is what the session knows of a chunk that the writer has.
type receipt struct {
	origins origins
	tally   tally
}

// openWriter starts the session's writer, if there is a table.
func (s *session) openWriter(ctx context.Context) (err error) {
	stream := s.stream
	if stream.table == nil {
		return nil
	}
	s.writer, err = ingest.NewWriter(ctx, stream.table, &ingest.Options{
		FlushBytes:    stream.options.FlushBytes,
		FlushInterval: stream.options.FlushInterval,
		Checkpoint:    stream.options.Checkpoint,
		OnBadRow:      s.onBadRow,
		BeforeCommit:  stream.dead.sync,
		OnCommit:      s.onCommit,
		OnRetry: func(err error) {
			if failedService(err) != storeService {
				return
			}
			stream.health.fail(storeService, err)
			if ctx.Err() != nil {
				s.giveUp(fmt.Errorf("%w: %w", errGaveUp, err))
			}
		},
	})
	if err != nil {
		return err
	}
	if s.writer.Position() != s.checkpoint {
		return errors.Join(errRestart, s.writer.Close(s.writing)) // a rival has just committed
	}
	return nil
}

func (s *session) write(c *chunk, after offsets, t tally) error {
	position, err := after.encode()
	if err != nil {
		return err
	}
	_, err = s.writer.Write(s.writing, ingest.Change{Rows: c.rows, Position: position, Tag: &receipt{c.origins, t}})
	return s.explain(err)
}

// closeWriter commits what waits.
func (s *session) closeWriter() error {
	err := s.writer.Close(s.writing)
	if err != nil && s.writing.Err() != nil {
		return context.Cause(s.writing)
	}
	return s.explain(err)
}

// explain turns a write's failure into a restart where a new session gets past it.
func (s *session) explain(err error) error {
	if errors.Is(err, table.ErrBadInput) && s.columnsChanged() {
		s.stream.log.Info("the table's columns have changed")
		return errRestart
	}
	return err
}

// columnsChanged reports whether the table's columns differ from those at the session's start.
func (s *session) columnsChanged() bool {
	return s.stored != nil && !s.stream.table.Schema().Equal(s.stored)
}

// onBadRow deals with a row that parsed, and that the table refuses.
func (s *session) onBadRow(row ingest.BadRow) error {
	stream := s.stream
	at := row.Tag.(*receipt).origins.of(int64(row.Row))
	cause := fmt.Errorf("the table refuses the row: %w", row.Err)
	if row.Column != "" {
		cause = fmt.Errorf("the table refuses column %q: %w", row.Column, row.Err)
	}
	if stream.dead == nil {
		// The next session commits the messages before this one, and stops at it.
		// This session's consumers still read the old map.
		stream.refused = maps.Clone(stream.refused)
		stream.refused[at] = cause
		return errRestart
	}
	record, err := s.reread.record(s.writing, at)
	if err != nil {
		return err
	}
	if err := stream.dead.add(record, cause); err != nil {
		return err
	}
	s.refusals.last = &MessageError{record.Topic, record.Partition, record.Offset, cause}
	return stream.dead.sync()
}

func (s *session) onCommit(c ingest.Commit) {
	total := tally{deadLetters: c.BadRows}
	for _, tag := range c.Tags {
		total = total.plus(tag.(*receipt).tally)
	}
	committed, _ := decodeOffsets(c.Position) // which this session encoded
	s.stream.committed(c.Result, committed, total, c.Took)
	s.countRefusals(c, committed)
}

// countRefusals ends the stream if the table takes none of its rows. The consumers
// cannot tell, since to them those messages were good.
func (s *session) countRefusals(c ingest.Commit, committed offsets) {
	if c.Rows > 0 {
		s.refusals = badRun{everGood: true}
		return
	}
	s.refusals.count += c.BadRows
	tookNone := s.refusals.onlyBad() && s.stream.allAtEnd(committed)
	if !tookNone && s.refusals.count < maxBadRun {
		return
	}
	select {
	case s.allRefused <- s.refusals.err():
	default: // an earlier commit has ended the stream
	}
}

// committed reports a commit.
func (s *stream) committed(result *table.Result, to offsets, t tally, took time.Duration) {
	s.health.recover(storeService)
	s.health.recover(registryService)
	s.metrics.committed(to, t)
	s.dead.forget(to)
	if t.deadLetters > 0 {
		s.log.Warn("bad messages went to the dead letters", "count", t.deadLetters, "file", s.options.DeadLetters)
	}
	if s.options.OnCommit != nil {
		s.options.OnCommit(Commit{
			Result: result, Messages: t.messages, DeadLetters: t.deadLetters, Offsets: to.next(), Took: took,
		})
	}
}

// truncation ends a session at a truncate that is to be applied.
type truncation struct{ after cursor }

func (*truncation) Error() string { return "a truncate is to be applied" }

// truncate empties the table, once all that came before the event is committed.
// If the outcome is unknown, the next session learns it from the table's offsets.
func (s *session) truncate(ctx context.Context, t *truncation) error {
	to := offsets{TopicID: s.start.TopicID, Partitions: []cursor{t.after}}
	position, err := to.encode()
	if err != nil {
		return err
	}
	checkpoint := &table.Checkpoint{Name: s.stream.options.Checkpoint, From: s.writer.Position(), To: position}
	began := time.Now()
	result, err := s.stream.table.Overwrite(ctx, nil, &table.WriteOptions{Checkpoint: checkpoint})
	if err != nil {
		return err
	}
	s.stream.committed(result, to, s.waiting.plus(tally{messages: 1}), time.Since(began))
	return nil
}
