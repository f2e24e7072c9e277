package encode

import (
	"math"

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
	// renumber maps the old indices after a purge; no old page stays then.
	renumber []int32
	// dictionary is the output's: the reader's if reused, else own.
	dictionary *dictionary
	own        dictionary
	maxEntries int
	lostValues bool

	old, fresh, removed, spliced, pending, spare Vector

	encoded  []byte
	newPages []int // of out.pages, whose bytes are in encoded
}

// editorFor readies the worker's editor to write pages of a format.
func editorFor(w *cpu.Worker, o Options, col Column, f chunkFormat, reuseOld bool) *editor {
	e := cpu.Local[editor](w)
	e.Options, e.column, e.reuse, e.renumber, e.maxEntries = o, col, reuseOld, nil, math.MaxInt
	e.reader.open(w, col.Old)
	if e.dictionary = &e.own; reuseOld {
		e.dictionary = &e.reader.dictionary
	}
	e.own.reset(f.leaf)
	e.restart(f)
	return e
}

func (e *editor) restart(f chunkFormat) {
	e.out = &Chunk{chunkFormat: f}
	e.pending.reset(f.pageShape())
	e.encoded, e.newPages, e.lostValues = reuse(e.encoded), e.newPages[:0], false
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
	canKeep := e.reuse && p.page != nil && e.renumber == nil && e.pending.rows == 0
	if canKeep && !p.touched() {
		e.out.pages = append(e.out.pages, *p.page)
		return nil
	}
	replaced, err := e.splice(p)
	if err != nil {
		return err
	}
	unchanged := !p.dropsRows() && e.removed.equal(&e.fresh)
	if canKeep && unchanged && p.appended.len() == 0 {
		e.pending.reset(e.pending.shape)
		e.out.pages = append(e.out.pages, *p.page)
		return nil
	}
	e.lostValues = e.lostValues || !unchanged
	e.out.add(replaced, -1)

	if (p.dropsRows() || p.page == nil || !e.reuse) && e.fullness(&e.pending) < 0.5 {
		return nil // too small for a page: the next piece joins it
	}
	var known Bounds
	if l := e.out.leaf; canKeep && !e.out.indexed() && p.appended.len() == 0 && l.inside(l.boundsOf(&e.removed), p.page.bounds) {
		known = l.union(p.page.bounds, l.boundsOf(&e.fresh))
	}
	return e.flush(known)
}

func (e *editor) byteArrayBytes(v *Vector) int64 {
	switch {
	case e.out.leaf.width > 0:
		return 0
	case e.out.indexed():
		return e.dictionary.byteArrayBytes(v)
	default:
		return int64(len(v.data))
	}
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

func (e *editor) emit(v *Vector, bounds Bounds) (err error) {
	if v.rows == 0 {
		return nil
	}
	if e.out.indexed() {
		e.dictionary.markUsed(v, &e.spare)
		bounds = e.out.leaf.boundsOf(&e.spare)
	} else if bounds.empty() {
		bounds = e.out.leaf.boundsOf(v)
	}
	start := len(e.encoded)
	var t totals
	if e.encoded, t, err = e.reader.coder.appendPage(e.encoded, v, e.out.chunkFormat, false); err != nil {
		return err
	}
	t.byteArrayBytes = e.byteArrayBytes(v)
	e.out.add(t, 1)
	e.newPages = append(e.newPages, len(e.out.pages))
	e.out.pages = append(e.out.pages, page{
		size: len(e.encoded) - start, rows: v.rows, bounds: bounds,
		nulls: int64(v.levels() - v.Len()), allNull: v.Len() == 0,
	})
	return nil
}

// finish moves the new pages out of the worker's scratch space, with the
// dictionary if asked, and returns the output.
func (e *editor) finish(withDictionary bool) (_ *Chunk, err error) {
	out, dataBytes := e.out, len(e.encoded)
	if withDictionary {
		var t totals
		if e.encoded, t, err = e.reader.coder.appendPage(e.encoded, &e.dictionary.entries, out.chunkFormat, true); err != nil {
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
	// An idle worker must not keep a task's rows alive.
	e.column, e.out, e.reader.chunk = Column{}, nil, nil
	return out, nil
}
