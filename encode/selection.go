package encode

import (
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/columnar"
)

// Selection is a sequence of rows picked from Arrow batches, without copying.
type Selection struct {
	batches []arrow.RecordBatch
	spans   []columnar.Span
	ends    []int32 // the row at which each span ends
}

// NewSelection numbers the rows of the spans from zero. It borrows the batches.
func NewSelection(batches []arrow.RecordBatch, spans []columnar.Span) *Selection {
	s := &Selection{batches: batches, spans: spans, ends: make([]int32, len(spans))}
	var rows int32
	for i, span := range spans {
		rows += span.Hi - span.Lo
		s.ends[i] = rows
	}
	return s
}

// SelectAll selects every row of the batches.
func SelectAll(batches []arrow.RecordBatch) *Selection {
	spans := make([]columnar.Span, len(batches))
	for i, batch := range batches {
		spans[i] = columnar.Span{Batch: int32(i), Hi: int32(batch.NumRows())}
	}
	return NewSelection(batches, spans)
}

// Column returns a leaf of the rows, whose field is that column of the batches.
func (s *Selection) Column(l *Leaf, column int) Source {
	return &selectedColumn{Selection: s, leaf: l, arrays: sync.OnceValue(func() []view {
		views := make([]view, 0, len(s.batches)*len(l.steps))
		for _, batch := range s.batches {
			views = appendViews(views, batch.Column(column).Data(), l)
		}
		return views
	})}
}

type selectedColumn struct {
	*Selection
	leaf   *Leaf
	arrays func() []view // for each batch, the arrays on the way to the leaf
}

// each visits the spans that make up rows [lo, hi).
func (c *selectedColumn) each(lo, hi int, visit func(path []view, lo, hi int)) {
	views, depth := c.arrays(), len(c.leaf.steps)
	i, _ := slices.BinarySearch(c.ends, int32(lo+1))
	for ; lo < hi; i++ {
		span, end := c.spans[i], int(c.ends[i])
		from := int(span.Hi) - (end - lo)
		n := min(end, hi) - lo
		visit(views[int(span.Batch)*depth:][:depth], from, from+n)
		lo += n
	}
}

func (c *selectedColumn) AppendRows(dst *Vector, lo, hi int) error {
	dst.rows += hi - lo
	s := shredder{dst: dst, leaf: c.leaf}
	c.each(lo, hi, func(path []view, lo, hi int) { s.slots(path, lo, hi, place{}) })
	return nil
}

func (c *selectedColumn) Size(lo, hi int) (bytes int64) {
	if c.leaf.maxRep == 0 && c.leaf.width > 0 {
		return int64(hi-lo) * int64(c.leaf.width)
	}
	c.each(lo, hi, func(path []view, lo, hi int) {
		for i := range path {
			a := &path[i]
			lo, hi = lo+a.offset, hi+a.offset
			if a.offsets != nil && lo < hi {
				bytes += int64(hi-lo) * offsetBytes
				lo, hi = int(a.offsets[lo]), int(a.offsets[hi])
			}
		}
		bytes += int64(hi-lo) * int64(max(c.leaf.width, 1))
	})
	return bytes
}
