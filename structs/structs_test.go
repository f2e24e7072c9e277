package structs_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/shopspring/decimal"
	"go.uber.org/goleak"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/structs"
	"github.com/weirlake/weir/table"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var must = storetest.Must

type key struct {
	ID int `arrow:"id"`
}

type line struct {
	SKU   string   `arrow:"sku,dict"`
	Count uint16   `arrow:"count"`
	Price *float64 `arrow:"price"`
	Seen  []*time.Time
	At    time.Time
}

type order struct {
	key
	Note    *string           `arrow:"note"`
	At      time.Time         `arrow:"at"`
	Day     *time.Time        `arrow:"day,date32"`
	Total   decimal128.Num    `arrow:"total,decimal(12,2)"`
	Blob    []byte            `arrow:"blob"`
	First   *line             `arrow:"first"`
	Lines   []line            `arrow:"lines"`
	Counts  map[string]uint64 `arrow:"counts"`
	Ratios  [][]float32
	Small   int8
	Deleted bool     `arrow:"_hoodie_is_deleted"`
	Skipped chan int `arrow:"-"`
}

// orders has nil, empty and full values of each kind.
func orders(n int) []order {
	rows := make([]order, n)
	for i := range rows {
		at := time.UnixMicro(int64(i-5) * 1e9).UTC()
		l := line{fmt.Sprint("sku", i%7), uint16(65535 - i), new(float64(i) / 3), []*time.Time{nil, &at}, at}
		var o order
		switch i % 3 {
		case 1:
			o = order{
				Note: new(""), Blob: []byte{}, First: &line{}, Lines: []line{},
				Counts: map[string]uint64{}, Ratios: [][]float32{},
			}
		case 2:
			o = order{
				Note: new(fmt.Sprint("é", i)), Day: new(time.Date(1969, 12, i, 0, 0, 0, 0, time.UTC)),
				Blob: []byte{0xff, byte(i)}, First: &l, Lines: []line{l, {}},
				Counts: map[string]uint64{"a": 1 << 62, "b": uint64(i)}, Ratios: [][]float32{nil, {0.1}},
			}
		}
		o.ID = i
		o.At = at
		o.Total = decimal128.FromI64(int64(i - 7))
		o.Small = int8(i)
		rows[i] = o
	}
	return rows
}

func create[T any](t *testing.T, orderBy ...string) *table.Table {
	mem := memory.NewCheckedAllocator(memory.DefaultAllocator)
	options := &table.Options{Store: store.NewMemory(nil), Allocator: mem, RowGroupBytes: 32 << 10}
	config := table.Config{Name: "t", Key: []string{"id"}, OrderBy: orderBy}
	tbl, err := structs.Open[T](t.Context(), "", config, options)
	must(t, err)
	t.Cleanup(func() {
		must(t, tbl.Verify(context.Background()))
		must(t, tbl.Close())
		mem.AssertSize(t, 0)
	})
	return tbl
}

func collect[T any](rows iter.Seq2[T, error]) (all []T, _ error) {
	for row, err := range rows {
		if err != nil {
			return all, err
		}
		all = append(all, row)
	}
	return all, nil
}

func wantOrders(t *testing.T, tbl *table.Table, want []order) {
	t.Helper()
	got, err := collect(structs.Scan[order](t.Context(), tbl, nil))
	must(t, err)
	if len(got) != len(want) {
		t.Fatalf("got %d rows, want %d", len(got), len(want))
	}
	slices.SortFunc(got, func(a, b order) int { return a.ID - b.ID })
	for i := range got {
		if !reflect.DeepEqual(got[i], want[i]) {
			t.Fatalf("got %#v\nwant %#v", got[i], want[i])
		}
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("want an error naming %q, got %v", part, err)
	}
}

