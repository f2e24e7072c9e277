package files

import (
	"encoding/csv"
	"slices"
	"strings"
	"testing"
)

// FuzzCSV holds the tokenizer to encoding/csv, and the cutting of chunks to the tokenizer.
func FuzzCSV(f *testing.F) {
	for _, seed := range []string{
		"a,b\n1,2", "\"a\n\"\"b\"\",\",\"\"\n,\n\n", "long enough for a word,and another one\n",
		"5\" disk,\"x\" y\n\"open",
		"a\r\nb\rc\r\r\n\"d\r\n\"\r",
	} {
		f.Add(seed, uint(len(seed)/2))
	}
	f.Fuzz(func(t *testing.T, text string, cut uint) {
		var got [][]string
		var failed error
		ends := []int{0}
		r := records{text: text, dialect: dialect{separator: ','}}
		for r.more() {
			if err := r.read(); err != nil {
				failed = err
			}
			ends = append(ends, r.end)
			if r.record() == "" {
				continue // as encoding/csv skips empty lines
			}
			var row []string
			for _, f := range r.fields {
				row = append(row, strings.Clone(f.text))
			}
			got = append(got, row)
		}
		start := text[:cut%uint(len(text)+1)]
		if end := r.wholeRecords(start); !slices.Contains(ends, end) {
			t.Fatalf("%q is cut at %d, but its records end at %v", start, end, ends)
		}
		outside := r.outsideQuotes(start, len(start)/2)
		if end := r.lastLineEnd(start, outside); end != 0 && end != r.lastLineEnd(start, 0) {
			t.Fatalf("%q is not outside quotes at %d", start, outside)
		}
		standard := csv.NewReader(strings.NewReader(text))
		standard.FieldsPerRecord = -1
		want, err := standard.ReadAll()
		if err != nil || strings.Contains(text, "\r") {
			return
		}
		if failed != nil || !slices.EqualFunc(got, want, slices.Equal) {
			t.Fatalf("%q gave %q, %v; want %q", text, got, failed, want)
		}
	})
}
