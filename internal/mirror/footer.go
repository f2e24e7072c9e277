package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	parquetschema "github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/weirlake/weir/internal/basefile"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/store"
)

// readFooter describes a base file that the mirror missed the commit of. Any
// engine may have written it.
func readFooter(ctx context.Context, s store.Store, f fileview.File, c *columns) (w fileview.Written, err error) {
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
	for i := range footer.Schema.NumColumns() {
		column := footer.Schema.Column(i)
		if err := c.checkID(column); err != nil {
			return w, fmt.Errorf("%s: %w", f.Path(), err)
		}
		if !c.takesBounds(column) {
			continue
		}
		stats, err := mergedStats(footer, i)
		if err != nil {
			return w, fmt.Errorf("%s: %w", f.Path(), err)
		}
		if stats != nil {
			w.Columns = append(w.Columns, columnStats(stats, footer.NumRows))
		}
	}
	return w, nil
}

// checkID refuses a file whose values Iceberg's readers would silently take for nulls.
// A column takes a new id with a new type, and other engines leave the old files as they are.
func (c *columns) checkID(column *parquetschema.Column) error {
	id := int(column.SchemaNode().FieldID())
	name := column.ColumnPath()[0]
	inTable := slices.ContainsFunc(c.fields, func(f field) bool { return f.Name == name })
	if id <= 0 || c.ids[id] || !inTable {
		return nil
	}
	return fmt.Errorf("another engine changed the type of column %q, and this file has the old one: "+
		"have all files rewritten, as `weir alter --rename` does", name)
}

// takesBounds reports whether a file's column is a leaf of the table, in a type whose
// bounds hold for it. Those of an integer say nothing of a string or a float.
func (c *columns) takesBounds(column *parquetschema.Column) bool {
	bounded := c.bounded()
	path := column.ColumnPath()
	i := slices.IndexFunc(bounded, func(l leaf) bool { return slices.Equal(l.path, path) })
	if i < 0 {
		return false
	}
	wanted := bounded[i].dataType
	if stored, ok := column.LogicalType().(parquetschema.DecimalLogicalType); ok {
		decimal, ok := wanted.(*arrow.Decimal128Type)
		return ok && decimal.Scale == stored.Scale()
	}
	return slices.Contains(typesStoredAs[column.PhysicalType()], wanted.ID())
}

var typesStoredAs = map[parquet.Type][]arrow.Type{
	parquet.Types.Boolean:           {arrow.BOOL},
	parquet.Types.Int32:             {arrow.INT32, arrow.INT64, arrow.DATE32},
	parquet.Types.Int64:             {arrow.INT64, arrow.TIMESTAMP},
	parquet.Types.Float:             {arrow.FLOAT32, arrow.FLOAT64},
	parquet.Types.Double:            {arrow.FLOAT64},
	parquet.Types.ByteArray:         {arrow.STRING, arrow.BINARY},
	parquet.Types.FixedLenByteArray: {arrow.FIXED_SIZE_BINARY},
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
	described.Bounded = true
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
