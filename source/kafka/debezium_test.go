package kafka_test

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirlake/weir/source/kafka"
)

const (
	idField    = `{"type":"int32","field":"id"}`
	noteField  = `{"type":"string","optional":true,"field":"note"}`
	toasted    = `"__debezium_unavailable_value"`
	toastedMap = "{" + toasted + ":" + toasted + "}"
)

func newChangeRig(t *testing.T, partitions int32) *rig {
	r := newRig(t, partitions)
	r.options.Debezium, r.options.Config.Key = new(kafka.Debezium), nil
	return r
}

func postgres(lsn any) string { return fmt.Sprintf(`{"connector":"postgresql","lsn":%v}`, lsn) }

// change makes an event. Without fields it has no schema.
func change(op string, id int, source, row string, fields ...string) *kgo.Record {
	before, after := "null", row
	if op == "d" {
		before, after = row, "null"
	}
	value := fmt.Sprintf(`{"before":%s,"after":%s,"source":%s,"op":%q}`, before, after, source, op)
	r := tombstone(id)
	if len(fields) > 0 {
		image := `{"type":"struct","fields":[` + strings.Join(fields, ",") + `],"field":`
		schema := `{"type":"struct","fields":[` + image + `"before"},` + image + `"after"}]}`
		value = `{"schema":` + schema + `,"payload":` + value + `}`
	}
	r.Value = []byte(value)
	return r
}

func tombstone(id int) *kgo.Record {
	key := fmt.Appendf(nil, `{"schema":{"type":"struct","fields":[%s]},"payload":{"id":%d}}`, idField, id)
	return &kgo.Record{Key: key}
}

func noted(id int, note string) string { return fmt.Sprintf(`{"id":%d,"note":%q}`, id, note) }

func note(op string, id int, lsn any, text string) *kgo.Record {
	return change(op, id, postgres(lsn), noted(id, text), idField, noteField)
}

func TestEncodedValues(t *testing.T) {
	named := func(literal, name string) string {
		return fmt.Sprintf(`"type":%q,"name":"io.debezium.%s"`, literal, name)
	}
	decimal := func(precision, scale int) string {
		return fmt.Sprintf(`"type":"bytes","name":"org.apache.kafka.connect.data.Decimal",`+
			`"parameters":{"scale":"%d","connect.decimal.precision":"%d"}`, scale, precision)
	}
	numbers := strings.ReplaceAll(fmt.Sprintf("%d", []byte(strings.Trim(toasted, `"`))), " ", ",")
	fields := []string{idField}
	sent, kept, want := `{"id":1`, `{"id":1`, `{"id":1`
	for i, c := range []struct{ schema, sent, want, placeholder string }{
		{decimal(10, 2), `"MDk="`, `123.45`, ""},
		{decimal(10, 4), `"/w=="`, `-0.0001`, ""},
		{decimal(10, 2), `12.5`, `12.50`, ""},
		{decimal(3, -2), `"gA=="`, `-12800`, ""},
		{decimal(38, 1), `"/wAAAAAAAAAA"`, `-1844674407370955161.6`, ""},
		{decimal(65, 30), `"AQ=="`, `"0.000000000000000000000000000001"`, ""},
		{named("struct", "data.VariableScaleDecimal"), `{"scale":3,"value":"MDk="}`, `"12.345"`, ""},
		{named("int32", "time.Date"), `-1`, `"1969-12-31"`, ""},
		{named("int64", "time.Timestamp"), `-1`, `"1969-12-31T23:59:59.999"`, ""},
		{named("int64", "time.MicroTimestamp"), `1529507596945104`, `"2018-06-20T15:13:16.945104"`, ""},
		{named("int64", "time.MicroTimestamp"), `9223372036825200000`, `"9999-12-31T23:59:59.999999"`, ""},
		{named("int64", "time.Timestamp"), `9223372036825200`, `"9999-12-31T23:59:59.999999"`, ""},
		{named("int32", "time.Date"), `-2147472692`, `"9999-12-31"`, ""},
		{named("int64", "time.NanoTimestamp"), `100`, `"1970-01-01T00:00:00.000000100"`, ""},
		{named("string", "time.ZonedTimestamp"), `"2024-01-01T02:00:00+02:00"`, `"2024-01-01T00:00:00Z"`, ""},
		{named("int64", "time.MicroTime"), `-90061500000`, `"-25:01:01.5"`, ""},
		{named("int32", "time.Time"), `null`, `null`, ""},
		{`"type":"float"`, `0.1`, `0.1`, ""},
		{`"type":"double"`, `"NaN"`, `"NaN"`, ""},
		{`"type":"string"`, `"a\"}, b"`, `"a\"}, b"`, toasted},
		{`"type":"bytes"`, `"AAE="`, `"AAE="`, `"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="`},
		{`"type":"array","items":{"type":"string"}`, `[ "a", null ]`, `["a",null]`, "[" + toasted + "]"},
		{`"type":"array","items":{` + named("int32", "time.Date") + `}`, `[1]`, `["1970-01-02"]`, numbers},
		{`"type":"map","keys":{"type":"string"},"values":{"type":"string"}`, `{"k":"v"}`, `{"k":"v"}`, toastedMap},
		{`"type":"struct","fields":[{` + decimal(5, 1) + `,"field":"d"}]`, `{"d":"Cg=="}`, `{"d":1.0}`, ""},
	} {
		fields = append(fields, fmt.Sprintf(`{%s,"field":"c%d"}`, c.schema, i))
		name := fmt.Sprintf(`,"c%d":`, i)
		sent += name + c.sent
		kept += name + cmp.Or(c.placeholder, c.sent)
		want += name + c.want
	}
	r := newChangeRig(t, 1)
	for lsn, row := range []string{sent, kept} {
		r.produce(change("u", 1, postgres(lsn), row+"}", fields...))
		r.mustDrain()
		r.expect(want + "}")
	}
}

