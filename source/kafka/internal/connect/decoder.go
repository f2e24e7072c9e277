// Package connect reads messages as Kafka Connect's converters write them: JSON,
// with or without a schema, and Avro framed for a schema registry.
//
// Both become one thing: a JSON payload, encoded as the JSON converter does it,
// and the Columns that rewrite its values as the plain text that rows are made of.
package connect

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/parquet-go/jsonlite"

	"github.com/weirlake/weir/internal/textual"
)

var errNotObject = errors.New("not a JSON object")

// Message is a decoded key or value. It is valid until its Decoder is used again.
type Message struct {
	// Payload is an object, or nil where a converter has wrapped a null.
	Payload *jsonlite.Value
	// Columns describe the rows in the payload. Messages of one schema share them.
	Columns *Columns
}

// Decoder reads the keys, or the values, of a topic. It is not safe for concurrent use.
type Decoder struct {
	// Registry has the schemas of Avro messages. Without it they are refused.
	Registry *Registry
	// RowField is the member of a payload that holds a row, or "" if the payload is one.
	RowField string
	// Wanted, if set, lists the members of a payload that are of use, as "op" or
	// "source.lsn". Avro's others are skipped, which saves time.
	Wanted []string
	// Undeclared are the columns of a message without a schema.
	Undeclared *Columns

	// Most of a JSON message is a schema that seldom changes. So the text before
	// the last payload is kept, with the columns that it declared.
	prefix   []byte
	declared *Columns

	avroByID map[int]*avroReader
}

// Decode reads one message.
func (d *Decoder) Decode(ctx context.Context, message []byte) (Message, error) {
	if IsAvro(message) {
		return d.decodeAvro(ctx, message)
	}
	if payload := d.payloadAfterPrefix(message); payload != nil {
		return Message{payload, d.declared}, nil
	}
	whole, err := jsonlite.Parse(textual.View(message))
	if err != nil || whole.Kind() != jsonlite.Object {
		return Message{}, errNotObject
	}
	schema, payload := whole.Lookup("schema"), whole.Lookup("payload")
	switch {
	case whole.Len() != 2 || schema == nil || payload == nil:
		return Message{whole, d.Undeclared}, nil
	case IsNull(payload):
		return Message{nil, d.Undeclared}, nil
	case payload.Kind() != jsonlite.Object:
		return Message{}, errNotObject
	case IsNull(schema):
		return Message{payload, d.Undeclared}, nil
	}
	var parsed Schema
	if err := json.Unmarshal([]byte(schema.JSON()), &parsed); err != nil {
		return Message{}, fmt.Errorf("the schema is not Kafka Connect's: %w", err)
	}
	columns, err := d.rowColumns(&parsed)
	if err != nil {
		return Message{}, err
	}
	if bytes.HasPrefix(message, []byte(`{"schema"`)) {
		d.prefix = bytes.Clone(message[:strings.LastIndex(textual.View(message), payload.JSON())])
		d.declared = columns
	}
	return Message{payload, columns}, nil
}

// payloadAfterPrefix returns nil unless the message has the same schema as the last.
func (d *Decoder) payloadAfterPrefix(message []byte) *jsonlite.Value {
	if d.prefix == nil || !bytes.HasPrefix(message, d.prefix) {
		return nil
	}
	text, closed := bytes.CutSuffix(message[len(d.prefix):], []byte("}"))
	payload, err := jsonlite.Parse(textual.View(text))
	if !closed || err != nil || payload.Kind() != jsonlite.Object {
		return nil
	}
	return payload
}

func (d *Decoder) rowColumns(payload *Schema) (*Columns, error) {
	if d.RowField == "" {
		return payload.columns(0)
	}
	for i := range payload.Fields {
		if row := &payload.Fields[i]; row.Field == d.RowField {
			return row.columns(0)
		}
	}
	return d.Undeclared, nil
}

// IsNull reports whether a value is null or absent.
func IsNull(value *jsonlite.Value) bool { return value == nil || value.Kind() == jsonlite.Null }

// Member returns an object's member. It returns nil if there is none, or no object.
func Member(object *jsonlite.Value, name string) *jsonlite.Value {
	if object == nil || object.Kind() != jsonlite.Object {
		return nil
	}
	return object.Lookup(name)
}

// Text returns a string's content, the JSON of any other value, and "" for null.
func Text(value *jsonlite.Value) string {
	if IsNull(value) {
		return ""
	}
	return value.String()
}

// AppendComma appends the comma that goes before all but the first member or element.
func AppendComma(dst []byte) []byte {
	if last := dst[len(dst)-1]; last != '{' && last != '[' {
		return append(dst, ',')
	}
	return dst
}

// AppendName begins a member of the JSON object that dst ends in.
func AppendName(dst []byte, name string) []byte {
	return append(jsonlite.AppendQuote(AppendComma(dst), name), ':')
}
