package segment

import (
	"cmp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/write/internal/work"
)

// A row is heavy if it has heavyFactor times the bytes of a usual one, and at
// least heavyBytes.
const (
	heavyFactor = 4
	heavyBytes  = 512
)

// Sizes are the decoded sizes of a batch's rows. Heavy rows are listed, and the
// others count as their average. An average alone would let a partition that gets
// the large rows outgrow the budget.
type Sizes struct {
	Total int64
	rows  int
	usual int64
	heavy []heavyRow // by row
}

type heavyRow struct{ row, bytes int32 }

// Measure takes the sizes of a batch that has rows, and a table's types.
func Measure(batch arrow.RecordBatch) Sizes {
	rows := int(batch.NumRows())
	s := Sizes{Total: arrowutil.BatchBytes(batch, 0, rows), rows: rows}
	varying, varyingTotal := varyingSizes(batch)
	fixed := (s.Total - varyingTotal) / int64(rows)

	// Each pass sets aside the rows that the average of the last one shows as heavy.
	rest := s.Total
	for {
		s.usual = max(1, work.CeilDiv(rest, int64(rows-len(s.heavy))))
		limit := max(heavyFactor*s.usual, heavyBytes) - fixed
		before := len(s.heavy)
		for row, size := range varying {
			if int64(size) > limit {
				s.heavy = append(s.heavy, heavyRow{int32(row), size + int32(fixed)})
				rest -= int64(size) + fixed
				varying[row] = 0
			}
		}
		if len(s.heavy) == before {
			break
		}
	}
	slices.SortFunc(s.heavy, func(a, b heavyRow) int { return cmp.Compare(a.row, b.row) })
	return s
}

// varyingSizes returns each row's bytes in the columns that have no fixed width,
// or nil if there is no such column.
func varyingSizes(batch arrow.RecordBatch) (sizes []int32, total int64) {
	rows := int(batch.NumRows())
	var starts []int32
	for _, column := range batch.Columns() {
		if _, fixed := column.DataType().(arrow.FixedWidthDataType); fixed {
			continue
		}
		if sizes == nil {
			sizes, starts = make([]int32, rows), make([]int32, rows+1)
			for row := range starts {
				starts[row] = int32(row)
			}
		}
		addSizes(sizes, column, starts)
		total += arrowutil.Bytes(column, 0, rows)
	}
	return sizes, total
}

// addSizes adds each row's bytes in an array. A row has the array's slots from
// its start to the next row's.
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
		offsets := a.Offsets()[a.Data().Offset():]
		elements := make([]int32, len(starts))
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

func (s *Sizes) findHeavy(row int32) (int, bool) {
	return slices.BinarySearchFunc(s.heavy, row, func(h heavyRow, row int32) int { return cmp.Compare(h.row, row) })
}

// Of is about the size of a row.
func (s *Sizes) Of(row int32) int64 {
	if i, ok := s.findHeavy(row); ok {
		return int64(s.heavy[i].bytes)
	}
	return s.usual
}

// AlikeUntil returns the end of the rows from this one on that have its size.
func (s *Sizes) AlikeUntil(row int32) int {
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
