package main

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/weirlake/weir/internal/textual"
	"github.com/weirlake/weir/source/kafka"
)

// A streamFormat is a way to send the rows of uuidRides.
type streamFormat struct {
	name string // also the value of --format
	// encode passes a message for each row to send.
	encode func(rows arrow.RecordBatch, send func(key, value []byte)) error
}

var streamFormats = []streamFormat{{"json", encodeJSON}, {"avro", encodeAvro}, {"debezium", encodeEvents}}

// scenario adds the column that orders change events. An event's lsn is its row's ts.
func (f streamFormat) scenario() scenario {
	s := uuidRides
	if f.name == "debezium" {
		position := strs(func(dst []byte, d *draw) []byte { return fmt.Appendf(dst, "%020d", d.stamp) })
		s.columns = append(slices.Clone(s.columns), redrawn(kafka.PositionColumn, position))
		s.OrderBy = []string{kafka.PositionColumn}
	}
	return s
}

func encodeJSON(rows arrow.RecordBatch, send func(key, value []byte)) error {
	var text bytes.Buffer
	lines := textual.NewJSONWriter(&text)
	if err := lines.Write(rows); err != nil {
		return err
	}
	if err := lines.Close(); err != nil {
		return err
	}
	for line := range bytes.Lines(text.Bytes()) {
		send(nil, bytes.TrimSpace(line))
	}
	return nil
}

const keySchema = `{"type":"record","name":"Key","fields":[{"name":"id","type":"string"}]}`

const rideSchema = `{"type":"record","name":"Ride","fields":[{"name":"id","type":"string"},{"name":"ts","type":"long"},
	{"name":"city","type":["null","string"]},{"name":"fare","type":["null","double"]},
	{"name":"status","type":["null","string"]},{"name":"note","type":["null","string"]}]}`

// eventSchema has the fields of an event from Debezium's PostgreSQL connector.
const eventSchema = `{"type":"record","name":"Envelope","fields":[
	{"name":"before","type":["null",` + rideSchema + `],"default":null},{"name":"after","type":["null","Ride"]},
	{"name":"source","type":{"type":"record","name":"Source","fields":[
		{"name":"version","type":"string","default":"3.7.1.Final"},
		{"name":"connector","type":"string","default":"postgresql"},
		{"name":"name","type":"string","default":"shop"},{"name":"ts_ms","type":"long","default":1798917181283},
		{"name":"snapshot","type":["null","string"],"default":null},{"name":"db","type":"string","default":"postgres"},
		{"name":"sequence","type":["null","string"]},
		{"name":"ts_us","type":["long","null"],"default":1798917181283777},
		{"name":"ts_ns","type":["long","null"],"default":1798917181283777000},
		{"name":"schema","type":"string","default":"public"},{"name":"table","type":"string","default":"rides"},
		{"name":"txId","type":["null","long"]},{"name":"lsn","type":["null","long"]},
		{"name":"xmin","type":["null","long"],"default":null}]}},
	{"name":"op","type":"string"},{"name":"ts_ms","type":["long","null"],"default":1798917181283},
	{"name":"ts_us","type":["long","null"],"default":1798917181283777},
	{"name":"ts_ns","type":["long","null"],"default":1798917181283777000}]}`

// A framedSchema is an Avro schema and its id in the registry.
type framedSchema struct {
	id     int
	schema *avro.Schema
}

var (
	framedKey   = framedSchema{1, avro.MustParse(keySchema)}
	framedRide  = framedSchema{2, avro.MustParse(rideSchema)}
	framedEvent = framedSchema{3, avro.MustParse(eventSchema)}
)

func newRegistry() *srfake.Registry {
	registry := srfake.New()
	for _, s := range []framedSchema{framedKey, framedRide, framedEvent} {
		registry.SeedSchema(fmt.Sprint("rides-", s.id), 1, s.id, sr.Schema{Schema: s.schema.String()})
	}
	return registry
}

func (s framedSchema) encode(value map[string]any) ([]byte, error) {
	header, err := new(sr.ConfluentHeader).AppendEncode(nil, s.id, nil)
	if err != nil {
		return nil, err
	}
	return s.schema.AppendEncode(header, value)
}

func rideOf(rows arrow.RecordBatch, row int) map[string]any {
	ride := map[string]any{}
	for i, column := range rows.Columns() {
		ride[rows.ColumnName(i)] = column.GetOneForMarshal(row)
	}
	return ride
}

func encodeAvro(rows arrow.RecordBatch, send func(key, value []byte)) error {
	for row := range int(rows.NumRows()) {
		value, err := framedRide.encode(rideOf(rows, row))
		if err != nil {
			return err
		}
		send(nil, value)
	}
	return nil
}

// encodeEvents calls every row a create, which costs Weir more than an update does.
func encodeEvents(rows arrow.RecordBatch, send func(key, value []byte)) error {
	for row := range int(rows.NumRows()) {
		ride := rideOf(rows, row)
		lsn := ride["ts"]
		source := map[string]any{"txId": lsn, "lsn": lsn, "sequence": fmt.Sprintf(`["0","%d"]`, lsn)}
		key, err := framedKey.encode(ride)
		if err != nil {
			return err
		}
		value, err := framedEvent.encode(map[string]any{"op": "c", "after": ride, "source": source})
		if err != nil {
			return err
		}
		send(key, value)
	}
	return nil
}