func TestRoundTrip(t *testing.T) {
	tbl, rows := create[order](t), orders(3000)
	_, err := structs.Upsert(t.Context(), tbl, rows, nil)
	must(t, err)
	wantOrders(t, tbl, rows)

	// The later of two rows wins, so batches must keep their order.
	var versions []order
	for version := range int8(3) {
		for i := range rows {
			rows[i].Small = version
		}
		versions = append(versions, rows...)
	}
	versions = append(versions, order{At: rows[0].At, Deleted: true})
	_, err = structs.UpsertSeq(t.Context(), tbl, slices.Values(versions), nil)
	must(t, err)
	keys, err := structs.Reader([]key{{1}})
	must(t, err)
	defer keys.Release()
	_, err = tbl.Delete(t.Context(), keys, nil)
	must(t, err)
	_, err = structs.Upsert[order](t.Context(), tbl, nil, nil)
	must(t, err)
	wantOrders(t, tbl, rows[2:])

	for _, err := range structs.Scan[order](t.Context(), tbl, nil) {
		must(t, err)
		break // the cleanup finds what this leaks
	}
}

func TestFailedInputCommitsNothing(t *testing.T) {
	tbl, broken := create[order](t), errors.New("broken")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for _, c := range []struct {
		last func() (order, error)
		want string
	}{
		{func() (order, error) { return order{}, broken }, "broken"},
		{func() (order, error) { return order{Total: decimal128.FromI64(1e12)}, nil }, `column "total", row 500`},
		{func() (order, error) { cancel(); return orders(1)[0], nil }, "canceled"},
	} {
		_, err := structs.UpsertSeq2(ctx, tbl, func(yield func(order, error) bool) {
			for _, row := range orders(500) {
				if !yield(row, nil) {
					return
				}
			}
			yield(c.last())
		}, nil)
		wantError(t, err, c.want)
		wantOrders(t, tbl, nil)
	}
}

func refusal[T any]() error {
	_, err := structs.Schema[struct{ Field T }]()
	return err
}

func TestUnmappableTypes(t *testing.T) {
	type tree struct{ Children []tree }
	for want, err := range map[string]error{
		"contains itself": refusal[tree](),
		"use a slice":     refusal[[2]int](),
		"type string":     refusal[map[int]int](),
		"no exported":     refusal[time.Location](),
		"interface {}":    refusal[any](),
		"with a tag":      refusal[decimal128.Num](),
		"digits and":      refusal[decimal.Decimal](),
		"can be embedded": refusal[struct {
			time.Time
			Note string
		}](),
		"unknown option": refusal[struct {
			N int `arrow:"n,omitempty"`
		}](),
		"cannot be stored as a date32": refusal[struct {
			N int `arrow:"n,date32"`
		}](),
		"two fields": refusal[struct {
			key
			Other int `arrow:"id"`
		}](),
		"chan int": refusal[chan int](),
	} {
		wantError(t, err, want)
		wantError(t, err, "Field")
	}
	_, err := structs.Reader([]*key{nil})
	wantError(t, err, "must be a struct")
}

func scanError[T any](t *testing.T, tbl *table.Table) error {
	_, err := collect(structs.Scan[T](t.Context(), tbl, nil))
	return err
}

func TestScanChangesNoValue(t *testing.T) {
	type stored struct {
		key
		N int
		F float64
		D decimal128.Num `arrow:",decimal(9,2)"`
		S struct{ A, B int }
	}
	tbl := create[stored](t)
	_, err := structs.Upsert(t.Context(), tbl, []stored{{N: -300, F: 0.1}}, nil)
	must(t, err)
	wantError(t, scanError[struct{ N uint64 }](t, tbl), "-300")
	wantError(t, scanError[struct{ N int8 }](t, tbl), "-300")
	wantError(t, scanError[struct{ N string }](t, tbl), `"N"`)
	wantError(t, scanError[struct{ F float32 }](t, tbl), "round")
	wantError(t, scanError[struct {
		D decimal128.Num `arrow:",decimal(9,0)"`
	}](t, tbl), "scale 0")
	wantError(t, scanError[struct{ Typo *int }](t, tbl), "Typo")
	wantError(t, scanError[struct{ S struct{ A, Typo int } }](t, tbl), `"S": it has no field "Typo"`)
	must(t, scanError[struct{ S struct{ B int } }](t, tbl))

	got, err := collect(structs.Scan[stored](t.Context(), tbl, &table.ScanOptions{Columns: []string{"N"}}))
	if err != nil || !slices.Equal(got, []stored{{N: -300}}) {
		t.Errorf("one column gave %v, %v", got, err)
	}
}
