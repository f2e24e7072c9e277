package arrowutil

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/names"
)

// Renamed returns a stream whose columns have other names, by position. No data
// is copied. The caller releases both streams.
func Renamed(stream array.RecordReader, newNames []string) array.RecordReader {
	given := stream.Schema()
	if slices.Equal(names.Of(given.Fields()), newNames) {
		stream.Retain()
		return stream
	}
	renamed := withNames(given, given, newNames)
	return array.ReaderFromIter(renamed, func(yield func(arrow.RecordBatch, error) bool) {
		for stream.Next() {
			batch, s := stream.RecordBatch(), renamed
			if batch.Schema() != given {
				s = withNames(batch.Schema(), given, newNames)
			}
			if !yield(array.NewRecordBatch(s, batch.Columns(), batch.NumRows()), nil) {
				return
			}
		}
		if err := stream.Err(); err != nil {
			yield(nil, err)
		}
	})
}

// withNames renames the columns of a batch, which may have them in another order
// than its stream declared.
func withNames(batch, declared *arrow.Schema, newNames []string) *arrow.Schema {
	fields := batch.Fields()
	seen := map[string]int{}
	for i, f := range fields {
		if positions := declared.FieldIndices(f.Name); seen[f.Name] < len(positions) {
			fields[i].Name = newNames[positions[seen[f.Name]]]
		}
		seen[f.Name]++
	}
	return arrow.NewSchema(fields, nil)
}
