package kafka

import (
	"encoding/json"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirlake/weir/source/kafka/internal/debezium"
)

// address names a message of the topic.
type address struct {
	partition int32
	offset    int64
}

// offsets is the stream's position, which the table's checkpoint holds as JSON.
type offsets struct {
	TopicID    string   `json:"topic_id,omitempty"`
	Partitions []cursor `json:"partitions"`
}

// cursor is the position in one partition.
type cursor struct {
	Next int64 `json:"next"`
	// Epoch is the leader epoch of the last message, or -1. It shows a log that
	// was cut back and has grown past Next again.
	Epoch int32 `json:"epoch"`
	debezium.State
}

func (c cursor) start() kgo.Offset { return kgo.NewOffset().At(c.Next).WithEpoch(c.Epoch) }

func (o offsets) encode() (string, error) {
	text, err := json.Marshal(o)
	return string(text), err
}

func (o offsets) next() []int64 {
	next := make([]int64, len(o.Partitions))
	for p, c := range o.Partitions {
		next[p] = c.Next
	}
	return next
}

func decodeOffsets(checkpoint string) (o offsets, ok bool) {
	err := json.Unmarshal([]byte(checkpoint), &o)
	return o, err == nil && len(o.Partitions) > 0
}

// resume returns where to read the topic from, given the table's checkpoint.
func (s *stream) resume(checkpoint string, t topic) (offsets, error) {
	o, ok := decodeOffsets(checkpoint)
	if checkpoint == "" {
		for _, first := range t.first {
			o.Partitions = append(o.Partitions, cursor{Next: first, Epoch: -1})
		}
	} else if !ok {
		return o, fmt.Errorf("the table's checkpoint %q does not hold Kafka offsets: choose another name",
			s.options.Checkpoint)
	}
	hasOtherID := o.TopicID != "" && t.id != "" && o.TopicID != t.id
	if hasOtherID || len(o.Partitions) > len(t.first) {
		return o, s.lost("they are of another topic with this name")
	}
	for len(o.Partitions) < len(t.first) {
		o.Partitions = append(o.Partitions, cursor{Epoch: -1})
	}
	for p, c := range o.Partitions {
		if c.Next < t.first[p] || c.Next > t.end[p] {
			return o, s.lost(fmt.Sprintf("partition %d must resume at %d, but runs from %d to %d",
				p, c.Next, t.first[p], t.end[p]))
		}
	}
	o.TopicID = t.id
	return o, nil
}

func (s *stream) lost(why string) error {
	return fmt.Errorf("topic %s: %w: %s; to go on without the missing messages, from the oldest one left, "+
		"use another checkpoint name than %q", s.source.Topic, ErrOffsetsLost, why, s.options.Checkpoint)
}
