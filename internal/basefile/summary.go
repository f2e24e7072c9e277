package basefile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/weirlake/weir/internal/predicate"
)

// Summary returns what the footer says of a column in a row group.
func (r *Reader) Summary(column predicate.Column, group int) predicate.Summary {
	leaf, found := r.flatLeaf(column.Path)
	if !found {
		return predicate.Summary{}
	}
	rowGroup := r.footer.RowGroups[group]
	stats := rowGroup.Columns[leaf].MetaData.Statistics
	if stats == nil {
		return predicate.Summary{}
	}
	stored := r.footer.Schema.Column(leaf)
	return predicate.Summary{
		Min:     decodeBound(stats.MinValue, stored, column.Type),
		Max:     decodeBound(stats.MaxValue, stored, column.Type),
		NoNulls: stats.NullCount != nil && *stats.NullCount == 0,
		AllNull: stats.NullCount != nil && *stats.NullCount == rowGroup.NumRows,
	}
}

// PageSummary is what the page index says of the rows from FirstRow up to the next page.
type PageSummary struct {
	FirstRow int64
	predicate.Summary
}

// PageSummaries returns those of a column in a row group. Without a page index there
// is one, for the whole group.
func (r *Reader) PageSummaries(column predicate.Column, group int) ([]PageSummary, error) {
	whole := []PageSummary{{Summary: r.Summary(column, group)}}
	leaf, found := r.flatLeaf(column.Path)
	if !found {
		return whole, nil
	}
	chunk := r.footer.RowGroups[group].Columns[leaf]
	if chunk.GetColumnIndexLength() == 0 || chunk.GetOffsetIndexLength() == 0 {
		return whole, nil
	}
	var index format.ColumnIndex
	if err := r.readIndex(chunk.GetColumnIndexOffset(), chunk.GetColumnIndexLength(), &index); err != nil {
		return nil, err
	}
	pages, err := r.pageLocations(group, leaf)
	if err != nil {
		return nil, err
	}
	if len(index.NullPages) != len(pages) || len(index.MinValues) != len(pages) || len(index.MaxValues) != len(pages) {
		return nil, errDamagedIndex
	}
	stored := r.footer.Schema.Column(leaf)
	summaries := make([]PageSummary, len(pages))
	for i, page := range pages {
		summaries[i] = PageSummary{page.FirstRowIndex, predicate.Summary{
			Min:     decodeBound(index.MinValues[i], stored, column.Type),
			Max:     decodeBound(index.MaxValues[i], stored, column.Type),
			NoNulls: i < len(index.NullCounts) && index.NullCounts[i] == 0,
			AllNull: index.NullPages[i],
		}}
	}
	return summaries, nil
}

var errDamagedIndex = errors.New("damaged Parquet file: a page index does not match its column")

// pageLocations returns a chunk's data pages, or none if it has no offset index.
func (r *Reader) pageLocations(group, leaf int) ([]format.PageLocation, error) {
	rowGroup := r.footer.RowGroups[group]
	chunk := rowGroup.Columns[leaf]
	if chunk.GetOffsetIndexLength() == 0 {
		return nil, nil
	}
	var index format.OffsetIndex
	if err := r.readIndex(chunk.GetOffsetIndexOffset(), chunk.GetOffsetIndexLength(), &index); err != nil {
		return nil, err
	}
	pages, bytes := index.PageLocations, r.ChunkRange(group, leaf)
	if len(pages) == 0 || pages[0].FirstRowIndex != 0 || pages[0].Offset < bytes.Offset {
		return nil, errDamagedIndex
	}
	for i, page := range pages {
		ascends := i == 0 || (page.FirstRowIndex > pages[i-1].FirstRowIndex && page.Offset > pages[i-1].Offset)
		if !ascends || page.FirstRowIndex >= rowGroup.NumRows || page.Offset >= bytes.Offset+bytes.Length {
			return nil, errDamagedIndex
		}
	}
	return pages, nil
}

func (r *Reader) readIndex(offset int64, length int32, into any) (err error) {
	defer Recover(&err)
	if offset < 0 || length < 0 || int64(length) > r.size-offset {
		return errDamagedIndex
	}
	data := make([]byte, length)
	if _, err := r.source.ReadAt(data, offset); err != nil {
		return err
	}
	if err := thrift.Unmarshal(new(thrift.CompactProtocol), data, into); err != nil {
		return fmt.Errorf("%w: %w", errDamagedIndex, err)
	}
	return nil
}

// flatLeaf finds the leaf at a dotted path, if it has one value a row.
func (r *Reader) flatLeaf(path string) (leaf int, found bool) {
	leaf = r.footer.Schema.ColumnIndexByName(path)
	return leaf, leaf >= 0 && r.footer.Schema.Column(leaf).MaxRepetitionLevel() == 0
}

// decodeBound reads a bound as a value of the table's type. It returns nil where the
// file's type is an older one whose order or unit may differ, as that of numbers which
// are now text.
func decodeBound(raw []byte, stored *schema.Column, want arrow.DataType) any {
	if raw == nil {
		return nil
	}
	physical, logical := stored.PhysicalType(), stored.LogicalType()
	whole, isWhole := decodeInteger(raw, physical)
	decimal, isDecimal := logical.(schema.DecimalLogicalType)
	switch want := want.(type) {
	case *arrow.BooleanType, *arrow.Int32Type, *arrow.Int64Type, *arrow.Date32Type:
		if isWhole && !isDecimal && (physical == parquet.Types.Boolean || stored.SortOrder() == schema.SortSIGNED) {
			return whole
		}
	case *arrow.TimestampType:
		if t, ok := logical.(schema.TimestampLogicalType); ok && isWhole && t.TimeUnit() == schema.TimeUnitMicros {
			return whole
		}
	case *arrow.Float32Type, *arrow.Float64Type:
		return decodeFloat(raw, physical, want)
	case *arrow.StringType, *arrow.BinaryType:
		if physical == parquet.Types.ByteArray && !isDecimal {
			return string(raw)
		}
	case *arrow.Decimal128Type:
		if !isDecimal || decimal.Scale() != want.Scale {
			return nil
		}
		if isWhole {
			return decimal128.FromI64(whole)
		}
		if len(raw) > 0 && len(raw) <= decimalBytes {
			return bigEndian(raw)
		}
	}
	return nil
}

func decodeInteger(raw []byte, physical parquet.Type) (int64, bool) {
	switch {
	case physical == parquet.Types.Boolean && len(raw) == 1:
		return int64(raw[0] & 1), true
	case physical == parquet.Types.Int32 && len(raw) == 4:
		return int64(int32(binary.LittleEndian.Uint32(raw))), true
	case physical == parquet.Types.Int64 && len(raw) == 8:
		return int64(binary.LittleEndian.Uint64(raw)), true
	}
	return 0, false
}

func decodeFloat(raw []byte, physical parquet.Type, want arrow.DataType) any {
	switch {
	case physical == parquet.Types.Float && len(raw) == 4 && want.ID() == arrow.FLOAT32:
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(raw)))
	case physical == parquet.Types.Double && len(raw) == 8:
		return math.Float64frombits(binary.LittleEndian.Uint64(raw))
	}
	return nil
}

// bigEndian reads the digits of a decimal: 1 to 16 bytes of two's complement.
func bigEndian(raw []byte) decimal128.Num {
	low := uint64(int8(raw[0]) >> 7)
	high := low
	for _, digit := range raw {
		high, low = high<<8|low>>56, low<<8|uint64(digit)
	}
	return decimal128.New(int64(high), low)
}
