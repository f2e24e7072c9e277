package write

import (
	"cmp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/spill"
)

const (
	// heldRowBytes is what planning adds to the cost of holding one row.
	heldRowBytes = 16
	// A row is heavy if it has heavyFactor times the bytes of a usual one, and
	// at least heavyBytes.
	heavyFactor = 4
	heavyBytes  = 512
)

// segment is some consecutive rows of the input.
type segment struct {
	id, rank int32
	stream   int
	firstRow int64
	rows     int
	parcel   *spill.Parcel // nil in a delete
	// partitionOf is kept if it takes no memory, as all rows share a partition, or
	// if the keys are not spooled.
	onePartition bool
	partitionOf  func(row int) int32

	bytes int64
	// Planning takes a row to have usualBytes unless it is heavy. An average
	// alone would let a partition that gets the large rows outgrow the budget.
	usualBytes int64
	heavy      []heavyRow
}

type heavyRow struct{ row, bytes int32 }

// measure takes the sizes of the segment's rows.
func (s *segment) measure(batch arrow.RecordBatch) {
	s.bytes = arrowutil.BatchBytes(batch, 0, s.rows)
	var sizes, starts []int32
	fixed := s.bytes
	for _, column := range batch.Columns() {
		if _, ok := column.DataType().(arrow.FixedWidthDataType); !ok {
			if sizes == nil {
				sizes, starts = make([]int32, s.rows), make([]int32, s.rows+1)
				for row := range starts {
					starts[row] = int32(row)
				}
			}
			addSizes(sizes, column, starts)
			fixed -= arrowutil.Bytes(column, 0, s.rows)
		}
	}
	fixed /= int64(s.rows)

	// Each pass sets aside the rows that the average of the last shows as heavy.
	s.usualBytes = max(1, ceilDiv(s.bytes, int64(s.rows)))
	for rest, rows, found := s.bytes, s.rows, true; found; {
		found = false
		limit := max(heavyFactor*s.usualBytes, heavyBytes) - fixed
		for row, size := range sizes {
			if int64(size) > limit {
				s.heavy = append(s.heavy, heavyRow{int32(row), size + int32(fixed)})
				sizes[row], rest, rows, found = 0, rest-int64(size)-fixed, rows-1, true
			}
		}
		s.usualBytes = max(1, ceilDiv(rest, int64(rows)))
	}
	slices.SortFunc(s.heavy, func(a, b heavyRow) int { return cmp.Compare(a.row, b.row) })
}

// addSizes adds each row's bytes in an array of a table's types. A row has the
// slots from its start to the next.
func addSizes(sizes []int32, a arrow.Array, starts []int32) {
	if a.Len() == 0 {
		return
	}
	slotBytes, ends := int32(arrow.Int32SizeBytes), starts[1:]
	switch a := a.(type) {
	case *array.Struct:
		for i := range a.NumField() {
			addSizes(sizes, a.Field(i), starts)
		}
		return
	case interface{ ValueOffsets() []int32 }:
		offsets := a.ValueOffsets()
		for row, end := range ends {
			sizes[row] += offsets[end] - offsets[starts[row]] + (end-starts[row])*slotBytes
		}
		return
	case list:
		offsets, elements := a.Offsets()[a.Data().Offset():], make([]int32, len(starts))
		for row, start := range starts {
			elements[row] = offsets[start]
		}
		addSizes(sizes, a.ListValues(), elements)
	default:
		slotBytes = int32(arrowutil.Bytes(a, 0, 1))
	}
	for row, end := range ends {
		sizes[row] += (end - starts[row]) * slotBytes
	}
}

// list is a list or a map.
type list interface {
	array.ListLike
	Offsets() []int32
}

func (s *segment) findHeavy(row int32) (int, bool) {
	return slices.BinarySearchFunc(s.heavy, row, func(h heavyRow, row int32) int { return cmp.Compare(h.row, row) })
}

// rowBytes is about the size of a row.
func (s *segment) rowBytes(row int32) int64 {
	if i, ok := s.findHeavy(row); ok {
		return int64(s.heavy[i].bytes)
	}
	return max(1, s.usualBytes)
}

// alikeUntil returns the end of the rows from this one on that have its size.
func (s *segment) alikeUntil(row int32) int {
	i, isHeavy := s.findHeavy(row)
	switch {
	case isHeavy:
		return int(row) + 1
	case i < len(s.heavy):
		return int(s.heavy[i].row)
	default:
		return s.rows
	}
}

// charge is the cost of holding the segment: it is on the heap, so double.
func (s *segment) charge() int64 { return 2*s.bytes + heldRowBytes*int64(s.rows) }
