package encode_test

import (
	"bytes"
	"math"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/internal/testrows"
)

func TestNaNsAreCountedThroughEdits(t *testing.T) {
	fields := arrow.NewSchema([]arrow.Field{testrows.Field("x", arrow.PrimitiveTypes.Float64)}, nil)
	for name, distinct := range map[string]int{"with a dictionary": 3, "without": 1 << 20} {
		t.Run(name, func(t *testing.T) {
			f := fixture{t, fields, encode.Options{PageBytes: 1 << 10, DictionaryBytes: 2 << 10}}
			wantNaNs := func(file *parquetFile, want int64) {
				t.Helper()
				opened, err := parquet.OpenFile(bytes.NewReader(file.Bytes()), int64(file.Len()))
				storetest.Must(t, err)
				count, known := opened.Metadata().RowGroups[0].Columns[0].MetaData.Statistics.NaNCount.Get()
				var inPages int64
				for _, n := range opened.ColumnIndexes()[0].NaNCounts {
					inPages += n
				}
				if !known || count != want || inPages != want {
					t.Fatalf("the chunk has %d NaNs (known: %t) and its pages %d, want %d", count, known, inPages, want)
				}
			}
			rows := make([]testrows.Row, 5000)
			for i := range rows {
				rows[i] = testrows.Row{float64(i % distinct)}
			}
			wantNaNs(f.load(rows), 0)
			rows[10][0], rows[4000][0] = math.NaN(), math.NaN()
			rows[11][0] = nil
			old := f.load(rows)
			wantNaNs(old, 2)

			change := encode.Change{
				OldRows: len(rows), Edits: []encode.Edit{{Row: 10, Drop: true}, {Row: 20}, {Row: 21}},
			}
			edited := f.rewrite(old.Bytes(), nil, []testrows.Row{{math.NaN()}, {math.NaN()}}, change)
			wantNaNs(edited, 3)
			if edited.copied == 0 {
				t.Fatal("no page was copied")
			}
		})
	}
}
