package table_test

import (
	"fmt"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/names"
	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/table"
)

// send upserts rows of any schema.
func (f *fixture) send(s *arrow.Schema, rows ...row) error {
	_, err := f.Upsert(f.t.Context(), f.reader(s, rows...), nil)
	return err
}

func (f *fixture) wantColumns(want string) {
	f.t.Helper()
	if got := fmt.Sprint(names.Of(f.Schema().Fields())); got != want {
		f.t.Fatalf("the columns are %s, want %s", got, want)
	}
}

func TestRawNamesServeInRowsSettingsAndScans(t *testing.T) {
	const day = arrow.Timestamp(86_400_000_000)
	first := schemaOf(field("Order ID", text), field("Placed At", arrow.FixedWidthTypes.Timestamp_us),
		field("Margin %", int64s), field("名前", arrow.StructOf(field("First Name", text))))
	cfg := table.Config{Key: []string{"order_id"}, PartitionBy: []string{"day(Placed At)"}}
	f := create(t, first, cfg, table.Options{})
	must(t, f.send(first, row{"a", day, int64(7), []any{"Ada"}}))

	second := schemaOf(field("ORDER ID", text), first.Field(1), field("Margin €", int64s), first.Field(2),
		field("名前", arrow.StructOf(field("firstName", text))))
	f = f.rival(f.options.Store)
	must(t, f.send(second, row{"a", day, int64(700), int64(8), []any{"Bo"}}))
	f.wantColumns("[order_id Placed_At Margin u540d_u524d Placed_At_day Margin_2]")
	f.want(row{"a", day, int64(8), []any{"Bo"}, "1970-01-02", int64(700)})

	if got := f.scan(&table.ScanOptions{Columns: []string{"Margin €"}}); testrows.Text(got[0]) != "[700]" {
		t.Fatal(got)
	}
	cfg.Key = []string{"Order ID"}
	again, err := table.OpenOrCreate(t.Context(), "", first, cfg, &f.options)
	must(t, err)
	must(t, again.Close())
	f.delete(schemaOf(field("Order ID", text)), row{"a"})
	f.want()
}

func TestRepeatedAndEmptyNamesLoad(t *testing.T) {
	headers := schemaOf(field("", text), field("id", text), field("currency", text), field("currency", text))
	f := create(t, headers, table.Config{Key: []string{"id"}}, table.Options{})
	f.wantColumns("[unnamed id currency currency_2]")
	want := row{"0", "a", "EUR", "NOK"}
	columns := testrows.Batch(arrowmemory.DefaultAllocator, f.Schema(), []row{want}).Columns()
	rows, err := array.NewRecordReader(headers, []arrow.RecordBatch{array.NewRecordBatch(headers, columns, 1)})
	must(t, err)
	_, err = f.Upsert(t.Context(), rows, nil)
	must(t, err)
	f.want(want)
}

func TestOverwriteTakesItsInputsColumns(t *testing.T) {
	f := create(t, events, byID, table.Options{})
	f.upsert(event("a", 1, "x"))
	other := schemaOf(field("n", int32s), field("ID", text), field("ts", int32s))
	_, err := f.Overwrite(t.Context(), []array.RecordReader{f.reader(other, row{int32(5), "b", int32(1)})}, nil)
	must(t, err)
	f.wantColumns("[n id ts]")
	f.want(row{int32(5), "b", int64(1)})
}

func TestTheTextOfAUUIDDoesNotRepeatAKeyOfBytes(t *testing.T) {
	s := schemaOf(field("id", arrow.BinaryTypes.Binary))
	f := create(t, s, table.Config{Key: []string{"id"}}, table.Options{})
	f.upsert(row{[]byte("\x0b~mR<\x1aO~\x9a\x10],\x8eOj\x01")})
	wantErrorNaming(t, f.send(schemaOf(field("id", text)), row{"0b7e6d52-3c1a-4f7e-9a10-5d2c8e4f6a01"}), "as bytes")
}
