package kafka

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weirlake/weir/table"
)

// maxUnknownCommits is how many commits in a row may end unknown before storage
// counts as broken.
const maxUnknownCommits = 5

var (
	errRestart = errors.New("resume from the table's offsets")
	errAtEnd   = errors.New("the end of the topic")
)

// stream is a series of sessions. Each starts from the table's offsets with a
// fixed schema and set of partitions, and ends when any of those changes.
type stream struct {
	Source
	Options
	url   string
	log   *slog.Logger
	admin *kadm.Client
	dead  *deadLetters // nil if bad messages stop the stream

	table    *table.Table      // nil until a message gives a new table its columns
	proposed layout            // what messages have asked of the table
	ends     []int64           // by partition, for StopAtEnd
	refused  map[address]error // messages whose rows the table would not take
	unknown  int               // commits in a row that ended unknown
}

func (s *stream) open(ctx context.Context) (err error) {
	s.refused = map[address]error{}
	if s.DeadLetters != "" {
		if s.dead, err = openDeadLetters(s.DeadLetters); err != nil {
			return err
		}
	}
	if s.admin, err = kadm.NewOptClient(s.clientOptions()...); err != nil {
		return err
	}
	if s.table, err = table.Open(ctx, s.url, s.Table); err == nil {
		// Only this call compares a configuration with the table's.
		existing := s.table
		s.table, err = table.OpenOrCreate(ctx, s.url, existing.Schema(), s.Config, s.Table)
		return errors.Join(err, existing.Close())
	}
	switch {
	case !errors.Is(err, table.ErrNotFound):
		return err
	case len(s.Config.Key) == 0 && s.Debezium == nil:
		return fmt.Errorf("%w: name the key to create one", err)
	}
	return nil
}

func (s *stream) close() (err error) {
	if s.admin != nil {
		s.admin.Close()
	}
	if s.table != nil {
		// An error here would make durable commits look failed.
		if err := s.table.Close(); err != nil {
			s.log.Warn("upkeep failed", "error", err)
		}
	}
	if s.dead != nil {
		err = s.dead.file.Close()
	}
	return err
}

func (s *stream) run(ctx context.Context) error {
	for ctx.Err() == nil {
		session, err := s.newSession(ctx)
		if err != nil {
			return err
		}
		err = session.run(ctx)
		var wider *widening
		var cut *truncation
		switch {
		case errors.As(err, &wider):
			err = s.adopt(ctx, wider.layout)
		case errors.As(err, &cut):
			err = session.truncate(ctx, cut)
		}
		switch {
		case errors.Is(err, errAtEnd):
			return nil
		case err != nil && !errors.Is(err, errRestart):
			return err
		}
	}
	return nil
}

// adopt makes the next session use a layout, and creates the table if it is missing.
func (s *stream) adopt(ctx context.Context, l layout) (err error) {
	if s.proposed = l; s.table == nil {
		s.table, err = table.OpenOrCreate(ctx, s.url, l.schema(), l.config, s.Table)
	}
	return err
}
