package kafka

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirlake/weir/internal/cpu"
)

const (
	// fetchBytes is what a consumer asks of one broker at once.
	fetchBytes = 1 << 20
	// consumerBytes is charged to the budget for a consumer's fetches and the rows made of them.
	consumerBytes = 8 << 20
	// maxBatchBytes refuses a batch of messages that inflates past it.
	maxBatchBytes = 128 << 20
	// describeTimeout bounds the wait for a cluster that does not answer.
	describeTimeout = 30 * time.Second
)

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

func (s *Source) newConsumerClient(from map[int32]kgo.Offset) (*kgo.Client, error) {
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

// consumerCount gives the consumers at most an eighth of the budget.
func (s *stream) consumerCount(partitions int) int {
	want := s.Consumers
	if want == 0 {
		want = runtime.GOMAXPROCS(0)
	}
	affordable := int(max(1, s.Table.Budget.Total()/8/consumerBytes))
	return cpu.ReaderCount(partitions, want, min(2*want, affordable))
}

// topic is what the cluster says of the topic. Its slices are by partition.
type topic struct {
	id            string
	first, stable []int64 // the oldest offset, and the one before which no transaction is open
	end           []int64
}

func (s *stream) metadata(ctx context.Context) (kadm.TopicDetail, error) {
	topics, err := s.admin.ListTopicsWithInternal(ctx, s.Topic)
	if err != nil {
		return kadm.TopicDetail{}, err
	}
	return topics[s.Topic], topics.Error()
}

func (s *stream) describe(ctx context.Context) (t topic, err error) {
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	detail, err := s.metadata(ctx)
	list := func(request func(context.Context, ...string) (kadm.ListedOffsets, error)) (offsets []int64) {
		var listed kadm.ListedOffsets
		if err == nil {
			listed, err = request(ctx, s.Topic)
		}
		for p := 0; err == nil && p < len(detail.Partitions); p++ {
			o, found := listed.Lookup(s.Topic, int32(p))
			if offsets, err = append(offsets, o.Offset), o.Err; !found {
				err = fmt.Errorf("no broker answered for partition %d", p)
			}
		}
		return offsets
	}
	t.first, t.stable, t.end = list(s.admin.ListStartOffsets), list(s.admin.ListCommittedOffsets), list(s.admin.ListEndOffsets)
	if err != nil {
		return t, fmt.Errorf("reading topic %s from %v: %w", s.Topic, s.Brokers, err)
	}
	if detail.ID != (kadm.TopicID{}) { // old brokers have no ids
		t.id = detail.ID.String()
	}
	return t, nil
}

// watch ends the session when the topic gains partitions or is replaced.
func (s *session) watch(ctx context.Context) error {
	ticker := time.NewTicker(min(max(s.FlushInterval, 250*time.Millisecond), 10*time.Second))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		switch detail, err := s.metadata(ctx); {
		case ctx.Err() != nil:
		case err != nil:
			// Consumers retry in silence, so this is the only sign of an outage.
			s.log.Warn("cannot read the topic; still trying", "error", err)
		case len(detail.Partitions) > len(s.topic.end), s.topic.id != "" && detail.ID.String() != s.topic.id:
			return errRestart
		}
	}
}
