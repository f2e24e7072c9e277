package encode

import "sort"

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
		n += oneIf(!e.Drop)
	}
	return n
}

// Rows is the number of rows after the change.
func (c Change) Rows() int { return c.OldRows - len(c.Edits) + c.Replaced() + c.Appended }

// withoutReplacements is the change as a column sees it whose values a
// replacement cannot alter.
func (c Change) withoutReplacements() Change {
	all := c.Edits
	c.Edits = make([]Edit, 0, len(all)-c.Replaced())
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
			bytes := int64(rowBytes * float64(p.rows))
			pieces = append(pieces, piece{page: p, old: rowRange{row, row + p.rows}, bytes: bytes})
			row += p.rows
		}
	} else if change.OldRows > 0 {
		for rest := o.cutter(col.Decoded, rowRange{0, change.OldRows}); rest.len() > 0; {
			rows, bytes := rest.take(rest.step)
			pieces = append(pieces, piece{old: rows, bytes: bytes})
		}
	}

	edits, replaced := change.Edits, 0
	for i := range pieces {
		p := &pieces[i]
		n := sort.Search(len(edits), func(i int) bool { return int(edits[i].Row) >= p.old.hi })
		p.edits, edits = edits[:n], edits[n:]
		p.replacements = rowRange{replaced, replaced + Change{Edits: p.edits}.Replaced()}
		replaced = p.replacements.hi
	}
	if change.Appended == 0 {
		return pieces
	}

	rest := o.cutter(col.New, rowRange{firstAppended, firstAppended + change.Appended})
	// Top up the last page, so that small ones do not pile up.
	if last := len(pieces) - 1; last >= 0 && pieces[last].old.len() < rest.step/2 {
		pieces[last].appended, _ = rest.take(rest.step - pieces[last].old.len())
	}
	for rest.len() > 0 {
		rows, bytes := rest.take(rest.step)
		pieces = append(pieces, piece{appended: rows, bytes: bytes})
	}
	return pieces
}

// cutter cuts some rows of a source into pages, each sized by the one before.
type cutter struct {
	Options
	rowRange // what is left
	src      Source
	step     int // rows that should fill a page
}

func (o Options) cutter(src Source, rows rowRange) *cutter {
	const sampleRows = 64
	c := &cutter{Options: o, rowRange: rows, src: src}
	c.measure(min(rows.len(), sampleRows))
	return c
}

func (c *cutter) measure(n int) (bytes int64) {
	bytes = c.src.Size(c.lo, c.lo+n)
	c.step = int(max(1, min(int64(c.PageBytes)*int64(n)/max(bytes, 1), int64(c.maxPageRows()))))
	return bytes
}

// take cuts off n rows, or fewer if they would overfill a page.
func (c *cutter) take(n int) (rows rowRange, bytes int64) {
	n = min(n, c.len())
	for bytes = c.measure(n); n > 1 && bytes > 2*int64(c.PageBytes); bytes = c.measure(n) {
		n = c.step
	}
	c.lo += n
	return rowRange{c.lo - n, c.lo}, bytes
}

// maxPageRows keeps the pages of narrow or empty columns useful for skipping.
func (o Options) maxPageRows() int { return max(1, o.PageBytes/indexBytes) }

// fullness is 1 for a vector that fills a page.
func (o Options) fullness(v *Vector) float64 {
	return max(float64(v.size())/float64(o.PageBytes), float64(v.rows)/float64(o.maxPageRows()))
}
