package kafka_test

import (
	"compress/gzip"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirlake/weir/source/kafka"
	"github.com/weirlake/weir/table"
)

// captured returns what real Debezium sent to a topic. The statements that it
// reports are in interop/capture_debezium.py, which writes the file.
func (r *rig) captured(topic string) (records []*kgo.Record) {
	file, err := os.Open("testdata/debezium.jsonl.gz")
	r.must(err)
	defer func() { r.must(file.Close()) }()
	text, err := gzip.NewReader(file)
	r.must(err)
	for lines := json.NewDecoder(text); lines.More(); {
		var message struct {
			Topic, Key, Value string
			Headers           []string
		}
		r.must(lines.Decode(&message))
		if message.Topic != topic {
			continue
		}
		record := &kgo.Record{Key: []byte(message.Key)}
		if message.Value != "" {
			record.Value = []byte(message.Value)
		}
		for _, name := range message.Headers {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: name})
		}
		records = append(records, record)
	}
	if len(records) == 0 {
		r.Fatalf("nothing of %s was captured", topic)
	}
	return records
}

func TestCapturedEvents(t *testing.T) {
	const (
		latest = `,"day":"9999-12-31","ms":"9999-12-31T23:59:59.999999","us":"9999-12-31T23:59:59.999999",` +
			`"zoned":"9999-12-31T23:59:59.999999Z"}`
		earliest = `,"day":"0001-01-01","ms":"0001-01-01T00:00:00","us":"0001-01-01T00:00:00",` +
			`"zoned":"0001-01-01T00:00:00Z"}`
	)
	for topic, want := range map[string][]string{
		"postgres.public.waited": {noted(1, "new")},
		"mysql.shop.compressed":  {noted(1, "one"), noted(2, "two")},
		"postgres.public.moved":  {noted(3, "c"), noted(5, "c")},
		"postgres.public.prices": {`{"id":1,"price":1.2500}`, `{"id":2,"price":1.2345}`},
		"postgres.public.times":  {`{"id":1` + latest, `{"id":2` + earliest, `{"id":3` + latest, `{"id":4` + earliest},
		"postgres.public.coded": {
			`{"id":1,"code":0,"at":"2024-01-01T00:00:00Z","kind":"odd","price":1.00,"amount":"1"}`,
		},
		"postgres.public.defaults": {
			`{"id":1,"status":"new","at":null}`, `{"id":2,"status":"new","at":null}`,
			`{"id":3,"status":null,"at":null}`,
		},
	} {
		t.Run(topic, func(t *testing.T) {
			forEachCut(t, func(t *testing.T, feed func(*rig, ...*kgo.Record)) {
				r := newChangeRig(t, 1)
				feed(r, r.captured(topic)...)
				r.expect(want...)
				feed(r, r.captured(topic)...) // as after the loss of the connector's offsets
				r.expect(want...)
			})
		})
	}
}

func TestCapturedLosses(t *testing.T) {
	for topic, c := range map[string]struct {
		kind    error
		setting string
	}{
		"plain.public.defaults":   {kafka.ErrMaybeDefault, "replace.null.with.default=false"},
		"postgres.public.arrays":  {kafka.ErrMaybeUnchanged, "REPLICA IDENTITY FULL"},
		"postgres.public.shifted": {kafka.ErrUnsafeEvents, "NOT DEFERRABLE"},
	} {
		t.Run(topic, func(t *testing.T) {
			r := newChangeRig(t, 1)
			r.keepDeadLetters()
			r.produce(r.captured(topic)...)
			for range 2 { // a restart must not get past the event
				r.expectFailure(c.kind, c.setting)
			}
		})
	}
}

func TestDefaultsInTheLogAreJudgedByTheConverter(t *testing.T) {
	r := newChangeRig(t, 1)
	r.produce(r.captured("plain.public.defaults")[1])
	r.expectFailure(kafka.ErrMaybeDefault)
	r.options.Debezium.TrustDefaults = true
	r.mustDrain()
	r.expect(`{"id":2,"status":"new","at":"1970-01-01T00:00:00Z"}`)
}

func TestCapturedLargeArrays(t *testing.T) {
	for topic, wantNull := range map[string]string{
		"postgres.public.whole":  "",
		"postgres.public.arrays": "float8s float4s int2s numerics numeric_scaleds timestamptzs timestamps times bools",
	} {
		t.Run(topic, func(t *testing.T) {
			r := newChangeRig(t, 1)
			r.options.Debezium.TrustNullArrays = wantNull != ""
			r.produce(r.captured(topic)...)
			r.mustDrain()
			rows, err := r.open().Scan(t.Context(), new(table.ScanOptions))
			r.must(err)
			defer rows.Release()
			if !rows.Next() {
				t.Fatal(rows.Err())
			}
			var null []string
			for i, column := range rows.RecordBatch().Columns() {
				if column.IsNull(0) {
					null = append(null, rows.Schema().Field(i).Name)
				} else if children := column.Data().Children(); len(children) > 0 && children[0].Len() != 2100 {
					t.Errorf("%s has %d elements", rows.Schema().Field(i).Name, children[0].Len())
				}
			}
			if got := strings.Join(null, " "); got != wantNull {
				t.Errorf("null: %s", got)
			}
		})
	}
}
