package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weirlake/weir/source/kafka/internal/connect"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/table"
)

// The pause between attempts in an outage doubles from the first to the longest.
const (
	firstPause   = 100 * time.Millisecond
	longestPause = 10 * time.Second
)

// The ordinary ends of a session.
var (
	errRestart = errors.New("resume from the table's offsets")
	errAtEnd   = errors.New("the end of the topic")
)

// stream is a series of sessions. Each starts from the table's offsets with a
// fixed schema and set of partitions, and ends when any of those changes.
type stream struct {
	url     string
	source  Source
	options Options

	log      *slog.Logger
	health   *health
	metrics  *metrics
	admin    *kadm.Client
	registry *connect.Registry // nil if there is none
	dead     *deadLetters      // nil if bad messages stop the stream

	table    *table.Table      // nil until a message gives a new table its columns
	proposed layout            // what a message has asked of the next session
	ends     []int64           // by partition, when the stream started
	refused  map[address]error // messages whose rows the table would not take
}

// open makes the clients, which connect when they are first used.
func (s *stream) open() (err error) {
	s.refused = map[address]error{}
	s.log = cmp.Or(s.options.Table.Logger, slog.New(slog.DiscardHandler)).With("topic", s.source.Topic)
	s.health = &health{log: s.log, listener: s.options.OnOutage}
	s.registry, err = s.source.Registry.open()
	if err != nil {
		return err
	}
	if s.options.DeadLetters != "" {
		s.dead, err = openDeadLetters(s.options.DeadLetters)
		if err != nil {
			return err
		}
	}
	s.admin, err = kadm.NewOptClient(s.source.clientOptions()...)
	if err != nil {
		return err
	}
	s.metrics, err = newMetrics(s.options.Table.MeterProvider, s.source.Topic, s.admin)
	return err
}

func (s *stream) close() (err error) {
	if s.metrics != nil {
		err = s.metrics.close()
	}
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
		err = errors.Join(err, s.dead.file.Close())
	}
	return err
}

func (s *stream) run(ctx context.Context) error {
	pause := firstPause
	for ctx.Err() == nil {
		err := s.runSession(ctx)
		switch service := failedService(err); {
		case errors.Is(err, errAtEnd):
			return nil
		case errors.Is(err, errGaveUp):
			return err
		case ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx))):
			return nil
		case errors.Is(err, table.ErrCheckpointMoved), errors.Is(err, table.ErrConflict):
			s.log.Info("another writer won the commit; resuming from the table's offsets")
		case service != "":
			s.health.fail(service, err)
			select {
			case <-ctx.Done():
			case <-time.After(pause):
			}
			pause = min(2*pause, longestPause)
		case err == nil, errors.Is(err, errRestart):
			pause = firstPause
		default:
			return err
		}
	}
	return nil
}

// failedService names the service whose outage an error is, or returns "".
func failedService(err error) string {
	switch {
	case errors.Is(err, store.ErrUnavailable), errors.Is(err, table.ErrCommitUnknown):
		return storeService
	case errors.Is(err, connect.ErrRegistryUnavailable):
		return registryService
	case errors.Is(err, errBrokersGone):
		return brokerService
	}
	return ""
}

// runSession runs one session, and does what it ended for.
func (s *stream) runSession(ctx context.Context) error {
	if err := s.findTable(ctx); err != nil {
		return err
	}
	session, err := s.newSession(ctx)
	if err != nil {
		return err
	}
	err = session.run(ctx)
	if wider, ok := errors.AsType[*widening](err); ok {
		session.warnOfNewColumns(wider.layout)
		return s.adopt(ctx, wider.layout)
	}
	if cut, ok := errors.AsType[*truncation](err); ok {
		return session.truncate(context.WithoutCancel(ctx), cut)
	}
	return err
}

// findTable opens the table if it exists, and checks that it agrees with the configuration.
func (s *stream) findTable(ctx context.Context) error {
	if s.table != nil {
		return nil
	}
	found, err := table.OpenOrCreate(ctx, s.url, nil, s.options.Config, s.options.Table)
	switch {
	case err == nil:
		s.table = found
	case !errors.Is(err, table.ErrNotFound):
		return err
	case len(s.options.Config.Key) == 0 && s.options.Debezium == nil:
		return fmt.Errorf("%w: name the key to create one", err)
	}
	return nil
}

// adopt makes the next session use a layout, and creates the table if it is missing.
func (s *stream) adopt(ctx context.Context, l layout) (err error) {
	s.proposed = l
	if s.table == nil {
		s.table, err = table.OpenOrCreate(ctx, s.url, l.schema(), l.config, s.options.Table)
	}
	return err
}
