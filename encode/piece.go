package encode

// Edit replaces or drops one old row.
type Edit struct {
	Row  int32
	Drop bool
}

// Change turns the old rows of a row group into its new ones. A column's new
// values are numbered from zero: one for each replacing edit, in order, and
// then the appended rows.
type Change struct {
	OldRows  int
	Edits    []Edit // by ascending row
	Appended int
}

// Replaced counts the edits that are not drops.
func (c Change) Replaced() (n int) {
	for _, e := range c.Edits {
		if !e.Drop {
			n++
		}
	}
	return n
}

// Rows is the number of rows after the change.
func (c Change) Rows() int { return c.OldRows - len(c.Edits) + c.Replaced() + c.Appended }

// withoutReplacements is the change as a column sees it whose values a
// replacement cannot alter.
func (c Change) withoutReplacements() Change {
	all := c.Edits
	c.Edits = nil
	for _, e := range all {
		if e.Drop {
			c.Edits = append(c.Edits, e)
		}
	}
	return c
}

type rowRange struct{ lo, hi int }

func (r rowRange) len() int { return r.hi - r.lo }

// piece is the part of a change that makes about one page.
type piece struct {
	page         *page // the old rows, if they are in an old chunk
	old          rowRange
	edits        []Edit
	replacements rowRange // of the new values
	appended     rowRange // of the new values
	bytes        int64    // about how much it decodes
}

func (p *piece) touched() bool { return len(p.edits) > 0 || p.appended.len() > 0 }

func (p *piece) dropsRows() bool { return len(p.edits) > p.replacements.len() }

// cutPieces divides a column's change. firstAppended is the number of its
// first appended value.
func (o Options) cutPieces(col Column, change Change, firstAppended int) []piece {
	var pieces []piece
	if old := col.Old; old != nil {
		row, rowBytes := 0, float64(max(old.uncompressed, old.byteArrayBytes, old.levels))/float64(change.OldRows)
		for i := range old.pages {
			p := &old.pages[i]
			pieces = append(pieces, piece{page: p, old: rowRange{row, row + p.rows}, bytes: int64(rowBytes * float64(p.rows))})
			row += p.rows
		}
	} else if change.OldRows > 0 {
		step, bytes := o.pageRows(col.Decoded, rowRange{0, change.OldRows})
		for rest := (rowRange{0, change.OldRows}); rest.len() > 0; {
			pieces = append(pieces, piece{old: o.take(col.Decoded, &rest, step), bytes: bytes})
		}
	}

	edits, replaced := change.Edits, 0
	for i := range pieces {
		p, n := &pieces[i], 0
		for n < len(edits) && int(edits[n].Row) < p.old.hi {
			n++
		}
		p.edits, edits = edits[:n], edits[n:]
		p.replacements = rowRange{replaced, replaced + Change{Edits: p.edits}.Replaced()}
		replaced = p.replacements.hi
	}
	if change.Appended == 0 {
		return pieces
	}

	rest := rowRange{firstAppended, firstAppended + change.Appended}
	step, bytes := o.pageRows(col.New, rest)
	// Top up the last page, so that small ones do not pile up.
	if last := len(pieces) - 1; last >= 0 && pieces[last].old.len() < step/2 {
		pieces[last].appended = o.take(col.New, &rest, step-pieces[last].old.len())
	}
	for rest.len() > 0 {
		pieces = append(pieces, piece{appended: o.take(col.New, &rest, step), bytes: bytes})
	}
	return pieces
}

// take cuts up to n rows off rest; fewer where they are far above the average.
func (o Options) take(src Source, rest *rowRange, n int) rowRange {
	const mostPages = 8
	n = min(n, rest.len())
	for n > 1 && src.Size(rest.lo, rest.lo+n) > mostPages*int64(o.PageBytes) {
		n /= 2
	}
	rest.lo += n
	return rowRange{rest.lo - n, rest.lo}
}

// pageRows returns how many rows like these fill a page, and their size.
func (o Options) pageRows(src Source, rows rowRange) (n int, bytes int64) {
	rowBytes := float64(max(src.Size(rows.lo, rows.hi), 1)) / float64(rows.len())
	n = int(max(1, min(float64(o.PageBytes)/rowBytes, float64(o.maxPageRows()))))
	return n, int64(rowBytes * float64(min(n, rows.len())))
}

// maxPageRows keeps the pages of narrow or empty columns useful for skipping.
func (o Options) maxPageRows() int { return max(1, o.PageBytes/indexBytes) }

// fullness is 1 for a vector that fills a page.
func (o Options) fullness(v *Vector) float64 {
	return max(float64(v.size())/float64(o.PageBytes), float64(v.rows)/float64(o.maxPageRows()))
}
