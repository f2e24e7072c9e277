package table_test

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/table"
	"github.com/weirlake/weir/where"
)

// Every column of a reading follows from a number, and rises with it.
var readings = schemaOf(
	field("id", int64s), field("n", int32s), field("f", arrow.PrimitiveTypes.Float64), field("s", text),
	field("d", &arrow.Decimal128Type{Precision: 20, Scale: 1}), field("at", arrow.FixedWidthTypes.Timestamp_us),
	field("zone", text), field("in", arrow.StructOf(field("n", int64s), field("s", text))),
	field("list", testrows.ListOf(int64s)),
)

const readingCount = 3000

// sampled returns the stored value of a column for a number, and the same for a filter.
func sampled(column string, n int) (stored, given any) {
	switch n -= readingCount / 2; column {
	case "n":
		return int32(n), n
	case "f":
		return float64(n) / 4, float64(n) / 4
	case "s":
		stored = fmt.Sprintf("%s%05d", strings.Repeat("x", 70), n+readingCount)
	case "d":
		return decimal128.FromI64(int64(n)), float64(n) / 10
	case "at":
		at := time.Unix(int64(n)*240, 0)
		return arrow.Timestamp(at.UnixMicro()), at
	case "zone":
		stored = fmt.Sprint("z/", (n+readingCount)/1000)
	default:
		stored = int64(n)
	}
	return stored, stored
}

var testedColumns = []string{"n", "f", "s", "d", "at", "zone", "in.n"}

func newReading(rng *rand.Rand, id int) row {
	r := row{int64(id)}
	for i, column := range testedColumns {
		value, _ := sampled(column, id+rng.IntN(3))
		switch {
		case id/200 == i || rng.IntN(300) == 0:
			value = nil
		case column == "f" && rng.IntN(200) == 0:
			value = math.NaN()
		case column == "in.n":
			value = []any{value, "inner"}
		}
		r = append(r, value)
	}
	return append(r, slices.Repeat([]any{int64(id)}, id%3+1))
}

// truth is SQL's: an AND is the least of its parts, and an OR the greatest.
type truth int

const (
	no truth = iota - 1
	unknown
	yes
)

func truthOf(holds bool) truth {
	if holds {
		return yes
	}
	return no
}

// randomFilter returns a filter, and a plain function that means the same.
func randomFilter(rng *rand.Rand, depth int) (*where.Filter, func(row) truth) {
	if depth == 0 {
		return randomTest(rng)
	}
	f, first := randomFilter(rng, rng.IntN(depth))
	g, second := randomFilter(rng, rng.IntN(depth))
	switch rng.IntN(3) {
	case 0:
		return where.And(f, g), func(r row) truth { return min(first(r), second(r)) }
	case 1:
		return where.Or(f, g), func(r row) truth { return max(first(r), second(r)) }
	}
	return where.Not(f), func(r row) truth { return -first(r) }
}

func randomTest(rng *rand.Rand) (*where.Filter, func(row) truth) {
	i := rng.IntN(len(testedColumns))
	column := testedColumns[i]
	stored, given := sampled(column, rng.IntN(readingCount))
	otherStored, otherGiven := sampled(column, rng.IntN(readingCount))
	valueOf := func(r row) any {
		if inner, isStruct := r[i+1].([]any); isStruct {
			return inner[0]
		}
		return r[i+1]
	}
	ordered := func(wanted ...int) func(row) truth {
		return func(r row) truth {
			if valueOf(r) == nil {
				return unknown
			}
			return truthOf(slices.Contains(wanted, orderOf(valueOf(r), stored)))
		}
	}
	switch rng.IntN(8) {
	case 0:
		return where.Lt(column, given), ordered(-1)
	case 1:
		return where.Le(column, given), ordered(-1, 0)
	case 2:
		return where.Gt(column, given), ordered(1)
	case 3:
		return where.Ge(column, given), ordered(1, 0)
	case 4:
		return where.Ne(column, given), ordered(-1, 1, unordered)
	case 5:
		return where.In(column, given, nil), func(r row) truth { return max(ordered(0)(r), unknown) }
	case 6:
		return where.In(column, given, otherGiven), func(r row) truth {
			return max(ordered(0)(r), truthOf(valueOf(r) == otherStored))
		}
	}
	return where.IsNull(column), func(r row) truth { return truthOf(valueOf(r) == nil) }
}

