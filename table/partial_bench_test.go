package table_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/table"
)

// randomColumns returns every step-th of so many ids, with columns of random numbers.
func randomColumns(b *testing.B, rng *rand.Rand, rows, columns, step int) array.RecordReader {
	fields := []arrow.Field{field("id", int64s)}
	for i := range columns {
		fields = append(fields, field(fmt.Sprint("c", i), int64s))
	}
	builder := array.NewRecordBuilder(arrowmemory.DefaultAllocator, schemaOf(fields...))
	for id := 0; id < rows; id += step {
		builder.Field(0).(*array.Int64Builder).Append(int64(id))
		for _, column := range builder.Fields()[1:] {
			column.(*array.Int64Builder).Append(rng.Int64N(1 << 32))
		}
	}
	reader, err := array.NewRecordReader(builder.Schema(), []arrow.RecordBatch{builder.NewRecordBatch()})
	must(b, err)
	return reader
}

// BenchmarkAlter renames and drops one of 40 columns in a million rows, and reports
// the time over that of copying and syncing the files. It can run 40 times at most.
func BenchmarkAlter(b *testing.B) {
	for _, kind := range []string{"rename", "drop"} {
		b.Run(kind, func(b *testing.B) {
			dir, rows := b.TempDir(), randomColumns(b, testrows.Rand(1), 1_000_000, 40, 1)
			loaded, err := table.Upsert(b.Context(), dir, rows, table.Config{Key: []string{"id"}}, nil)
			must(b, err)
			var altering, copying time.Duration
			for i, instant := 0, loaded.Instant; b.Loop(); i++ {
				copying += timeCopy(b, filepath.Join(dir, "*"+instant+".parquet"))
				change := table.Alteration{Drop: []string{fmt.Sprint("c", i)}}
				if kind == "rename" {
					change = table.Alteration{Rename: map[string]string{fmt.Sprint("c", i): fmt.Sprint("d", i)}}
				}
				start := time.Now()
				t, err := table.Open(b.Context(), dir, &table.Options{ManualUpkeep: true})
				must(b, err)
				must(b, t.Alter(b.Context(), change))
				altering += time.Since(start)
				instant, err = t.Position(b.Context())
				must(b, errors.Join(err, t.Close()))
			}
			b.ReportMetric(float64(altering)/float64(copying), "x-copy")
			b.ReportMetric(copying.Seconds()*1000/float64(b.N), "copy-ms")
		})
	}
}

// BenchmarkPartialUpdate changes two columns of a hundred in 1% and in all of
// 200,000 rows, and reports the time over that of copying and syncing the files.
func BenchmarkPartialUpdate(b *testing.B) {
	rng := testrows.Rand(1)
	input := func(columns, step int) array.RecordReader { return randomColumns(b, rng, 200_000, columns, step) }
	for _, step := range []int{100, 1} {
		b.Run(fmt.Sprint(100/step, "%"), func(b *testing.B) {
			dir := b.TempDir()
			_, err := table.Upsert(b.Context(), dir, input(100, 1), table.Config{Key: []string{"id"}}, nil)
			must(b, err)
			var updating, copying time.Duration
			for b.Loop() {
				changes, start := input(2, step), time.Now()
				result, err := table.Write(b.Context(), dir, nil, table.Config{}, nil, func(
					t *table.Table,
				) (*table.Result, error) {
					return t.Upsert(b.Context(), changes, &table.WriteOptions{Partial: true})
				})
				must(b, err)
				updating += time.Since(start)
				copying += timeCopy(b, filepath.Join(dir, "*"+result.Instant+".parquet"))
			}
			b.ReportMetric(float64(updating)/float64(copying), "x-copy")
		})
	}
}

func timeCopy(b *testing.B, pattern string) time.Duration {
	paths, err := filepath.Glob(pattern)
	must(b, err)
	dir, start := b.TempDir(), time.Now()
	for _, path := range paths {
		from, err := os.Open(path)
		must(b, err)
		to, err := os.Create(filepath.Join(dir, filepath.Base(path)))
		must(b, err)
		_, err = io.Copy(to, from)
		must(b, errors.Join(err, to.Sync(), to.Close(), from.Close()))
	}
	return time.Since(start)
}
