package prepare

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/memory"
)

// regroupedRun is the mean number of neighbouring rows of one partition below
// which a segment is regrouped, and to which that must raise it.
const regroupedRun = 4

// regrouping puts each partition's rows of a segment together, in their order.
// That takes a copy while the segment is in the processor's cache. Picking
// single rows out of the whole input would miss it for every value.
type regrouping struct {
	placeOf []int32 // by row as it came; nil if the rows stay
	rowAt   []int32 // the inverse
}

func regroup(partitions int, partitionOfRow []int32) (r regrouping) {
	rows, runs := len(partitionOfRow), 0
	next := make([]int32, partitions+1)
	for row, partition := range partitionOfRow {
		next[partition+1]++
		if row == 0 || partition != partitionOfRow[row-1] {
			runs++
		}
	}
	if rows >= regroupedRun*runs || rows < regroupedRun*partitions {
		return r
	}
	for i := range partitions {
		next[i+1] += next[i]
	}
	r = regrouping{make([]int32, rows), make([]int32, rows)}
	for row, partition := range partitionOfRow {
		r.placeOf[row] = next[partition]
		r.rowAt[next[partition]] = int32(row)
		next[partition]++
	}
	return r
}

func (r regrouping) place(row int) int32 {
	if r.placeOf == nil {
		return int32(row)
	}
	return r.placeOf[row]
}

// apply returns a batch that the caller releases.
func (r regrouping) apply(batch arrow.RecordBatch) (arrow.RecordBatch, error) {
	if r.rowAt == nil {
		batch.Retain()
		return batch, nil
	}
	spans := make([]arrowutil.Span, len(r.rowAt))
	for i, row := range r.rowAt {
		spans[i] = arrowutil.Span{Lo: row, Hi: row + 1}
	}
	return arrowutil.Gather(memory.OffHeap, batch.Schema(), []arrow.RecordBatch{batch}, spans)
}

// partitionsByPlace returns the partition of each place, given that of each row.
func (r regrouping) partitionsByPlace(ofRow func(int) int32) func(int) int32 {
	if r.rowAt == nil {
		return ofRow
	}
	partitions := make([]int32, len(r.rowAt))
	for i, row := range r.rowAt {
		partitions[i] = ofRow(int(row))
	}
	return func(place int) int32 { return partitions[place] }
}
