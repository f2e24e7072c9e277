package encode

import (
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/format"

	"github.com/weirlake/weir/internal/arrowutil"
)

// Selection is a sequence of rows picked from Arrow batches, without copying.
type Selection struct {
	batches []arrow.RecordBatch
	spans   []arrowutil.Span
	ends    []int32 // the row at which each span ends
}

// NewSelection numbers the rows of the spans from zero. It borrows the batches.
func NewSelection(batches []arrow.RecordBatch, spans []arrowutil.Span) *Selection {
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
	spans := make([]arrowutil.Span, len(batches))
	for i, batch := range batches {
		spans[i] = arrowutil.Span{Batch: int32(i), Hi: int32(batch.NumRows())}
	}
	return NewSelection(batches, spans)
}

// Column returns a leaf of the rows, whose field is that column of the batches.
func (s *Selection) Column(l *Leaf, column int) Source {
	return &selectedColumn{Selection: s, leaf: l, column: column}
}

type selectedColumn struct {
	*Selection
	leaf   *Leaf
	column int

	viewed sync.Once
	// Either is set: dense if every batch holds one plain value a row.
	views []view       // for each batch, the arrays on the way to the leaf
	dense []valueArray // for each batch
}

func (c *selectedColumn) view() {
	l := c.leaf
	converted := l.physical == format.Boolean || l.physical == format.FixedLenByteArray
	if converted || len(l.steps) > 1 || !c.viewDense() {
		c.dense, c.views = nil, make([]view, 0, len(c.batches)*len(l.steps))
		for _, batch := range c.batches {
			c.views = appendViews(c.views, batch.Column(c.column).Data(), l)
		}
	}
}

func (c *selectedColumn) viewDense() bool {
	c.dense = make([]valueArray, len(c.batches))
	for i, batch := range c.batches {
		data := batch.Column(c.column).Data()
		if data.NullN() != 0 {
			return false
		}
		first := data.Offset()
		if values := arrowutil.BufferBytes(data, 1); c.leaf.width > 0 {
			c.dense[i].data = values[min(first*c.leaf.width, len(values)):]
		} else {
			offsets := unsafecast.Slice[uint32](values[min(first*offsetBytes, len(values)):])
			c.dense[i] = valueArray{arrowutil.BufferBytes(data, 2), offsets}
		}
	}
	return true
}

// each visits the spans that make up rows [lo, hi).
func (c *selectedColumn) each(lo, hi int, visit func(run)) {
	i, _ := slices.BinarySearch(c.ends, int32(lo+1))
	for row := int32(lo); row < int32(hi); i++ {
		span, end := c.spans[i], c.ends[i]
		from, n := span.Hi-(end-row), min(end, int32(hi))-row
		visit(run{span.Batch, from, from + n})
		row += n
	}
}

func (c *selectedColumn) path(batch int32) []view {
	depth := len(c.leaf.steps)
	return c.views[int(batch)*depth:][:depth]
}

func (c *selectedColumn) AppendRows(dst *Vector, lo, hi int) error {
	c.viewed.Do(c.view)
	if c.dense == nil {
		dst.rows += hi - lo
		s := shredder{dst: dst, leaf: c.leaf}
		c.each(lo, hi, func(r run) { s.slots(c.path(r.array), int(r.lo), int(r.hi), place{}) })
		return nil
	}
	runs := make([]run, 0, 64)
	c.each(lo, hi, func(r run) {
		if len(runs) == cap(runs) {
			dst.appendRuns(c.dense, runs)
			runs = runs[:0]
		}
		runs = append(runs, r)
	})
	dst.appendRuns(c.dense, runs)
	return nil
}

func (c *selectedColumn) Size(lo, hi int) (bytes int64) {
	if c.leaf.maxRep == 0 && c.leaf.width > 0 {
		return int64(hi-lo) * int64(c.leaf.width)
	}
	c.viewed.Do(c.view)
	if c.dense != nil {
		c.each(lo, hi, func(r run) { bytes += int64(c.dense[r.array].offsets[r.hi] - c.dense[r.array].offsets[r.lo]) })
		return bytes + int64(hi-lo)*offsetBytes
	}
	c.each(lo, hi, func(r run) {
		path, lo, hi := c.path(r.array), int(r.lo), int(r.hi)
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
