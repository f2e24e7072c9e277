package files_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"go.uber.org/goleak"

	"github.com/weirlake/weir/internal/textual"
	"github.com/weirlake/weir/source/files"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// read returns a text's types and its rows as JSON Lines.
func read(text string, options files.Options) (types, rows string, err error) {
	options.Stdin, options.Key = strings.NewReader(text), []string{"id"}
	in, err := files.Open(context.Background(), []string{"-"}, &options)
	if err != nil {
		return "", "", err
	}
	defer func() { _ = in.Close() }()
	var out strings.Builder
	w, stream := textual.NewJSONWriter(&out), in.Streams(context.Background())[0]
	for stream.Next() {
		if err := w.Write(stream.RecordBatch()); err != nil {
			return "", "", err
		}
	}
	if err := w.Close(); err != nil {
		return "", "", err
	}
	return textual.TypeName(arrow.StructOf(in.Schema().Fields()...)), out.String(), stream.Err()
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

func TestSavedFormsReadAlike(t *testing.T) {
	const clean = "id,v,day\n1,1234.5,2024-01-25\n2,,2024-02-03\n"
	const want = `{"id":1,"v":1234.5,"day":"2024-01-25"}` + "\n" + `{"id":2,"v":null,"day":"2024-02-03"}` + "\n"
	schema, _ := files.ParseSchema("id:int64,v:float64,day:date")
	for _, text := range []string{
		clean, want, gzipped(clean), gzipped(want), "\ufeff" + clean,
		strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"),
		strings.ReplaceAll(clean, ",", "\t"),
		"id,v,day\r\n1,1234.5,2024-01-25\r2,,2024-02-03\n", strings.Replace(want, "\n", "\r", 1),
		",id,v,day\n,1,1234.5,2024-01-25\n,2,,2024-02-03\n",
		"Orders, March\n\n" + clean + ",,\n",
		"sep=;\nid;v;day\n1;1.234,5;25.01.2024\n2;;03.02.2024",
		"id, v, day,\n1,\"1,234.50\", 1/25/2024,\n2, n/a, 2/3/2024,\n",
		"id|v|day\n1|1234.5|Jan 25, 2024\nid|v|day\n2||3-Feb-2024\n",
	} {
		for _, table := range []*arrow.Schema{nil, schema} {
			if _, got, err := read(text, files.Options{Table: table}); err != nil || got != want {
				t.Errorf("%q gave %s, %v", text, got, err)
			}
		}
	}
}

func TestInferenceKeepsValues(t *testing.T) {
	for values, want := range map[string]string{
		"1 007": "string", "1 +4912": "string", "1 12E3": "string", "1 9223372036854775807": "int64",
		"1 9223372036854775808": "string", "1 2.5": "float64", "0.30000000000000004 NaN": "float64",
		"0.5 9007199254740993": "decimal(38,1)", "192.168.100.200": "string", "NO YES": "string", "TRUE false": "bool",
		"2024-01-01 2024-02-30": "string", "2024-01-01T00:00:00Z 2024-01-01T00:00:00": "string",
		"2024-01-01T00:00:00.123456789": "timestamp_ntz", "2024-01-01T00:00:00+01:00": "timestamp",
	} {
		types, _, err := read("id,v\nk,"+strings.ReplaceAll(values, " ", "\nk,"), files.Options{})
		if err != nil || types != "struct<id:string,v:"+want+">" {
			t.Errorf("%s gave %s, %v; want %s", values, types, err, want)
		}
	}
}

func TestRowsSpanChunks(t *testing.T) {
	var text, want strings.Builder
	text.WriteString("id,note,size,v\n")
	for i := range 60_000 {
		fmt.Fprintf(&text, "%d,\"a\n\"\"b\"\",\n%d\",5\" disk,%d\n", i, i, i)
		fmt.Fprintf(&want, `{"id":%d,"note":"a\n\"b\",\n%d","size":"5\" disk","v":"%d"}`+"\n", i, i, i)
	}
	text.WriteString("-1,\"\",,late\n")
	want.WriteString(`{"id":-1,"note":"","size":null,"v":"late"}` + "\n")
	if _, got, err := read(text.String(), files.Options{}); err != nil || got != want.String() {
		t.Errorf("the rows differ: %v", err)
	}
	schema, _ := files.ParseSchema("id:int64,note:string,size:string,v:int32")
	_, _, err := read(text.String(), files.Options{Table: schema})
	if !strings.Contains(fmt.Sprint(err), `line 180002: column "v"`) {
		t.Errorf("got %v", err)
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	zipped := gzipped("id\n" + strings.Repeat("1\n", 1000))
	for text, want := range map[string]string{
		"id,d\n1,01/02/2024\n":                   `line 2: column "d": "01/02/2024" may have the day`,
		"id;v\n1;1.234\n":                        "decimal mark",
		"id,v\n1,\"open\n2,x\n":                  "line 2: field 2: its quote is never closed",
		"id,v\n1,a\n2\n":                         "line 3: the row has 1 fields",
		"id,v\n1,a\n,b\n":                        `line 3: column "id": the value is missing`,
		"id,v\n1,\xe9\n":                         "line 2: the text is not UTF-8",
		"\xff\xfei\x00d\x00\n\x00\x00\xd8\n\x00": "line 2: the text has bytes that its encoding lacks",
		"1,a\n2,b\n":                             "must name the columns",
		"id,n,v\n1,a,2\nTotal,,2\n":              "line 3: \"Total\" looks like a row of totals",
		"{\"id\":1}\n{\"id\":2,\"v\":}\n":        `line 2: column "v"`,
		`{"id":1,"id":2}`:                        "twice",
		`{"id":` + strings.Repeat("[", 99):       "nested more than 32",
		zipped[:len(zipped)-9]:                   "unexpected EOF",
		"":                                       "empty",
	} {
		if _, _, err := read(text, files.Options{}); !strings.Contains(fmt.Sprint(err), want) ||
			!strings.HasPrefix(fmt.Sprint(err), "standard input: ") {
			t.Errorf("%q gave %v, want %s", text, err, want)
		}
	}
}

func TestOrderingIsTextOnlyIfAsked(t *testing.T) {
	const text = `{"id":1,"at":"9"}` + "\n" + `{"id":1,"at":"10"}` + "\n"
	options := files.Options{OrderBy: []string{"at"}}
	if _, _, err := read(text, options); !strings.Contains(fmt.Sprint(err), `ordering column "at"`) {
		t.Errorf("got %v", err)
	}
	options.Schema, _ = files.ParseSchema("at:string")
	if _, got, err := read(text, options); err != nil || got != text {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestSpacesAreLayoutOnlyIfAsked(t *testing.T) {
	const text = "id, town\n1, Oslo \n"
	if notes := openOne(t, text, &files.Options{}).Notes(); !strings.Contains(fmt.Sprint(notes), "option trim") {
		t.Errorf("the notes are %q", notes)
	}
	got, err := rowsOf(t.Context(), openOne(t, text+"2, \" a, b\" \n", &files.Options{Trim: true}))
	if err != nil || got != "{id:1,town:Oslo}{id:2,town: a, b}" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestTextIsNotChanged(t *testing.T) {
	const text = "id,\"Last, First\"\n a,  x \n\"'-1\",\"two\r\nlines\"\n"
	const want = `{"id":" a","Last, First":"  x "}` + "\n" + `{"id":"'-1","Last, First":"two\r\nlines"}` + "\n"
	if _, got, err := read(text, files.Options{}); err != nil || got != want {
		t.Errorf("got %s, %v", got, err)
	}
	if _, got, err := read(text, files.Options{Guarded: true}); err != nil || got != strings.Replace(want, "'", "", 1) {
		t.Errorf("guarded text gave %s, %v", got, err)
	}
}
