package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirlake/weir/memory"
)

// pollRecords bounds the messages that become one Arrow batch.
const pollRecords = 8192

// consume reads some partitions into the pending batch, until ctx ends or it fails.
func (s *session) consume(ctx context.Context, share map[int32]cursor) error {
	s.Table.Budget.Hold(memory.Input, consumerBytes)
	defer s.Table.Budget.Drop(memory.Input, consumerBytes)
	finished := func(p int32, c cursor) bool { return s.StopAtEnd && (int(p) >= len(s.ends) || c.Next >= s.ends[p]) }
	maps.DeleteFunc(share, finished)
	from := map[int32]kgo.Offset{}
	for p, c := range share {
		from[p] = c.start()
	}
	client, err := s.newConsumerClient(from)
	if err != nil {
		return err
	}
	defer client.Close()
	decoder, err := s.newDecoder(s.layout)
	if err != nil {
		return err
	}
	decoder.creating = s.table == nil
	for len(share) > 0 {
		fetches := client.PollRecords(ctx, pollRecords)
		if ctx.Err() != nil {
			return nil
		}
		if failed := fetches.Errors(); len(failed) > 0 {
			return s.fetchError(failed[0])
		}
		fetches.EachPartition(func(p kgo.FetchTopicPartition) {
			at, wanted := share[p.Partition]
			if err != nil || !wanted || len(p.Records) == 0 {
				return
			}
			if share[p.Partition], err = s.ingest(ctx, decoder, at, p.Records); finished(p.Partition, share[p.Partition]) {
				delete(share, p.Partition)
				client.PauseFetchPartitions(map[string][]int32{s.Topic: {p.Partition}})
			}
		})
		if err != nil {
			return err
		}
	}
	return errAtEnd
}

// ingest adds a partition's records to the pending batch, up to one that stops the session.
func (s *session) ingest(ctx context.Context, d *decoder, at cursor, records []*kgo.Record) (cursor, error) {
	c, stopped := d.decode(ctx, at, records)
	if c.rows != nil {
		defer c.rows.Release()
	}
	if err := s.add(ctx, c); err != nil {
		return at, err
	}
	return c.cursor, stopped
}

func (s *session) fetchError(failed kgo.FetchError) error {
	var cutBack *kgo.ErrDataLoss
	switch {
	case errors.Is(failed.Err, kerr.OffsetOutOfRange), errors.As(failed.Err, &cutBack):
		return s.lost(fmt.Sprintf("partition %d: %v", failed.Partition, failed.Err))
	case errors.Is(failed.Err, kerr.UnknownTopicID):
		return errRestart // which finds out what became of the topic
	}
	return fmt.Errorf("reading topic %s, partition %d: %w", s.Topic, failed.Partition, failed.Err)
}
