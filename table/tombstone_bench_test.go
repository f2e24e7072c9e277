package table_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/table"
)

// manyDeletes yields n deletes of keys that no order has, from the first on.
func manyDeletes(first, n int, ts int64) array.RecordReader {
	const batchRows = 50_000
	s := schemaOf(field("id", text), field("ts", int64s))
	return array.ReaderFromIter(s, func(yield func(arrow.RecordBatch, error) bool) {
		b := array.NewRecordBuilder(arrowmemory.DefaultAllocator, s)
		for i := range n {
			b.Field(0).(*array.StringBuilder).Append(fmt.Sprint("gone-", first+i))
			b.Field(1).(*array.Int64Builder).Append(ts)
			if ((i+1)%batchRows == 0 || i+1 == n) && !yield(b.NewRecordBatch(), nil) {
				return
			}
		}
	})
}

// BenchmarkTombstones upserts 100,000 rows, half of them new, into three tables of a
// million in turn. Two have ten million tombstones, in four runs: older than the rows,
// as is usual, and newer, so that each row must be looked up. Each upsert opens
// its table anew, with a budget of 256 MiB, and is undone by a restore.
func BenchmarkTombstones(b *testing.B) {
	const inputRows = 100_000
	readerOf := func(batch arrow.RecordBatch) array.RecordReader {
		reader, err := array.NewRecordReader(orders, []arrow.RecordBatch{batch})
		must(b, err)
		return reader
	}
	stored, input := randomOrders(0, 1), randomOrders(jobRows-inputRows/2, 2).NewSlice(0, inputRows)
	names, deletedAt := [...]string{"without", "older", "newer"}, [...]int64{0, 1, 3}
	fourRuns := []int{8_000_000, 1_600_000, 340_000, 60_000}
	var dirs, savepoints [len(names)]string
	for i, runs := range [][]int{nil, fourRuns, fourRuns} {
		dirs[i] = b.TempDir()
		tbl, err := table.Create(b.Context(), dirs[i], orders, byID,
			&table.Options{Budget: memory.NewBudget(256 << 20)})
		must(b, err)
		result, err := tbl.Upsert(b.Context(), readerOf(stored), nil)
		must(b, err)
		for run, n := range runs {
			result, err = tbl.Delete(b.Context(), manyDeletes(run*1e7, n, deletedAt[i]), nil)
			must(b, err)
		}
		savepoints[i], err = tbl.Savepoint(b.Context(), result.Instant, "")
		must(b, err)
		must(b, tbl.Close())
	}

	var times [len(names)][]time.Duration
	var peaks [len(names)]int64
	for b.Loop() {
		for i, dir := range dirs {
			budget, start := memory.NewBudget(256<<20), time.Now()
			tbl, err := table.Open(b.Context(), dir, &table.Options{Budget: budget, ManualUpkeep: true})
			must(b, err)
			_, err = tbl.Upsert(b.Context(), readerOf(input), nil)
			must(b, err)
			times[i] = append(times[i], time.Since(start))
			peaks[i] = max(peaks[i], budget.Usage().Peak)
			_, err = tbl.Restore(b.Context(), savepoints[i])
			must(b, err)
			must(b, tbl.Close())
		}
	}
	for i, name := range names {
		slices.Sort(times[i])
		b.ReportMetric(times[i][len(times[i])/2].Seconds()*1e3, "median-ms-"+name)
		b.ReportMetric(float64(peaks[i])/(1<<20), "peak-MiB-"+name)
	}
}
