package kafka

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// rereader fetches messages again. The table refuses a row only at its commit,
// when the message that its dead letter needs is long gone from memory.
type rereader struct {
	source *Source
	// fetched are neighbours in one partition. Bad messages often come in runs.
	fetched []*kgo.Record
}

// record returns a message. If the topic has dropped it since, it has no key and no value.
func (r *rereader) record(ctx context.Context, at address) (*kgo.Record, error) {
	if !r.covers(at) {
		if err := r.fetch(ctx, at); err != nil {
			return nil, fmt.Errorf("%w: reading a refused message again: %w", errBrokersGone, err)
		}
	}
	byOffset := func(record *kgo.Record, offset int64) int { return cmp.Compare(record.Offset, offset) }
	if i, found := slices.BinarySearchFunc(r.fetched, at.offset, byOffset); found {
		return r.fetched[i], nil
	}
	return &kgo.Record{Topic: r.source.Topic, Partition: at.partition, Offset: at.offset}, nil
}

func (r *rereader) covers(at address) bool {
	if len(r.fetched) == 0 {
		return false
	}
	first, last := r.fetched[0], r.fetched[len(r.fetched)-1]
	return first.Partition == at.partition && first.Offset <= at.offset && at.offset <= last.Offset
}

func (r *rereader) fetch(ctx context.Context, at address) error {
	client, err := r.source.newConsumer(map[int32]kgo.Offset{at.partition: kgo.NewOffset().At(at.offset)})
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	fetches := client.PollRecords(ctx, pollRecords)
	r.fetched = fetches.Records()
	return fetches.Err()
}
