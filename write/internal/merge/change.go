package merge

import (
	"fmt"
	"slices"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/write/internal/layout"
	"github.com/weirlake/weir/write/internal/plan"
)

// readPlacements turns the row group's placements into a change and its new values.
func (g *rowGroupMerge) readPlacements() error {
	m, held := g.file, g.file.sink.Plan.Layout
	placements, err := m.sink.Plan.Placements(g.planned)
	if err != nil {
		return err
	}
	var winners *encode.Selection
	g.change, winners = g.changeOf(placements, true)
	file := m.out.File
	g.columns = held.Columns(winners, layout.Meta{
		Instant: file.Instant, Partition: file.Partition, FileName: file.Name,
		Seqno: encode.Counter{Prefix: fmt.Sprintf("%s_%d_", file.Instant, m.task.Number), First: m.seqno},
	})
	m.seqno += g.planned.Replaced + g.planned.Appended
	if !held.Masked() {
		return nil
	}
	return g.blendColumns(singleRows(placements))
}

// changeOf applies sorted placements, or only those of the first layer. They must
// be at most one for each old position, and exactly one for each appended one.
func (g *rowGroupMerge) changeOf(placements []plan.Placement, firstLayerOnly bool) (encode.Change, *encode.Selection) {
	planned := g.planned
	change := encode.Change{OldRows: planned.OldRows(), Appended: planned.Appended}
	change.Edits = make([]encode.Edit, 0, planned.Replaced+planned.Dropped)
	spans := make([]arrowutil.Span, 0, max(0, len(placements)-planned.Dropped))
	for _, p := range placements {
		switch {
		case p.Drops():
			change.Edits = append(change.Edits, encode.Edit{Row: p.Position, Drop: true})
		case p.Layer == 0 || !firstLayerOnly:
			for row := p.Position; row < min(p.Position+p.N, int32(change.OldRows)); row++ {
				change.Edits = append(change.Edits, encode.Edit{Row: row})
			}
			spans = arrowutil.AppendSpan(spans, p.Span())
		}
	}
	return change, encode.NewSelection(g.batches, spans)
}

// singleRows cuts placements into ones of one row, sorted.
func singleRows(placements []plan.Placement) (single []plan.Placement) {
	for _, p := range placements {
		for i := range max(p.N, 1) {
			one := p
			one.Position += i
			one.Lo += i
			one.N = min(p.N, 1)
			single = append(single, one)
		}
	}
	slices.SortFunc(single, plan.ByPosition)
	return single
}

// blendColumns gives a change of its own to each column that some winner keeps.
func (g *rowGroupMerge) blendColumns(placements []plan.Placement) error {
	leaves := g.file.table.Parquet.Leaves
	var change *encode.Change // of the present field, or nil if the row group's will do
	var rows *encode.Selection
	for i := layout.MetaColumns; i < len(leaves); i++ {
		leaf := leaves[i]
		if leaf.Field != leaves[i-1].Field {
			chosen, differs, err := g.chooseLayers(placements, leaf.Field)
			if err != nil {
				return err
			}
			change = nil
			if differs {
				change = new(encode.Change)
				*change, rows = g.changeOf(chosen, false)
			}
		}
		if col := &g.columns[i]; change != nil && !col.Stable {
			col.Change, col.New = change, g.file.sink.Plan.Layout.Source(rows, leaf)
		}
	}
	return nil
}

// chooseLayers picks, at each position, the first layer that does not keep a field.
// If all keep it, an old row is left alone. It reports whether the choice differs
// from the winners.
func (g *rowGroupMerge) chooseLayers(
	placements []plan.Placement, field int,
) (chosen []plan.Placement, differs bool, err error) {
	held := g.file.sink.Plan.Layout
	column, f := held.ColumnOf[field], g.file.table.Schema.WithMeta().Field(field)
	if column == layout.Absent {
		if !f.Nullable && g.planned.Appended > 0 {
			return nil, false, errs.BadInput("column %q: %w", f.Name, layout.ErrRequired)
		}
		return nil, false, nil
	}
	sets := func(p plan.Placement) bool {
		return p.Drops() || !held.MaskOf(g.batches[p.Batch], int(p.Lo)).Keeps(column)
	}
	for len(placements) > 0 {
		n := 1
		for n < len(placements) && placements[n].Position == placements[0].Position {
			n++
		}
		layers := placements[:n]
		placements = placements[n:]

		layer := slices.IndexFunc(layers, sets)
		differs = differs || layer != 0
		if layer < 0 && int(layers[0].Position) < g.planned.OldRows() {
			continue
		}
		p := layers[max(layer, 0)]
		if !p.Drops() && !f.Nullable && g.batches[p.Batch].Column(column).IsNull(int(p.Lo)) {
			return nil, false, errs.BadInput("column %q: %w", f.Name, layout.ErrRequired)
		}
		chosen = append(chosen, p)
	}
	return chosen, differs, nil
}
