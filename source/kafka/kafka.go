// Package kafka streams a topic of JSON rows, or of Debezium's change events,
// into a table exactly once.
//
// The offsets are stored in the commit that holds the rows, so a process can be
// killed at any moment. No consumer group is used. Of several processes that
// run the same stream, one wins each commit and the others resume from there.
package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/table"
)

// Errors to test for with errors.Is. Neither goes to the dead letters.
var (
	// ErrOffsetsLost means that the topic no longer has the messages that follow
	// the table's offsets.
	ErrOffsetsLost = errors.New("the topic has lost the table's offsets")
	// ErrTruncated means that Debezium reported a truncate, which was not applied.
	ErrTruncated = errors.New("the source table was truncated")
)

// MessageError is a message that stopped the stream.
type MessageError struct {
	Topic     string
	Partition int32
	Offset    int64
	Err       error
}

func (e *MessageError) Error() string {
	return fmt.Sprintf("topic %s, partition %d, offset %d: %v", e.Topic, e.Partition, e.Offset, e.Err)
}

func (e *MessageError) Unwrap() error { return e.Err }

// Source is a topic and the way to reach it.
type Source struct {
	// Brokers are HOST:PORT addresses. One is enough.
	Brokers []string
	Topic   string
	// TLS, if set, encrypts the connections.
	TLS *tls.Config
	// SASL, if set, logs in. The packages under franz-go's sasl make mechanisms.
	SASL sasl.Mechanism
}

// Truncate says what to do when Debezium reports a truncate.
type Truncate int

const (
	// TruncateStop ends the stream with ErrTruncated.
	TruncateStop Truncate = iota
	// TruncateApply empties the table. The topic must have one partition, since
	// nothing orders the event against those of another.
	TruncateApply
	// TruncateSkip keeps the rows and logs a warning.
	TruncateSkip
)

// Debezium describes a topic of change events.
type Debezium struct {
	OnTruncate Truncate
	// Placeholder is the connector's unavailable.value.placeholder, if it has one.
	Placeholder string
}

// Options tune a stream. A nil pointer and zero fields mean the defaults.
type Options struct {
	// Debezium, if set, says that messages are change events and not plain rows.
	Debezium *Debezium
	// Config is for a new table, and must agree with an existing one. For Debezium,
	// Key defaults to the fields of the message key, and OrderBy to PositionColumn.
	Config table.Config
	// Table says how to work on the table. The stream shares its Budget, TempDir and Logger.
	Table *table.Options
	// Schema gives the types of columns that the table does not have yet.
	Schema *arrow.Schema

	// Checkpoint names the offsets in the table. The default is "kafka:TOPIC".
	Checkpoint string
	// A commit starts every FlushInterval (10 s), or once FlushBytes (256 MiB) of
	// rows wait. Rows wait on disk when they exceed their share of the budget.
	FlushInterval time.Duration
	FlushBytes    int64
	// Consumers is how many are wanted; the default is one for each core.
	// The number is fitted to the partitions and the budget.
	Consumers int
	// StopAtEnd ends the stream once it has what the topic held at its start.
	StopAtEnd bool
	// DeadLetters names a file that bad messages are appended to, as JSON Lines.
	// Without it a bad message ends the stream with a *MessageError.
	DeadLetters string
	// OnCommit is called after each commit, and delays the next one.
	OnCommit func(Commit)
}

// Commit describes one commit of a stream.
type Commit struct {
	*table.Result
	// Messages were consumed for it, and DeadLetters of them were bad.
	Messages    int64 `json:"messages"`
	DeadLetters int64 `json:"dead_letters"`
	// Offsets has the next offset to read, by partition.
	Offsets []int64       `json:"offsets"`
	Took    time.Duration `json:"took_ns"`
}

// Stream upserts a topic's messages into the table at url, which it creates if
// need be. It starts from the table's offsets, or else from the oldest message,
// and reads only committed transactions.
//
// When ctx ends, Stream finishes the commit in flight, commits what else it has
// read, and returns nil. A bad message also lets those before it be committed.
func Stream(ctx context.Context, url string, source Source, opts *Options) (err error) {
	s := &stream{url: url, Source: source}
	if opts != nil {
		s.Options = *opts
	}
	if err := s.check(); err != nil {
		return err
	}
	s.setDefaults()
	defer func() { err = errors.Join(err, s.close()) }()
	if err = s.open(ctx); err == nil {
		err = s.run(ctx)
	}
	if ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx))) {
		return nil
	}
	return err
}

func (s *stream) check() error {
	switch {
	case len(s.Brokers) == 0 || s.Topic == "":
		return errors.New("a stream needs a broker and a topic")
	case slices.ContainsFunc(s.Brokers, func(b string) bool { return strings.ContainsAny(b, "@/") }):
		// The address is left out, since it may hold a password.
		return errors.New("a broker's address is HOST:PORT, without a scheme or credentials")
	case s.FlushInterval < 0 || s.FlushBytes < 0 || s.Consumers < 0:
		return errors.New("the flush interval, the flush size and the number of consumers cannot be negative")
	}
	return nil
}

func (s *stream) setDefaults() {
	options := *cmp.Or(s.Table, new(table.Options))
	options.Budget = cmp.Or(options.Budget, memory.Default())
	s.Table = &options
	s.log = cmp.Or(options.Logger, slog.New(slog.DiscardHandler)).With("topic", s.Topic)
	s.Checkpoint = cmp.Or(s.Checkpoint, "kafka:"+s.Topic)
	s.FlushInterval = cmp.Or(s.FlushInterval, 10*time.Second)
	s.FlushBytes = cmp.Or(s.FlushBytes, 256<<20)
}
