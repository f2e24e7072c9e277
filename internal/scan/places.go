package scan

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/basefile"
	"github.com/weirlake/weir/internal/predicate"
	"github.com/weirlake/weir/store"
)

// Candidates is the parts of a row group that statistics do not rule out for a
// predicate. It tells where the matching rows are, and reads only the tested columns.
type Candidates struct {
	where   *predicate.Predicate
	tested  *arrow.Schema
	group   int
	runs    []run
	windows []*basefile.Reader // one for each run
	unload  func()
}

// LoadCandidates fetches the pages that may match. The caller closes the result.
func LoadCandidates(source store.File, r *basefile.Reader, where *predicate.Predicate, group int) (*Candidates, error) {
	tested := withTested(arrow.NewSchema(nil, nil), where)
	c := &Candidates{where: where, tested: tested, group: group, unload: func() {}}
	if r.Footer().RowGroups[group].NumRows == 0 || !groupMayMatch(r, where, group) {
		return c, nil
	}
	unloadIndex, err := source.Load(r.IndexRanges(c.tested, group)...)
	if err != nil {
		return nil, err
	}
	defer unloadIndex()
	c.runs, err = matchingRuns(r, where, group)
	if err != nil {
		return nil, err
	}
	var pages []store.Range
	for _, rows := range c.runs {
		window, err := r.Window(c.tested, group, rows.from, rows.to)
		if err != nil {
			return nil, err
		}
		c.windows = append(c.windows, window)
		pages = append(pages, window.Ranges(c.tested, group)...)
	}
	c.unload, err = source.Load(pages...)
	return c, err
}

// EachMatch visits the place in the row group of each row that matches, in order.
func (c *Candidates) EachMatch(ctx context.Context, mem memory.Allocator, visit func(row int)) error {
	for i := range c.runs {
		if err := c.searchRun(ctx, mem, i, visit); err != nil {
			return err
		}
	}
	return nil
}

func (c *Candidates) searchRun(ctx context.Context, mem memory.Allocator, i int, visit func(row int)) error {
	batches, err := c.windows[i].Rows(ctx, mem, c.tested, []int{c.group})
	if err != nil {
		return err
	}
	defer batches.Release()
	first := int(c.runs[i].from)
	for batches.Next() {
		matches, err := c.where.Matches(batches.RecordBatch())
		if err != nil {
			return err
		}
		for row, match := range matches {
			if match {
				visit(first + row)
			}
		}
		first += len(matches)
	}
	return batches.Err()
}

// Close frees the fetched pages.
func (c *Candidates) Close() { c.unload() }
