package table_test

import (
	"errors"
	"fmt"
	"io"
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

// BenchmarkPartialUpdate changes two columns of a hundred in 1% and in all of
// 200,000 rows, and reports the time over that of copying and syncing the files.
func BenchmarkPartialUpdate(b *testing.B) {
	const rows = 200_000
	rng := testrows.Rand(1)
	input := func(columns, step int) array.RecordReader {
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
