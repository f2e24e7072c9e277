package debezium

import (
	"errors"
	"fmt"
	"testing"

	"github.com/parquet-go/jsonlite"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirlake/weir/internal/names"
)

func newTestReader(t *testing.T) *Reader {
	r, err := NewReader(Settings{Columns: names.Columns(nil), Key: []string{"id"}, Ordered: true, Partitions: 1})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// postgresEvent has a nullable column a, and a required one b with the default 7.
func postgresEvent(op string, transaction, lsn int, before, after string) string {
	const row = `{"type":"struct","field":"after","fields":[{"field":"id","type":"int32"},` +
		`{"field":"a","type":"int32","optional":true},{"field":"b","type":"int32","default":7}]}`
	return fmt.Sprintf(`{"schema":{"type":"struct","fields":[%s]},"payload":{"op":%q,"before":%s,"after":%s,`+
		`"source":{"connector":"postgresql","txId":%d,"lsn":%d}}}`, row, op, before, after, transaction, lsn)
}

func TestSharedKey(t *testing.T) {
	const one, two, three = `{"id":1,"a":1,"b":1}`, `{"id":1,"a":2,"b":1}`, `{"id":1,"a":3,"b":1}`
	deleted := func(transaction int, old string) string { return postgresEvent("d", transaction, 9, old, "null") }
	toTwo, toThree := postgresEvent("u", 1, 2, one, two), postgresEvent("u", 1, 3, two, three)
	for name, c := range map[string]struct {
		events []string // after the transaction 1 has created row one
		shared bool
	}{
		"the row itself":         {[]string{deleted(1, one)}, false},
		"the row as updated":     {[]string{toTwo, deleted(1, two)}, false},
		"made-up old values":     {[]string{deleted(1, `{"id":1,"a":null,"b":7}`)}, false},
		"a later transaction":    {[]string{deleted(2, two)}, false},
		"updates sent again":     {[]string{toTwo, toThree, toTwo, toThree}, false},
		"another row is deleted": {[]string{deleted(1, two)}, true},
		"another row is updated": {[]string{toThree}, true},
		"a required value":       {[]string{deleted(1, `{"id":1,"a":1,"b":2}`)}, true},
	} {
		r, state := newTestReader(t), State{}
		var err error
		for _, event := range append([]string{postgresEvent("c", 1, 1, "null", one)}, c.events...) {
			var change Change
			change, err = r.Read(t.Context(), kgo.KeyStringRecord(`{"id":1}`, event), state)
			state = change.State
		}
		if errors.Is(err, errSharedKey) != c.shared || (err != nil) != c.shared || state.SharedKey != c.shared {
			t.Errorf("%s: got %v, %+v", name, err, state)
		}
	}
}

func FuzzEvent(f *testing.F) {
	for _, value := range []string{
		postgresEvent("c", 1, 1, "null", `{"id":1,"a":["__debezium_unavailable_value"],"b":7}`),
		postgresEvent("d", 1, 2, `{"id":1}`, "null"),
		`{"op":"u","before":1,"after":{"id":{}},"source":{"connector":"mysql","file":"a.1","pos":4,"ts_ms":5}}`,
		`{"op":"r","after":{},"source":{"connector":"postgresql","sequence":"[\"1\"","snapshot":"incremental"}}`,
		`{"op":"d","source":{"connector":"db2","commit_lsn":"0a:0b"}}`,
		`{"schema":null,"payload":null}`,
	} {
		f.Add([]byte(`{"id":1}`), []byte(value))
		f.Add([]byte(nil), []byte(value))
	}
	f.Fuzz(func(t *testing.T, key, value []byte) {
		r, state := newTestReader(t), State{High: padded("3"), Floor: padded("2")}
		for range 2 {
			change, err := r.Read(t.Context(), &kgo.Record{Key: key, Value: value}, state)
			isJSON := jsonlite.Valid(string(key)) && jsonlite.Valid(string(value))
			if err == nil && change.Row != nil && isJSON && !jsonlite.Valid(string(change.Row)) {
				t.Fatalf("the row is %q", change.Row)
			}
			if after := change.State; after.High < state.High || after.Floor < state.Floor || after.Floor > after.High {
				t.Fatalf("the state went from %+v to %+v", state, after)
			}
			state = change.State
		}
	})
}
