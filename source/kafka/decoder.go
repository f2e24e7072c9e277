package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirlake/weir/internal/names"
	"github.com/weirlake/weir/internal/textual"
	"github.com/weirlake/weir/source/kafka/internal/connect"
	"github.com/weirlake/weir/source/kafka/internal/debezium"
)

// errNewColumns means that a message needs a wider layout, or a table.
var errNewColumns = fmt.Errorf("the message has a new column: %w", textual.ErrUnknownColumn)

// decoder turns one consumer's messages into rows of a layout.
type decoder struct {
	session *session
	layout  layout
	reader  messageReader
	rows    *textual.Rows

	// covered are the latest schemas that the layout was found to hold.
	covered [4]*connect.Columns
	// sampled means that all records of this poll were asked for a new table's columns.
	sampled bool
}

func (s *session) newDecoder(l layout) (*decoder, error) {
	reader, err := s.newMessageReader(l)
	if err != nil {
		return nil, err
	}
	rows, err := s.stream.newRows(l)
	return &decoder{session: s, layout: l, reader: reader, rows: rows}, err
}

// newRows returns a builder of the batches that the table gets.
func (s *stream) newRows(l layout) (*textual.Rows, error) {
	hasSchemas := s.options.Debezium != nil || s.registry != nil
	controls := controlColumns
	if !hasSchemas {
		controls = controls[:1] // only a schema can leave a value out
	}
	input := arrow.NewSchema(slices.Concat(l.fields, controls), &l.metadata)
	index, key := names.Columns(input), l.keyColumns()
	required := l.paths(l.config.OrderBy)
	if len(l.config.Key) == 1 { // a part of a composite key may be null
		required = append(required, l.paths(l.config.Key)...)
	}
	var given []string
	if s.options.Schema != nil {
		given = l.paths(names.Of(s.options.Schema.Fields()))
	}
	return textual.NewRows(arrowmemory.DefaultAllocator, input, textual.RowOptions{
		Required: required,
		Style: func(column string) textual.Style {
			// Java may write a float with more digits than it holds. Text that a
			// schema declares must still not lose its zeros to a column of numbers.
			field, _ := index.Find(column)
			isExact := arrow.IsInteger(field.Type.ID()) || arrow.IsDecimal(field.Type.ID())
			declared := hasSchemas && !isExact || slices.Contains(given, column)
			return textual.Style{Key: slices.Contains(key, column), Declared: declared}
		},
		Column: func(member string) string {
			if column, ok := index.Find(member); ok {
				return column.Name
			}
			return member
		},
	})
}

// decode reads records, up to one that ends the session. Those of a partition come together.
func (d *decoder) decode(ctx context.Context, from map[int32]cursor, records []*kgo.Record) (*chunk, error) {
	c := &chunk{cursors: map[int32]cursor{}}
	d.sampled = false
	var stopped error
	for len(records) > 0 && stopped == nil {
		partition := records[0].Partition
		at, seen := c.cursors[partition]
		if !seen {
			at = from[partition]
		}
		for len(records) > 0 && records[0].Partition == partition && stopped == nil {
			stopped = d.next(ctx, c, &at, records)
			records = records[1:]
		}
		c.cursors[partition] = at
	}
	if len(c.origins) > 0 {
		c.rows = d.rows.Batch()
	}
	return c, stopped
}

// next adds the first record to the chunk, and moves the cursor past it. The other
// records help to type new columns.
func (d *decoder) next(ctx context.Context, c *chunk, at *cursor, records []*kgo.Record) error {
	record := records[0]
	if !record.Attrs.IsControl() {
		if err := d.message(ctx, c, at, records); err != nil {
			return err
		}
		c.tally.messages++
	}
	at.Next, at.Epoch = record.Offset+1, record.LeaderEpoch
	return nil
}

func (d *decoder) message(ctx context.Context, c *chunk, at *cursor, records []*kgo.Record) error {
	record := records[0]
	origin := address{record.Partition, record.Offset}
	if cause := d.session.refused[origin]; cause != nil {
		return d.setAside(c, record, cause)
	}
	change, err := d.reader.Read(ctx, record, at.State)
	switch {
	case errors.Is(err, ErrTruncated):
		return d.truncated(*at, record)
	case err != nil:
		at.State = change.State
		return d.setAside(c, record, err)
	case change.Row == nil:
		return nil
	case d.session.stored == nil:
		err = errNewColumns
	default:
		err = d.append(change)
	}
	if errors.Is(err, textual.ErrUnknownColumn) {
		err = d.widen(ctx, change.Columns, sample{records, at.State})
	}
	if err != nil {
		return d.setAside(c, record, err)
	}
	at.State = change.State
	c.origins = c.origins.plus(origin)
	return nil
}

func (d *decoder) append(change debezium.Change) error {
	if change.Columns != nil && !slices.Contains(d.covered[:], change.Columns) {
		if _, grew := d.layout.with(change.Columns.Fields); grew {
			return errNewColumns
		}
		copy(d.covered[1:], d.covered[:])
		d.covered[0] = change.Columns
	}
	return d.rows.AppendJSON(textual.View(change.Row))
}

// setAside sends a bad message to the dead letters. It returns an error if there
// are none, or if the cause is not the message's fault.
func (d *decoder) setAside(c *chunk, record *kgo.Record, cause error) error {
	if _, ok := errors.AsType[*widening](cause); ok {
		return cause
	}
	if other, ok := errors.AsType[*notTheMessage](cause); ok {
		return other.error
	}
	if connect.IsRegistryFailure(cause) {
		return cause
	}
	bad := &MessageError{record.Topic, record.Partition, record.Offset, cause}
	dead := d.session.stream.dead
	if dead == nil || errors.Is(cause, ErrUnsafeEvents) {
		return bad
	}
	if err := dead.add(record, cause); err != nil {
		return err
	}
	c.tally.deadLetters++
	c.lastBad = bad
	return nil
}

func (d *decoder) truncated(at cursor, record *kgo.Record) error {
	stream := d.session.stream
	err := fmt.Errorf("%w, and the table still has its rows", ErrTruncated)
	switch mode := stream.options.Debezium.OnTruncate; {
	case mode == TruncateSkip:
		stream.log.Warn("skipping a truncate", "partition", record.Partition, "offset", record.Offset)
		return nil
	case mode != TruncateApply:
	case len(d.session.topic.end) > 1:
		err = fmt.Errorf("%w: in a topic of several partitions, nothing tells which rows came before", err)
	case d.session.stored == nil:
		return nil
	default:
		return &truncation{cursor{record.Offset + 1, record.LeaderEpoch, at.State}}
	}
	return &MessageError{record.Topic, record.Partition, record.Offset, err}
}