const unordered = 2

func orderOf(a, b any) int {
	switch a := a.(type) {
	case int32:
		return cmp.Compare(a, b.(int32))
	case int64:
		return cmp.Compare(a, b.(int64))
	case arrow.Timestamp:
		return cmp.Compare(a, b.(arrow.Timestamp))
	case decimal128.Num:
		return a.Cmp(b.(decimal128.Num))
	case float64:
		if math.IsNaN(a) {
			return unordered
		}
		return cmp.Compare(a, b.(float64))
	}
	return cmp.Compare(a.(string), b.(string))
}

func (f *fixture) wantReadings(filter *where.Filter, want []row) {
	f.t.Helper()
	var columns []string
	for _, column := range readings.Fields() {
		columns = append(columns, column.Name)
	}
	if diff := testrows.DiffSets(f.scan(&table.ScanOptions{Where: filter, Columns: columns}), want); diff != "" {
		f.t.Fatalf("%+v: %s", filter, diff)
	}
}

func TestWhereMatchesAModel(t *testing.T) {
	for seed, partitionBy := range [][]string{nil, {"zone", "day(at)"}} {
		rng := testrows.Rand(uint64(seed))
		remote := storetest.Wrap(store.NewMemory(nil), storetest.Options{Remote: seed == 1})
		f := create(t, readings, table.Config{Key: []string{"id"}, PartitionBy: partitionBy},
			table.Options{Store: remote, PageBytes: 256, RowGroupBytes: 128 << 10, Compression: "none"})
		var model []row
		for id := range readingCount {
			model = append(model, newReading(rng, id))
		}
		_, err := f.Upsert(t.Context(), f.reader(readings, model...), nil)
		must(t, err)

		for step := range 30 {
			filter, truthIn := randomFilter(rng, rng.IntN(3))
			misses := func(r row) bool { return truthIn(r) != yes }
			matching := slices.DeleteFunc(slices.Clone(model), misses)
			f.wantReadings(filter, matching)
			if step < 20 || len(matching) > len(model)/2 {
				continue
			}
			if step%2 == 0 {
				result, err := f.DeleteWhere(t.Context(), filter, nil)
				must(t, err)
				wantCounts(t, result, counts{deleted: int64(len(matching))})
				model = slices.DeleteFunc(model, func(r row) bool { return !misses(r) })
			} else {
				i := rng.IntN(len(testedColumns) - 1)
				stored, given := sampled(testedColumns[i], rng.IntN(readingCount))
				set := map[string]any{testedColumns[i]: given, "list": nil}
				result, err := f.UpdateWhere(t.Context(), filter, set, nil)
				must(t, err)
				wantCounts(t, result, counts{updated: int64(len(matching))})
				for _, r := range matching {
					r[i+1], r[len(r)-1] = stored, nil
				}
			}
			f.wantReadings(nil, model)
		}
	}
}

