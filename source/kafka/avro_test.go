package kafka_test

import (
	"math"
	"math/big"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/weirlake/weir/internal/textual"
	"github.com/weirlake/weir/source/kafka"
)

type object = map[string]any

// avroRig has a schema registry too.
type avroRig struct {
	*rig
	server *srfake.Registry
}

func withRegistry(r *rig) avroRig {
	server := srfake.New()
	r.Cleanup(server.Close)
	r.registry = &kafka.Registry{URL: server.URL()}
	return avroRig{r, server}
}

func record(name, fields string) string {
	return `{"type":"record","name":"` + name + `","fields":[` + fields + `]}`
}

// encoder registers a schema, and returns what frames its values.
func (r avroRig) encoder(schema string) func(value any) []byte {
	id, _, err := r.server.RegisterSchema("values", sr.Schema{Schema: schema})
	r.must(err)
	return r.framer(id, avro.MustParse(schema))
}

func (r avroRig) framer(id int, schema *avro.Schema) func(value any) []byte {
	return func(value any) []byte {
		header, err := new(sr.ConfluentHeader).AppendEncode(nil, id, nil)
		r.must(err)
		message, err := schema.AppendEncode(header, value)
		r.must(err)
		return message
	}
}

func TestAvroTypes(t *testing.T) {
	moment := time.Date(2024, 1, 2, 3, 4, 5, 123456789, time.UTC)
	logical := func(literal, name string) string { return `{"type":"` + literal + `","logicalType":"` + name + `"}` }
	const uuidText = "00010203-0405-0607-0809-0a0b0c0d0e0f"
	fields, sent, want := `{"name":"id","type":"long"}`, object{"id": math.MaxInt64}, `{"id":9223372036854775807`
	for i, c := range []struct {
		schema string
		value  any
		want   string
	}{
		{`"boolean"`, true, `true`},
		{`"int"`, -7, `-7`},
		{`"float"`, float32(0.1), `0.1`},
		{`"double"`, 1e-7, `1e-07`},
		{`"double"`, math.Inf(-1), `"-Infinity"`},
		{`"string"`, " NULL\n\"é ", `" NULL\n\"é "`},
		{`"bytes"`, []byte{0, 1}, `"AAE="`},
		{`"null"`, nil, `null`},
		{`["null","string"]`, nil, `null`},
		{`["long","null"]`, 5, `5`},
		{`{"type":"enum","name":"E","symbols":["A","B"]}`, "B", `"B"`},
		{`"E"`, "A", `"A"`},
		{`{"type":"fixed","name":"F","size":2}`, []byte{0, 1}, `"AAE="`},
		{`{"type":"array","items":["null",` + logical("int", "date") + `]}`, []any{nil, moment}, `[null,"2024-01-02"]`},
		{`{"type":"map","values":"int"}`, object{"b c": 2, "a": 1}, `{"a":1,"b c":2}`},
		{record("R", `{"name":"x","type":["null","double"]}`), object{"x": 1.5}, `{"x":1.5}`},
		{logical("string", "uuid"), uuidText, `"` + uuidText + `"`},
		{`{"type":"fixed","name":"U","size":16,"logicalType":"uuid"}`, uuidText, `"` + uuidText + `"`},
		{`{"type":"bytes","logicalType":"decimal","precision":6,"scale":2}`, big.NewRat(-5, 4), `-1.25`},
		{`{"type":"fixed","name":"D","size":4,"logicalType":"decimal","precision":6,"scale":1}`,
			big.NewRat(3, 2), `1.5`},
		{logical("int", "time-millis"), 90 * time.Second, `"00:01:30"`},
		{logical("long", "timestamp-millis"), moment, `"2024-01-02T03:04:05.123Z"`},
		{logical("long", "timestamp-nanos"), moment, `"2024-01-02T03:04:05.123456Z"`},
		{logical("long", "local-timestamp-micros"), moment, `"2024-01-02T03:04:05.123456"`},
		{`["null","long"],"logicalType":"timestamp-millis"`, 1000, `"1970-01-01T00:00:01Z"`},
		{logical("long", "unheard-of"), 1000, `1000`},
	} {
		name := string(rune('a' + i))
		fields += `,{"name":"` + name + `","type":` + c.schema + `}`
		sent[name] = c.value
		want += `,"` + name + `":` + c.want
	}
	r := withRegistry(newRig(t, 1))
	r.produce(kgo.SliceRecord(r.encoder(record("Row", fields))(sent)))
	r.mustDrain()
	r.expect(want + "}")
}

