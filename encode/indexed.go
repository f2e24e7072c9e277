package encode

import (
	"bytes"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/format"
)

// editIndexed edits a chunk that has a dictionary, and purges the entries that
// lose their last use.
func (e *editor) editIndexed(pieces []piece) (*Chunk, error) {
	if err := e.reader.loadDictionary(); err != nil {
		return nil, err
	}
	oldEntries := e.dictionary.entries.Len()
	changed, unused, err := e.survey(pieces)
	if err != nil || !changed {
		return e.column.Old, err
	}
	if unused {
		var left int
		e.renumber, left = e.dictionary.purged()
		if left == 0 {
			return nil, errNoDictionary
		}
	}
	if err := e.edit(pieces); err != nil {
		return nil, err
	}
	e.out.add(e.column.Old.totals, 1)
	if !unused && e.dictionary.entries.Len() == oldEntries {
		e.out.dictionary = e.column.Old.dictionary
		return e.finish(false)
	}
	e.out.add(e.reader.dictionaryTotals, -1)
	return e.finish(true)
}

// survey finds whether the pieces change the chunk, and whether they leave an
// entry unused: people delete values so that they are gone. It stops as soon as
// it has seen every entry in use.
func (e *editor) survey(pieces []piece) (changed, unused bool, err error) {
	if !slices.ContainsFunc(pieces, func(p piece) bool { return len(p.edits) > 0 }) {
		return true, false, nil
	}
	var same []*page
	for i := range pieces {
		p := &pieces[i]
		if p.touched() {
			if _, err := e.load(p); err != nil {
				return false, false, err
			}
		}
		if !p.touched() || !e.changes(p) {
			same = append(same, p.page)
			continue
		}
		_, err := e.splice(p)
		allUsed := err == nil && e.dictionary.markUsed(&e.pending)
		e.pending.reset(e.pending.shape)
		if err != nil || allUsed {
			return true, false, err
		}
	}
	if len(same) == len(pieces) {
		return false, false, nil
	}
	for _, p := range same {
		if _, err := e.reader.stored(&e.old, p); err != nil || e.dictionary.markUsed(&e.old) {
			return true, false, err
		}
	}
	return true, true, nil
}

// chooseEncoding samples the first pieces of a chunk that is built anew. It
// returns the direct encoding, and the likely entries of a dictionary, if one
// looks smaller.
func (e *editor) chooseEncoding(pieces []piece, rows int) (direct format.Encoding, entries int, err error) {
	// So many values show a dozen repeats where a dictionary just pays.
	sampleValues := max(64, 4*int(math.Sqrt(float64(rows))))
	sample, l := &e.pending, e.out.leaf
	for i := 0; i < len(pieces) && sample.Len() < sampleValues && sample.size() < 2*e.PageBytes; i++ {
		if _, err = e.load(&pieces[i]); err == nil {
			_, err = e.splice(&pieces[i])
		}
		if err != nil {
			return 0, 0, err
		}
	}
	// Values that take turns, as the ids of polled devices do, repeat only in their second round.
	if kept := 2 * max(sampleValues, period(sample)); sample.Len() > kept {
		e.old.reset(sample.shape)
		(&cursor{Vector: sample}).copyTo(&e.old, max(1, sample.rows*kept/sample.Len()))
		if e.old.Len() >= sampleValues {
			sample = &e.old
		}
	}
	direct = l.directEncoding(sample)
	if sample.Len() == 0 || e.column.Unique || l.physical == format.Boolean {
		return direct, 0, nil
	}
	coder := e.reader.coder
	coder.plain = coder.plain[:0]
	if err = coder.appendValues(sample, l.physical, direct); err != nil {
		return 0, 0, err
	}
	e.own.index(&e.spare, sample)

	n, seen := float64(sample.Len()), &e.own.entries
	values := n * float64(rows) / float64(sample.rows)
	distinct := estimateDistinct(float64(seen.Len()), n, values)
	dictionaryBytes := distinct * float64(seen.size()) / float64(seen.Len())
	indexedBytes := dictionaryBytes + values*math.Ceil(math.Log2(distinct))/8
	indexed := distinct <= values/2 && dictionaryBytes <= float64(e.DictionaryBytes) &&
		indexedBytes < 0.95*float64(len(coder.plain))*values/n
	if !indexed {
		return direct, 0, nil
	}
	return direct, int(distinct), nil
}

// period returns where the first value comes again, or 0 if it does not.
func period(v *Vector) int {
	for i := 1; i < v.Len(); i++ {
		if bytes.Equal(v.Value(i), v.Value(0)) {
			return i
		}
	}
	return 0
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
	bounds := e.out.leaf.boundsOf(&e.dictionary.entries)
	e.out.byteArrayBytes = int64(rows) * int64(len(value))
	for step := e.maxPageRows(); rows > 0; rows -= step {
		n := min(rows, step)
		e.pending.appendFlatRows(n)
		clear(extend(&e.pending.data, n*indexBytes))
		if err := e.flush(bounds); err != nil {
			return nil, err
		}
	}
	return e.finish(true)
}
