package scan

import (
	"slices"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/basefile"
	"github.com/weirlake/weir/internal/keyindex"
	"github.com/weirlake/weir/memory"
)

// This file finds a few keys before their rows are read, so that of each other column
// only their pages are.

// searchKeyIndex leaves the file without zones if it has no key index to use.
func (s *scanner) searchKeyIndex(f *openFile) error {
	if s.filter.hasKey == nil || len(f.groups) == 0 || f.reader.Value(keyindex.FooterKey) == "" {
		return nil
	}
	footer, err := encode.OpenFile(f.source, f.Size)
	if err != nil {
		return err
	}
	place, found := keyindex.PlaceIn(footer)
	if !found || place.Rows == 0 {
		return nil
	}
	hashes := make([]uint32, len(s.filter.keys))
	for i, key := range s.filter.keys {
		hashes[i] = keyindex.Hash([]byte(key))
	}
	slices.Sort(hashes)
	f.zones, err = place.Search(f.source, hashes)
	f.indexedRows = int64(place.Rows)
	f.groups = slices.DeleteFunc(f.groups, func(group int) bool {
		return !f.zones.Meet(int(f.reader.FirstRow(group)), int(f.reader.FirstRow(group+1)))
	})
	return err
}

// runsOfKeys returns the rows of a group that can have the keys. Without an index that
// covers the group, it reads those pages of the key column whose bounds allow them.
func (s *scanner) runsOfKeys(f *openFile, r *basefile.Reader, group int) (runs []run, err error) {
	first, rows := r.FirstRow(group), r.Footer().RowGroups[group].NumRows
	if f.zones != nil && first+rows <= f.indexedRows {
		for from := int64(0); from < rows; from += keyindex.ZoneRows {
			to := min(from+keyindex.ZoneRows, rows)
			if f.zones.Meet(int(first+from), int(first+to)) {
				runs = appendRun(runs, run{from, to}, rows)
			}
		}
		return runs, nil
	}
	candidates, err := LoadCandidates(f.source, r, s.filter.hasKey, group)
	if err != nil {
		return nil, err
	}
	defer candidates.Close()
	err = candidates.EachMatch(s.ctx, memory.OffHeap, func(row int) {
		runs = appendRun(runs, run{int64(row), int64(row) + 1}, rows)
	})
	return runs, err
}
