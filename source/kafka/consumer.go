package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/memory"
)

// pollRecords bounds the messages that become one Arrow batch.
const pollRecords = 8192

// consume reads some partitions into the writer, until ctx ends or it fails.
func (s *session) consume(ctx context.Context, share map[int32]cursor) error {
	stream := s.stream
	budget := stream.options.Table.Budget
	budget.Hold(memory.Input, consumerBytes)
	defer budget.Drop(memory.Input, consumerBytes)

	s.dropFinished(share)
	from := map[int32]kgo.Offset{}
	for partition, at := range share {
		from[partition] = at.start()
	}
	client, err := stream.source.newConsumer(from)
	if err != nil {
		return err
	}
	defer client.Close()
	decoder, err := s.newDecoder(s.layout)
	if err != nil {
		return err
	}
	for len(share) > 0 {
		fetches := client.PollRecords(ctx, pollRecords)
		if ctx.Err() != nil {
			return nil
		}
		if failed := fetches.Errors(); len(failed) > 0 {
			return stream.fetchError(failed[0])
		}
		records := slices.DeleteFunc(fetches.Records(), func(r *kgo.Record) bool {
			_, wanted := share[r.Partition]
			return !wanted
		})
		if err := s.ingest(ctx, decoder, share, records); err != nil {
			return err
		}
		if finished := s.dropFinished(share); len(finished) > 0 {
			client.PauseFetchPartitions(map[string][]int32{stream.source.Topic: finished})
		}
	}
	return errAtEnd
}

// ingest writes records, up to one that stops the session, and moves the share's cursors past them.
func (s *session) ingest(ctx context.Context, d *decoder, share map[int32]cursor, records []*kgo.Record) error {
	c, stopped := d.decode(ctx, share, records)
	if c.rows != nil {
		defer c.rows.Release()
	}
	if err := s.add(c); err != nil {
		return err
	}
	maps.Copy(share, c.cursors)
	return stopped
}

// dropFinished takes the partitions that need no more reading out of a share, and returns them.
func (s *session) dropFinished(share map[int32]cursor) (finished []int32) {
	if !s.stream.options.StopAtEnd {
		return nil
	}
	for partition, at := range share {
		if s.stream.isAtEnd(partition, at) {
			delete(share, partition)
			finished = append(finished, partition)
		}
	}
	return finished
}

// isAtEnd reports whether a cursor is past all that its partition held when the stream started.
func (s *stream) isAtEnd(partition int32, at cursor) bool {
	return int(partition) >= len(s.ends) || at.Next >= s.ends[partition]
}

func (s *stream) allAtEnd(o offsets) bool {
	for partition, at := range o.Partitions {
		if !s.isAtEnd(int32(partition), at) {
			return false
		}
	}
	return true
}

func (s *stream) fetchError(failed kgo.FetchError) error {
	_, cutBack := errors.AsType[*kgo.ErrDataLoss](failed.Err)
	switch {
	case cutBack, errors.Is(failed.Err, kerr.OffsetOutOfRange):
		return s.lost(fmt.Sprintf("partition %d: %v", failed.Partition, failed.Err))
	case errors.Is(failed.Err, kerr.UnknownTopicID):
		return errRestart // which finds out what became of the topic
	}
	return fmt.Errorf("reading topic %s, partition %d: %w", s.source.Topic, failed.Partition, failed.Err)
}

// consumerCount gives the consumers at most an eighth of the budget.
func (s *stream) consumerCount(partitions int) int {
	want := cmp.Or(s.options.Consumers, runtime.GOMAXPROCS(0))
	affordable := int(max(1, s.options.Table.Budget.Total()/8/consumerBytes))
	return cpu.ReaderCount(partitions, want, min(2*want, affordable))
}
