package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/weirlake/weir/store"
)

// chunk is a column chunk with what it really holds.
type chunk struct {
	baseFile
	*contents
	meta    *metadata.ColumnChunkMetaData
	column  *schema.Column
	compare order
}

func (b baseFile) checkChunks(ctx context.Context) error {
	pf, err := b.Parquet()
	if err != nil {
		return err
	}
	for g := range pf.NumRowGroups() {
		for leaf := range b.Footer().Schema.NumColumns() {
			if err := cmp.Or(ctx.Err(), b.checkChunk(pf.RowGroup(g), g, leaf)); err != nil {
				return fmt.Errorf("row group %d, column %q: %w", g, b.Footer().Schema.Column(leaf).Path(), err)
			}
		}
	}
	return nil
}

func (b baseFile) checkChunk(group *file.RowGroupReader, g, leaf int) (err error) {
	c := chunk{baseFile: b, column: b.Footer().Schema.Column(leaf)}
	c.compare = orderOf(c.column)
	c.meta, err = group.MetaData().ColumnChunk(leaf)
	if err != nil {
		return err
	}
	unload, err := b.source.Load(b.ChunkRange(g, leaf))
	if err != nil {
		return err
	}
	defer unload()
	c.contents, err = readContents(group, leaf, c.column)
	if err != nil {
		return err
	}
	total := c.total()
	if total.rows != group.NumRows() || total.levels != c.meta.NumValues() {
		return fmt.Errorf("the chunk holds %d rows in %d values, but the footer says %d in %d",
			total.rows, total.levels, group.NumRows(), c.meta.NumValues())
	}
	if len(c.unused) > 0 {
		return fmt.Errorf("the dictionary keeps %d unused values", len(c.unused))
	}
	if total.levels == 0 {
		return nil
	}
	pages, err := group.GetColumnPageReader(leaf)
	if err != nil {
		return err
	}
	return cmp.Or(c.checkStatistics(total, g, leaf), c.checkOffsetIndex(pages, b.ChunkRange(g, leaf)),
		c.checkColumnIndex(), pages.Close())
}

func (c chunk) total() (total summary) {
	for _, page := range c.pages {
		total.levels += page.levels
		total.nulls += page.nulls
		total.rows += page.rows
		if page.low != nil {
			total.include(page.low, c.compare)
			total.include(page.high, c.compare)
		}
	}
	return total
}

func (c chunk) checkStatistics(total summary, g, leaf int) error {
	stats := c.Footer().RowGroups[g].Columns[leaf].MetaData.Statistics
	switch {
	case c.ours && (stats == nil || stats.NullCount == nil):
		return errors.New("the statistics or their null count are missing")
	case stats == nil:
		return nil
	case stats.NullCount != nil && *stats.NullCount != total.nulls:
		return fmt.Errorf("the statistics count %d nulls, but there are %d", *stats.NullCount, total.nulls)
	}
	low := bound{stats.MinValue, stats.IsMinValueExact}
	high := bound{stats.MaxValue, stats.IsMaxValueExact}
	if err := c.checkBounds(total, low, high); err != nil {
		return fmt.Errorf("the statistics' %w", err)
	}
	return nil
}

func (c chunk) readIndex(at *metadata.IndexLocation) ([]byte, error) {
	if at.Offset < 0 || at.Length < 0 || int64(at.Length) > c.file.Size-at.Offset {
		return nil, errors.New("a page index lies outside the file")
	}
	data := make([]byte, at.Length)
	_, err := c.source.ReadAt(data, at.Offset)
	return data, err
}

func (c chunk) checkOffsetIndex(pages file.PageReader, extent store.Range) error {
	at := c.meta.GetOffsetIndexLocation()
	if at == nil {
		return c.missing("offset index")
	}
	data, err := c.readIndex(at)
	if err != nil {
		return err
	}
	locations := metadata.NewOffsetIndex(data, nil, nil).GetPageLocations()
	if len(locations) != len(c.pages) {
		return fmt.Errorf("the offset index lists %d pages of %d", len(locations), len(c.pages))
	}
	row, offset := int64(0), locations[0].Offset
	if c.ours {
		offset = c.meta.DataPageOffset() // some writers point this at the dictionary
	}
	for i, l := range locations {
		if l.FirstRowIndex != row || c.pages[i].startsMidRow {
			return fmt.Errorf("the offset index starts page %d at row %d, not at the start of row %d",
				i, l.FirstRowIndex, row)
		}
		if l.Offset != offset || !c.holdsPage(pages, l.Offset, int64(l.CompressedPageSize), c.pages[i].levels) {
			return fmt.Errorf("the offset index misplaces page %d", i)
		}
		row += c.pages[i].rows
		offset += int64(l.CompressedPageSize)
	}
	if offset != extent.Offset+extent.Length {
		return errors.New("the offset index does not end where the chunk does")
	}
	return nil
}

// holdsPage reports whether a range is exactly one data page of so many values.
func (c chunk) holdsPage(pages file.PageReader, offset, size, levels int64) bool {
	if size <= 0 || size > c.meta.TotalCompressedSize() {
		return false
	}
	stream, err := parquet.NewReaderProperties(nil).GetStream(c.source, offset, size)
	if err != nil {
		return false
	}
	pages.Reset(stream, levels, c.meta.Compression(), nil)
	if !pages.Next() || int64(pages.Page().NumValues()) != levels {
		return false
	}
	rest, _ := stream.Peek(1)
	return len(rest) == 0
}

func (c chunk) missing(what string) error {
	if c.ours {
		return fmt.Errorf("the %s is missing", what)
	}
	return nil
}
