package table_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/google/uuid"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/table"
)

const jobRows = 1 << 20

var orders = schemaOf(field("id", text), field("ts", int64s), field("status", text), field("cents", int64s),
	field("note", text))

// randomOrders has random UUIDs from first on as keys, and 64 random hex digits a row.
func randomOrders(first int, ts int64) arrow.RecordBatch {
	rng, b := rand.New(rand.NewPCG(uint64(ts), 0)), array.NewRecordBuilder(arrowmemory.DefaultAllocator, orders)
	for i := range jobRows {
		b.Field(0).(*array.StringBuilder).Append(uuid.NewSHA1(uuid.Nil, fmt.Append(nil, first+i)).String())
		b.Field(1).(*array.Int64Builder).Append(ts)
		b.Field(2).(*array.StringBuilder).Append(pick(rng, "placed", "paid", "shipped", "returned"))
		b.Field(3).(*array.Int64Builder).Append(rng.Int64N(100_000))
		b.Field(4).(*array.StringBuilder).Append(fmt.Sprintf("%016x%016x%016x%016x", rng.Uint64(), rng.Uint64(),
			rng.Uint64(), rng.Uint64()))
	}
	return b.NewRecordBatch()
}

// BenchmarkJob runs the tasks of a job one after another. Half its rows replace
// stored ones, and half are new.
func BenchmarkJob(b *testing.B) {
	stored, input := randomOrders(0, 1), randomOrders(jobRows/2, 2)
	readerOf := func(batch arrow.RecordBatch) array.RecordReader {
		reader, err := array.NewRecordReader(orders, []arrow.RecordBatch{batch})
		must(b, err)
		return reader
	}
	for _, buckets := range []int{64, 1024} {
		b.Run(fmt.Sprint("buckets=", buckets), func(b *testing.B) {
			for b.Loop() {
				tbl, err := table.Create(b.Context(), b.TempDir(), orders, byID, nil)
				must(b, err)
				_, err = tbl.Upsert(b.Context(), readerOf(stored), nil)
				must(b, err)
				result, err := tbl.Distribute(b.Context(), orders, &table.JobOptions{Buckets: buckets},
					func(ctx context.Context, job string) error {
						w, err := tbl.Join(ctx, job)
						must(b, err)
						return measureJob(b, w, readerOf(input))
					})
				must(b, err)
				must(b, tbl.Close())
				b.ReportMetric(float64(result.BytesCopied+result.BytesEncoded)/float64(jobRows+result.Inserted),
					"stored-B/row")
			}
			b.ReportMetric(float64(arrowutil.BatchBytes(input, 0, jobRows))/jobRows, "arrow-B/row")
		})
	}
}

func measureJob(b *testing.B, w *table.Worker, rows array.RecordReader) error {
	ctx, buckets, targets := b.Context(), shuffle{}, shuffle{}
	var partitions []string
	var reports [][]byte
	keep := func(report []byte, err error) {
		must(b, err)
		reports = append(reports, report)
	}
	measure := func(stage string, to shuffle, run func(table.Emit)) {
		start, bytes := time.Now(), 0
		run(func(number int, part []byte) error {
			to[number], bytes = append(to[number], part), bytes+len(part)
			return nil
		})
		b.ReportMetric(float64(time.Since(start).Nanoseconds())/jobRows, stage+"-ns/row")
		b.ReportMetric(float64(bytes)/jobRows, stage+"-B/row")
	}
	measure("split", buckets, func(emit table.Emit) {
		named, report, err := w.Split(ctx, 0, rows, emit)
		keep(report, err)
		partitions = named
	})
	measure("search", buckets, func(emit table.Emit) {
		for _, file := range w.Searches(partitions) {
			keep(w.Search(ctx, file, emit))
		}
	})
	measure("resolve", targets, func(emit table.Emit) {
		for bucket, parts := range buckets {
			keep(w.Resolve(ctx, bucket, slices.Values(parts), emit))
		}
	})
	measure("write", nil, func(table.Emit) {
		for target, parts := range targets {
			keep(w.Write(ctx, target, slices.Values(parts)))
		}
	})
	return w.Finish(ctx, partitions, slices.Values(reports))
}
