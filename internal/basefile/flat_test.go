package basefile_test

import (
	"bytes"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/basefile"
	"github.com/weirlake/weir/internal/testrows"
)

func exported(seed uint64, n int) (file []byte, columns *arrow.Schema, rows []testrows.Row) {
	rng := testrows.Rand(seed)
	columns = testrows.Schema(rng, 8)
	var out bytes.Buffer
	exporter := must(basefile.NewExporter(&out, columns))
	for range 3 { // each with other shares of nulls and repeats
		some := testrows.Rows(rng, columns, n)
		must(0, exporter.Write(testrows.Batch(memory.DefaultAllocator, columns, some)))
		rows = append(rows, some...)
	}
	must(0, exporter.Close())
	return out.Bytes(), columns, rows
}

func TestOurOwnFilesReadAsArrowGoReadsThem(t *testing.T) {
	for seed := range uint64(24) {
		file, columns, rows := exported(seed, []int{0, 1, 70, 70, 70, 3000}[seed%6])
		r := must(basefile.Open(bytes.NewReader(file), int64(len(file))))
		check := func(r *basefile.Reader, groups []int, want []testrows.Row) {
			t.Helper()
			mem := memory.NewCheckedAllocator(memory.DefaultAllocator)
			got, err := testrows.ReadAll(must(r.Rows(t.Context(), mem, columns, groups)))
			if diff := testrows.Diff(got, want); err != nil || diff != "" {
				t.Fatalf("seed %d: %v %s", seed, err, diff)
			}
			mem.AssertSize(t, 0)
		}
		check(r, nil, rows)
		check(r.Independent(), nil, rows)
		if len(rows) > 0 {
			n := r.Footer().RowGroups[0].NumRows
			check(must(r.Window(columns, 0, n-n/3-1, n-n/9)), []int{0}, rows[n-n/3-1:n-n/9])
		}
	}
}

func FuzzOurOwnFiles(f *testing.F) {
	for seed := range uint64(3) {
		file, _, _ := exported(seed, 5)
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		r, err := basefile.Open(bytes.NewReader(file), int64(len(file)))
		if err != nil {
			return
		}
		if columns, err := r.Schema(); err == nil {
			rows := must(r.Rows(t.Context(), memory.DefaultAllocator, columns, nil))
			defer rows.Release()
			for batches := 0; batches < 10 && rows.Next(); batches++ { // it must only not panic
			}
		}
	})
}
