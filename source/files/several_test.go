package files_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/textual"
	"github.com/weirlake/weir/source/files"
)

// saved makes a directory of files.
func saved(t testing.TB, contents map[string]string) string {
	dir := t.TempDir()
	for name, content := range contents {
		name = filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755),
			os.WriteFile(name, []byte(content), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// rowsOf returns the rows of all streams on one line, without quotes.
func rowsOf(ctx context.Context, in *files.Input) (_ string, err error) {
	var out strings.Builder
	for _, stream := range in.Streams(ctx) {
		w := textual.NewJSONWriter(&out)
		for stream.Next() {
			err = errors.Join(err, w.Write(stream.RecordBatch()))
		}
		err = errors.Join(err, stream.Err(), w.Close())
	}
	return strings.NewReplacer("\n", "", `"`, "").Replace(out.String()), err
}

// readAll returns the rows of a pattern's files, or else the error.
func readAll(pattern string, table *arrow.Schema) string {
	in, err := files.Open(context.Background(), []string{pattern}, &files.Options{Key: []string{"id"}, Table: table})
	if err != nil {
		return err.Error()
	}
	rows, err := rowsOf(context.Background(), in)
	if err := errors.Join(err, in.Close()); err != nil {
		return err.Error()
	}
	return rows
}

func arrowFile(t *testing.T, v arrow.DataType, rows string) string {
	schema := arrow.NewSchema([]arrow.Field{{Name: "id", Type: arrow.PrimitiveTypes.Int64},
		{Name: "v", Type: v, Nullable: true}}, nil)
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(rows))
	if err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	w, err := ipc.NewFileWriter(&out, ipc.WithSchema(schema))
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(w.Write(batch), w.Close()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestTwoFiles(t *testing.T) {
	for _, c := range []struct{ table, a, b, want string }{
		{"", "id,v\n1,1.234\n", "id;v\n2;1,5\n", "{id:1,v:1.234}{id:2,v:1.5}"},
		{"id:int64,v:float64", "id,v\n1,1.25\n", "id;v\n2;1,5\n", "{id:1,v:1.25}{id:2,v:1.5}"},
		{"", "id,d\n1,1/2/2024\n", "id;d\n2;25.01.2024\n",
			`a: line 2: column "d": "1/2/2024" may have the day or the month first`},
		{"id:int64,d:date", `{"id":1,"d":"1/2/2024"}` + "\n" + `{"id":2,"d":"1/25/2024"}`, "",
			"{id:1,d:2024-01-02}{id:2,d:2024-01-25}"},
		{"", "id,v\n1,1\n", gzipped("id,v\n2,007\n"), "{id:1,v:1}{id:2,v:007}"},
		{"", "id\n1\n", "id,v\n2,5\n", "{id:1,v:null}{id:2,v:5}"},
		{"", "id,v\n1,5\n", "id\n2\n", "{id:1,v:5}{id:2}"},
		{"id:int64,v:int64", "id\n1\n", "id,v\n2,5\n", "{id:1}{id:2,v:5}"},
		{"", arrowFile(t, arrow.Null, `[{"id":1}]`),
			gzipped(arrowFile(t, arrow.PrimitiveTypes.Int64, `[{"id":2,"v":5}]`)), "{id:1,v:null}{id:2,v:5}"},
		{"id:int64,my_day:date", "id,My Day\n1,25 Jan 2024\n", "", "{id:1,My Day:2024-01-25}"},
		{"", `{"id":1,"t":1,"T":"a"}`, `{"ID":2,"t":2,"T":"b"}`, "{id:1,t:1,T:a}{id:2,t:2,T:b}"},
		{"", "id,v\n", "id,v\n", "no row shows the types"},
		{"", "id,v\n", "id,v\n2,5\n", "{id:2,v:5}"},
	} {
		var table *arrow.Schema
		if c.table != "" {
			table, _ = files.ParseSchema(c.table)
		}
		if got := readAll(saved(t, map[string]string{"a": c.a, "b": c.b})+"/*", table); !strings.Contains(got, c.want) {
			t.Errorf("%.40q and %.40q gave %s, want %s", c.a, c.b, got, c.want)
		}
	}
}

func TestDirectoryIsExplained(t *testing.T) {
	dir := saved(t, map[string]string{"in/a.csv": "id\n1\n"}) + "/in"
	for _, location := range []string{dir, "file://" + dir, "file://" + dir + "/"} {
		if got := readAll(location, nil); !strings.Contains(got, "/in/*.csv'") {
			t.Errorf("%s gave %s", location, got)
		}
	}
}

func TestWildcardsSkipHiddenFiles(t *testing.T) {
	contents := map[string]string{}
	for i, name := range []string{"a.csv", "day/b.csv", ".old/a.csv", "_temporary/0/c.csv", "day/.b.csv.crc",
		"_SUCCESS"} {
		contents[".in/"+name] = fmt.Sprintf("id\n%d\n", i)
	}
	dir := saved(t, contents)
	for pattern, want := range map[string]string{"/.in/**/*": "{id:0}{id:1}", "/.in/.old/*": "{id:2}",
		"/.in/**/_temporary/*/*": "{id:3}"} {
		for _, scheme := range []string{"", "file://"} {
			if got := readAll(scheme+dir+pattern, nil); got != want {
				t.Errorf("%s%s gave %s, want %s", scheme, pattern, got, want)
			}
		}
	}
}

func TestDirectoriesBecomeColumns(t *testing.T) {
	dir := saved(t, map[string]string{
		"day=2024-01-25/zip=007/n=1/a":                   "id\n1\n",
		"day=__HIVE_DEFAULT_PARTITION__/zip=a%2Fb/n=2/a": "id,n\n2,5\n",
	})
	const want = "{id:1,day:2024-01-25,zip:007,n:1}{id:2,n:5,day:null,zip:a/b}"
	if got := readAll(dir+"/**/a", nil); got != want {
		t.Errorf("got %s", got)
	}
}
