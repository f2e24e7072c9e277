package kafka

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirlake/weir/source/kafka/internal/connect"
)

const (
	// fetchBytes is what a consumer asks of one broker at once.
	fetchBytes = 1 << 20
	// consumerBytes is charged to the budget for a consumer's fetches and the rows made of them.
	consumerBytes = 8 << 20
	// maxBatchBytes refuses a batch of messages that inflates past it.
	maxBatchBytes = 128 << 20
	// brokerTimeout bounds the wait for a cluster that does not answer.
	brokerTimeout = 30 * time.Second
)

// errBrokersGone marks the failure of brokers that have answered before.
var errBrokersGone = errors.New("the brokers are unavailable")

func (s *Source) clientOptions() []kgo.Opt {
	options := []kgo.Opt{
		kgo.SeedBrokers(s.Brokers...), kgo.ClientID("weir"), kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(250 * time.Millisecond), // also how long an answer is cached
	}
	if s.TLS != nil {
		options = append(options, kgo.DialTLSConfig(s.TLS))
	}
	if s.SASL != nil {
		options = append(options, kgo.SASL(s.SASL))
	}
	return options
}

func (s *Source) newConsumer(from map[int32]kgo.Offset) (*kgo.Client, error) {
	return kgo.NewClient(append(s.clientOptions(),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{s.Topic: from}),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), // a transaction's marker takes an offset, which must be passed
		kgo.FetchMaxBytes(fetchBytes),
		kgo.FetchMaxWait(500*time.Millisecond),
		kgo.MaxDecompressBatchBytes(maxBatchBytes),
	)...)
}

// open returns nil for a nil r.
func (r *Registry) open() (*connect.Registry, error) {
	if r == nil {
		return nil, nil
	}
	options := []sr.ClientOpt{sr.URLs(strings.TrimSuffix(r.URL, "/")), sr.UserAgent("weir")}
	if r.User != "" || r.Password != "" {
		options = append(options, sr.BasicAuth(r.User, r.Password))
	}
	if r.TLS != nil {
		options = append(options, sr.DialTLSConfig(r.TLS))
	}
	client, err := sr.NewClient(options...)
	if err != nil {
		return nil, err
	}
	return connect.NewRegistry(client), nil
}

// topic is what the cluster says of the topic. Its slices are by partition.
type topic struct {
	id     string
	first  []int64 // the oldest offset
	stable []int64 // the offset before which no transaction is open
	end    []int64
}

func (s *stream) metadata(ctx context.Context) (kadm.TopicDetail, error) {
	topics, err := s.admin.ListTopicsWithInternal(ctx, s.source.Topic)
	if err != nil {
		return kadm.TopicDetail{}, err
	}
	return topics[s.source.Topic], topics.Error()
}

// describe asks the cluster about the topic. At the start a failure is likely a
// wrong setting, and ends the stream. Later it is likely an outage.
func (s *stream) describe(ctx context.Context) (topic, error) {
	ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	t, err := s.listOffsets(ctx)
	if err == nil {
		s.health.recover(brokerService)
		return t, nil
	}
	if s.ends != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return t, fmt.Errorf("%w: %w", errBrokersGone, err)
	}
	return t, fmt.Errorf("reading topic %s from %v: %w", s.source.Topic, s.source.Brokers, err)
}

func (s *stream) listOffsets(ctx context.Context) (t topic, err error) {
	detail, err := s.metadata(ctx)
	if err != nil {
		return t, err
	}
	if detail.ID != (kadm.TopicID{}) { // old brokers have no ids
		t.id = detail.ID.String()
	}
	partitions := len(detail.Partitions)
	t.first, err = listByPartition(ctx, s.admin.ListStartOffsets, s.source.Topic, partitions)
	if err != nil {
		return t, err
	}
	t.stable, err = listByPartition(ctx, s.admin.ListCommittedOffsets, s.source.Topic, partitions)
	if err != nil {
		return t, err
	}
	t.end, err = listByPartition(ctx, s.admin.ListEndOffsets, s.source.Topic, partitions)
	return t, err
}

type offsetRequest func(ctx context.Context, topics ...string) (kadm.ListedOffsets, error)

func listByPartition(ctx context.Context, request offsetRequest, topic string, partitions int) ([]int64, error) {
	listed, err := request(ctx, topic)
	if err != nil {
		return nil, err
	}
	offsets := make([]int64, partitions)
	for partition := range offsets {
		answer, found := listed.Lookup(topic, int32(partition))
		if !found {
			return nil, fmt.Errorf("no broker answered for partition %d", partition)
		}
		if answer.Err != nil {
			return nil, answer.Err
		}
		offsets[partition] = answer.Offset
	}
	return offsets, nil
}

// hasChanged reports whether the topic has gained partitions or was replaced.
func (s *stream) hasChanged(ctx context.Context, was topic) bool {
	detail, err := s.metadata(ctx)
	if ctx.Err() != nil {
		return false
	}
	if err != nil {
		// Consumers retry in silence, so this is the only sign of an outage.
		s.health.fail(brokerService, err)
		return false
	}
	s.health.recover(brokerService)
	return len(detail.Partitions) > len(was.end) || was.id != "" && detail.ID.String() != was.id
}
