package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirlake/weir/internal/names"
	"github.com/weirlake/weir/source/kafka/internal/connect"
	"github.com/weirlake/weir/source/kafka/internal/debezium"
)

// messageReader turns messages into JSON rows.
type messageReader interface {
	// Read is as in package debezium. A JSON row declares no columns.
	Read(ctx context.Context, record *kgo.Record, state debezium.State) (debezium.Change, error)
}

func (s *session) newMessageReader(l layout) (messageReader, error) {
	// The table wants the columns to keep by their stored names, which it has yet to give to new ones.
	raw := names.Of(l.fields)
	stored := map[string]string{}
	for i, name := range names.Columns(s.stored).Assign(raw) {
		stored[raw[i]] = name
	}
	events := s.stream.options.Debezium
	if events == nil {
		return &rowReader{layout: l, storedNames: stored, avro: connect.Decoder{Registry: s.stream.registry}}, nil
	}
	return debezium.NewReader(debezium.Settings{
		Columns:         l.index(),
		StoredNames:     stored,
		Key:             l.keyColumns(),
		Ordered:         l.ordersByLog(),
		Partitions:      len(s.topic.end),
		Registry:        s.stream.registry,
		Placeholder:     events.Placeholder,
		TrustDefaults:   events.TrustDefaults,
		TrustNullArrays: events.TrustNullArrays,
	})
}

var errNoValue = fmt.Errorf("the message has no value: to delete, send the key with %q: true", debezium.DeleteColumn)

// rowReader reads messages that are plain rows.
type rowReader struct {
	layout      layout
	storedNames map[string]string
	avro        connect.Decoder
	row         []byte
	// lacking names the layout's columns that each Avro schema does not have.
	lacking map[*connect.Columns][]string
}

func (r *rowReader) Read(ctx context.Context, record *kgo.Record, _ debezium.State) (debezium.Change, error) {
	switch {
	case len(record.Value) == 0:
		return debezium.Change{}, errNoValue
	case !connect.IsAvro(record.Value):
		return debezium.Change{Row: record.Value}, nil
	}
	message, err := r.avro.Decode(ctx, record.Value)
	if err != nil {
		return debezium.Change{}, err
	}
	if message.Payload == nil {
		return debezium.Change{}, errors.New("the message is null")
	}
	r.row = append(r.row[:0], '{')
	for name, value := range message.Payload.Object {
		r.row, err = message.Columns.Column(name).AppendMember(r.row, name, value)
		if err != nil {
			return debezium.Change{}, err
		}
	}
	// A producer that is one schema behind must not erase the new column.
	r.row = append(debezium.AppendKept(r.row, r.lackedBy(message.Columns)), '}')
	return debezium.Change{Row: r.row, Columns: message.Columns}, nil
}

func (r *rowReader) lackedBy(declared *connect.Columns) []string {
	lacking, known := r.lacking[declared]
	if known {
		return lacking
	}
	present := r.layout.index().Match(names.Of(declared.Fields))
	for position, f := range r.layout.fields {
		if !slices.Contains(present, position) {
			lacking = append(lacking, r.storedNames[f.Name])
		}
	}
	if r.lacking == nil {
		r.lacking = map[*connect.Columns][]string{}
	}
	r.lacking[declared] = lacking
	return lacking
}