const avroID = `{"name":"id","type":"int"}`

// Producers of two schemas take turns, as in a rolling deploy.
func TestAvroSchemasComeAndGo(t *testing.T) {
	forEachCut(t, func(t *testing.T, feed func(*rig, ...*kgo.Record)) {
		r := withRegistry(newRig(t, 1))
		older := r.encoder(record("Row", avroID+`,{"name":"n","type":"int"},
			{"name":"m","type":{"type":"map","values":"int"}}`))
		newer := r.encoder(record("Row", avroID+`,{"name":"n","type":"long"},{"name":"note","type":"string"}`))
		deletes := r.encoder(record("Row", avroID+`,{"name":"_hoodie_is_deleted","type":"boolean"}`))
		feed(r.rig,
			kgo.SliceRecord(older(object{"id": 1, "n": 1, "m": object{"a": 1}})),
			kgo.SliceRecord(newer(object{"id": 1, "n": 5_000_000_000, "note": "stays"})),
			kgo.SliceRecord(older(object{"id": 1, "n": 3, "m": object{"b": 2}})),
			kgo.SliceRecord(older(object{"id": 2, "n": 4, "m": object{}})),
			kgo.SliceRecord(older(object{"id": 3, "n": 5, "m": object{}})),
			kgo.SliceRecord(deletes(object{"id": 3, "_hoodie_is_deleted": true})),
		)
		r.expect(`{"id":1,"n":3,"m":{"b":2},"note":"stays"}`, `{"id":2,"n":4,"m":{},"note":null}`)
	})
}

func TestAvroReferences(t *testing.T) {
	r := withRegistry(newRig(t, 1))
	place := record("Place", `{"name":"city","type":"string"}`)
	row := record("Row", avroID+`,{"name":"from","type":"Place"},{"name":"to","type":["null","Place"]}`)
	r.server.SeedSchema("place", 1, 1, sr.Schema{Schema: place})
	references := []sr.SchemaReference{{Name: "Place", Subject: "place", Version: 1}}
	r.server.SeedSchema("values", 1, 2, sr.Schema{Schema: row, References: references})
	var defined avro.SchemaCache
	_, err := defined.Parse(place)
	r.must(err)
	schema, err := defined.Parse(row)
	r.must(err)
	r.produce(kgo.SliceRecord(r.framer(2, schema)(object{"id": 1, "from": object{"city": "Oslo"}, "to": nil})))
	r.mustDrain()
	r.expect(`{"id":1,"from":{"city":"Oslo"},"to":null}`)
}

// The schemas are spelled as Confluent's converter spells Connect's.
func TestAvroEvents(t *testing.T) {
	r := withRegistry(newChangeRig(t, 1))
	row := record("Value", avroID+`,
		{"name":"note","type":["null","string"],"default":null},
		{"name":"status","type":[{"type":"string","connect.default":"new"},"null"],"default":"new"},
		{"name":"at","type":["null",{"type":"long","connect.name":"io.debezium.time.MicroTimestamp"}],"default":null},
		{"name":"price","type":{"type":"bytes","logicalType":"decimal","scale":2,"precision":64,
			"connect.name":"org.apache.kafka.connect.data.Decimal","connect.parameters":{"scale":"2"}}}`)
	source := record("Source", `{"name":"db","type":"string","default":"shop"},
		{"name":"connector","type":"string"},{"name":"lsn","type":["null","long"]},
		{"name":"snapshot","type":["string","null"],"default":"false"}`)
	key := r.encoder(record("Key", avroID))
	value := r.encoder(record("Envelope", `{"name":"before","type":["null",`+row+`]},
		{"name":"after","type":["null","Value"]},{"name":"source","type":`+source+`},{"name":"op","type":"string"}`))
	lsn := 0
	send := func(op string, id int, note string, snapshot any) {
		lsn++
		image := object{"id": id, "note": note, "status": "new", "at": 1, "price": big.NewRat(5, 4)}
		event := object{"op": op, "before": nil, "after": image}
		event["source"] = object{"connector": "postgresql", "lsn": lsn, "snapshot": snapshot}
		if op == "d" {
			event["before"], event["after"] = image, nil
		}
		r.produce(kgo.KeySliceRecord(key(object{"id": id}), value(event)))
	}
	for id := range 3 {
		send("c", id, "large", nil)
	}
	send("u", 0, "__debezium_unavailable_value", nil)
	send("d", 1, "", nil)
	r.produce(&kgo.Record{Key: key(object{"id": 2})})
	r.mustDrain()
	r.expect(`{"id":0,"note":"large","status":"new","at":"1970-01-01T00:00:00.000001","price":1.25}`)

	send("c", 3, "from a converter that replaces nulls", "false")
	r.expectFailure(kafka.ErrMaybeDefault)
}

