package fold

import (
	"context"
	"fmt"
	"slices"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/logfile"
	"github.com/weirlake/weir/store"
)

// OpenPlaced is Open for logs that all say which rows of the base file they beat. It
// reads no key, so the result has no Find, Key or Ordering. Instead it returns the row
// of each survivor, in ascending order. For other logs it returns nil.
func OpenPlaced(
	ctx context.Context, st store.Store, slice fileview.Slice, baseRows int, o Options,
) (_ *Folded, rows []int32, err error) {
	if slice.Base == nil {
		return nil, nil, nil
	}
	l, err := openLogs(ctx, st, slice, o)
	if err != nil {
		return nil, nil, err
	}
	if slices.ContainsFunc(l.blocks, func(b *block) bool { return !b.HasPositionsIn(slice.Base.Instant) }) {
		l.Close()
		return nil, nil, nil
	}
	f := &Folded{logs: l}
	rows, err = f.place(baseRows)
	if err != nil {
		l.Close()
		return nil, nil, err
	}
	l.charge(f.bytes())
	return f, rows, nil
}

// place lets the last entry for each row survive.
func (f *Folded) place(baseRows int) (rows []int32, err error) {
	var entries []place
	var order []uint64 // an entry's row, and then its number
	for i, b := range f.blocks {
		rows, err = b.AppendPositions(rows[:0])
		if err == nil && len(rows) > 0 && int(rows[len(rows)-1]) >= baseRows {
			err = fmt.Errorf("%w: it changes a row that the base file lacks", logfile.ErrDamaged)
		}
		if err != nil {
			return nil, b.file.Blame(err)
		}
		for n, row := range rows {
			order = append(order, uint64(row)<<32|uint64(len(entries)))
			entries = append(entries, place{int32(i), int32(n)})
		}
	}
	slices.Sort(order)
	rows, f.survivors = make([]int32, 0, len(order)), make([]survivor, 0, len(order))
	for i, next := range order {
		if i+1 < len(order) && order[i+1]>>32 == next>>32 {
			continue
		}
		at := entries[uint32(next)]
		rows = append(rows, int32(next>>32))
		f.survivors = append(f.survivors, survivor{place: at, deleted: f.blocks[at.block].Type == logfile.DeleteBlock})
	}
	return rows, nil
}
