package files_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"

	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/source/files"
)

func someRows(count int) (*arrow.Schema, []testrows.Row) {
	schema := arrow.NewSchema([]arrow.Field{
		testrows.Field("id", arrow.PrimitiveTypes.Int64),
		testrows.Field("tags", testrows.ListOf(arrow.BinaryTypes.String)),
	}, nil)
	rows := make([]testrows.Row, count)
	for i := range rows {
		rows[i] = testrows.Row{int64(i), testrows.Row{fmt.Sprint("tag", i%7)}}
	}
	return schema, rows
}

func parquetFile(t *testing.T, schema *arrow.Schema, rows []testrows.Row, options ...parquet.WriterProperty) string {
	t.Helper()
	data, err := testrows.Parquet(schema, rows, max(len(rows)/2, 1), nil, options...)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func arrowStream(t *testing.T, schema *arrow.Schema, rows []testrows.Row) string {
	t.Helper()
	var out bytes.Buffer
	w := ipc.NewWriter(&out, ipc.WithSchema(schema))
	if err := errors.Join(w.Write(testrows.Batch(memory.DefaultAllocator, schema, rows)), w.Close()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestFileThatChangesIsRefused(t *testing.T) {
	schema, rows := someRows(100)
	changes := map[string]func(path, content string) error{
		"cut":       func(path, content string) error { return os.Truncate(path, int64(len(content)/2)) },
		"extended":  func(path, content string) error { return os.WriteFile(path, []byte(content+"\n"), 0o600) },
		"rewritten": func(path, _ string) error { return os.Chtimes(path, time.Time{}, time.Now().Add(time.Second)) },
		"replaced": func(path, content string) error {
			return errors.Join(os.WriteFile(path+".new", []byte(content), 0o600), os.Rename(path+".new", path))
		},
	}
	for format, content := range map[string]string{
		"csv": "id\n" + beyondSample("100000000"), "parquet": parquetFile(t, schema, rows),
		"arrow": arrowStream(t, schema, rows),
	} {
		for name, change := range changes {
			path := saved(t, map[string]string{"a": content}) + "/a"
			err := files.Load(t.Context(), []string{path}, nil, func(in *files.Input) error {
				if err := change(path, content); err != nil {
					t.Fatal(err)
				}
				_, err := rowsOf(t.Context(), in)
				return err
			})
			if !errors.Is(err, files.ErrChanged) {
				t.Errorf("%s that is %s gave %v", format, name, err)
			}
		}
	}
}

func flipped(content string, bit int) string {
	damaged := []byte(content)
	damaged[bit/8] ^= 1 << (bit % 8)
	return string(damaged)
}

func TestGzipTrailersAreChecked(t *testing.T) {
	schema, rows := someRows(10)
	for _, content := range []string{"id\n1\n", `{"id":1}`, parquetFile(t, schema, rows),
		arrowStream(t, schema, rows)} {
		zipped := gzipped(content)
		if _, _, err := read(zipped, files.Options{}); err != nil {
			t.Fatal(err)
		}
		if _, _, err := read(flipped(zipped, 8*(len(zipped)-6)), files.Options{}); err == nil {
			t.Errorf("%.10q passes with a wrong checksum", content)
		}
	}
}

func TestArrowStreamMustEndOnce(t *testing.T) {
	schema, rows := someRows(10)
	stream := arrowStream(t, schema, rows)
	for content, want := range map[string]string{stream[:len(stream)-8]: "no end marker",
		stream + stream: "follow the end"} {
		if _, _, err := read(content, files.Options{}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// A footer and a page's header have no checksum, so a flip there may go unseen. It
// must never end the process, or lose a row.
func TestFlippedBitsInParquet(t *testing.T) {
	schema, rows := someRows(20)
	content := parquetFile(t, schema, rows, parquet.WithCompression(compress.Codecs.Snappy))
	refused := 0
	for bit := 8 * len("PAR1\x15"); bit < 8*len(content); bit += 5 {
		_, got, err := read(flipped(content, bit), files.Options{})
		if err != nil {
			refused++
		} else if count := strings.Count(got, "\n"); count != len(rows) {
			t.Fatalf("bit %d left %d rows", bit, count)
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}

func TestFlippedBitsInArrowNeverEndTheProcess(t *testing.T) {
	schema, rows := someRows(3)
	for _, content := range []string{arrowStream(t, schema, rows), arrowFile(t, schema.Field(1).Type, `[{"id":1}]`)} {
		refused := 0
		for bit := 8*len("ARROW1\x00") + 7; bit < 8*len(content); bit += 8 { // the high bits make the large counts
			if _, _, err := read(flipped(content, bit), files.Options{}); err != nil {
				refused++
			}
		}
		if refused == 0 {
			t.Error("no damage was noticed")
		}
	}
}
