package merge

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/memory"
)

// convert replaces each batch of old rows by one in a column's new types. It
// refuses a value that would change, by its row in the file.
func convert(batches []arrow.RecordBatch, to *arrow.Schema, firstRow int64) error {
	options := arrowutil.ConformOptions{Retype: true, IgnoreExtra: true, FillMissing: true}
	conformer, err := arrowutil.NewConformer(batches[0].Schema(), to, options)
	if err != nil {
		return err
	}
	for i, stored := range batches {
		converted, err := conformer.Conform(memory.OffHeap, stored, firstRow)
		if err != nil {
			return err
		}
		firstRow += stored.NumRows()
		batches[i] = converted
		stored.Release()
	}
	return nil
}
