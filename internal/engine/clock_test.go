package engine

import (
	"errors"
	"maps"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/timeline"
)

const tenYears = 10 * 365 * 24 * time.Hour

func clockAt(offset time.Duration) func() time.Time {
	return func() time.Time { return time.Now().Add(offset) }
}

func TestAClockFarAheadOfTheStoreIsRefused(t *testing.T) {
	var storeLag time.Duration
	s := store.NewMemory(func() time.Time { return time.Now().Add(-storeLag) })
	table := create(t, s, 9, eager)
	churn(t, table, 1)
	must(t, table.Close())
	_, err := write(open(t, s, Options{Now: clockAt(tenYears)}), rows{"a1": "2"}, false, nil)
	storetest.WantError(t, err, ErrClockAhead)
	storeLag = 2 * time.Hour
	_, err = write(table, rows{"a1": "2"}, false, nil)
	storetest.WantError(t, err, ErrClockAhead)
	wantRows(t, s, rows{"a1": "1"})
	wantTidy(t, s)
}

func TestAReadByTimeIsRightOrRefusedAfterAClockWasAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := store.NewMemory(nil)
		table := create(t, s, 9, eager)
		readAt := func(moment time.Time) (rows, error) {
			now := snapshot(t, table)
			instant, err := now.InstantAt(moment)
			if err != nil {
				return nil, err
			}
			past, err := now.AsOf(ctx, instant)
			must(t, err)
			return read(past)
		}
		var moments []time.Time
		ahead := open(t, s, Options{Now: clockAt(100 * 24 * time.Hour)})
		for i, writer := range []*Table{table, table, ahead, table} {
			upsert(t, writer, rows{"a1": strings.Repeat("i", i+1)})
			time.Sleep(time.Minute)
			moments = append(moments, time.Now())
			time.Sleep(time.Minute)
		}
		spelled, err := snapshot(t, table).AsOf(ctx, timeline.FormatTime(time.Now().UTC()))
		must(t, err)
		if got, err := read(spelled); err != nil || got["a1"] != "iiii" {
			t.Errorf("the present, spelled as an instant, reads %v, %v", got, err)
		}
		for i, moment := range moments {
			got, err := readAt(moment)
			mustAnswer := i == 0 || i == 3
			if errors.Is(err, ErrClockAhead) && !mustAnswer {
				continue
			}
			if want := (rows{"a1": strings.Repeat("i", i+1)}); err != nil || !maps.Equal(got, want) {
				t.Errorf("after commit %d the table reads %v, %v", i+1, got, err)
			}
		}
	})
}
