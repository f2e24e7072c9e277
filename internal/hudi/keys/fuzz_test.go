package keys

import (
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/hudi/props"
)

// Rows are given one path for each step of the format, so the text must not change within one.
func FuzzDateFormat(f *testing.F) {
	for _, seed := range []string{"yyyy/MM/dd", "'y='yy/MM_dd'T'HHmmss.SSS", "yyyy-MM-dd hh", "''", "MMM"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, joda string) {
		p, err := outputPattern(joda)
		if err != nil {
			return
		}
		start := time.Date(2031, 3, 5, 0, 0, 0, 0, time.UTC)
		first, last := start.Format(p.layout), start.Add(p.step-1).Format(p.layout)
		if first != last {
			t.Fatalf("%q gives %q and %q within %v", joda, first, last, p.step)
		}
	})
}

func FuzzPartitionPath(f *testing.F) {
	for _, seed := range []string{"a", "", "../x", "/", ".hoodie", "a\\b", "%2F"} {
		f.Add(seed, true, true)
		f.Add(seed, false, false)
	}
	columns := arrow.NewSchema([]arrow.Field{{Name: "a", Type: arrow.BinaryTypes.String}}, nil)
	f.Fuzz(func(t *testing.T, value string, hiveStyle, urlEncode bool) {
		p := props.New("t", 9, []string{"a"}, nil, []string{"a"})
		p.HiveStyle, p.URLEncode = hiveStyle, urlEncode
		g, err := NewGenerator(p, columns)
		if err != nil {
			t.Fatal(err)
		}
		values := array.NewStringBuilder(memory.DefaultAllocator)
		values.Append(strings.ToValidUTF8(value, "?"))
		paths, _, err := g.Partitions(array.NewRecordBatch(columns, []arrow.Array{values.NewArray()}, 1), 0)
		if err != nil {
			return
		}
		if path := paths[0]; path == "." || !fs.ValidPath(path) || strings.HasPrefix(path, props.Dir) {
			t.Fatalf("%q leads to %q, which is no place for data", value, path)
		}
	})
}
