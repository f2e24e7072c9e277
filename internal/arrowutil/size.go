package arrowutil

import (
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

const offsetBytes = 4

// BatchBytes is the sum of Bytes over the columns.
func BatchBytes(b arrow.RecordBatch, lo, hi int) (n int64) {
	for _, column := range b.Columns() {
		n += Bytes(column, lo, hi)
	}
	return n
}

// Bytes is the size of rows [lo,hi) once they are in plain types, without
// bitmaps and with a byte for a bool. It takes constant time per nesting level,
// except on views and dictionaries.
func Bytes(a arrow.Array, lo, hi int) int64 {
	if lo >= hi {
		return 0
	}
	n := int64(hi - lo)
	switch a := a.(type) {
	case array.ExtensionArray:
		return Bytes(a.Storage(), lo, hi)
	case *array.String, *array.Binary:
		offsets := offsetsOf[int32](a.Data())
		return n*offsetBytes + int64(offsets[hi]-offsets[lo])
	case *array.LargeString, *array.LargeBinary:
		offsets := offsetsOf[int64](a.Data())
		return n*offsetBytes + offsets[hi] - offsets[lo]
	case *array.StringView, *array.BinaryView:
		return n*offsetBytes + viewBytes(a.Data(), lo, hi)
	case *array.Struct:
		var total int64
		for i := range a.NumField() {
			total += Bytes(a.Field(i), lo, hi)
		}
		return total
	case *array.ListView, *array.LargeListView:
		return n*offsetBytes + listViewBytes(a.(array.ListLike), lo, hi)
	case array.ListLike:
		first, _ := a.ValueOffsets(lo)
		_, end := a.ValueOffsets(hi - 1)
		return n*offsetBytes + Bytes(a.ListValues(), int(first), int(end))
	case *array.Dictionary:
		return dictionaryBytes(a, lo, hi)
	}
	return n * slotBytes(a.DataType())
}

// slotBytes is the size of a value without its text or its elements.
func slotBytes(t arrow.DataType) int64 {
	switch t := t.(type) {
	case arrow.ExtensionType:
		return slotBytes(t.StorageType())
	case *arrow.DictionaryType:
		return slotBytes(t.ValueType)
	case *arrow.BooleanType:
		return 1
	case *arrow.Int64Type, *arrow.Uint32Type, *arrow.Uint64Type, *arrow.Float64Type, *arrow.TimestampType:
		return 8
	case arrow.DecimalType:
		return 16
	case *arrow.Time32Type, *arrow.Time64Type:
		return offsetBytes + int64(len(time.TimeOnly))
	case *arrow.FixedSizeBinaryType:
		return offsetBytes + int64(t.ByteWidth)
	case *arrow.StructType:
		var total int64
		for i := range t.NumFields() {
			total += slotBytes(t.Field(i).Type)
		}
		return total
	}
	return 4
}

func viewBytes(d arrow.ArrayData, lo, hi int) (total int64) {
	views := valuesOf[arrow.ViewHeader](d)
	for i := lo; i < hi; i++ {
		if !isNull(d, i) {
			total += int64(views[i].Len())
		}
	}
	return total
}

func listViewBytes(a array.ListLike, lo, hi int) (total int64) {
	for i := lo; i < hi; i++ {
		if a.IsValid(i) {
			first, end := a.ValueOffsets(i)
			total += Bytes(a.ListValues(), int(first), int(end))
		}
	}
	return total
}

func dictionaryBytes(a *array.Dictionary, lo, hi int) (total int64) {
	values, empty := a.Dictionary(), slotBytes(a.DataType())
	for i := lo; i < hi; i++ {
		// Conform refuses an index that is out of range.
		if k := a.GetValueIndex(i); a.IsValid(i) && k >= 0 && k < values.Len() {
			total += Bytes(values, k, k+1)
		} else {
			total += empty
		}
	}
	return total
}
