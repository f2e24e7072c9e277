package encode

import "github.com/parquet-go/parquet-go/format"

// describe returns the chunk's footer entry, without its path and offsets. The
// encoding of the data pages comes last in the list.
func (c *Chunk) describe() chunkMeta {
	m := chunkMeta{
		Type: c.leaf.physical, Codec: c.codec, Encodings: []format.Encoding{format.RLE},
		NumValues: c.levels, UncompressedSize: c.uncompressed, CompressedSize: c.Size(),
		Sizes: sizeStatistics{c.byteArrayBytes},
	}
	if c.indexed() {
		m.Encodings = append(m.Encodings, format.Plain)
		m.EncodingStats = append(m.EncodingStats,
			format.PageEncodingStats{PageType: format.DictionaryPage, Encoding: format.Plain, Count: 1})
	}
	m.Encodings = append(m.Encodings, c.encoding)
	m.EncodingStats = append(m.EncodingStats,
		format.PageEncodingStats{PageType: format.DataPage, Encoding: c.encoding, Count: int32(len(c.pages))})

	for i := range c.pages {
		m.Statistics.NullCount += c.pages[i].nulls
	}
	for _, nans := range c.pageNaNs() {
		m.Statistics.NaNCount.Set(m.Statistics.NaNCount.V + nans)
	}
	if b := c.Bounds(); !b.empty() {
		m.Statistics.Min.Set(b.Min)
		m.Statistics.Max.Set(b.Max)
		m.Statistics.MinExact.Set(len(b.Min) <= exactBytes)
		m.Statistics.MaxExact.Set(len(b.Max) <= exactBytes)
	}
	return m
}

// columnIndex fails if a page holds only NaN, which Parquet cannot express.
func (c *Chunk) columnIndex() (*format.ColumnIndex, bool) {
	index := &format.ColumnIndex{NaNCounts: c.pageNaNs()}
	ascending, descending := true, true
	var previous Bounds
	for i := range c.pages {
		p := &c.pages[i]
		if p.bounds.empty() && !p.allNull {
			return nil, false
		}
		index.NullPages = append(index.NullPages, p.allNull)
		index.NullCounts = append(index.NullCounts, p.nulls)
		index.MinValues = append(index.MinValues, p.bounds.Min)
		index.MaxValues = append(index.MaxValues, p.bounds.Max)
		if p.allNull {
			continue
		}
		if !previous.empty() {
			low, high := c.leaf.compare(previous.Min, p.bounds.Min), c.leaf.compare(previous.Max, p.bounds.Max)
			ascending = ascending && low <= 0 && high <= 0
			descending = descending && low >= 0 && high >= 0
		}
		previous = p.bounds
	}
	if ascending {
		index.BoundaryOrder = format.Ascending
	} else if descending {
		index.BoundaryOrder = format.Descending
	}
	return index, true
}
