package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirlake/weir/internal/textual"
)

// decoder turns one consumer's messages into rows of a layout.
type decoder struct {
	*session
	layout  layout
	parser  *rowParser
	changes *changeReader // nil for plain rows
	covered *columns      // the last of Debezium's schemas that the layout holds

	creating bool // there is no table, and the first good message makes one
	sampled  bool // these records were all asked for its columns
}

func (s *session) newDecoder(l layout) (d *decoder, err error) {
	d = &decoder{session: s, layout: l}
	if s.Debezium != nil {
		if d.changes, err = newChangeReader(l, s.Debezium); err != nil {
			return nil, err
		}
	}
	d.parser, err = newRowParser(l)
	return d, err
}

// decode reads a partition's records, up to one that ends the session.
func (d *decoder) decode(ctx context.Context, from cursor, records []*kgo.Record) (c chunk, stopped error) {
	c, d.sampled = chunk{partition: records[0].Partition, cursor: from}, false
	if d.changes != nil {
		d.changes.marks.load(from.logMarks)
	}
	for i, r := range records {
		if !r.Attrs.IsControl() {
			if stopped = d.message(ctx, &c, records[i:]); stopped != nil {
				break
			}
			c.messages++
		}
		c.cursor.Next, c.cursor.Epoch = r.Offset+1, r.LeaderEpoch
	}
	if d.changes != nil {
		c.cursor.logMarks = d.changes.marks.save()
	}
	if len(c.origins) > 0 {
		var err error
		if c.rows, err = d.parser.take(); err != nil {
			return chunk{partition: c.partition, cursor: from}, err
		}
	}
	return c, stopped
}

// message adds the first record to the chunk. The others help to type new columns.
func (d *decoder) message(ctx context.Context, c *chunk, records []*kgo.Record) error {
	r := records[0]
	at := address{r.Partition, r.Offset}
	added, err := false, d.refused[at]
	if err == nil {
		added, err = d.append(r)
	}
	switch {
	case err == nil:
		if added {
			c.origins.add(at)
		}
		return nil
	case errors.Is(err, ErrTruncated):
		return d.truncated(c.cursor, r)
	case errors.Is(err, textual.ErrUnknownColumn):
		var wider layout
		if wider, err = d.widen(ctx, records); err == nil {
			return &widening{wider}
		}
	}
	if d.dead == nil {
		return &MessageError{r.Topic, r.Partition, r.Offset, err}
	}
	if err := d.dead.add(r, err); err != nil {
		return err
	}
	c.deadLetters++
	return nil
}

// row returns a message as a JSON row, or nil if it has none. The next call overwrites it.
func (d *decoder) row(r *kgo.Record) ([]byte, error) {
	switch {
	case d.changes != nil:
		return d.changes.read(r)
	case len(r.Value) == 0:
		return nil, fmt.Errorf("the message has no value: to delete, send the key with %q: true", deleteFlag)
	}
	return r.Value, nil
}

func (d *decoder) append(r *kgo.Record) (added bool, err error) {
	row, err := d.row(r)
	if err != nil || row == nil {
		return false, err
	}
	if d.creating {
		return false, errNewColumns
	}
	if d.changes != nil && d.changes.columns != d.covered {
		if _, grew := d.layout.with(d.changes.columns.fields); grew {
			return false, errNewColumns
		}
		d.covered = d.changes.columns
	}
	if err := d.parser.append(row); err != nil {
		return false, err
	}
	if d.changes != nil {
		d.changes.accept(r)
	}
	return true, nil
}

func (d *decoder) truncated(at cursor, r *kgo.Record) error {
	err := fmt.Errorf("%w, and the table still has its rows", ErrTruncated)
	switch mode := d.Debezium.OnTruncate; {
	case mode == TruncateSkip:
		d.log.Warn("skipping a truncate", "partition", r.Partition, "offset", r.Offset)
		return nil
	case mode != TruncateApply:
	case len(d.topic.end) > 1:
		err = fmt.Errorf("%w: in a topic of several partitions, nothing tells which rows came before", err)
	case d.creating:
		return nil
	default:
		return &truncation{cursor{r.Offset + 1, r.LeaderEpoch, d.changes.marks.save()}}
	}
	return &MessageError{r.Topic, r.Partition, r.Offset, err}
}
