package oldfile

import (
	"slices"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/bloom"
	"github.com/weirlake/weir/internal/keyindex"
	"github.com/weirlake/weir/write/internal/layout"
)

// MaxRows and MaxExpansion limit a file that compresses very well, and so its
// bloom filter and its page index.
const (
	MaxRows      = 4 << 20
	MaxExpansion = 16
)

// NoKeys is the range of a file without rows. An empty range would mean that it is
// unknown, and every write would open the file.
var NoKeys = fileview.KeyRange{Min: "\x00\x00", Max: "\x00\x00"}

// Shape is what planning needs of a base file's footer.
type Shape struct {
	// File has its Rows filled in, and its Keys if the footer has them.
	File          fileview.File
	RowGroups     []encode.Group
	Rows          int
	MetadataBytes int64
	// NeedsDecoding marks a file in which some column's pages cannot be edited,
	// because another writer made them or the column has changed.
	NeedsDecoding bool
	HasKeyIndex   bool
}

// Describe takes the shape of an open file.
func Describe(f fileview.File, footer *encode.File, t *layout.Table) *Shape {
	s := &Shape{File: f, RowGroups: footer.Groups(layout.MetaColumns), MetadataBytes: f.Size - footer.MetadataStart}
	s.Rows = s.FirstRowOf(len(s.RowGroups))
	s.File.Rows = int64(s.Rows)
	if keys := KeyRange(footer); len(keys.Min) > 0 {
		s.File.Keys = fileview.KeyRange{Min: string(keys.Min), Max: string(keys.Max)}
	}
	if s.Rows == 0 {
		s.File.Keys = NoKeys
	}
	s.NeedsDecoding = slices.ContainsFunc(t.OldLeaves, func(l *encode.Leaf) bool { return !footer.Has(l) })
	_, s.HasKeyIndex = keyindex.PlaceIn(footer)
	return s
}

// FirstRowOf returns the number of rows before a row group.
func (s *Shape) FirstRowOf(rowGroup int) (row int) {
	for _, g := range s.RowGroups[:rowGroup] {
		row += g.Rows
	}
	return row
}

// RangeOf returns the bytes of row groups [first, end).
func (s *Shape) RangeOf(first, end int) encode.Range {
	start, last := s.RowGroups[first].Offset, s.RowGroups[end-1]
	return encode.Range{Offset: start, Length: last.Offset + last.Length - start}
}

// IsSmall reports whether the file has so much room that inserts should go there.
func (s *Shape) IsSmall(sizes layout.Sizes) bool {
	var decoded int64
	for _, g := range s.RowGroups {
		decoded += g.PlainBytes
	}
	return s.Rows < MaxRows*3/4 && s.File.Size < sizes.SmallFileBytes() && decoded < MaxExpansion*sizes.FileBytes*3/4
}

// KeyRange returns the range of record keys in a footer, which is in UTF-16 order.
func KeyRange(footer *encode.File) encode.Bounds {
	return encode.Bounds{Min: footer.Value(bloom.MinKey), Max: footer.Value(bloom.MaxKey)}
}

// SortsAlike reports whether every key compares with both bounds in UTF-16, Hudi's
// order for key ranges, as it does in UTF-8. The two orders differ from U+E000 on.
func SortsAlike(b encode.Bounds) bool {
	differs := func(c byte) bool { return c >= 0xee }
	if len(b.Min) == 0 || len(b.Max) == 0 {
		return false
	}
	return !slices.ContainsFunc(b.Min, differs) && !slices.ContainsFunc(b.Max, differs)
}

// BloomFilter returns a footer's filter, or nil if it has none that we can read.
func BloomFilter(footer *encode.File) *bloom.Filter {
	filter, err := bloom.Parse(string(footer.Value(bloom.TypeKey)), footer.Value(bloom.FooterKey))
	if err != nil {
		return nil
	}
	return filter
}
