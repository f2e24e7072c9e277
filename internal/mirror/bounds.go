package mirror

import (
	"encoding/binary"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/fileview"
)

// maxBoundedLeaves keeps the manifests of a wide table small. Iceberg's own
// writers stop at the same number.
const maxBoundedLeaves = 100

func (c *columns) bounded() []leaf { return c.leaves[:min(len(c.leaves), maxBoundedLeaves)] }

// describe returns a file's entry, with the counts and bounds of its leaves. A
// leaf that the file lacks gets none, so no engine skips the file for it.
func (c *columns) describe(w fileview.Written, path string) dataFile {
	file := dataFile{Path: path, Format: "PARQUET", Rows: w.Rows, Bytes: w.File.Size}
	byPath := make(map[string]fileview.ColumnStats, len(w.Columns))
	for _, stats := range w.Columns {
		byPath[strings.Join(stats.Path, ".")] = stats
	}
	for _, l := range c.bounded() {
		if stats, ok := byPath[strings.Join(l.path, ".")]; ok {
			file.addStats(l, stats)
		}
	}
	return file
}

func (f *dataFile) addStats(l leaf, stats fileview.ColumnStats) {
	f.Values = append(f.Values, count{l.id, stats.Values})
	if stats.Nulls >= 0 {
		f.Nulls = append(f.Nulls, count{l.id, stats.Nulls})
	}
	if arrow.IsFloating(l.dataType.ID()) && stats.NaNs >= 0 {
		f.NaNs = append(f.NaNs, count{l.id, stats.NaNs})
	}
	if !stats.Bounded {
		return
	}
	lower, lowerOK := spellBound(l.dataType, stats.Min)
	upper, upperOK := spellBound(l.dataType, stats.Max)
	if lowerOK && upperOK {
		f.Lower = append(f.Lower, bound{l.id, lower})
		f.Upper = append(f.Upper, bound{l.id, upper})
	}
}

// spellBound turns a Parquet bound into an Iceberg one, which is mostly the same
// bytes. It reports false for a bound that the column's type cannot take.
func spellBound(t arrow.DataType, value []byte) ([]byte, bool) {
	switch t.(type) {
	case *arrow.StringType:
		return value, utf8.Valid(value)
	case *arrow.BinaryType:
		return value, true
	case *arrow.Decimal128Type:
		return withoutSignPadding(value), len(value) > 0
	case *arrow.Int64Type:
		if len(value) == 4 { // from before the column was widened
			wide := int64(int32(binary.LittleEndian.Uint32(value)))
			return binary.LittleEndian.AppendUint64(nil, uint64(wide)), true
		}
	case *arrow.Float64Type:
		if len(value) == 4 {
			wide := float64(math.Float32frombits(binary.LittleEndian.Uint32(value)))
			return binary.LittleEndian.AppendUint64(nil, math.Float64bits(wide)), true
		}
	}
	fixed, ok := t.(arrow.FixedWidthDataType)
	return value, ok && len(value) == fixed.Bytes()
}

// withoutSignPadding shortens a big-endian two's complement number to its fewest bytes.
func withoutSignPadding(number []byte) []byte {
	for len(number) > 1 && number[0] == byte(int8(number[1])>>7) {
		number = number[1:]
	}
	return number
}
