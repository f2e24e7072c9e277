package metatable

import (
	"bytes"
	"io"
	"math"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/bloom"
	"github.com/weirlake/weir/internal/storetest"
)

func TestKeysAreHudis(t *testing.T) {
	key := hashName("id") + fileSuffix(fileview.File{Partition: "a", Name: "f.parquet"})
	if key != "sLZoasJosec=BFHqp2KLzrM=QXr1OuoMTENX8Qw34YLATA==" || partitionSuffix("") != "FXThHwelITM=" {
		t.Errorf("the keys are %s and %s", key, partitionSuffix(""))
	}
	// Java hashes the last of these to the least int, whose absolute value needs 64 bits.
	got := []int{groupOf(key, 2), groupOf("k0", 10), groupOf("k1", 10), groupOf("polygenelubricants", 10)}
	if !slices.Equal(got, []int{0, 5, 6, 8}) {
		t.Errorf("the groups are %v", got)
	}
}

func FuzzTextBoundsHoldInBothOrders(f *testing.F) {
	for _, text := range []string{"", "plain", "a\uFF5E", "a\U0001F600", "\U0001F600", "\uD7FF\uE000", "a\xe6\x9d"} {
		f.Add(text, "a\uFF5E")
	}
	f.Fuzz(func(t *testing.T, text, other string) {
		below := textBelow(text)
		above, ok := textAbove(text)
		if below > text || !utf8.ValidString(below) || ok && (above < text || !utf8.ValidString(above)) {
			t.Fatalf("%q is not within %q and %q", text, below, above)
		}
		for _, bound := range []string{below, above} {
			ours, theirs := []byte(bound), []byte(other)
			agree := bytes.Compare(ours, theirs) == bloom.CompareUTF16(ours, theirs)
			if bound < topText && utf8.Valid(theirs) && !agree {
				t.Fatalf("Java orders %q and %q otherwise", bound, other)
			}
		}
	})
}

func TestNaNIsNeverABound(t *testing.T) {
	doubles, _ := spellingOf(arrow.PrimitiveTypes.Float64, false)
	zero := make([]byte, 8)
	for _, c := range []struct {
		stats     fileview.ColumnStats
		low, high float64
	}{
		{fileview.ColumnStats{Bounded: true, Min: zero, Max: zero}, 0, 0},
		{fileview.ColumnStats{Bounded: true, Min: zero, Max: zero, NaNs: 1}, 0, math.Inf(1)},
		{fileview.ColumnStats{NaNs: 1}, math.Inf(-1), math.Inf(1)},
	} {
		low, high, ok := doubles.bounds(c.stats)
		if s := new(stats); !ok || s.unwrap(low) != c.low || s.unwrap(high) != c.high {
			t.Errorf("%+v gives %v and %v", c.stats, low, high)
		}
	}
}

func TestLocationsKeepAnyFileID(t *testing.T) {
	const id = "0bd22013-88a2-453f-9661-7f28535b8d8d"
	for _, id := range []string{id + "-0", id + "-12", id + "-007", id, id + "x1", "short"} {
		g := fileview.Group{Partition: "p", ID: id}
		if got := locationOf(g, 1).group(); got != g {
			t.Errorf("%v became %v", g, got)
		}
	}
}

func FuzzLogs(f *testing.F) {
	var log bytes.Buffer
	b := &blockWriter{out: &log, index: "files", time: "1", groups: 1}
	b.remove("gone")
	storetest.Must(f, filesOf([]fileview.Written{{File: fileview.File{Name: "f"}}}, nil)(b))
	f.Add(log.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		always := func(string) bool { return true }
		runs, err := runsOf(bytes.NewReader(data), file{version: 1, size: int64(len(data))}, always)
		if err != nil {
			return
		}
		for _, r := range runs {
			var last []byte
			for key, _, err := r.Next(); err != io.EOF; key, _, err = r.Next() {
				if err != nil || bytes.Compare(last, key) > 0 {
					t.Fatalf("%q follows %q in a run that was checked: %v", key, last, err)
				}
				last = key
			}
		}
	})
}
