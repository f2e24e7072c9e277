package connect

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"math/big"
	"strings"
	"testing"

	"github.com/parquet-go/jsonlite"
	"github.com/twmb/avro"
)

// rewriteAll checks that a message that decodes gives a row of valid JSON, or an error.
func rewriteAll(t *testing.T, d *Decoder, text []byte) (row string) {
	message, err := d.Decode(t.Context(), text)
	if err != nil || message.Payload == nil {
		return ""
	}
	dst := []byte{'{'}
	for name, value := range message.Payload.Object {
		dst, err = message.Columns.Column(name).AppendMember(dst, name, value)
		if err != nil {
			return ""
		}
	}
	dst = append(dst, '}')
	if !jsonlite.Valid(string(dst)) && jsonlite.Valid(message.Payload.JSON()) {
		t.Fatalf("%q became %q", text, dst)
	}
	return string(dst)
}

// The schema that a decoder has kept must not change what the next message means.
func FuzzJSON(f *testing.F) {
	const schema = `{"schema":{"type":"struct","fields":[{"field":"a","type":"array","items":` +
		`{"type":"int32","name":"io.debezium.time.Date"}},{"field":"b","name":"` + variableDecimalName + `"},` +
		`{"field":"c","type":"map","keys":{"type":"string"},` +
		`"values":{"name":"io.debezium.time.MicroTime"}}]},"payload":`
	for _, rest := range []string{
		`{"a":[1,null],"b":{"scale":1,"value":"AQ=="},"c":{"k":-1}}}`, `{"a":{},"b":[]}}`,
		`null}`, `{},"more":1}`, `{}`,
	} {
		f.Add([]byte(schema+`{}}`), []byte(schema+rest))
	}
	f.Add([]byte(`{"payload":{},"schema":{}}`), []byte(`{"schema":null,"payload":{"a":1}}`))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		used := &Decoder{Undeclared: new(Columns)}
		rewriteAll(t, used, first)
		got, want := rewriteAll(t, used, second), rewriteAll(t, &Decoder{Undeclared: new(Columns)}, second)
		if got != want {
			t.Fatalf("after %q, %q became %q and not %q", first, second, got, want)
		}
	})
}

func FuzzAvro(f *testing.F) {
	const schema = `{"type":"record","name":"R","fields":[{"name":"a","type":["null","string"]},
		{"name":"b","type":{"type":"array","items":{"type":"map","values":"double"}}},
		{"name":"c","type":{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}},
		{"name":"d","type":{"type":"array","items":"null"}}]}`
	f.Add(schema, []byte("\x00\x00\x00\x00\x01\x02\x02x\x00\x02\x01\x00"))
	f.Add(schema, []byte("\x00\x00\x00\x00\x01\x00\x00\x02\x01\xfe\xff\xff\xff\xff\xff\xff\xff\x7f\x00"))
	f.Add(schema, []byte("\x00\x00\x00"))
	f.Add(`{"type":"record","name":"L","fields":[{"name":"l","type":["null","L"]}]}`,
		[]byte("\x00\x00\x00\x00\x01\x00"))
	f.Fuzz(func(t *testing.T, text string, message []byte) {
		parsed, err := avro.Parse(text)
		if err != nil {
			t.Skip()
		}
		if len(message) >= 5 {
			message = append([]byte{0, 0, 0, 0, 1}, message[5:]...) // no other id may be asked for
		}
		rewriteAll(t, &Decoder{Registry: &Registry{byID: map[int]*avro.Schema{1: parsed}}}, message)
	})
}

func FuzzDecimal(f *testing.F) {
	f.Add([]byte{0x30, 0x39}, int8(2))
	f.Add([]byte{0x80}, int8(-2))
	f.Add([]byte{0xff, 0, 0, 0, 0, 0, 0, 0, 0}, int8(30))
	f.Fuzz(func(t *testing.T, bytes []byte, scale int8) {
		if len(bytes) == 0 || len(bytes) > 100 {
			t.Skip()
		}
		value, err := jsonlite.Parse(`"` + base64.StdEncoding.EncodeToString(bytes) + `"`)
		if err != nil {
			t.Fatal(err)
		}
		text, err := fixedScale(int(scale))(nil, value)
		got, ok := new(big.Rat).SetString(strings.Trim(string(text), `"`))
		if want := avro.RatFromBytes(bytes, int(scale)); err != nil || !ok || got.Cmp(want) != 0 {
			t.Fatalf("got %s, %v; want %v", text, err, want)
		}
	})
}

func TestDeepSchemaIsRefused(t *testing.T) {
	schema := Schema{Type: "int32"}
	for range 100 {
		inner := schema
		schema = Schema{Type: "struct", Fields: []Schema{inner}}
	}
	text, err := json.Marshal(map[string]any{"schema": schema, "payload": struct{}{}})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := new(Decoder).Decode(t.Context(), text); !errors.Is(err, errTooDeep) {
		t.Fatalf("got %v", err)
	}
}
