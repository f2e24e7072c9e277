package encode

import (
	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/memory"
)

// editor is one worker's state for turning pieces into pages.
type editor struct {
	Options
	column Column
	reader pageReader
	out    *Chunk

	// reuse is set while pages keep their format, so that old ones can stay.
	reuse bool
	// renumber maps the indices to those of a purged dictionary. No old page stays then.
	renumber []int32
	// dictionary is the output's: the reader's if reused, else own.
	dictionary *dictionary
	own        dictionary

	// Of the piece in hand: old is its page, removed the rows that go, as values,
	// and fresh the values that replace them.
	old, removed, fresh Vector
	// pending is the rows of the next page, in the shape that is stored.
	pending                  Vector
	spliced, spare           Vector
	oldPrefixed, newPrefixed prefixed
	runs                     []run
	picker                   picker

	encoded  []byte
	newPages []int // of out.pages, whose bytes are in encoded
}

// editorFor readies the worker's editor to write pages of a format.
func editorFor(w *cpu.Worker, o Options, col Column, f chunkFormat, reuseOld bool) *editor {
	e := cpu.Local[editor](w)
	e.Options, e.column = o, col
	e.reuse, e.renumber = reuseOld, nil
	e.reader.open(w, col.Old)
	e.dictionary = &e.own
	if reuseOld {
		e.dictionary = &e.reader.dictionary
	}
	e.own.reset(f.leaf)
	e.out = &Chunk{chunkFormat: f}
	e.pending.reset(f.pageShape())
	e.encoded, e.newPages = reuse(e.encoded), e.newPages[:0]
	return e
}

// edit appends the pages of consecutive pieces to the output.
func (e *editor) edit(pieces []piece) error {
	for i := range pieces {
		if err := e.editPiece(&pieces[i]); err != nil {
			return err
		}
	}
	return e.flush(Bounds{})
}

func (e *editor) editPiece(p *piece) error {
	if done, err := e.editCounted(p); done || err != nil {
		return err
	}
	canKeep := e.reuse && p.page != nil && e.renumber == nil && e.pending.rows == 0
	keep := canKeep && !p.touched()
	if canKeep && !keep {
		if done, err := e.editPrefixed(p); done || err != nil {
			return err
		}
	}
	var replaced totals
	if !keep {
		var err error
		replaced, err = e.load(p)
		if err != nil {
			return err
		}
		keep = canKeep && !e.changes(p)
	}
	if keep {
		e.out.pages = append(e.out.pages, *p.page)
		return nil
	}

	var known Bounds
	if canKeep && p.appended.len() == 0 {
		known = e.keptBounds(p)
	}
	gained, err := e.splice(p)
	if err != nil {
		return err
	}
	e.out.add(replaced, -1)
	if e.out.leaf.width == 0 {
		e.out.byteArrayBytes += gained
	}
	if (p.dropsRows() || p.page == nil || !e.reuse) && e.fullness(&e.pending) < 0.5 {
		return nil // too small for a page: the next piece joins it
	}
	return e.flush(known)
}

// keptBounds extends the old page's bounds by the fresh values. It returns none
// if one of them is among the values that go.
func (e *editor) keptBounds(p *piece) Bounds {
	if l := e.out.leaf; l.inside(l.boundsOf(&e.removed), p.page.bounds) {
		return l.union(p.page.bounds, l.boundsOf(&e.fresh))
	}
	return Bounds{}
}

// flush encodes the pending rows. known are their bounds, or empty.
func (e *editor) flush(known Bounds) error {
	defer e.pending.reset(e.pending.shape)
	pages := min(int(e.fullness(&e.pending)+0.5), e.pending.rows)
	if pages <= 1 {
		return e.emit(&e.pending, known)
	}
	for rest := (cursor{Vector: &e.pending}); pages > 0; pages-- {
		e.old.reset(e.pending.shape)
		rest.copyTo(&e.old, (rest.rows-rest.row)/pages)
		if err := e.emit(&e.old, Bounds{}); err != nil {
			return err
		}
	}
	return nil
}

func (e *editor) emit(v *Vector, bounds Bounds) error {
	if v.rows == 0 {
		return nil
	}
	if bounds.empty() {
		values := v
		if e.out.indexed() {
			values = &e.spare
			e.dictionary.distinct(values, v)
		}
		bounds = e.out.leaf.boundsOf(values)
	}
	nans := e.countNaNs(v)
	if e.renumber != nil {
		indices := v.indices()
		for i, index := range indices {
			indices[i] = e.renumber[index]
		}
	}
	return e.addPage(v, nil, bounds, nans)
}

func (e *editor) addPage(v *Vector, shared []int32, bounds Bounds, nans int64) (err error) {
	start := len(e.encoded)
	var t totals
	e.encoded, t, err = e.reader.coder.appendPage(e.encoded, v, shared, e.out.chunkFormat, false)
	if err != nil {
		return err
	}
	e.out.add(t, 1)
	if t.uncompressed >= tellingBytes && isPacked(int64(len(e.encoded)-start), t.uncompressed) {
		e.out.packed = true
	}
	e.newPages = append(e.newPages, len(e.out.pages))
	e.out.pages = append(e.out.pages, page{
		size: len(e.encoded) - start, rows: v.rows, bounds: bounds, nans: nans,
		nulls: int64(v.levels() - v.Len()), allNull: v.Len() == 0,
	})
	return nil
}

// finish moves the new pages out of the worker's scratch space, with the
// dictionary if asked, and returns the output.
func (e *editor) finish(withDictionary bool) (_ *Chunk, err error) {
	out, dataBytes := e.out, len(e.encoded)
	if withDictionary {
		entries := &e.dictionary.entries
		if e.renumber != nil {
			entries = &e.spare
			e.dictionary.usedEntries(entries)
		}
		var t totals
		e.encoded, t, err = e.reader.coder.appendPage(e.encoded, entries, nil, out.chunkFormat, true)
		if err != nil {
			return nil, err
		}
		out.add(t, 1)
	}
	buf := memory.Alloc(len(e.encoded))
	copy(buf, e.encoded)
	out.buffers = [][]byte{buf}
	if withDictionary {
		out.dictionary = page{encoded: buf[dataBytes:], size: len(buf) - dataBytes}
	}
	for _, i := range e.newPages {
		p := &out.pages[i]
		p.encoded, buf = buf[:p.size], buf[p.size:]
	}
	return out, nil
}

// forget drops what the editor refers to, as an idle worker must not keep a
// task's rows alive.
func (e *editor) forget() { e.column, e.out, e.reader.chunk = Column{}, nil, nil }
