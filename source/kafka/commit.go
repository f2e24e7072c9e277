package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weirlake/weir/table"
)

// flush commits a batch, if it got anywhere, and closes it.
func (s *session) flush(ctx context.Context, b *batch) error {
	defer b.close()
	if !b.moved || s.table == nil {
		return nil
	}
	if err := b.finish(); err != nil {
		return err
	}
	if s.dead != nil && b.deadLetters > 0 {
		if err := s.dead.file.Sync(); err != nil {
			return fmt.Errorf("dead letters: %w", err)
		}
	}
	rows, err := b.read()
	if err != nil {
		return err
	}
	defer rows.Release()
	err = s.commit(ctx, b.offsets, b.tally, func(opts *table.WriteOptions) (*table.Result, error) {
		return s.table.Upsert(ctx, rows, opts)
	})
	if err == nil || errors.Is(err, errRestart) || errors.Is(err, table.ErrCommitUnknown) {
		return err
	}
	now := s.table.Schema()
	if _, grew := s.layout.with(now.Fields()); grew || !now.Equal(s.stored) {
		s.log.Info("another writer changed the table's columns")
		return errRestart
	}
	return s.blame(ctx, b, err)
}

// commit runs a write that moves the table's offsets. It returns errRestart if
// they are not where the session left them, or may not be.
func (s *session) commit(ctx context.Context, to offsets, t tally, write func(*table.WriteOptions) (*table.Result, error)) error {
	position, err := to.encode()
	if err != nil {
		return err
	}
	began := time.Now()
	result, err := write(&table.WriteOptions{Checkpoint: &table.Checkpoint{Name: s.Checkpoint, From: s.checkpoint, To: position}})
	if errors.Is(err, table.ErrCommitUnknown) {
		result, err = new(table.Result), s.settle(ctx, position, err)
	}
	switch {
	case errors.Is(err, table.ErrCheckpointMoved), errors.Is(err, table.ErrConflict):
		s.log.Info("another writer won the commit; resuming from the table's offsets")
		return errRestart
	case err != nil:
		return err
	}
	s.checkpoint, s.committed, s.stored, s.unknown = position, to, s.table.Schema(), 0
	s.passed(Commit{Result: result, Messages: t.messages, DeadLetters: t.deadLetters, Offsets: to.next(), Took: time.Since(began)})
	return nil
}

// settle reads the checkpoint to learn whether a commit landed. If it lands
// later still, the next commit finds that the checkpoint has moved.
func (s *session) settle(ctx context.Context, position string, unknown error) error {
	s.log.Warn("the outcome of a commit is unknown; reading the table's offsets", "error", unknown)
	stored, err := s.table.Checkpoint(ctx, s.Checkpoint)
	switch s.unknown++; {
	case err == nil && stored == position:
		return nil
	case err != nil || s.unknown >= maxUnknownCommits:
		return errors.Join(unknown, err)
	}
	return errRestart
}

func (s *session) passed(c Commit) {
	if s.dead != nil {
		s.dead.forget(s.committed)
	}
	if c.DeadLetters > 0 {
		s.log.Warn("bad messages went to the dead letters", "count", c.DeadLetters, "file", s.DeadLetters)
	}
	if c.Late > 0 && s.Debezium != nil {
		s.log.Warn("changes older than the stored rows were ignored; if this lasts, the database's log has started afresh", "count", c.Late)
	}
	if s.OnCommit != nil {
		s.OnCommit(c)
	}
}

// truncation ends a session at a truncate that is to be applied.
type truncation struct{ after cursor }

func (*truncation) Error() string { return "a truncate is to be applied" }

// truncate empties the table, once all that came before the event is committed.
func (s *session) truncate(ctx context.Context, t *truncation) error {
	ctx = context.WithoutCancel(ctx)
	to := offsets{TopicID: s.committed.TopicID, Partitions: []cursor{t.after}}
	return s.commit(ctx, to, tally{messages: 1}, func(opts *table.WriteOptions) (*table.Result, error) {
		return s.table.Overwrite(ctx, nil, opts)
	})
}