func TestColumnsComeAndGo(t *testing.T) {
	r := newChangeRig(t, 1)
	count := func(literal string) string { return fmt.Sprintf(`{"type":%q,"field":"count"}`, literal) }
	r.produce(
		note("c", 1, 1, "a"),
		change("c", 2, postgres(2), `{"id":2,"note":"b","count":null}`, idField, noteField, count("int32")),
		change("c", 3, postgres(3), `{"id":3,"count":5000000000}`, idField, count("int64")),
	)
	r.mustDrain()
	r.expect(`{"id":1,"note":"a","count":null}`, `{"id":2,"note":"b","count":null}`,
		`{"id":3,"note":null,"count":5000000000}`)
}

func TestKeyOutgrowsItsType(t *testing.T) {
	const wideID = `{"type":"int64","field":"id"}`
	forEachCut(t, func(t *testing.T, feed func(*rig, ...*kgo.Record)) {
		r := newChangeRig(t, 1)
		feed(r, note("c", 1, 1, "a"), note("c", 2, 2, "b"),
			change("u", 1, postgres(3), noted(1, "c"), wideID, noteField),
			change("d", 2, postgres(4), noted(2, ""), wideID, noteField))
		r.expect(noted(1, "c"))
		r.produce(change("c", 3, postgres(5), noted(5_000_000_000, "d"), wideID, noteField))
		r.expectFailure(nil, `"id"`)
		r.expect(noted(1, "c"))
	})
}

func TestNullShapeMayBeUnchanged(t *testing.T) {
	const shape = `{"type":"struct","name":"io.debezium.data.geometry.Geometry","optional":true,"field":"shape",` +
		`"fields":[{"type":"bytes","field":"wkb"}]}`
	r := newChangeRig(t, 1)
	r.produce(change("c", 1, postgres(1), `{"id":1,"shape":{"wkb":"AQ=="}}`, idField, shape),
		change("u", 1, postgres(2), `{"id":1,"shape":null}`, idField, shape))
	r.expectFailure(kafka.ErrMaybeUnchanged, `"shape"`, "REPLICA IDENTITY FULL")
	r.options.Debezium.TrustNullArrays = true
	r.mustDrain()
	r.expect(`{"id":1,"shape":null}`)
}

func TestTruncate(t *testing.T) {
	for _, c := range []struct {
		mode       kafka.Truncate
		partitions int32
		err        error
		want       []string
	}{
		{kafka.TruncateStop, 1, kafka.ErrTruncated, []string{noted(1, "before")}},
		{kafka.TruncateApply, 1, nil, []string{noted(2, "after")}},
		{kafka.TruncateApply, 2, kafka.ErrTruncated, []string{noted(1, "before")}},
		{kafka.TruncateSkip, 1, nil, []string{noted(1, "before"), noted(2, "after")}},
	} {
		t.Run(fmt.Sprint(c.mode, c.partitions), func(t *testing.T) {
			r := newChangeRig(t, c.partitions)
			r.options.Debezium.OnTruncate = c.mode
			r.keepDeadLetters()
			r.produce(note("c", 1, 1, "before"), change("t", 0, postgres(2), "null"), note("c", 2, 3, "after"))
			for range 2 {
				if _, err := r.drain(); !errors.Is(err, c.err) {
					t.Fatalf("got %v", err)
				}
				r.expect(c.want...)
			}
		})
	}
}

