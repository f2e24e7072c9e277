package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	parquetschema "github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/weirlake/weir/internal/basefile"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/store"
)

// readFooter describes a base file that the mirror missed the commit of. Any
// engine may have written it.
func readFooter(ctx context.Context, s store.Store, f fileview.File) (w fileview.Written, err error) {
	file, err := s.Open(ctx, f.Path(), f.Size)
	if err != nil {
		return w, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	defer basefile.Recover(&err)
	reader, err := basefile.Open(file, f.Size)
	if err != nil {
		return w, fmt.Errorf("%s: %w", f.Path(), err)
	}
	footer := reader.Footer()
	w = fileview.Written{File: f, Rows: footer.NumRows}
	for leaf := range footer.Schema.NumColumns() {
		stats, err := mergedStats(footer, leaf)
		if err != nil {
			return w, fmt.Errorf("%s: %w", f.Path(), err)
		}
		if stats != nil {
			w.Columns = append(w.Columns, columnStats(stats, footer.NumRows))
		}
	}
	return w, nil
}

// mergedStats returns a leaf's statistics over all row groups, or nil if one of them has none.
func mergedStats(footer *metadata.FileMetaData, leaf int) (metadata.TypedStatistics, error) {
	var merged metadata.TypedStatistics
	for i := range footer.NumRowGroups() {
		group := footer.RowGroup(i)
		chunk, err := group.ColumnChunk(leaf)
		if err != nil {
			return nil, err
		}
		stats, err := chunk.Statistics()
		if err != nil || stats == nil || !stats.HasNullCount() {
			return nil, err
		}
		if !stats.HasMinMax() && stats.NullCount() != group.NumRows() {
			return nil, nil
		}
		if merged == nil {
			merged = stats
		} else {
			merged.Merge(stats)
		}
	}
	return merged, nil
}

// columnStats spells the bounds as they would be in a file of Weir's.
func columnStats(stats metadata.TypedStatistics, rows int64) fileview.ColumnStats {
	column := stats.Descr()
	described := fileview.ColumnStats{Path: column.ColumnPath(), Values: rows, Nulls: stats.NullCount(), NaNs: -1}
	if !stats.HasMinMax() {
		return described
	}
	described.Min = slices.Clone(stats.EncodeMin())
	described.Max = slices.Clone(stats.EncodeMax())
	described.Bounded = column.PhysicalType() != parquet.Types.Int96
	switch logical := column.LogicalType().(type) {
	case parquetschema.TimestampLogicalType:
		described.Bounded = logical.TimeUnit() == parquetschema.TimeUnitMicros
	case parquetschema.DecimalLogicalType:
		if column.PhysicalType() == parquet.Types.Int32 || column.PhysicalType() == parquet.Types.Int64 {
			slices.Reverse(described.Min) // to big-endian
			slices.Reverse(described.Max)
		}
	}
	return described
}
