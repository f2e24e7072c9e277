package index

import (
	"slices"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/keyindex"
	"github.com/weirlake/weir/write/internal/layout"
)

// typicalKeyBytes gives the number of keys in a page.
const typicalKeyBytes = 64

// useKeyIndexes lets the search consult the key indexes of some slices, if its keys
// are so few that most pages have none.
func (p *probe) useKeyIndexes(live []fileview.Slice, sizes layout.Sizes) {
	var rows int64
	for _, f := range fileview.BaseFiles(live) {
		rows += f.Rows
	}
	pages := rows * typicalKeyBytes / int64(sizes.Encoding.PageBytes)
	if int64(len(p.listed)) > pages {
		return
	}
	for _, key := range p.listed {
		p.indexHashes = append(p.indexHashes, keyindex.Hash(key))
	}
	slices.Sort(p.indexHashes)
}

// searchKeyIndex narrows the search of the open file down to some zones, if it can.
func (s *fileSearch) searchKeyIndex() (err error) {
	place, ok := keyindex.PlaceIn(s.open.Footer)
	// Looking a key up costs as much as reading so many stored ones.
	const lookUpRows = 64
	hashes := s.probe.indexHashes
	if !ok || len(hashes) == 0 || len(hashes)*lookUpRows > place.Rows {
		return nil
	}
	s.zones, err = place.Search(s.open.Bytes, hashes)
	return err
}

// zoneRanges is keyRanges with only the key pages that the zones meet.
func (s *fileSearch) zoneRanges(rowGroup int) ([]encode.Range, error) {
	keys, err := s.open.Footer.Chunk(rowGroup, s.index.Table.RecordKeyLeaf())
	if err != nil {
		return nil, err
	}
	ranges, first := s.rangesOf(s.leaves()[1:], rowGroup), s.shape.FirstRowOf(rowGroup)
	for i, page := range keys.Pages() {
		if s.zones.Meet(first+page.Lo, first+page.Hi) {
			ranges = append(ranges, keys.PageRange(i))
		}
	}
	return ranges, nil
}
