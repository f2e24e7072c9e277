package scan_test

import (
	"fmt"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/table"
)

func TestALookUpReadsFewPagesAndFewerWithAKeyIndex(t *testing.T) {
	rng, text := testrows.Rand(1), arrow.BinaryTypes.String
	columns := arrow.NewSchema([]arrow.Field{testrows.Field("id", text), testrows.Field("pad", text)}, nil)
	var rows []testrows.Row
	for range 20_000 {
		rows = append(rows, testrows.Row{fmt.Sprintf("%032x", rng.Uint64()*7), fmt.Sprint(rng.Perm(30))})
	}
	// The first table is one file, which gets no index.
	for fileBytes, share := range map[int]int64{8 << 20: 3, 1 << 20: 12} {
		w := &watched{Store: store.NewMemory(nil)}
		options := &table.Options{Store: w, FileBytes: fileBytes, RowGroupBytes: 1 << 20, PageBytes: 4 << 10}
		options.Compression = "none"
		tbl := must(table.Create(t.Context(), "", columns, table.Config{Key: []string{"id"}}, options))
		defer func() { must(0, tbl.Close()) }()
		upsert := func(rows ...testrows.Row) {
			must(tbl.Upsert(t.Context(), testrows.Reader(arrowmemory.DefaultAllocator, columns, rows, 5000), nil))
		}
		upsert(rows...)
		// This row is appended to a file, whose index then does not cover it.
		late := testrows.Row{"0", "late"}
		upsert(late)

		read := func(want []testrows.Row, keys [][]any) int64 {
			before := w.bytes.Load()
			got := must(testrows.ReadAll(must(tbl.Scan(t.Context(), &table.ScanOptions{Keys: keys}))))
			if diff := testrows.DiffSets(got, want); diff != "" {
				t.Fatal(diff)
			}
			return w.bytes.Load() - before
		}
		all := read(append([]testrows.Row{late}, rows...), nil)
		if one := read(rows[77:78], [][]any{{rows[77][0]}}); one > all/share {
			t.Errorf("with files of %d bytes, one key took %d of %d bytes", fileBytes, one, all)
		}
		want, keys := []testrows.Row{late}, [][]any{{"0"}, {"absent"}}
		for i := 0; i < len(rows); i += 1 + rng.IntN(700) {
			want, keys = append(want, rows[i]), append(keys, []any{rows[i][0]})
		}
		read(want, keys)
	}
}
