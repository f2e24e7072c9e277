package basefile

import (
	"io"
	"slices"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/format"

	"github.com/weirlake/weir/store"
)

// skipStep is how many unwanted rows are decoded at a time.
const skipStep = 1024

// window is a run of one row group's rows, and the pages that hold them.
type window struct {
	from, to int64
	parts    map[int][]store.Range // by leaf: its dictionary, then those pages
	// firstRows has, for each top-level column, the row that its first page begins with.
	firstRows map[string]int64
}

// Window returns a reader for which a group has only rows [from, to). Its Rows and
// Ranges must be given the same columns and group.
func (r *Reader) Window(want *arrow.Schema, group int, from, to int64) (*Reader, error) {
	w := &window{from: from, to: to, parts: map[int][]store.Range{}, firstRows: map[string]int64{}}
	for _, field := range want.Fields() {
		position, stored := r.fields[field.Name]
		if !stored {
			continue
		}
		// The leaves of a column must begin with the same row, and only row 0 is sure to
		// begin a page in each.
		first := from
		if len(r.leaves[position]) > 1 {
			first = 0
		}
		for _, leaf := range r.leaves[position] {
			pages, err := r.pageLocations(group, leaf)
			if err != nil {
				return nil, err
			}
			w.parts[leaf], w.firstRows[field.Name] = choosePages(r.ChunkRange(group, leaf), pages, first, to)
		}
	}
	narrowed := *r
	narrowed.window = w
	return &narrowed, nil
}

// FirstRow is the number, in the whole file, of the first row that Rows gives of a group.
func (r *Reader) FirstRow(group int) (row int64) {
	for _, earlier := range r.footer.RowGroups[:group] {
		row += earlier.NumRows
	}
	if r.window != nil {
		row += r.window.from
	}
	return row
}

func choosePages(chunk store.Range, pages []format.PageLocation, from, to int64) (_ []store.Range, firstRow int64) {
	if len(pages) == 0 {
		return []store.Range{chunk}, 0
	}
	first := pages[sort.Search(len(pages), func(i int) bool { return pages[i].FirstRowIndex > from })-1]
	after := sort.Search(len(pages), func(i int) bool { return pages[i].FirstRowIndex >= to })
	end := chunk.Offset + chunk.Length
	if after < len(pages) {
		end = pages[after].Offset
	}
	parts := []store.Range{
		{Offset: chunk.Offset, Length: pages[0].Offset - chunk.Offset},
		{Offset: first.Offset, Length: end - first.Offset},
	}
	return slices.DeleteFunc(parts, func(part store.Range) bool { return part.Length == 0 }), first.FirstRowIndex
}

// pagesOf returns the bytes of a leaf that the window needs, as if they were its whole chunk.
func (w *window) pagesOf(source io.ReaderAt, leaf int) io.Reader {
	var sections []io.Reader
	for _, part := range w.parts[leaf] {
		sections = append(sections, io.NewSectionReader(source, part.Offset, part.Length))
	}
	return io.MultiReader(sections...)
}

// begin takes each column of a decoder to the window's first row.
func (w *window) begin(d *groupDecoder) (err error) {
	defer Recover(&err)
	for i, field := range d.schema.Fields() {
		if flat := d.flat[i]; flat != nil {
			if err := flat.skip(int(w.from - w.firstRows[field.Name])); err != nil {
				return d.staged.cause(err)
			}
			continue
		}
		for row := w.firstRows[field.Name]; row < w.from; row += skipStep {
			skipped, err := d.readColumn(i, min(skipStep, w.from-row))
			if err != nil {
				return d.staged.cause(err)
			}
			skipped.Release()
		}
	}
	d.rowsLeft = w.to - w.from
	return nil
}

// atWindowEnd reports whether a stream of only some pages has served the last. Were
// there too few, their column would end early, which the decoder reports.
func (s *pageStream) atWindowEnd() bool {
	if !s.inWindow {
		return false
	}
	_, err := s.source.Peek(1)
	return err != nil
}

// IndexRanges returns the bytes of the page indexes of some columns, for File.Load.
func (r *Reader) IndexRanges(want *arrow.Schema, group int) []store.Range {
	var ranges []store.Range
	for _, leaf := range r.wantedLeaves(want) {
		chunk := r.footer.RowGroups[group].Columns[leaf]
		ranges = append(ranges,
			store.Range{Offset: chunk.GetColumnIndexOffset(), Length: int64(chunk.GetColumnIndexLength())},
			store.Range{Offset: chunk.GetOffsetIndexOffset(), Length: int64(chunk.GetOffsetIndexLength())})
	}
	return slices.DeleteFunc(ranges, func(at store.Range) bool {
		return at.Length <= 0 || at.Offset < 0 || at.Length > r.size-at.Offset
	})
}
