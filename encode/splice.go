package encode

// load reads a piece into old, removed and fresh. It returns the old page's
// part of the totals that the output inherits.
func (e *editor) load(p *piece) (replaced totals, err error) {
	switch {
	case p.page == nil:
		if err = e.read(&e.old, e.column.Decoded, p.old); e.editsIndices() {
			e.old.reset(e.pending.shape) // only appended rows come without a page then
		}
	case e.reuse:
		replaced, err = e.reader.stored(&e.old, p.page)
	default:
		err = e.reader.values(&e.old, p.page)
	}
	if err != nil {
		return replaced, err
	}

	e.takeEdited(p)
	if e.editsIndices() {
		e.dictionary.expand(&e.spare, &e.removed)
		e.removed, e.spare = e.spare, e.removed
	}
	return replaced, e.read(&e.fresh, e.column.New, p.replacements)
}

// takeEdited makes removed the rows of old that a piece edits.
func (e *editor) takeEdited(p *piece) {
	e.removed.reset(e.old.shape)
	if p.picksRows(&e.old) {
		e.picker.pickEdited(p)
		e.picker.appendTo(&e.removed, &e.old)
		return
	}
	e.runs = e.runs[:0]
	for _, edit := range p.edits {
		row := edit.Row - int32(p.old.lo)
		e.runs = joinRun(e.runs, run{0, row, row + 1})
	}
	e.removed.appendRows(&e.old, &e.old, e.runs)
}

// applyEdits appends the rows of old, with those of fresh in their places.
func (e *editor) applyEdits(dst *Vector, p *piece) {
	if p.picksRows(&e.old) {
		e.old.appendAll(&e.fresh)
		e.picker.pickResult(p)
		e.picker.appendTo(dst, &e.old)
		return
	}
	var kept, replaced int32
	e.runs = e.runs[:0]
	for _, edit := range p.edits {
		row := edit.Row - int32(p.old.lo)
		e.runs, kept = joinRun(e.runs, run{0, kept, row}), row+1
		if !edit.Drop {
			e.runs, replaced = joinRun(e.runs, run{1, replaced, replaced + 1}), replaced+1
		}
	}
	e.runs = joinRun(e.runs, run{0, kept, int32(e.old.rows)})
	dst.appendRows(&e.old, &e.fresh, e.runs)
}

// changes reports whether a loaded piece differs from its old page. The
// comparison is of bytes, so null, NaN and -0 are exact.
func (e *editor) changes(p *piece) bool {
	return p.dropsRows() || p.appended.len() > 0 || !e.removed.equal(&e.fresh)
}

// editsIndices reports whether old pages are spliced without their values.
func (e *editor) editsIndices() bool { return e.reuse && e.out.indexed() }

// splice appends a loaded piece's resulting rows to pending, and returns the
// bytes of values that the output gains by them.
func (e *editor) splice(p *piece) (gained int64, err error) {
	gained = int64(len(e.fresh.data) - len(e.removed.data))
	if !e.reuse {
		gained += int64(len(e.old.data))
	}
	// A new dictionary must see only the values that stay, so it comes last.
	dst := &e.pending
	if e.editsIndices() {
		err = e.toIndices(&e.fresh)
	} else if e.out.indexed() {
		dst = &e.spliced
		dst.Reset(e.out.leaf)
	}
	if err != nil {
		return 0, err
	}

	e.applyEdits(dst, p)
	if e.editsIndices() {
		dst = &e.spliced
		dst.Reset(e.out.leaf)
	}
	if before := len(dst.data); p.appended.len() > 0 {
		err = e.column.New.AppendRows(dst, p.appended.lo, p.appended.hi)
		gained += int64(len(dst.data) - before)
	}
	if err == nil && dst != &e.pending {
		err = e.toIndices(dst)
		e.pending.appendAll(dst)
	}
	return gained, err
}

// read makes dst some rows of a source.
func (e *editor) read(dst *Vector, src Source, rows rowRange) error {
	dst.Reset(e.out.leaf)
	if rows.len() == 0 {
		return nil
	}
	return src.AppendRows(dst, rows.lo, rows.hi)
}

func (e *editor) toIndices(v *Vector) error {
	e.dictionary.index(&e.spare, v)
	*v, e.spare = e.spare, *v
	if e.dictionary.entries.size() > e.DictionaryBytes {
		return errNoDictionary
	}
	return nil
}
