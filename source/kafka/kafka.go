// Package kafka streams a topic of rows, or of Debezium's change events, into a
// table exactly once. Messages are JSON, or Avro with a schema registry.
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
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/source/kafka/internal/debezium"
	"github.com/weirlake/weir/table"
)

// PositionColumn orders the rows of a table that Debezium feeds. It holds a
// change's place in the database's log, as text that sorts.
const PositionColumn = debezium.PositionColumn

// Errors to test for with errors.Is. They end a stream, even one with dead letters.
var (
	// ErrOffsetsLost means that the topic no longer has the messages that follow
	// the table's offsets.
	ErrOffsetsLost = errors.New("the topic has lost the table's offsets")
	// ErrTruncated means that Debezium reported a truncate, which was not applied.
	ErrTruncated = debezium.ErrTruncate
	// ErrAllBad means that a stream with dead letters finds no good messages.
	ErrAllBad = errors.New("the messages are all bad")
	// ErrUnsafeEvents means that Debezium's events may differ from the database, or
	// do not suit the table's key. The message names the setting to change.
	ErrUnsafeEvents = debezium.ErrUnsafe
	// ErrMaybeDefault is the ErrUnsafeEvents that Debezium.TrustDefaults overrides.
	ErrMaybeDefault = debezium.ErrMaybeDefault
	// ErrMaybeUnchanged is the ErrUnsafeEvents that Debezium.TrustNullArrays overrides.
	ErrMaybeUnchanged = debezium.ErrMaybeUnchanged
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

// Unwrap returns what is wrong with the message.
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
	// Registry, if set, has the schemas of the messages that are Avro.
	Registry *Registry
}

// Registry is a server with the API of Confluent's schema registry.
type Registry struct {
	URL string
	// User and Password, if set, are sent by basic authentication.
	User, Password string
	// TLS, if set, replaces the defaults for an https URL.
	TLS *tls.Config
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
	// TrustDefaults says that a value equal to its column's default is no null that
	// the converter replaced. A snapshot's events do not always show that.
	TrustDefaults bool
	// TrustNullArrays says that a null array or PostGIS shape in one of PostgreSQL's
	// updates is null, and not a large value that the log left out.
	TrustNullArrays bool
}

// Options tune a stream. A nil pointer and zero fields mean the defaults.
type Options struct {
	// Debezium, if set, says that messages are change events and not plain rows.
	Debezium *Debezium
	// Config is for a new table, and must agree with an existing one. For Debezium,
	// Key defaults to the fields of the message key, and OrderBy to PositionColumn.
	Config table.Config
	// Table says how to work on the table. The stream shares its Budget, TempDir,
	// Logger and MeterProvider.
	Table *table.Options
	// Schema gives the types of columns that the table does not have yet.
	Schema *arrow.Schema

	// Checkpoint names the offsets in the table. The default is "kafka:TOPIC".
	Checkpoint string
	// A commit starts every FlushInterval (10 s), or once FlushBytes (256 MiB) of
	// rows wait. Rows wait on disk when they exceed their share of the budget.
	FlushInterval time.Duration
	FlushBytes    int64
	// Consumers is how many are wanted; the default is one for each core. The
	// number is fitted to the partitions and the budget.
	Consumers int
	// StopAtEnd ends the stream once it has what the topic held at its start.
	StopAtEnd bool
	// DeadLetters names a file that bad messages are appended to, as JSON Lines.
	// Without it a bad message ends the stream with a *MessageError.
	DeadLetters string
	// OnCommit is called after each commit, and delays the next one.
	OnCommit func(Commit)
	// OnOutage is called with the cause while the stream waits for the store, the
	// brokers or the registry, and with nil once all are back. It must return quickly.
	OnOutage func(error)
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
// It waits out any outage of the store. When ctx ends, it finishes the commit in
// flight, commits what else it has read, and returns nil. A bad message also lets
// those before it be committed.
func Stream(ctx context.Context, url string, source Source, opts *Options) error {
	options := withDefaults(opts, source.Topic)
	if err := errors.Join(source.check(), options.check()); err != nil {
		return err
	}
	s := &stream{url: url, source: source, options: options}
	err := s.open()
	if err == nil {
		err = s.run(ctx)
	}
	return errors.Join(err, s.close())
}

// check leaves addresses out of its errors, since they may hold a password.
func (s *Source) check() error {
	if len(s.Brokers) == 0 || s.Topic == "" {
		return errors.New("a stream needs a broker and a topic")
	}
	if slices.ContainsFunc(s.Brokers, func(b string) bool { return strings.ContainsAny(b, "@/") }) {
		return errors.New("a broker's address is HOST:PORT, without a scheme or credentials")
	}
	if s.Registry == nil {
		return nil
	}
	address, err := url.Parse(s.Registry.URL)
	if err != nil || !slices.Contains([]string{"http", "https"}, address.Scheme) || address.Host == "" ||
		strings.ContainsAny(s.Registry.URL, "@?") {
		return errors.New("a schema registry's URL begins with http:// or https://, and has no credentials or query")
	}
	return nil
}

func (o *Options) check() error {
	if o.FlushInterval < 0 || o.FlushBytes < 0 || o.Consumers < 0 {
		return errors.New("the flush interval, the flush size and the number of consumers cannot be negative")
	}
	return nil
}

func withDefaults(given *Options, topic string) Options {
	o := *cmp.Or(given, new(Options))
	tableOptions := *cmp.Or(o.Table, new(table.Options))
	tableOptions.Budget = cmp.Or(tableOptions.Budget, memory.Default())
	o.Table = &tableOptions
	o.Checkpoint = cmp.Or(o.Checkpoint, "kafka:"+topic)
	o.FlushInterval = cmp.Or(o.FlushInterval, 10*time.Second)
	o.FlushBytes = cmp.Or(o.FlushBytes, 256<<20)
	return o
}
