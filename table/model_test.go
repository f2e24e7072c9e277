package table_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/table"
)

var modelSeeds = flag.Uint64("seeds", 30, "number of random histories")

// The leading columns of a random table.
const (
	idColumn = iota
	partColumn
	tsColumn
	zoneColumn
	flagColumn
)

// history is a random table and the map that it must equal.
type history struct {
	*fixture
	rng    *rand.Rand
	config table.Config
	keys   int
	model  map[string]row
	// deleted has the greatest ordering value among each key's deletes.
	deleted map[string]int64
	clock   atomic.Int64
}

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

// newHistory takes the table from the seed, and how it is run from runSeed. Compaction in
// the background depends on timing, so a replayable history has none.
func newHistory(t *testing.T, seed, runSeed uint64, replayable bool) *history {
	rng, run := testrows.Rand(seed), testrows.Rand(runSeed)
	h := &history{rng: rng, keys: pick(rng, 5, 200, 1500), model: map[string]row{}, deleted: map[string]int64{}}
	h.config = table.Config{
		Key:              pick(rng, []string{"id"}, []string{"id", "part"}),
		OrderBy:          pick(rng, nil, []string{"ts"}, []string{"ts"}),
		PartitionBy:      pick(rng, nil, []string{"zone"}, []string{"part"}, []string{"zone", "part"}),
		KeysPerPartition: rng.IntN(3) == 0,
	}
	if seed%2 == 1 {
		h.config.Type, h.config.Version = table.MergeOnRead, 8+int(seed/2%2)
	}
	s := testrows.Schema(rng, 1+rng.IntN(3), field("id", text), field("part", int32s), field("ts", int64s),
		field("zone", text), field("_hoodie_is_deleted", arrow.FixedWidthTypes.Boolean))
	now := func() time.Time { return time.Unix(1_900_000_000+h.clock.Load(), 0) }
	tasks := 1 + run.IntN(8)
	h.fixture = create(t, s, h.config, table.Options{
		Compression: pick(rng, "zstd", "snappy", "gzip", "none"),
		FileBytes:   pick(rng, 40<<10, 0), RowGroupBytes: pick(rng, 4<<10, 32<<10, 0),
		PageBytes:    pick(rng, 128, 1<<10, 0),
		ManualUpkeep: replayable,
		Now:          now, Rand: rand.NewChaCha8([32]byte{byte(seed)}),
		MinTasks: tasks, MaxTasks: tasks, Workers: 1 + run.IntN(4),
		Budget: memory.NewBudget(pick[int64](run, 1, 33<<20, 1<<30)),
		Store:  storetest.Wrap(store.NewMemory(now), storetest.Options{Remote: run.IntN(2) == 0}),
	})
	return h
}

// batchRows favours the small changes to a full table that go to logs.
func (h *history) batchRows() int {
	switch {
	case h.config.Type != table.MergeOnRead:
		return pick(h.rng, 0, 3, h.keys/10, h.keys)
	case len(h.model) < h.keys/4:
		return h.keys
	}
	return pick(h.rng, 3, h.keys/40, h.keys/20, h.keys/10, h.keys)
}

func (h *history) randomRows() []row {
	rows := testrows.Rows(h.rng, h.Schema(), h.batchRows())
	deletes := pick(h.rng, 0, 0.1, 0.9)
	for _, r := range rows {
		// The prefixes sort otherwise in UTF-16, or make bounds too long to keep.
		n := h.rng.IntN(h.keys)
		r[idColumn] = fmt.Sprint([]string{"k", "k", "k", "\uff21", "😀", strings.Repeat("long", 20)}[n%6], n)
		r[partColumn], r[tsColumn] = h.rng.Int32N(2), h.clock.Load()-h.rng.Int64N(4)
		r[zoneColumn], r[flagColumn] = pick[any](h.rng, "north", "a/b=c %", nil), pick[any](h.rng, nil, false)
		if h.rng.Float64() < deletes {
			r[flagColumn] = true
		}
	}
	return rows
}

func (h *history) identity(r row) string {
	names := h.config.Key
	if h.config.KeysPerPartition {
		names = slices.Concat(names, h.config.PartitionBy)
	}
	var values row
	for _, name := range names {
		values = append(values, r[h.Schema().FieldIndices(name)[0]])
	}
	return testrows.Text(values)
}

// apply updates the model as an upsert or a delete must.
func (h *history) apply(rows []row, deleting, ordered bool) (c counts) {
	loses := func(r, to row) bool { return ordered && r[tsColumn].(int64) < to[tsColumn].(int64) }
	winners := map[string]row{}
	for _, r := range rows {
		if held, ok := winners[h.identity(r)]; !ok || !loses(r, held) {
			winners[h.identity(r)] = r
		}
	}
	for key, r := range winners {
		stored, ok := h.model[key]
		switch deletes := deleting || r[flagColumn] == true; {
		case ok && loses(r, stored):
			c.late++
		case ok && deletes:
			c.deleted++
			delete(h.model, key)
		case ok:
			c.updated++
			h.model[key] = r
		case !deletes && h.isBuried(r):
			c.late++
		case !deletes:
			c.inserted++
			h.model[key] = r
		}
	}
	for _, r := range rows {
		if ordered && (deleting || r[flagColumn] == true) {
			h.bury(r)
		}
	}
	return c
}

