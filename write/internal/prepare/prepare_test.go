package prepare

import (
	"errors"
	"fmt"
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

func TestDeferredKeysEqualThoseSpooledAtOnce(t *testing.T) {
	var distinct []testrows.Row
	for i := range 20_000 {
		distinct = append(distinct, change(fmt.Sprint("k", i), i, fmt.Sprint("zone", i%7), i, false))
	}
	lastRows := map[string]testrows.Row{
		"distinct": change("new", 1, "n", 1, false),
		"repeat":   change("k5", 1, "n", 1, false),
		"delete":   change("new", 1, "n", 1, true),
	}
	for name, last := range lastRows {
		for _, budget := range []int64{1 << 30, 1 << 10} {
			rows := append(slices.Clone(distinct), last)
			var spooled [2][]string
			for i, deferKeys := range []bool{false, true} {
				r := upsertOf(t, stagetest.Stream(rows...))
				r.DeferKeys = deferKeys
				in, err := Run(t.Context(), stagetest.Env(t, budget), r)
				storetest.Must(t, err)
				surely, err := in.SurelyDistinct(t.Context())
				storetest.Must(t, err)
				mayBe := deferKeys && name == "distinct"
				if surely && !mayBe || !surely && mayBe && budget == 1<<30 {
					t.Errorf("%s in %d bytes: SurelyDistinct is %v", name, budget, surely)
				}
				storetest.Must(t, in.SpoolDeferred(t.Context()))
				storetest.Must(t, in.SpoolDeferred(t.Context()))
				spooled[i] = spelledKeys(t, in)
				in.Close()
			}
			if len(spooled[0]) != len(rows) || !slices.Equal(spooled[0], spooled[1]) {
				t.Errorf("%s in %d bytes: the deferred keys differ", name, budget)
			}
		}
	}
}

func spelledKeys(t *testing.T, in *Input) (spelled []string) {
	storetest.Must(t, keyed.Each(in.Keys, 0, keyed.Buckets, func(k keyed.Spooled) {
		if k.Hash() != in.Hasher.Hash(k.Key(), k.Partition()) {
			t.Errorf("%s has the wrong hash", k.Key())
		}
		spelled = append(spelled, fmt.Sprintln(string(k.Key()), string(k.Ordering()), k.Has(keyed.Deletes),
			in.Rows.ByID[k.Holder()].Rank, k.Row(), k.Arrival(), in.Rows.Partitions.Paths()[k.Partition()]))
	}))
	slices.Sort(spelled)
	return spelled
}
