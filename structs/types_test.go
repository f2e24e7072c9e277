package structs_test

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/shopspring/decimal"

	"github.com/weirlake/weir/structs"
	"github.com/weirlake/weir/table"
)

type (
	status string
	day    struct{ time.Time }
	moment time.Time
	cents  struct{ n int64 }
	// document has the methods that people write for a JSON column.
	document map[string]any
)

func (c cents) Value() (driver.Value, error) { return c.n, nil }

func (c *cents) Scan(value any) error {
	c.n = value.(int64)
	return nil
}

func (d document) Value() (driver.Value, error) {
	if d == nil {
		return nil, nil
	}
	return json.Marshal(d)
}

func (d *document) Scan(value any) error { return json.Unmarshal(value.([]byte), d) }

// roundTrip stores values as a field, and wants them back from a column of the given type.
func roundTrip[V any](t *testing.T, columnType string, values ...V) {
	type row struct {
		key
		V V
	}
	t.Run(reflect.TypeFor[V]().String(), func(t *testing.T) {
		rows := make([]row, 1, len(values)+1) // the first is the zero value
		for i, value := range values {
			rows = append(rows, row{key{i + 1}, value})
		}
		tbl := create[row](t)
		_, err := structs.Upsert(t.Context(), tbl, rows, nil)
		must(t, err)
		if got := tbl.Schema().Field(1).Type.String(); !strings.Contains(got, columnType) {
			t.Errorf("the column is a %s, want %s", got, columnType)
		}
		got, err := collect(structs.Scan[row](t.Context(), tbl, nil))
		must(t, err)
		if !reflect.DeepEqual(got, rows) {
			t.Errorf("got  %v\nwant %v", got, rows)
		}
	})
}

func TestTypesComeBack(t *testing.T) {
	at, id := time.UnixMicro(1_900_000_000_123_456).UTC(), uuid.New()
	roundTrip(t, "timestamp[us", at)
	roundTrip(t, "timestamp[us", day{at})
	roundTrip(t, "timestamp[us", moment(at))
	roundTrip(t, "timestamp[us", map[status]time.Time{"seen": at})
	roundTrip(t, "timestamp[us", sql.NullTime{Time: at, Valid: true})
	roundTrip(t, "int64", -90*time.Minute)
	roundTrip(t, "int64", cents{-5})
	roundTrip(t, "int32", sql.NullByte{Byte: 200, Valid: true})
	roundTrip(t, "int32", []*int16{nil, new(int16(-3))})
	roundTrip(t, "binary", [4]byte{1, 2, 3, 0xff})
	roundTrip(t, "utf8", id)
	roundTrip(t, "utf8", map[uuid.UUID]bool{id: true})
	roundTrip(t, "utf8", uuid.NullUUID{UUID: id, Valid: true})
	roundTrip(t, "utf8", status("open"))
	roundTrip(t, "utf8", sql.NullString{Valid: true})
	roundTrip(t, "utf8", sql.Null[status]{V: "open", Valid: true})
	roundTrip(t, "utf8", json.RawMessage(`{"a": 1}`))
	roundTrip(t, "utf8", netip.MustParseAddr("2001:db8::1"))
	roundTrip(t, "utf8", slog.LevelWarn)
	roundTrip(t, "utf8", document{"a": []any{"b"}})
	roundTrip(t, "struct<id", []*key{{1}, nil})
}

func TestDecimalsAreExact(t *testing.T) {
	type row struct {
		key
		Total decimal.Decimal     `arrow:"total,decimal(6,2)"`
		Tip   decimal.NullDecimal `arrow:"tip,decimal(6,2)"`
	}
	tbl := create[row](t)
	for _, text := range []string{"0", "-9999.99", "12e2", "1.500000", "0e-90"} {
		want := decimal.RequireFromString(text)
		_, err := structs.Upsert(t.Context(), tbl, []row{{Total: want}}, nil)
		must(t, err)
		got, err := collect(structs.Scan[row](t.Context(), tbl, nil))
		if err != nil || !got[0].Total.Equal(want) || got[0].Tip.Valid {
			t.Errorf("%s came back as %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"1.005", "10000", "1e9000", "1e-9000", strings.Repeat("9", 60)} {
		_, err := structs.Upsert(t.Context(), tbl, []row{{Total: decimal.RequireFromString(text)}}, nil)
		wantError(t, err, "does not fit")
	}
}

func TestTimesAreCutExceptInAKey(t *testing.T) {
	type row struct {
		ID *time.Time `arrow:"id"`
		At time.Time
	}
	tbl := create[row](t)
	whole, fine := time.Unix(-5, 1000).UTC(), time.Unix(-5, 1999)
	_, err := structs.Upsert(t.Context(), tbl, []row{{&whole, fine}}, nil)
	must(t, err)
	got, err := collect(structs.Scan[row](t.Context(), tbl, nil))
	if err != nil || !got[0].At.Equal(whole) {
		t.Errorf("got %v, %v", got, err)
	}

	keys, err := structs.Reader([]row{{ID: &whole}, {ID: &fine}})
	must(t, err)
	defer keys.Release()
	_, err = tbl.Delete(t.Context(), keys, nil)
	if bad, ok := errors.AsType[*table.RowError](err); !ok || bad.Row != 1 || bad.Column != "id" {
		t.Errorf("a key with nanoseconds gave %v", err)
	}
}

func TestWhatJSONHidesIsNotStored(t *testing.T) {
	type row struct {
		Name     string `json:"user_name"`
		Password string `json:"-"`
		Hash     string `json:"-" arrow:"hash"`
		Dash     string `json:"-,"` //nolint:staticcheck // the field's JSON name is a dash, on purpose
	}
	s, err := structs.Schema[row]()
	must(t, err)
	var columns []string
	for _, f := range s.Fields() {
		columns = append(columns, f.Name)
	}
	if got := fmt.Sprint(columns); got != "[Name hash Dash]" {
		t.Errorf("the columns are %s", got)
	}
}
