package write

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/errs"
)

// readMoves turns the cell's moves into a change and its new values.
func (c *cellMerge) readMoves() error {
	moves := make([]move, 0, c.cell.moves)
	if err := eachRecord(c.plan.moves, c.cell.id, func(r record) { moves = append(moves, moveOf(r)) }); err != nil {
		return err
	}
	moves = sortMoves(moves, c.cell.oldRows()+c.cell.appended)

	var winners *encode.Selection
	c.change, winners = c.changeOf(moves, func(m move) bool { return m.layer == 0 })
	file := c.out.File
	c.columns = c.plan.columns(winners, metaValues{
		instant: file.Instant, partition: file.Partition, fileName: file.Name,
		seqno: encode.Counter{Prefix: fmt.Sprintf("%s_%d_", file.Instant, c.number), First: c.seqno},
	})
	c.seqno += c.cell.replaced + c.cell.appended
	if c.plan.stashed.mask == absent {
		return nil
	}
	return c.layerColumns(moves)
}

// changeOf applies the moves, sorted, that chosen accepts: at most one for each
// position, and one for each that is appended.
func (c *cellMerge) changeOf(moves []move, chosen func(move) bool) (encode.Change, *encode.Selection) {
	change := encode.Change{OldRows: c.cell.oldRows(), Appended: c.cell.appended}
	change.Edits = make([]encode.Edit, 0, c.cell.replaced+c.cell.dropped)
	spans := make([]arrowutil.Span, 0, max(0, len(moves)-c.cell.dropped))
	for _, m := range moves {
		switch {
		case m.n == 0:
			change.Edits = append(change.Edits, encode.Edit{Row: m.position, Drop: true})
		case chosen(m):
			for row := m.position; row < min(m.position+m.n, int32(change.OldRows)); row++ {
				change.Edits = append(change.Edits, encode.Edit{Row: row})
			}
			spans = arrowutil.AppendSpan(spans, m.span())
		}
	}
	return change, encode.NewSelection(c.batches, spans)
}

// layerColumns gives a change of its own to each column that some winner keeps,
// with each value from the first layer that does not.
func (c *cellMerge) layerColumns(moves []move) error {
	moves = singleRows(moves)
	leaves := c.plan.layout.parquet.Leaves
	var change *encode.Change
	var rows *encode.Selection
	for i := metaColumns; i < len(leaves); i++ {
		leaf := leaves[i]
		if leaf.Field != leaves[i-1].Field {
			var err error
			if change, rows, err = c.layerField(moves, leaf.Field); err != nil {
				return err
			}
		}
		if col := &c.columns[i]; change != nil && !col.Stable {
			col.Change, col.New = change, c.plan.stashed.source(rows, leaf)
		}
	}
	return nil
}

// layerField returns nil if the cell's own change will do for the field.
func (c *cellMerge) layerField(moves []move, field int) (*encode.Change, *encode.Selection, error) {
	column, f := c.plan.stashed.columnOf[field], c.plan.layout.Schema.WithMeta().Field(field)
	missing := errs.BadInput("column %q is required, and a row has no value for it, stored or new", f.Name)
	if column == absent {
		if !f.Nullable && c.cell.appended > 0 {
			return nil, nil, missing
		}
		return nil, nil, nil
	}
	keeps := func(m move) bool {
		masks := c.batches[m.parcel].Column(c.plan.stashed.mask).(*array.Binary)
		return m.n > 0 && bitutil.BitIsSet(masks.Value(int(m.lo)), column)
	}
	var chosen []move
	differs := false
	for lo, hi := 0, 0; lo < len(moves); lo = hi {
		for hi < len(moves) && moves[hi].position == moves[lo].position {
			hi++
		}
		layer := 0
		if moves[lo].n > 0 {
			layer = slices.IndexFunc(moves[lo:hi], func(m move) bool { return !keeps(m) })
		}
		if differs = differs || layer != 0; layer < 0 && int(moves[lo].position) < c.cell.oldRows() {
			continue
		}
		m := moves[lo+max(layer, 0)]
		if m.n > 0 && !f.Nullable && c.batches[m.parcel].Column(column).IsNull(int(m.lo)) {
			return nil, nil, missing
		}
		chosen = append(chosen, m)
	}
	if !differs {
		return nil, nil, nil
	}
	change, rows := c.changeOf(chosen, func(move) bool { return true })
	return &change, rows, nil
}

func singleRows(moves []move) (single []move) {
	for _, m := range moves {
		for i := range max(m.n, 1) {
			single = append(single, move{position: m.position + i, parcel: m.parcel, lo: m.lo + i, n: min(m.n, 1), layer: m.layer})
		}
	}
	slices.SortFunc(single, byPosition)
	return single
}
