package connect

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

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

// Frame returns the bytes that name an Avro message's schema, or nil for another message.
func Frame(message []byte) []byte {
	const frameBytes = 5
	if !IsAvro(message) || len(message) < frameBytes {
		return nil
	}
	return message[:frameBytes]
}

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
	node := schema.Root().ExpandReferences()
	if d.Wanted != nil {
		keepOnly(node, "", d.Wanted)
	}
	root, err := newAvroType(node, -1) // an event's envelope is one level above its row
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

// keepOnly drops the fields of a record that neither are wanted nor hold any that are.
func keepOnly(record *avro.SchemaNode, path string, wanted []string) {
	var kept []avro.SchemaField
	for _, field := range record.Fields {
		inside := path + field.Name + "."
		switch {
		case slices.Contains(wanted, path+field.Name):
		case slices.ContainsFunc(wanted, func(name string) bool { return strings.HasPrefix(name, inside) }):
			keepOnly(&field.Type, inside, wanted)
		default:
			continue
		}
		kept = append(kept, field)
	}
	record.Fields = kept
}

var decodeOptions = []avro.Opt{avro.AliasInput(), avro.SkipUnknown()}

func (r *avroReader) read(body []byte) (*jsonlite.Value, error) {
	r.target.Elem().SetZero() // or a map would keep the last message's entries
	rest, err := r.schema.Decode(body, r.target.Interface(), decodeOptions...)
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
