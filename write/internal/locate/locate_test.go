package locate

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/ordering"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/write/internal/index"
	"github.com/weirlake/weir/write/internal/keyed"
	"github.com/weirlake/weir/write/internal/oldfile"
	"github.com/weirlake/weir/write/internal/prepare"
	"github.com/weirlake/weir/write/internal/stagetest"
	"github.com/weirlake/weir/write/internal/tombstone"
	"github.com/weirlake/weir/write/internal/verdict"
)

var change = stagetest.Change

// storedAtFive is an index of one group, whose rows have these keys and the ordering value 5.
type storedAtFive []string

func (keys storedAtFive) Lookup(_ context.Context, q index.Query, found *spill.Spool) ([]*oldfile.Shape, error) {
	five := ordering.KindOf(arrow.PrimitiveTypes.Int64).Append(nil, binary.LittleEndian.AppendUint64(nil, 5))
	staging := new(spill.Staging).Begin(found)
	for row, key := range keys {
		e := keyed.Entry{Row: int32(row), Partition: q.Partitions[0], Key: []byte(key), Ordering: five}
		e.Hash = q.Hasher.Hash(e.Key, e.Partition)
		e.AddTo(staging)
	}
	return nil, staging.End()
}

// verdictsOn locates rows in partition "n", and spells the verdicts.
func verdictsOn(t *testing.T, p prepare.Request, stored storedAtFive, deleteMissing bool) (all []string, err error) {
	env := stagetest.Env(t, 1<<30)
	p.Table, p.Seed = stagetest.Table(t), maphash.MakeSeed()
	p.Traits = prepare.Traits{LooksUp: true, StoresRows: true}
	in, err := prepare.Run(t.Context(), env, &p)
	storetest.Must(t, err)
	defer in.Close()
	tombstones, err := tombstone.Open(t.Context(), env, nil, time.Now(), time.Hour)
	storetest.Must(t, err)
	result, err := Run(t.Context(), env, Request{
		Rows: in.Rows, Keys: in.Keys, Hasher: in.Hasher, HasResets: in.HasResets.Load(),
		Slices: []fileview.Slice{{Group: fileview.Group{Partition: "n"}}},
		Index:  stored, Tombstones: tombstones, DeleteMissing: deleteMissing,
	})
	if err != nil {
		return nil, err
	}
	defer result.Close()
	spell := func(v verdict.Verdict) {
		all = append(all, map[verdict.Kind]string{
			verdict.Insert:  fmt.Sprintf("insert %d", v.Row),
			verdict.Replace: fmt.Sprintf("replace %s by %d", stored[v.OldRow], v.Row),
			verdict.Drop:    "drop " + stored[v.OldRow],
		}[v.Kind])
	}
	storetest.Must(t, result.Verdicts.EachRowlessDrop(spell))
	for _, seg := range in.Rows.InOrder {
		storetest.Must(t, result.Verdicts.Each(seg, spell))
	}
	slices.Sort(all)
	return all, nil
}

func streamOf(rows ...testrows.Row) []array.RecordReader {
	return []array.RecordReader{stagetest.Stream(rows...)}
}

func TestVerdicts(t *testing.T) {
	a := func(ts any, deletes bool) testrows.Row { return change("a", ts, "n", 1, deletes) }
	for name, c := range map[string]struct {
		rows []testrows.Row
		want string
	}{
		"a late row":      {[]testrows.Row{a(4, false)}, ""},
		"a late delete":   {[]testrows.Row{a(4, true)}, ""},
		"a tie":           {[]testrows.Row{a(5, false), a(5, false)}, "replace a by 1"},
		"the greatest":    {[]testrows.Row{a(7, false), a(6, true)}, "replace a by 0"},
		"a move":          {[]testrows.Row{change("a", 6, "s", 1, false)}, "drop a, insert 0"},
		"a new key":       {[]testrows.Row{change("b", 1, "n", 1, false)}, "insert 0"},
		"a delete by key": {[]testrows.Row{a(9, false), a(nil, true)}, "drop a"},
		"a fresh start":   {[]testrows.Row{a(9, false), a(nil, true), a(1, false)}, "drop a, insert 2"},
	} {
		got, err := verdictsOn(t, prepare.Request{Streams: streamOf(c.rows...)}, storedAtFive{"a"}, false)
		if err != nil || strings.Join(got, ", ") != c.want {
			t.Errorf("%s: %q, %v", name, got, err)
		}
	}
}

func TestDeleteMissingSparesTheInputAndTheAliveKeys(t *testing.T) {
	request := prepare.Request{
		Streams: streamOf(change("both", 6, "n", 1, false), change("late", 1, "n", 1, false)),
		Alive:   streamOf(change("alive", 1, "n", 1, false), change("both", 9, "n", 1, false)),
	}
	got, err := verdictsOn(t, request, storedAtFive{"both", "late", "alive", "missing"}, true)
	if err != nil || !slices.Equal(got, []string{"drop missing", "replace both by 0"}) {
		t.Fatalf("%q, %v", got, err)
	}
}

func TestANewRowThatKeepsARequiredColumnIsABadRow(t *testing.T) {
	rows := streamOf(change("a", 6, "n", nil, false), change("b", 6, "n", nil, false))
	_, err := verdictsOn(t, prepare.Request{Streams: rows, Partial: true}, storedAtFive{"a"}, false)
	if bad, ok := errors.AsType[*errs.RowError](err); !ok || bad.Row != 1 || bad.Column != "v" {
		t.Fatal(err)
	}
}
