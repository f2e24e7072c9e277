package kafka

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/parquet-go/jsonlite"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirlake/weir/table"
)

// changeReader rewrites Debezium's events as JSON rows.
type changeReader struct {
	layout      layout
	placeholder *placeholder
	keys        unwrapper
	values      unwrapper
	marks       marks
	deleted     map[int32][]byte // by partition, the key of the last event if that was a delete

	// The last event that was read.
	columns       *columns
	row, position []byte
	isFloor       bool
	isDelete      bool

	source, image object
	kept          []string
}

func newChangeReader(l layout, settings *Debezium) (_ *changeReader, err error) {
	undeclared := undeclaredColumns(l.fields)
	c := &changeReader{
		layout: l, deleted: map[int32][]byte{},
		keys: unwrapper{undeclared: undeclared}, values: unwrapper{field: "after", undeclared: undeclared},
	}
	c.placeholder, err = newPlaceholder(settings.Placeholder)
	return c, err
}

// read returns an event's row, or nil if it changes none. A truncate is ErrTruncated.
func (c *changeReader) read(r *kgo.Record) (_ []byte, err error) {
	c.row, c.position, c.columns, c.isFloor, c.isDelete = c.row[:0], c.position[:0], nil, false, false
	if r.Value == nil {
		return c.tombstone(r)
	}
	if c.columns, err = c.values.unwrap(r.Value); err != nil {
		return nil, err
	}
	event := c.values.members
	op := event.get("op")
	switch op {
	case `"c"`, `"u"`, `"r"`, `"d"`:
	case `"t"`:
		return nil, ErrTruncated
	case `"m"`: // a message in PostgreSQL's log
		return nil, nil
	default:
		if c.values.isNull { // how older converters wrap a null
			return c.tombstone(r)
		}
		return nil, fmt.Errorf("not a Debezium change event: its op is %.40s", op)
	}
	c.source.split(event.get("source"))
	if c.position, err = appendPosition(c.position, c.source); err != nil {
		return nil, err
	}
	c.isFloor, c.isDelete = op == `"r"` || len(c.position) == 0, op == `"d"`
	switch {
	case !c.isDelete:
		return c.upsert(r, event.get("after"))
	case event.get("before") == null:
		return c.deleteKey(r)
	}
	c.image.split(event.get("before"))
	return c.delete(c.image)
}

// accept notes that the last event is part of the stream.
func (c *changeReader) accept(r *kgo.Record) {
	c.marks.pass(c.position, c.isFloor)
	key := c.deleted[r.Partition][:0]
	if c.isDelete {
		key = append(key, r.Key...)
	}
	c.deleted[r.Partition] = key
}

// tombstone deletes too, since compaction may have removed the delete before it.
func (c *changeReader) tombstone(r *kgo.Record) ([]byte, error) {
	if len(r.Key) == 0 || bytes.Equal(r.Key, c.deleted[r.Partition]) {
		return nil, nil
	}
	c.isFloor = true
	return c.deleteKey(r)
}

func (c *changeReader) deleteKey(r *kgo.Record) (_ []byte, err error) {
	if c.columns, err = c.keys.unwrap(r.Key); err != nil {
		return nil, fmt.Errorf("the key of a delete: %w", err)
	}
	return c.delete(c.keys.members)
}

// keyFields names the fields of a message's key.
func (c *changeReader) keyFields(r *kgo.Record) (names []string, err error) {
	if _, err := c.keys.unwrap(r.Key); err != nil || len(c.keys.members) == 0 {
		return nil, errors.New("the message has no key to take the new table's from: name the key")
	}
	for _, m := range c.keys.members {
		names = append(names, strings.Clone(m.name))
	}
	return names, nil
}

// delete takes only the key from an image, whose other columns may be made up.
func (c *changeReader) delete(image object) ([]byte, error) {
	c.begin()
	for _, m := range image {
		if !c.layout.isKey(m.name) {
			continue
		}
		if err := c.appendColumn(m); err != nil {
			return nil, err
		}
	}
	c.row = append(appendName(c.row, deleteFlag), "true}"...)
	return c.row, nil
}

func (c *changeReader) upsert(r *kgo.Record, after string) ([]byte, error) {
	if after[0] != '{' {
		return nil, errors.New("the event's after is not an object")
	}
	c.begin()
	c.image.split(after)
	c.kept = c.kept[:0]
	for _, m := range c.image {
		if start := len(c.row); !c.placeholder.is(m.value) {
			if err := c.appendColumn(m); err != nil {
				return nil, err
			}
			if !c.placeholder.isDecoded(c.row[start:], m) {
				continue
			}
			c.row = c.row[:start]
		}
		c.kept = append(c.kept, m.name)
	}
	if len(c.kept) > 0 && slices.ContainsFunc(r.Headers, func(h kgo.RecordHeader) bool { return h.Key == "__debezium.oldkey" }) {
		return nil, fmt.Errorf("the row's key changed, and the event lacks the value of %q: set REPLICA IDENTITY FULL on the source table", c.kept[0])
	}
	c.appendKept()
	c.row = append(c.row, '}')
	return c.row, nil
}

func (c *changeReader) begin() {
	c.position = c.marks.place(c.position)
	if c.row = append(c.row, '{'); c.layout.ordersByLog() {
		c.row = append(append(append(appendName(c.row, PositionColumn), '"'), c.position...), '"')
	}
}

func (c *changeReader) appendColumn(m member) error {
	row, err := c.columns.rewriters[m.name].nullable(appendName(c.row, m.name), m.value)
	if err != nil {
		return fmt.Errorf("column %q: %w", m.name, err)
	}
	c.row = row
	return nil
}

func (c *changeReader) appendKept() {
	if len(c.kept) == 0 {
		return
	}
	c.row = append(appendName(c.row, table.KeepColumn), '[')
	for _, name := range c.kept {
		c.row = jsonlite.AppendQuote(separate(c.row), name)
	}
	c.row = append(c.row, ']')
}