func TestWhereSkipsPartitionsRowGroupsAndPages(t *testing.T) {
	counted := storetest.Wrap(store.NewMemory(nil), storetest.Options{})
	f := create(t, events, table.Config{Key: []string{"id"}, PartitionBy: []string{"v"}},
		table.Options{Store: counted, PageBytes: 4 << 10, Compression: "none"})
	var rows []row
	for i := range 20_000 {
		rows = append(rows, event(fmt.Sprintf("%016x", rand.New(rand.NewPCG(uint64(i), 0)).Uint64()), i, "a"))
	}
	f.upsert(rows...)
	read := func(filter *where.Filter, want int) (opened int, bytes int64) {
		before := counted.Stats()
		if got := len(f.scan(&table.ScanOptions{Where: filter})); got != want {
			t.Fatalf("%+v kept %d rows, want %d", filter, got, want)
		}
		after := counted.Stats()
		return after.ByOp[storetest.Open] - before.ByOp[storetest.Open], after.BytesRead - before.BytesRead
	}
	if opened, _ := read(where.Gt("v", "a"), 0); opened > 0 {
		t.Errorf("%d files were opened in a partition that cannot match", opened)
	}
	_, footer := read(where.Lt("ts", 0), 0)
	_, all := read(where.Ge("ts", 0), len(rows))
	_, few := read(where.In("ts", 5000, 15_000), 2)
	if (few-footer)*10 > all-footer || few <= footer {
		t.Errorf("no row took %d bytes, two rows %d, and all of them %d", footer, few, all)
	}
}

func TestWhereIsEvaluatedAgainAfterAConflict(t *testing.T) {
	for name, rivalRow := range map[string]row{
		"stops matching":  event("a", 9, "x"),
		"begins to match": event("c", 1, "y"),
	} {
		f := create(t, events, table.Config{Key: []string{"id"}, PartitionBy: []string{"v"}}, table.Options{})
		f.upsert(event("a", 1, "x"), event("b", 1, "x"))
		rival, raced := f.rival(f.options.Store), false
		race := func(p table.Progress) {
			if p.Stage == "locate" && !raced {
				raced = true
				rival.upsert(rivalRow)
			}
		}
		result, err := f.DeleteWhere(t.Context(), where.Lt("ts", 5), &table.WriteOptions{Progress: race})
		must(t, err)
		if result.Attempts != 2 {
			t.Errorf("a row %s: %d attempts", name, result.Attempts)
		}
		f.want(slices.DeleteFunc([]row{rivalRow}, func(r row) bool { return r[1].(int64) < 5 })...)
	}
}

func TestWhereRefusesWhatWouldGoWrong(t *testing.T) {
	f := create(t, events, byID, table.Options{})
	f.upsert(event("a", 5, "x"), event("b", 5, "x"))
	_, err := f.Insert(t.Context(), []array.RecordReader{f.reader(events, event("b", 5, "copy"))}, nil)
	must(t, err)
	update := func(id string, set map[string]any) error {
		_, err := f.UpdateWhere(t.Context(), where.Eq("id", id), set, nil)
		return err
	}
	remove := func(filter *where.Filter) error {
		_, err := f.DeleteWhere(t.Context(), filter, nil)
		return err
	}
	for want, err := range map[string]error{
		"it is nil":          remove(nil),
		"keep every row":     remove(where.And()),
		`no column "typo"`:   remove(where.Eq("typo", 1)),
		"give a number":      remove(where.Eq("ts", "soon")),
		"do not find":        update("b", map[string]any{"v": "y"}),
		"identifies a row":   update("a", map[string]any{"id": "c"}),
		"lower the ordering": update("a", map[string]any{"ts": 4}),
		"exactly":            update("a", map[string]any{"ts": 5.5}),
		"a column to set":    update("a", nil),
	} {
		wantErrorNaming(t, err, want)
		if !errors.Is(err, table.ErrBadInput) {
			t.Errorf("%v is not ErrBadInput", err)
		}
	}
	f.want(event("a", 5, "x"), event("b", 5, "x"), event("b", 5, "copy"))
	// A delete goes by the row's place, so it can take one of two rows with a key.
	must(t, remove(where.Eq("v", "copy")))
	f.want(event("a", 5, "x"), event("b", 5, "x"))
	must(t, update("a", map[string]any{"ts": 6, "V": nil}))
	must(t, remove(where.Eq("id", "b")))
	f.want(row{"a", int64(6), nil})
}
