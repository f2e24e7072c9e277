package table_test

import (
	"fmt"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/table"
)

func (f *fixture) patch(columns []string, rows ...row) (*table.Result, error) {
	fields := f.Schema().Fields()[:0]
	for _, name := range columns {
		found, _ := f.Schema().FieldsByName(name)
		fields = append(fields, found...)
	}
	return f.Upsert(f.t.Context(), f.reader(schemaOf(fields...), rows...), &table.WriteOptions{Partial: true})
}

func TestPartialChangesToOneKeyAddUp(t *testing.T) {
	s := schemaOf(field("id", text), field("ts", int64s), field("c1", int32s), field("c2", int32s), field("c3", int32s))
	f := create(t, s, byID, table.Options{})
	f.upsert(row{"a", int64(1), int32(1), int32(2), int32(3)})
	_, err := f.patch([]string{"id", "ts", "c1", "c2"},
		row{"a", int64(3), nil, int32(20)}, row{"a", int64(2), int32(10), nil}, row{"new", int64(1), int32(7), nil})
	must(t, err)
	f.want(row{"a", int64(3), int32(10), int32(20), int32(3)}, row{"new", int64(1), int32(7), nil, nil})

	_, err = f.patch([]string{"id", "c1"}, row{"a", int32(0)})
	wantErrorNaming(t, err, `"ts"`)
}

func TestAPartialUpdateLeavesOtherColumnsBytesAlone(t *testing.T) {
	fields, rng := events.Fields(), testrows.Rand(1)
	for i := range 50 {
		fields = append(fields, field(fmt.Sprint("c", i), int64s))
	}
	rows := serialEvents(0, 500, 1)
	var changes []row
	for i := range rows {
		for range 50 {
			rows[i] = append(rows[i], rng.Int64())
		}
		changes = append(changes, row{rows[i][0], int64(1), int64(i)})
	}
	f := create(t, schemaOf(fields...), byID, table.Options{})
	f.upsert(rows...)
	result, err := f.patch([]string{"id", "ts", "c0"}, changes...)
	must(t, err)
	if result.BytesCopied < 50*result.BytesEncoded {
		t.Fatalf("copied %d bytes and encoded %d", result.BytesCopied, result.BytesEncoded)
	}
	for i := range rows {
		rows[i][3] = int64(i)
	}
	f.want(rows...)
}

func TestKeepColumnKeepsSomeValuesWhileNullsOverwrite(t *testing.T) {
	s := schemaOf(field("id", text), field("zone", text), field("big", text), field("small", text))
	f := create(t, s, table.Config{Key: []string{"id"}, PartitionBy: []string{"zone"}}, table.Options{})
	f.upsert(row{"a", "north", "stored", "x"}, row{"b", "north", "stored", "x"})
	keeping, big := schemaOf(append(s.Fields(), field(table.KeepColumn, testrows.ListOf(text)))...), []any{"big"}
	_, err := f.Upsert(t.Context(), f.reader(keeping,
		row{"a", "north", nil, nil, big}, row{"b", "south", nil, "moved", big},
		row{"c", "north", "fresh", "x", nil}, row{"c", "north", nil, "y", big}), nil)
	must(t, err)
	f.want(row{"a", "north", "stored", nil}, row{"b", "south", "stored", "moved"}, row{"c", "north", "fresh", "y"})

	_, err = f.Upsert(t.Context(), f.reader(keeping, row{"a", "north", nil, nil, []any{"bgi"}}), nil)
	wantErrorNaming(t, err, "row 0", `"bgi"`)
}

func TestKeepingATimeKeepsItsPartition(t *testing.T) {
	s := schemaOf(field("id", text), field("at", arrow.FixedWidthTypes.Timestamp_us))
	f := create(t, s, table.Config{Key: []string{"id"}, PartitionBy: []string{"year(at)"}}, table.Options{})
	keeping := schemaOf(append(s.Fields(), field(table.KeepColumn, testrows.ListOf(text)))...)
	for _, r := range []row{{"a", arrow.Timestamp(1), nil}, {"a", nil, []any{"at"}}} {
		_, err := f.Upsert(t.Context(), f.reader(keeping, r), nil)
		must(t, err)
		f.want(row{"a", arrow.Timestamp(1), "1970"})
	}
	_, err := f.patch([]string{"id", "at_year"}, row{"a", "2000"})
	wantErrorNaming(t, err, `derived from "at"`)
}

func TestAPartialUpdateNeedsThePartitionThatScopesItsKey(t *testing.T) {
	cfg := table.Config{Key: []string{"id"}, PartitionBy: []string{"v"}, KeysPerPartition: true}
	f := create(t, events, cfg, table.Options{})
	f.upsert(event("a", 1, "p"))
	_, err := f.patch([]string{"id", "ts", "v"}, row{"a", int64(2), nil})
	wantErrorNaming(t, err, "row 0", "per partition")
	f.want(event("a", 1, "p"))
}

func TestManyPartialChangesToOneKey(t *testing.T) {
	s := schemaOf(field("id", text), field("ts", int64s),
		field("often", int64s), field("once", int64s), field("never", int64s))
	f := create(t, s, byID, table.Options{})
	f.upsert(row{"a", int64(0), nil, nil, int64(7)})
	var changes []row
	for ts := range int64(20000) {
		changes = append(changes, row{"a", ts, ts, nil})
	}
	changes[3][3] = int64(3)
	testrows.Rand(1).Shuffle(len(changes), func(i, j int) { changes[i], changes[j] = changes[j], changes[i] })
	result, err := f.patch([]string{"id", "ts", "often", "once"}, changes...)
	must(t, err)
	f.want(row{"a", int64(19999), int64(19999), int64(3), int64(7)})
	if result.Updated != 1 {
		t.Fatalf("got %+v", result)
	}
}