func (h *history) bury(r row) {
	key := h.identity(r)
	h.deleted[key] = max(h.deleted[key], r[tsColumn].(int64)+tsOffset)
}

// tsOffset makes every ordering value positive, so that a missing tombstone is the least.
const tsOffset = 100

func (h *history) isBuried(r row) bool {
	return r[tsColumn].(int64)+tsOffset < h.deleted[h.identity(r)]
}

// streams cuts rows into readers with batches of any size and layout.
func (h *history) streams(s *arrow.Schema, rows []row) (streams []array.RecordReader) {
	for part := range slices.Chunk(rows, 1+len(rows)/pick(h.rng, 1, 5)) {
		reader := testrows.DressedReader(h.rng, h.arrow, s, part, pick(h.rng, 17, 1000))
		h.t.Cleanup(reader.Release)
		streams = append(streams, reader)
	}
	return streams
}

// patch applies a partial update of some columns, one row at a time.
func (h *history) patch() {
	rows, ordered := h.randomRows(), len(h.config.OrderBy) > 0
	columns := []int{idColumn, partColumn, tsColumn, flagColumn}
	for column := zoneColumn; column < h.Schema().NumFields(); column++ {
		needed := column == zoneColumn && len(h.config.PartitionBy) > 0 &&
			(h.config.KeysPerPartition || len(h.config.PartitionBy) > 1)
		if column != flagColumn && (needed || h.rng.IntN(2) == 0) {
			columns = append(columns, column)
		}
	}
	for _, r := range rows {
		if (len(h.config.PartitionBy) > 1 || h.config.KeysPerPartition) && r[zoneColumn] == nil {
			r[zoneColumn] = "south" // null would leave it unset
		}
	}
	_, err := h.UpsertStreams(h.t.Context(), h.streams(h.project(rows, columns)), &table.WriteOptions{Partial: true})
	must(h.t, err)

	if ordered {
		slices.SortStableFunc(rows, func(a, b row) int { return int(a[tsColumn].(int64) - b[tsColumn].(int64)) })
	}
	for _, r := range rows {
		key := h.identity(r)
		stored, ok := h.model[key]
		if ordered && r[flagColumn] == true {
			h.bury(r)
		}
		switch {
		case !ok && h.isBuried(r):
			continue
		case ok && ordered && r[tsColumn].(int64) < stored[tsColumn].(int64):
			continue
		case r[flagColumn] == true:
			delete(h.model, key)
			continue
		case !ok:
			stored = make(row, len(r))
		}
		for _, column := range columns {
			if r[column] != nil {
				stored[column] = r[column]
			}
		}
		h.model[key] = stored
	}
}

func (h *history) project(rows []row, columns []int) (*arrow.Schema, []row) {
	var fields []arrow.Field
	cut := make([]row, len(rows))
	for _, column := range columns {
		fields = append(fields, h.Schema().Field(column))
		for i, r := range rows {
			cut[i] = append(cut[i], r[column])
		}
	}
	return schemaOf(fields...), cut
}

func (h *history) step() {
	h.clock.Add(1)
	switch h.rng.IntN(10) {
	case 0, 1, 2:
		h.patch()
		return
	case 3:
		_, err := h.Compact(h.t.Context(), nil)
		must(h.t, err)
	}
	rows, ordered := h.randomRows(), len(h.config.OrderBy) > 0
	var result *table.Result
	var err error
	deleting := h.rng.IntN(4) == 0
	if deleting {
		columns := []int{idColumn, partColumn, zoneColumn, tsColumn}
		if h.rng.IntN(2) == 0 {
			columns, ordered = columns[:3], false
		}
		result, err = h.DeleteStreams(h.t.Context(), h.streams(h.project(rows, columns)), nil)
	} else {
		result, err = h.UpsertStreams(h.t.Context(), h.streams(h.Schema(), rows), nil)
	}
	must(h.t, err)
	wantCounts(h.t, result, h.apply(rows, deleting, ordered))
}

func TestRandomHistoriesMatchAMap(t *testing.T) {
	for seed := range *modelSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			h := newHistory(t, seed, seed+1000, false)
			for range 7 {
				h.step()
				h.want(slices.Collect(maps.Values(h.model))...)
				must(t, h.Verify(t.Context()))
			}
		})
	}
}

func TestFilesAreTheSameAtAnyTaskCountAndBudget(t *testing.T) {
	for seed := range *modelSeeds / 6 {
		var first map[string][]byte
		for run := range uint64(3) {
			t.Run(fmt.Sprint(seed, "/", run), func(t *testing.T) {
				h := newHistory(t, seed, 3*seed+run, true)
				for range 6 {
					h.step()
				}
				if first == nil {
					first = h.baseFiles()
				} else if !reflect.DeepEqual(first, h.baseFiles()) {
					t.Fatal("the files differ from those of the first run")
				}
			})
		}
	}
}
