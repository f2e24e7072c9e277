package debezium

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirlake/weir/source/kafka/internal/connect"
)

// KeyFields names the fields of a message's key, for a new table.
func (r *Reader) KeyFields(ctx context.Context, record *kgo.Record) ([]string, error) {
	key, err := r.keys.Decode(ctx, record.Key)
	if connect.IsRegistryFailure(err) {
		return nil, err
	}
	if key.Payload == nil || key.Payload.Len() == 0 {
		return nil, errors.New("the message has no key to take the new table's from: name the key")
	}
	var fields []string
	for name := range key.Payload.Object {
		fields = append(fields, strings.Clone(name))
	}
	return fields, nil
}

// isKey reports whether a field of an event holds a part of the table's key.
func (r *Reader) isKey(name string) bool {
	inKey, known := r.inKey[name]
	if known {
		return inKey
	}
	if column, ok := r.settings.Columns.Find(name); ok {
		inKey = slices.Contains(r.settings.Key, column.Name)
	} else {
		_, inKey = r.key.Find(name) // the table does not exist yet
	}
	r.inKey[strings.Clone(name)] = inKey
	return inKey
}

// checkMessageKey refuses a table whose key does not follow from the message's.
// A delete has made-up values, such as 0, in all other columns. And only messages
// with one key are sure to be in one partition, which orders them.
func (r *Reader) checkMessageKey(ctx context.Context, record *kgo.Record) error {
	const wayOut = "or set message.key.columns on the connector and REPLICA IDENTITY FULL on the source table"
	if len(r.settings.Key) == 0 {
		return nil
	}
	if len(record.Key) == 0 {
		if r.settings.Partitions > 1 {
			return unsafe("the message has no key, so nothing orders a row's changes across partitions: "+
				"give the source table a primary key, %s", wayOut)
		}
		return nil
	}
	frame := connect.Frame(record.Key)
	if frame != nil && bytes.Equal(frame, r.checkedFrame) {
		return nil
	}
	key, err := r.keys.Decode(ctx, record.Key)
	if connect.IsRegistryFailure(err) {
		return err
	}
	if key.Payload == nil {
		return nil // a transform has made it a bare value, which names no columns
	}
	shared := 0
	for name := range key.Payload.Object {
		if r.isKey(name) {
			shared++
		}
	}
	isOutside := shared < len(r.settings.Key)
	isPart := shared < key.Payload.Len() && r.settings.Partitions > 1
	if !isOutside && !isPart {
		r.checkedFrame = append(r.checkedFrame[:0], frame...)
		return nil
	}
	fields, err := r.KeyFields(ctx, record)
	if err != nil {
		return err
	}
	return unsafe("the table's key is %s and the message's is %s, so a change could reach the wrong row: "+
		"use the message's key, %s", strings.Join(r.settings.Key, ", "), strings.Join(fields, ", "), wayOut)
}

// checkKeyUnchanged is for a table without a primary key. Debezium then reports a
// change of the table's key as an update, which would leave the old row behind.
func (r *Reader) checkKeyUnchanged(e *event) error {
	if len(e.record.Key) > 0 || e.op != "u" || !isObject(e.before) {
		return nil
	}
	for name, old := range e.before.Object {
		if r.isKey(name) && connect.Text(old) != connect.Text(e.after.Lookup(name)) {
			return unsafe("an update changed the key column %q, and the old row would stay: "+
				"name the key in the connector's message.key.columns", name)
		}
	}
	return nil
}
