package prepare

import (
	"errors"
	"hash/maphash"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/write/internal/keyed"
	"github.com/weirlake/weir/write/internal/stagetest"
)

var change = stagetest.Change

func upsertOf(t *testing.T, streams ...array.RecordReader) *Request {
	traits := Traits{LooksUp: true, StoresRows: true}
	return &Request{Table: stagetest.Table(t), Traits: traits, Streams: streams, Readers: 2, Seed: maphash.MakeSeed()}
}

func TestEachRowIsSpooledWithWhatItDoes(t *testing.T) {
	r := upsertOf(t, stagetest.Stream(
		change("whole", 1, "n", 1, false), change("gone", 1, "s", nil, true), change("reset", nil, "n", nil, true),
		change("stays", 1, nil, 1, false), change("needs", 1, "n", nil, false),
	))
	r.Partial = true
	in, err := Run(t.Context(), stagetest.Env(t, 1<<30), r)
	storetest.Must(t, err)
	defer in.Close()
	want := map[string]keyed.Flags{
		"whole": 0, "gone": keyed.Deletes, "reset": keyed.Deletes | keyed.Resets,
		"stays": keyed.Partial | keyed.KeepsPartition, "needs": keyed.Partial | keyed.NeedsStored,
	}
	storetest.Must(t, keyed.Each(in.Keys, 0, keyed.Buckets, func(k keyed.Spooled) {
		for flag := keyed.Deletes; flag <= keyed.OnlyAlive; flag <<= 1 {
			if k.Has(flag) != (want[string(k.Key())]&flag != 0) {
				t.Errorf("%s is wrong in flag %d", k.Key(), flag)
			}
		}
		delete(want, string(k.Key()))
	}))
	if len(want) > 0 || !in.HasResets.Load() {
		t.Fatalf("not spooled: %v", want)
	}
}

func TestABadRowIsNamedByStreamRowAndColumn(t *testing.T) {
	good := change("a", 1, "n", 1, false)
	for column, bad := range map[string]testrows.Row{
		"id": change(strings.Repeat("k", keyed.MaxBytes+1), 1, "n", 1, false),
		"ts": change("b", nil, "n", 1, false),
		"v":  change("b", 1, "n", nil, false),
	} {
		second := append(slices.Repeat([]testrows.Row{good}, 250), bad)
		_, err := Run(t.Context(), stagetest.Env(t, 1<<30),
			upsertOf(t, stagetest.Stream(good), stagetest.Stream(second...)))
		got, ok := errors.AsType[*errs.RowError](err)
		if !ok || got.Stream != 1 || got.Row != 250 || got.Column != column {
			t.Errorf("%s: %v", column, err)
		}
	}
}
