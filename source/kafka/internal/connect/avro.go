package connect

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/parquet-go/jsonlite"
	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirlake/weir/internal/textual"
)

// ErrNoRegistry means that a message is framed for a schema registry, and none was given.
var ErrNoRegistry = errors.New("the message looks like Avro, which needs a schema registry")

// IsAvro reports whether a message has Confluent's frame: a zero byte, which no
// JSON begins with, and then the schema's id in four bytes.
func IsAvro(message []byte) bool { return len(message) > 0 && message[0] == 0 }

func (d *Decoder) decodeAvro(ctx context.Context, message []byte) (Message, error) {
	id, body, err := new(sr.ConfluentHeader).DecodeID(message)
	if err != nil {
		return Message{}, errors.New("the message is neither JSON nor Avro: it ends within the schema's id")
	}
	if d.Registry == nil {
		return Message{}, ErrNoRegistry
	}
	reader := d.avroByID[id]
	if reader == nil {
		reader, err = d.newAvroReader(ctx, id)
		if err != nil {
			return Message{}, fmt.Errorf("schema %d: %w", id, err)
		}
		if d.avroByID == nil {
			d.avroByID = map[int]*avroReader{}
		}
		d.avroByID[id] = reader
	}
	payload, err := reader.read(body)
	if err != nil {
		return Message{}, fmt.Errorf("the message does not fit schema %d: %w", id, err)
	}
	return Message{payload, reader.columns}, nil
}

// avroReader turns the messages of one schema into payloads.
type avroReader struct {
	schema  *avro.Schema
	root    avroType
	columns *Columns

	target reflect.Value // points to the Go value that the library fills
	text   []byte
}

func (d *Decoder) newAvroReader(ctx context.Context, id int) (*avroReader, error) {
	schema, err := d.Registry.schema(ctx, id)
	if err != nil {
		return nil, err
	}
	// An event's envelope is one level above its row.
	root, err := newAvroType(schema.Root().ExpandReferences(), -1)
	if err != nil {
		return nil, err
	}
	if root.schema.Type != "struct" {
		return nil, errors.New("it is not a record")
	}
	columns, err := d.rowColumns(&root.schema)
	if err != nil {
		return nil, err
	}
	return &avroReader{schema: schema, root: root, columns: columns, target: reflect.New(root.goType)}, nil
}

var aliasInput = []avro.Opt{avro.AliasInput()}

func (r *avroReader) read(body []byte) (*jsonlite.Value, error) {
	r.target.Elem().SetZero() // or a map would keep the last message's entries
	rest, err := r.schema.Decode(body, r.target.Interface(), aliasInput...)
	if err != nil {
		return nil, err
	}
	if len(rest) > 0 {
		return nil, fmt.Errorf("%d bytes follow its last field", len(rest))
	}
	r.text = r.root.appendJSON(r.text[:0], r.target.Elem())
	payload, err := jsonlite.Parse(textual.View(r.text))
	if IsNull(payload) {
		return nil, err
	}
	return payload, nil
}