func TestBadAvro(t *testing.T) {
	for want, spoil := range map[string]func(r avroRig, good []byte) []byte{
		"within the schema's id": func(_ avroRig, good []byte) []byte { return good[:3] },
		"does not fit schema 1":  func(_ avroRig, good []byte) []byte { return good[:5] },
		"1 bytes follow":         func(_ avroRig, good []byte) []byte { return append(good, 0) },
		"does not have it":       func(avroRig, []byte) []byte { return []byte{0, 0, 0, 0, 99, 2} },
		"not a record":           func(r avroRig, _ []byte) []byte { return r.encoder(`"int"`)(1) },
		"holds itself": func(r avroRig, _ []byte) []byte {
			return r.encoder(record("L", `{"name":"next","type":["null","L"]}`))(object{"next": nil})
		},
		"only Avro": func(r avroRig, _ []byte) []byte {
			r.server.SeedSchema("other", 1, 7, sr.Schema{Schema: "{}", Type: sr.TypeJSON})
			return []byte("\x00\x00\x00\x00\x07{}")
		},
	} {
		t.Run(want, func(t *testing.T) {
			r := withRegistry(newRig(t, 1))
			encode := r.encoder(record("Row", avroID))
			r.produce(kgo.SliceRecord(encode(object{"id": 1})), kgo.SliceRecord(spoil(r, encode(object{"id": 2}))))
			r.expectFailure(nil, "offset 1: ", want)
			r.keepDeadLetters()
			r.mustDrain()
			r.expect(`{"id":1}`)
		})
	}
}

func TestWideDecimalDoesNotOrderAsText(t *testing.T) {
	r := withRegistry(newRig(t, 1))
	r.options.Config.OrderBy = []string{"v"}
	schema := record("Row", avroID+`,{"name":"v","type":{"type":"bytes","logicalType":"decimal","precision":50}}`)
	r.produce(kgo.SliceRecord(r.encoder(schema)(object{"id": 1, "v": big.NewRat(9, 1)})))
	r.expectFailure(textual.ErrTextOrdering)
}

func TestRegistryFailuresMakeNoMessageBad(t *testing.T) {
	r := withRegistry(newRig(t, 1))
	r.keepDeadLetters()
	r.produce(kgo.SliceRecord(r.encoder(record("Row", avroID))(object{"id": 1})))
	var status atomic.Int32
	r.server.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		code := int(status.Load())
		if code != http.StatusOK {
			w.WriteHeader(code)
		}
		return code != http.StatusOK
	})
	for _, refusal := range []int32{http.StatusUnauthorized, http.StatusNotFound} {
		status.Store(refusal)
		r.expectFailure(nil, "registry refuses")
	}

	status.Store(http.StatusServiceUnavailable)
	var heard []bool
	r.options.OnOutage = func(cause error) {
		heard = append(heard, cause != nil)
		status.Store(http.StatusOK)
	}
	if commits := r.mustDrain(); commits[0].DeadLetters != 0 || len(heard) != 2 || !heard[0] || heard[1] {
		t.Fatalf("commits %+v, outages %v", commits, heard)
	}
	r.expect(`{"id":1}`)
}
