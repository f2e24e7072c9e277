package table_test

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/table"
)

// inUse is the bytes allocated and not freed, on the heap and off it.
func inUse() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc) + memory.Allocated()
}

func TestEstimatesCoverWhatTasksAllocate(t *testing.T) {
	rng := testrows.Rand(1)
	var numbered []arrow.Field
	for i := range 500 {
		numbered = append(numbered, field(fmt.Sprint("c", i), int64s))
	}
	for name, c := range map[string]struct {
		fields []arrow.Field
		rows   int
		value  func() any
	}{
		"compressible": {[]arrow.Field{field("text", text)}, 5000, func() any {
			return fmt.Sprint(rng.Uint64(), strings.Repeat("-", 2000))
		}},
		"wide": {numbered, 2000, func() any { return rng.Int64() }},
		"nested": {[]arrow.Field{field("lists", testrows.ListOf(testrows.ListOf(int64s)))}, 5000, func() any {
			lists := make([]any, 10)
			for i := range lists {
				lists[i] = []any{rng.Int64(), nil, rng.Int64(), rng.Int64(), rng.Int64(), rng.Int64()}
			}
			return lists
		}},
	} {
		t.Run(name, func(t *testing.T) {
			disk, err := store.Open(t.Context(), t.TempDir())
			must(t, err)
			// So small a budget spills the input, which the tasks must then load.
			st, budget := storetest.Wrap(disk, storetest.Options{}), memory.NewBudget(1)
			f := create(t, schemaOf(append([]arrow.Field{field("id", int64s)}, c.fields...)...),
				table.Config{Key: []string{"id"}},
				table.Options{Store: st, Budget: budget, Workers: 1, RowGroupBytes: 4 << 20})

			for pass, step := range []int{1, 1, 20} {
				var rows []row
				for id := 0; id < c.rows; id += step {
					r := row{int64(id)}
					for range c.fields {
						r = append(r, c.value())
					}
					rows = append(rows, r)
				}
				reader := f.reader(f.Schema(), rows...)
				var sampling sync.Mutex
				var samples, peak, reserved int64
				st.SetHook(func(call storetest.Call) storetest.Fault {
					sampling.Lock()
					defer sampling.Unlock()
					if call.Op == storetest.Write {
						samples++
						if samples%64 == 2 || samples < 16 {
							peak, reserved = max(peak, inUse()), budget.Usage().Tasks
						}
					}
					return storetest.None
				})
				_, err := f.Upsert(t.Context(), reader, nil)
				must(t, err)
				st.SetHook(nil)
				used := peak - inUse()
				t.Logf("pass %d used %d KiB of %d", pass, used>>10, reserved>>10)
				if used > reserved || reserved > 4*used+4<<20 {
					t.Fail()
				}
			}
		})
	}
}

func TestNoByteIsFetchedTwiceWhenTheBudgetHasRoom(t *testing.T) {
	disk := store.NewMemory(nil)
	f := create(t, events, byID, table.Options{Store: disk, RowGroupBytes: 1 << 20, Compression: "none"})
	f.upsert(serialEvents(0, 150000, 1)...)
	var size int64
	for _, data := range f.baseFiles() {
		size += int64(len(data))
	}
	st := storetest.Wrap(disk, storetest.Options{Remote: true})
	remote := f.rival(st)
	st.Reset()
	remote.upsert(event("000001", 2, "x"), event("075000", 2, "x"), event("149999", 2, "x"))
	const timelineBytes = 32 << 10
	if read := st.Stats().BytesRead; read < size || read > size+timelineBytes {
		t.Fatalf("read %d bytes of a file of %d", read, size)
	}
}
