package table_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/table"
)

func TestBadRowsAreReportedAndTheOthersCommit(t *testing.T) {
	for _, name := range []string{"upsert", "insert"} {
		t.Run(name, func(t *testing.T) {
			f := create(t, events, byID, table.Options{})
			rng := testrows.Rand(1)
			var streams []array.RecordReader
			var good []row
			var want, got []string
			for stream := range 2 {
				var rows []row
				for i := range 2500 {
					r := event(fmt.Sprint(stream, "-", i), 1, "x")
					if spoilt := rng.IntN(100); spoilt < 2 {
						r[spoilt] = nil
						want = append(want, fmt.Sprint(stream, i, events.Field(spoilt).Name))
					} else {
						good = append(good, r)
					}
					rows = append(rows, r)
				}
				streams = append(streams, f.reader(events, rows...))
			}
			write := f.UpsertStreams
			if name == "insert" {
				write = f.Insert
			}
			_, err := write(t.Context(), streams, &table.WriteOptions{OnBadRow: func(bad *table.RowError) error {
				got = append(got, fmt.Sprint(bad.Stream, bad.Row, bad.Column))
				return nil
			}})
			must(t, err)
			f.want(good...)
			slices.Sort(want)
			slices.Sort(got)
			if !slices.Equal(got, want) {
				t.Fatalf("reported %v, want %v", got, want)
			}
		})
	}
}

func TestOnBadRowCanFailTheWrite(t *testing.T) {
	f := create(t, events, byID, table.Options{})
	enough := errors.New("enough")
	rows := f.reader(events, event("a", 1, "x"), row{nil, int64(1), "y"})
	_, err := f.Upsert(t.Context(), rows, &table.WriteOptions{OnBadRow: func(*table.RowError) error { return enough }})
	storetest.WantError(t, err, enough)
	f.want()
}

func TestErrorsTellBadInputFromTheRest(t *testing.T) {
	numbers := schemaOf(field("id", text), field("ts", int64s), field("n", int64s))
	floats := schemaOf(field("id", text), field("ts", int64s), field("n", arrow.PrimitiveTypes.Float64))
	flags := schemaOf(field("id", text), field("ts", int64s), field("n", arrow.FixedWidthTypes.Boolean))
	f := create(t, numbers, byID, table.Options{})
	f.upsert(row{"a", int64(1), int64(1)})
	for name, rows := range map[string]array.RecordReader{
		"null key":   f.reader(numbers, row{nil, int64(1), int64(1)}),
		"no key":     f.reader(schemaOf(field("ts", int64s), field("n", int64s)), row{int64(1), int64(1)}),
		"fraction":   f.reader(floats, row{"a", int64(2), 1.5}),
		"other type": f.reader(flags, row{"a", int64(2), true}),
	} {
		if _, err := f.Upsert(t.Context(), rows, nil); !errors.Is(err, table.ErrBadInput) {
			t.Errorf("%s: got %v, want ErrBadInput", name, err)
		}
	}

	broken := storetest.Wrap(f.options.Store, storetest.Options{})
	rival := f.rival(broken)
	broken.SetHook(func(storetest.Call) storetest.Fault { return storetest.FailBefore })
	_, err := rival.Upsert(t.Context(), f.reader(numbers, row{"a", int64(2), int64(2)}), nil)
	if err == nil || errors.Is(err, table.ErrBadInput) {
		t.Errorf("a failing store gave %v", err)
	}
}
