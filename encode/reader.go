package encode

import "github.com/weirlake/weir/internal/cpu"

// pageReader decodes the pages of an old chunk.
type pageReader struct {
	coder      *pageCoder
	chunk      *Chunk
	dictionary dictionary
	loaded     bool
	// dictionaryTotals is the dictionary page's part of the chunk's totals.
	dictionaryTotals totals
	indices          Vector
}

func (r *pageReader) open(w *cpu.Worker, c *Chunk) {
	r.coder, r.chunk, r.loaded = cpu.Local[pageCoder](w), c, false
}

func (r *pageReader) loadDictionary() (err error) {
	if !r.loaded {
		r.dictionary.reset(r.chunk.leaf)
		r.dictionaryTotals, err = r.coder.readPage(&r.dictionary.entries, r.chunk, &r.chunk.dictionary)
		r.loaded = err == nil
	}
	return err
}

// stored decodes a page as it is stored: as indices, if there is a dictionary.
func (r *pageReader) stored(dst *Vector, p *page) (totals, error) {
	dst.reset(r.chunk.pageShape())
	return r.coder.readPage(dst, r.chunk, p)
}

// values decodes a page's values.
func (r *pageReader) values(dst *Vector, p *page) error {
	if !r.chunk.indexed() {
		_, err := r.stored(dst, p)
		return err
	}
	if err := r.loadDictionary(); err != nil {
		return err
	}
	if _, err := r.stored(&r.indices, p); err != nil {
		return err
	}
	r.dictionary.expand(dst, &r.indices)
	return nil
}

// ChunkReader reads rows of an old chunk in ascending order, and decodes only
// the pages that hold them. It can be opened again and again.
type ChunkReader struct {
	pageReader
	decoded Vector
	at      cursor // in decoded; without a vector until the page is decoded
	page    int
	first   int // row of the page
}

// Open points the reader at a chunk, for the length of a job.
func (r *ChunkReader) Open(w *cpu.Worker, c *Chunk) *ChunkReader {
	r.open(w, c)
	r.at, r.page, r.first = cursor{}, 0, 0
	return r
}

// AppendRows implements Reader.
func (r *ChunkReader) AppendRows(dst *Vector, lo, hi int) error {
	for lo < hi {
		p := &r.chunk.pages[r.page]
		switch {
		case lo >= r.first+p.rows:
			r.at, r.page, r.first = cursor{}, r.page+1, r.first+p.rows
		case dst.rows == 0 && lo == r.first && hi == lo+p.rows:
			return r.chunk.leaf.wrap(r.values(dst, p))
		case r.at.Vector == nil:
			if err := r.values(&r.decoded, p); err != nil {
				return r.chunk.leaf.wrap(err)
			}
			r.at = cursor{Vector: &r.decoded}
		default:
			n := min(hi, r.first+p.rows) - lo
			r.at.skip(lo - r.first - r.at.row)
			r.at.copyTo(dst, n)
			lo += n
		}
	}
	return nil
}
