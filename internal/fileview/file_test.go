package fileview

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"
)

func FuzzParseFile(f *testing.F) {
	for _, name := range []string{"id-0_1-2-3_20300101000000000.parquet", "a_b.parquet", "__.parquet",
		"a_b_c_d.parquet", ".id-0_20300101000000000.log.12_1-2-3"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		file, ok := ParseFile("p", name, 0)
		if !ok || file.Token() == "" {
			return
		}
		if file.IsLog() {
			again, _ := ParseFile("p", NewLog(file.Group(), file.Instant, file.Token()).Name, 0)
			if again.ID != file.ID {
				t.Errorf("%q parses as %+v, whose parts spell %+v", name, file, again)
			}
			return
		}
		if again := NewFile(file.Group(), file.Instant, file.Token()); again != file {
			t.Errorf("%q parses as %+v, whose parts spell %+v", name, file, again)
		}
	})
}

func TestNamesThatAreNoBaseFiles(t *testing.T) {
	for _, name := range []string{"data.parquet", "a_b.parquet", "a_b_c_d.parquet", "a_0-0-0_1.orc", partitionFile} {
		if _, ok := ParseFile("", name, 0); ok {
			t.Errorf("%s passes for a base file", name)
		}
	}
}

func javaOrder(a, b string) int {
	return slices.Compare(utf16.Encode([]rune(a)), utf16.Encode([]rune(b)))
}

func FuzzShortenedRange(f *testing.F) {
	for _, keys := range [][2]string{
		{"order-1000", "order-1999"}, {"a", "a"}, {"same", "same"}, {"é", "éé"}, {"\uffff\uffffa", "\uffff\uffffb"},
		{"\U0001F600x", "\ue000yy"}, {"ab", "ab\ud7ff\ud7ffc"}, {"\xff", "z"},
	} {
		f.Add(keys[0], keys[1])
	}
	f.Fuzz(func(t *testing.T, low, high string) {
		if javaOrder(low, high) > 0 {
			low, high = high, low
		}
		short := KeyRange{Min: low, Max: high}.shortened()
		if !short.Known() {
			return
		}
		if javaOrder(short.Min, low) > 0 || javaOrder(short.Max, high) < 0 || !utf8.ValidString(short.Min+short.Max) {
			t.Errorf("%q does not bound %q to %q", short, low, high)
		}
		if (low != "" && short.Min == low) || strings.HasPrefix(short.Max, high) {
			t.Errorf("%q keeps a key of %q to %q", short, low, high)
		}
	})
}

func TestAShortenedRangeStillTellsNeighboursApart(t *testing.T) {
	got := KeyRange{Min: "order-00012000", Max: "order-00012999"}.shortened()
	if want := (KeyRange{Min: "order-0001200", Max: "order-000129:"}); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
