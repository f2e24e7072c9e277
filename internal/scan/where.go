package scan

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/basefile"
	"github.com/weirlake/weir/internal/hudi/keys"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/predicate"
)

// maxRuns bounds the runs of rows that are read of one row group. Each opens the
// columns again and decodes their dictionaries, so short gaps are cheaper to read.
const maxRuns = 16

// PartitionMayMatch returns a test that is false for the partitions whose path rules
// the predicate out. It is not safe for concurrent use.
func PartitionMayMatch(p *props.Properties, where *predicate.Predicate) func(partition string) bool {
	known := map[string]bool{}
	return func(partition string) bool {
		if _, seen := known[partition]; !seen {
			known[partition] = where == nil || where.MayMatch(summarisePath(p, where, partition))
		}
		return known[partition]
	}
}

func summarisePath(p *props.Properties, where *predicate.Predicate, partition string) []predicate.Summary {
	spans := keys.ReadPath(p, partition)
	summaries := make([]predicate.Summary, len(where.Columns()))
	for i, column := range where.Columns() {
		span, known := spans[column.Path]
		_, isText := span.Least.(string)
		// Other writers spell these in a path by their own time zone or rounding.
		id := column.Type.ID()
		disputed := isText && (id == arrow.TIMESTAMP || id == arrow.BINARY || arrow.IsFloating(id))
		if known && !disputed {
			summaries[i] = predicate.Between(span.Least, span.Greatest, column.Type)
		}
	}
	return summaries
}

// withTested adds to a schema the top-level columns that a predicate needs.
func withTested(read *arrow.Schema, where *predicate.Predicate) *arrow.Schema {
	if where == nil {
		return read
	}
	for _, column := range where.Columns() {
		if !read.HasField(column.Root.Name) {
			read = arrow.NewSchema(append(read.Fields(), column.Root), nil)
		}
	}
	return read
}

func groupMayMatch(r *basefile.Reader, where *predicate.Predicate, group int) bool {
	if where == nil {
		return true
	}
	summaries := make([]predicate.Summary, len(where.Columns()))
	for i, column := range where.Columns() {
		summaries[i] = r.Summary(column, group)
	}
	return where.MayMatch(summaries)
}

// run is rows [from, to) of a row group.
type run struct{ from, to int64 }

// matchingRuns returns the rows of a group that the page index does not rule out.
func matchingRuns(r *basefile.Reader, where *predicate.Predicate, group int) ([]run, error) {
	pages := make([][]basefile.PageSummary, len(where.Columns()))
	for i, column := range where.Columns() {
		var err error
		pages[i], err = r.PageSummaries(column, group)
		if err != nil {
			return nil, err
		}
	}
	rows := r.Footer().RowGroups[group].NumRows
	summaries := make([]predicate.Summary, len(pages))
	var runs []run
	// Each step covers rows that lie within one page of every column.
	for from := int64(0); from < rows; {
		to := rows
		for i := range pages {
			if nextPage(pages[i]) == from {
				pages[i] = pages[i][1:]
			}
			summaries[i] = pages[i][0].Summary
			to = min(to, nextPage(pages[i]))
		}
		if where.MayMatch(summaries) {
			runs = appendRun(runs, run{from, to}, rows)
		}
		from = to
	}
	return runs, nil
}

// appendRun adds a later run of a group of so many rows, joined to the last if that is near.
func appendRun(runs []run, next run, rows int64) []run {
	if last := len(runs) - 1; last >= 0 && next.from-runs[last].to <= rows/maxRuns {
		runs[last].to = next.to
		return runs
	}
	return append(runs, next)
}

// nextPage is the first row after the first of some pages.
func nextPage(pages []basefile.PageSummary) int64 {
	if len(pages) < 2 {
		return math.MaxInt64
	}
	return pages[1].FirstRow
}

// narrow returns a reader for each part of a row group that may hold matching rows.
func (s *scanner) narrow(f *openFile, r *basefile.Reader, group int) ([]*basefile.Reader, error) {
	whole := []*basefile.Reader{r}
	if s.options.Where == nil && s.filter.hasKey == nil {
		return whole, nil
	}
	if s.remote {
		unload, err := f.source.Load(r.IndexRanges(s.filter.read, group)...)
		if err != nil {
			return nil, err
		}
		defer unload()
	}
	var runs []run
	var err error
	if s.filter.hasKey != nil {
		runs, err = s.runsOfKeys(f, r, group)
	} else {
		runs, err = matchingRuns(r, s.options.Where, group)
	}
	if err != nil || slices.Equal(runs, []run{{0, r.Footer().RowGroups[group].NumRows}}) {
		return whole, err
	}
	windows := make([]*basefile.Reader, len(runs))
	for i, rows := range runs {
		windows[i], err = r.Window(s.filter.read, group, rows.from, rows.to)
		if err != nil {
			return nil, err
		}
	}
	return windows, nil
}
