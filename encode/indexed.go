package encode

import (
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/format"
)

// editIndexed edits a chunk that has a dictionary, and purges the entries that
// lose their last use. The output's totals are relative to the old chunk's.
func (e *editor) editIndexed(pieces []piece) (*Chunk, error) {
	if err := e.reader.loadDictionary(); err != nil {
		return nil, err
	}
	oldEntries := e.dictionary.entries.Len()
	if err := e.edit(pieces); err != nil {
		return nil, err
	}
	purged, err := e.purge(pieces)
	if err != nil {
		return nil, err
	}
	if !purged && e.dictionary.entries.Len() == oldEntries {
		e.out.dictionary = e.column.Old.dictionary
		return e.finish(false)
	}
	e.out.add(e.reader.dictionaryTotals, -1)
	return e.finish(true)
}

// purge edits the pieces again with a smaller dictionary, if the output has
// left an entry unused: people delete values so that they are gone.
func (e *editor) purge(pieces []piece) (bool, error) {
	if !e.lostValues {
		return false, nil
	}
	for i := 0; i < len(e.out.pages) && !e.dictionary.allUsed(); i++ {
		if slices.Contains(e.newPages, i) {
			continue
		}
		if _, err := e.reader.stored(&e.old, &e.out.pages[i]); err != nil {
			return false, err
		}
		e.dictionary.markUsed(&e.old, &e.spare)
	}
	if e.dictionary.allUsed() {
		return false, nil
	}
	if e.dictionary.used == 0 {
		return false, errNoDictionary
	}
	byteArrayBytes := e.out.byteArrayBytes
	e.renumber = e.dictionary.purge(e.out.leaf, &e.spare)
	e.restart(e.out.chunkFormat)
	err := e.edit(pieces)
	e.out.byteArrayBytes = byteArrayBytes // the old indices no longer name their values
	return true, err
}

// chooseEncoding samples the first pieces of a chunk that is built anew. It
// returns the direct encoding, and whether a dictionary looks smaller.
func (e *editor) chooseEncoding(pieces []piece, rows int) (direct format.Encoding, indexed bool, err error) {
	const sampleValues = 2048
	sample, l := &e.pending, e.out.leaf
	for i := 0; i < len(pieces) && sample.Len() < sampleValues && sample.size() < 2*e.PageBytes; i++ {
		if _, err := e.splice(&pieces[i]); err != nil {
			return 0, false, err
		}
	}
	direct = l.directEncoding(sample)
	if sample.Len() == 0 || e.column.Unique || l.physical == format.Boolean {
		return direct, false, nil
	}
	coder := e.reader.coder
	if coder.values, err = encodeValues(coder.values, sample, l.physical, direct); err != nil {
		return 0, false, err
	}
	e.own.index(&e.spare, sample)

	n, entries := float64(sample.Len()), &e.own.entries
	values := n * float64(rows) / float64(sample.rows)
	distinct := estimateDistinct(float64(entries.Len()), n, values)
	dictionaryBytes := distinct * float64(entries.size()) / float64(entries.Len())
	indexedBytes := dictionaryBytes + values*math.Ceil(math.Log2(distinct))/8
	indexed = distinct <= values/2 && dictionaryBytes <= float64(e.DictionaryBytes) &&
		indexedBytes < 0.95*float64(len(coder.values))*values/n
	e.maxEntries = int(values)
	return direct, indexed, nil
}

// estimateDistinct extends a count of distinct values in a sample to a larger
// number of draws, as if all came evenly from one pool.
func estimateDistinct(distinct, sample, draws float64) float64 {
	seen := func(pool, draws float64) float64 { return -pool * math.Expm1(-draws/pool) }
	pool := distinct
	for pool < 4*draws && seen(pool, sample) < distinct-0.5 {
		pool *= 1.1
	}
	return max(distinct, seen(pool, draws))
}

// buildConstant writes a one-entry dictionary and runs of its index.
func (e *editor) buildConstant(value Constant, rows int) (*Chunk, error) {
	e.dictionary.entries.appendValue([]byte(value))
	for step := e.maxPageRows(); rows > 0; rows -= step {
		n := min(rows, step)
		e.pending.appendFlatRows(n)
		clear(extend(&e.pending.data, n*indexBytes))
		if err := e.flush(Bounds{}); err != nil {
			return nil, err
		}
	}
	return e.finish(true)
}
