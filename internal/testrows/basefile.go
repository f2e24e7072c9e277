package testrows

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/bloom"
)

// Parquet writes rows through arrow-go, as a writer other than Weir would.
func Parquet(
	s *arrow.Schema, rows []Row, groupRows int, footer map[string]string, options ...parquet.WriterProperty,
) ([]byte, error) {
	var out bytes.Buffer
	w, err := pqarrow.NewFileWriter(s, &out, parquet.NewWriterProperties(options...), pqarrow.DefaultWriterProps())
	if err != nil {
		return nil, err
	}
	for group := range slices.Chunk(rows, groupRows) {
		if err := w.Write(Batch(memory.DefaultAllocator, s, group)); err != nil {
			return nil, err
		}
	}
	for _, key := range slices.Sorted(maps.Keys(footer)) {
		if err := w.AppendKeyValueMetadata(key, footer[key]); err != nil {
			return nil, err
		}
	}
	err = w.Close()
	return out.Bytes(), err
}

// WithMeta puts the meta columns of a file before rows whose first value is their key.
func WithMeta(f fileview.File, rows []Row) []Row {
	stored := make([]Row, len(rows))
	for i, row := range rows {
		meta := Row{f.Instant, fmt.Sprint(f.Instant, "_0_", i), fmt.Sprint(row[0]), f.Partition, f.Name}
		stored[i] = append(meta, row...)
	}
	return stored
}

// KeyIndex returns the bloom filter and key range of rows that have meta columns.
func KeyIndex(stored []Row) map[string]string {
	filter, keys := bloom.New(len(stored)), make([][]byte, len(stored))
	for i, row := range stored {
		keys[i] = []byte(row[2].(string))
		filter.Add(keys[i])
	}
	footer := map[string]string{bloom.FooterKey: string(filter.AppendBase64(nil)), bloom.TypeKey: bloom.TypeSimple}
	if len(keys) > 0 {
		footer[bloom.MinKey] = string(slices.MinFunc(keys, bloom.CompareUTF16))
		footer[bloom.MaxKey] = string(slices.MaxFunc(keys, bloom.CompareUTF16))
	}
	return footer
}
