package encode

// splice appends a piece's resulting rows to pending. It leaves the rows that
// went in removed and their replacements in fresh, and returns the old page's
// part of the totals that the output inherits.
func (e *editor) splice(p *piece) (replaced totals, err error) {
	if e.reuse || !e.out.indexed() {
		return e.spliceInto(&e.pending, p)
	}
	// A new dictionary must see only the values that stay.
	e.spliced.Reset(e.out.leaf)
	if _, err = e.spliceInto(&e.spliced, p); err == nil {
		err = e.toIndices(&e.spliced)
	}
	if err == nil {
		e.pending.appendAll(&e.spliced)
	}
	return replaced, err
}

func (e *editor) spliceInto(dst *Vector, p *piece) (replaced totals, err error) {
	if replaced, err = e.readOld(p); err != nil {
		return replaced, err
	}
	if err = e.read(&e.fresh, e.column.New, p.replacements); err != nil {
		return replaced, err
	}
	e.removed.reset(dst.shape)
	old, fresh := cursor{Vector: &e.old}, cursor{Vector: &e.fresh}
	for _, edit := range p.edits {
		old.copyTo(dst, int(edit.Row)-p.old.lo-old.row)
		old.copyTo(&e.removed, 1)
		if !edit.Drop {
			fresh.copyTo(dst, 1)
		}
	}
	old.copyTo(dst, old.rows-old.row)

	switch {
	case p.appended.len() == 0:
	case !e.editsIndices():
		err = e.column.New.AppendRows(dst, p.appended.lo, p.appended.hi)
	default:
		if err = e.read(&e.old, e.column.New, p.appended); err == nil {
			dst.appendAll(&e.old)
		}
	}
	return replaced, err
}

// editsIndices reports whether old pages are spliced without their values.
func (e *editor) editsIndices() bool { return e.reuse && e.out.indexed() }

func (e *editor) readOld(p *piece) (t totals, err error) {
	switch {
	case p.page == nil:
		return t, e.read(&e.old, e.column.Decoded, p.old)
	case !e.reuse:
		return t, e.reader.values(&e.old, p.page)
	}
	if t, err = e.reader.stored(&e.old, p.page); err != nil {
		return t, err
	}
	if e.renumber == nil {
		t.byteArrayBytes = e.byteArrayBytes(&e.old)
		return t, nil
	}
	indices := e.old.indices()
	for i, index := range indices {
		indices[i] = e.renumber[index]
	}
	return t, nil
}

// read makes dst some rows of a source, in the form that is spliced.
func (e *editor) read(dst *Vector, src Source, rows rowRange) error {
	dst.Reset(e.out.leaf)
	if rows.len() > 0 {
		if err := src.AppendRows(dst, rows.lo, rows.hi); err != nil {
			return err
		}
	}
	if !e.editsIndices() {
		return nil
	}
	return e.toIndices(dst)
}

func (e *editor) toIndices(v *Vector) error {
	e.dictionary.index(&e.spare, v)
	*v, e.spare = e.spare, *v
	if entries := &e.dictionary.entries; entries.size() > e.DictionaryBytes || entries.Len() > e.maxEntries {
		return errNoDictionary
	}
	return nil
}
