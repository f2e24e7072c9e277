package files_test

import (
	"os"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/source/files"
)

func openOne(t *testing.T, content string, options *files.Options) *files.Input {
	t.Helper()
	options.Stdin = strings.NewReader(content)
	in, err := files.Open(t.Context(), []string{"-"}, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = in.Close() })
	return in
}

func TestWideRowGroupsGoThroughTemporaryFiles(t *testing.T) {
	rng := testrows.Rand(1)
	var texts []arrow.Field
	for _, name := range []string{"t1", "t2", "t3", "t4", "t5"} {
		texts = append(texts, testrows.Field(name, arrow.BinaryTypes.String))
	}
	schema := testrows.Schema(rng, 6, texts...)
	rows := testrows.Rows(rng, schema, 1200)
	for i, row := range rows {
		for column := range texts {
			row[column] = strings.Repeat(string(rune('a'+i%26)), 2000+i+100*column)
		}
	}
	content := parquetFile(t, schema, rows)
	want, err := rowsOf(t.Context(), openOne(t, content, &files.Options{}))
	if err != nil {
		t.Fatal(err)
	}
	temp := t.TempDir()
	in := openOne(t, content, &files.Options{Memory: 1, TempDir: temp})
	if got, err := rowsOf(t.Context(), in); err != nil || got != want {
		t.Fatalf("the rows differ: %v", err)
	}
	if err := os.Remove(temp); err != nil {
		t.Fatal(err)
	}
	if _, err := rowsOf(t.Context(), in); err == nil {
		t.Error("no temporary file was needed")
	}
}

func TestBatchesStaySmallWhenLongValuesComeLate(t *testing.T) {
	schema := arrow.NewSchema([]arrow.Field{testrows.Field("s", arrow.BinaryTypes.String)}, nil)
	long := strings.Repeat("x", 20_000)
	rows := make([]testrows.Row, 6000)
	for i := range rows {
		rows[i] = testrows.Row{long[:len(long)*min(i/100, 1)]}
	}
	stream := openOne(t, parquetFile(t, schema, rows), &files.Options{}).Streams(t.Context())[0]
	seen := 0
	for stream.Next() {
		count := int(stream.RecordBatch().NumRows())
		if size := arrowutil.BatchBytes(stream.RecordBatch(), 0, count); size > 17<<20 {
			t.Fatalf("a batch has %d bytes", size)
		}
		seen += count
	}
	if stream.Err() != nil || seen != len(rows) {
		t.Fatal(seen, stream.Err())
	}
}
