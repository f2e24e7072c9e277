package encode

import (
	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/format"
)

// unknownNaNs is the count of a page that was written before NaNs were counted.
const unknownNaNs = -1

// countNaNs counts them in a page of the output, before its indices are renumbered.
func (e *editor) countNaNs(page *Vector) int64 {
	values, indices := page.data, []int32(nil)
	if e.out.indexed() {
		values, indices = e.dictionary.entries.data, page.indices()
	}
	switch {
	case len(page.data) == 0:
		return 0
	case e.out.leaf.physical == format.Float:
		return countNaNs(unsafecast.Slice[float32](values), indices)
	case e.out.leaf.physical == format.Double:
		return countNaNs(unsafecast.Slice[float64](values), indices)
	}
	return 0
}

// countNaNs counts them among the values at the indices or, without indices, among all.
func countNaNs[T float32 | float64](values []T, indices []int32) (n int64) {
	if indices == nil {
		for _, v := range values {
			if v != v {
				n++
			}
		}
	}
	if len(values) < len(indices) && countNaNs(values, nil) == 0 {
		return 0
	}
	for _, i := range indices {
		if v := values[i]; v != v {
			n++
		}
	}
	return n
}

// pageNaNs returns the count of each page, or nil if the chunk has no floats or some
// count is unknown. Readers then assume that there are NaNs.
func (c *Chunk) pageNaNs() (counts []int64) {
	if !c.leaf.isFloat() {
		return nil
	}
	for i := range c.pages {
		if c.pages[i].nans == unknownNaNs {
			return nil
		}
		counts = append(counts, c.pages[i].nans)
	}
	return counts
}