func TestBadEvents(t *testing.T) {
	price := `{"type":"bytes","name":"org.apache.kafka.connect.data.Decimal",` +
		`"parameters":{"scale":"2"},"field":"price"}`
	rekeyed := change("c", 2, postgres(2), `{"id":2,"note":`+toasted+`}`, idField, noteField)
	rekeyed.Headers = []kgo.RecordHeader{{Key: "__debezium.oldkey", Value: []byte(`{"id":1}`)}}
	for want, event := range map[string]*kgo.Record{
		"not a Debezium change":  kgo.StringRecord(`{"id":2}`),
		`its op is ""`:           {Key: tombstone(1).Key, Value: []byte(`{"schema":null,"payload":{}}`)},
		"not a JSON object":      kgo.StringRecord(`{"op":"c"`),
		`connector is "mongodb"`: change("c", 2, `{"connector":"mongodb"}`, `{"id":2}`),
		"not a log position":     change("c", 2, postgres(-1), `{"id":2}`),
		"not an object":          change("u", 2, postgres(2), "null"),
		"not an encoded decimal": change("c", 2, postgres(2), `{"id":2,"price":"?"}`, idField, price),
		"schemas.enable":         change("c", 2, postgres(2), `{"id":2,"price":"1234"}`),
		"REPLICA IDENTITY FULL":  rekeyed,
	} {
		t.Run(want, func(t *testing.T) {
			r := newChangeRig(t, 1)
			r.produce(change("c", 1, postgres(1), `{"id":1}`, idField, noteField, price), event)
			r.expectFailure(nil, "offset 1: ", want)
		})
	}
}

func TestKeysThatCouldReachTheWrongRow(t *testing.T) {
	keyed := func(key, row string) *kgo.Record {
		record := change("c", 1, postgres(1), row)
		record.Key = []byte(key)
		return record
	}
	renamed := kgo.StringRecord(`{"op":"u","before":{"id":1},"after":{"id":2},"source":` + postgres(1) + `}`)
	for name, c := range map[string]struct {
		partitions int32
		key        []string
		event      *kgo.Record
	}{
		"another column":        {1, []string{"note"}, note("c", 1, 1, "a")},
		"one column more":       {1, []string{"id", "note"}, note("c", 1, 1, "a")},
		"a part, in partitions": {2, []string{"id"}, keyed(`{"id":1,"day":1}`, `{"id":1,"day":1}`)},
		"none, in partitions":   {2, []string{"id"}, keyed("", `{"id":1}`)},
		"none, and a new value": {1, []string{"id"}, renamed},
	} {
		t.Run(name, func(t *testing.T) {
			r := newChangeRig(t, c.partitions)
			r.options.Config.Key = c.key
			r.keepDeadLetters()
			r.produce(c.event)
			r.expectFailure(kafka.ErrUnsafeEvents, "message.key.columns")
			r.expectNoTable()
		})
	}
}

func TestNamesInEvents(t *testing.T) {
	r := newChangeRig(t, 1)
	fields := []string{`{"type":"int32","field":"Order ID"}`, `{"type":"string","field":"Margin %"}`}
	send := func(op string, id, lsn int, rest string) {
		record := change(op, id, postgres(lsn), fmt.Sprintf(`{"Order ID":%d,%s}`, id, rest), fields...)
		record.Key = fmt.Appendf(nil, `{"Order ID":%d}`, id)
		r.produce(record)
	}
	send("c", 1, 1, `"Margin %":" a "`)
	send("c", 2, 2, `"Margin %":"b"`)
	r.mustDrain()
	fields = append(fields, `{"type":"string","field":"Margin €"}`)
	send("u", 1, 3, `"Margin %":`+toasted+`,"Margin €":"large"`)
	send("u", 1, 4, `"Margin %":`+toasted+`,"Margin €":`+toasted)
	send("d", 2, 5, `"Margin %":null`)
	r.mustDrain()
	r.expect(`{"Order_ID":1,"Margin":" a ","Margin_2":"large"}`)
}
