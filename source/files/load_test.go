package files_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/weirlake/weir/source/files"
	"github.com/weirlake/weir/table"
)

// beyondSample repeats a row until inference from the first rows no longer sees what follows.
func beyondSample(row string) string { return strings.Repeat(row+"\n", 300<<10/len(row)) }

func TestLoadGivesWhatOpenDoes(t *testing.T) {
	for _, c := range []struct {
		header, usual, late string
		writes              int
	}{
		{"id,v,at,s\n", "1,1.25,2024-01-25T10:00:00Z,some text", "2,NA,25 Jan 2024 10:00 UTC,007", 1},
		{"id,v\n", "100000,100000", "2,2.5", 2},
		{"id,v\n", "100000,100000", "2,007", 2},
		{"id,v\n", "100000,100000", "2,2.0", 2},
		{"id,v\n", "100000,1.2500", "2,9007199254740993", 2},
		{"id,v\n", "100000000000,", "2,5", 2},
		{"id,v\n", "100000000,NA", "2,5", 2},
		{"id,v\n", "10000000,true", "2,yes", 2},
		{"id,v\n", "1,2024-01-25", "2,2024-01-25T00:00:00", 2},
		{"id,v\n", "1000000,1.234", `2,"1,5"`, 2},
		{"id;v;w\n", "100000;100;100", "2;1.234;1,5", 2},
		{",id,v\n", ",100000,100000", "0,2,3", 2},
		{"", `{"id":1,"v":{"a":[1]}}`, `{"v":{"a":[]},"id":2}`, 1},
		{"", `{"id":1,"v":1000000}`, `{"id":2,"v":"5"}`, 2},
		{"", `{"id":1,"v":1000000}`, `{"id":2,"w":5}`, 2},
		{"", `{"id":1,"v":1000000}`, `{"ID":2,"v":5}`, 2},
		{"", `{"id":1,"v":{"a_b":1}}`, `{"id":2,"v":{"aB":2}}`, 2},
		{"", `{"id":1,"v":{"a":[1]}}`, `{"id":2,"v":{"a":[1.0]}}`, 2},
	} {
		path := saved(t, map[string]string{"a": c.header + beyondSample(c.usual) + c.late}) + "/a"
		var got string
		writes := 0
		options := &files.Options{Key: []string{"id"}}
		err := files.Load(t.Context(), []string{path}, options, func(in *files.Input) (err error) {
			writes++
			got, err = rowsOf(t.Context(), in)
			return err
		})
		if want := readAll(path, nil); err != nil || got != want || writes != c.writes {
			t.Errorf("%s after %s: %d writes, %v; the rows end %s, want %s",
				c.late, c.usual, writes, err, got[max(0, len(got)-60):], want[max(0, len(want)-60):])
		}
	}
}

func TestLoadDoesNotRepeatARefusal(t *testing.T) {
	path := saved(t, map[string]string{"a": "id,v\n" + beyondSample("100000,100000") + ",5"}) + "/a"
	writes := 0
	err := files.Load(t.Context(), []string{path}, &files.Options{Key: []string{"id"}}, func(in *files.Input) error {
		writes++
		_, err := rowsOf(t.Context(), in)
		return err
	})
	if !errors.Is(err, table.ErrBadInput) || writes != 1 {
		t.Errorf("%d writes gave %v", writes, err)
	}
}

func TestLateSpellingIsNotMisreadInAKnownColumn(t *testing.T) {
	schema, _ := files.ParseSchema("id:int64,v:float64")
	path := saved(t, map[string]string{"a": "id;v\n" + beyondSample("100000;100000") + "2;1.234"}) + "/a"
	if got := readAll(path, schema); !strings.Contains(got, `"1.234" can be read in two ways`) {
		t.Errorf("got %.100s", got)
	}
}

func TestLateNumbersWidenAKnownColumn(t *testing.T) {
	schema, _ := files.ParseSchema("id:int64,n:int32,fee:decimal(3,1)")
	path := saved(t, map[string]string{"a": "id,n,fee\n" + beyondSample("100000,1,1.5") + "2,3000000000,7.125"}) + "/a"
	var got string
	err := files.Load(t.Context(), []string{path}, &files.Options{Table: schema}, func(in *files.Input) (err error) {
		got, err = rowsOf(t.Context(), in)
		return err
	})
	if err != nil || !strings.HasSuffix(got, "{id:2,n:3000000000,fee:7.125}") || got != readAll(path, schema) {
		t.Errorf("the rows end %s: %v", got[max(0, len(got)-60):], err)
	}
}

func BenchmarkLoad(b *testing.B) {
	for name, format := range map[string]string{
		"csv": "%d,customer-%d,%d.%02d,2024-01-%02dT10:11:12.345Z,true,a few words about the order\n",
		"jsonl": `{"id":%d,"who":"customer-%d","sum":%d.%02d,"at":"2024-01-%02dT10:11:12.345Z",` +
			`"paid":true,"note":"a few words"}` + "\n",
	} {
		var text strings.Builder
		if name == "csv" {
			text.WriteString("id,who,sum,at,paid,note\n")
		}
		for i := range 300_000 {
			fmt.Fprintf(&text, format, i, i*7919%100_000, i*31%10_000, i%100, 1+i%28)
		}
		path := saved(b, map[string]string{name: text.String()}) + "/" + name
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(text.Len()))
			for b.Loop() {
				err := files.Load(b.Context(), []string{path}, nil, func(in *files.Input) error {
					stream := in.Streams(b.Context())[0]
					for stream.Next() {
					}
					return stream.Err()
				})
				if err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestLoadStopsUnfinishedStreamsBeforeItStartsAgain(t *testing.T) {
	rows := "id,v\n" + strings.Repeat(beyondSample("100000,100000"), 8)
	dir := saved(t, map[string]string{"a": rows, "b": "id,v\n" + beyondSample("100000,100000") + "2,x"})
	var types []string
	err := files.Load(t.Context(), []string{dir + "/*"}, &files.Options{Workers: 4}, func(in *files.Input) error {
		types = append(types, in.Schema().Field(1).Type.Name())
		streams := in.Streams(t.Context())
		streams[0].Next()
		for streams[1].Next() {
		}
		return streams[1].Err()
	})
	if err != nil || fmt.Sprint(types) != "[int64 utf8]" {
		t.Errorf("the types were %v: %v", types, err)
	}
}
