package encode

import (
	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/format"
)

// Add counts rows of a leaf that are stored in another form than Parquet.
func (s *ColumnSummary) Add(l *Leaf, v *Vector) {
	s.Bounds = l.union(s.Bounds, l.boundsOf(v))
	s.MinExact = !s.Bounds.empty() && len(s.Bounds.Min) <= exactBytes
	s.MaxExact = !s.Bounds.empty() && len(s.Bounds.Max) <= exactBytes
	s.Values += int64(v.levels())
	s.Nulls += int64(v.levels() - v.Len())
	s.CompressedBytes += int64(v.size())
	s.UncompressedBytes += int64(v.size())
	switch l.physical {
	case format.Float:
		s.NaNs += countNaNs(unsafecast.Slice[float32](v.data), nil)
	case format.Double:
		s.NaNs += countNaNs(unsafecast.Slice[float64](v.data), nil)
	}
}
