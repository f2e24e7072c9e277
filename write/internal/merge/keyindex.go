package merge

import (
	"bytes"

	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/keyindex"
	"github.com/weirlake/weir/memory"
)

// keyIndexer makes a file's key index. That is built along with the bloom filter,
// from the same pass over the keys, and is otherwise copied.
type keyIndexer struct {
	old    keyindex.Place
	copies bool
	// hashes has one for each row of the new file, if the index is being built.
	hashes []uint32
	// overlaps means that the ranges of some key pages do. Otherwise those are index enough.
	overlaps bool
	highest  []byte
}

// beginKeys chooses how to make the bloom filter and the key index.
func (m *fileMerge) beginKeys() {
	counts := m.keyCounts()
	if m.old != nil {
		m.indexer.old, m.indexer.copies = keyindex.PlaceIn(m.old.Footer)
	}
	wanted := (m.task.KeyIndex || m.indexer.copies) && counts.rows <= keyindex.MaxRows
	m.keys.begin(m.old, counts, wanted && !m.indexer.copies)
	if !m.keys.rebuilt {
		return
	}
	m.indexer.copies = false
	if wanted && counts.rows > 0 {
		m.indexer.hashes = unsafecast.Slice[uint32](memory.Alloc(4 * int(counts.rows)))
	}
}

// watch takes the key pages of each row group in turn.
func (x *keyIndexer) watch(keys *encode.Chunk) {
	if x.hashes == nil || x.overlaps {
		return
	}
	// Loads from several sorted streams overlap here and there, which costs a search little.
	pages, overlapping := keys.Pages(), 0
	for _, page := range pages {
		if bytes.Compare(page.Min, x.highest) < 0 {
			overlapping++
		}
		x.highest = page.Max
	}
	x.overlaps = 2*overlapping > len(pages)
}

// write appends the index to a file of so many rows, and returns its entry for the footer.
func (x *keyIndexer) write(file *encode.Writer, rows int64) ([]encode.KeyValue, error) {
	var place keyindex.Place
	var err error
	switch {
	case x.copies:
		place, err = keyindex.Copy(file, x.old)
	case x.hashes == nil:
		return nil, nil
	case x.overlaps:
		place, err = keyindex.Write(file, x.hashes[:rows])
	default: // an empty index tells the next write that none is missing
		place, err = keyindex.Write(file, nil)
	}
	return []encode.KeyValue{place.Entry()}, err
}

func (x *keyIndexer) close() { memory.Free(unsafecast.Slice[byte](x.hashes)) }
