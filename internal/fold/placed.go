package fold

import (
	"context"
	"fmt"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/logfile"
	"github.com/weirlake/weir/store"
)

// Placed is Folded for logs that all say which rows of the base file they beat. It reads
// no key, so it has no Find or Key, and an Ordering only after ReadOrderings.
type Placed struct {
	*Folded
	// logged has a bit for each row of the base file, and before counts the bits of the earlier words.
	logged []uint64
	before []int32
}

// OpenPlaced returns nil unless the slice has such logs. The caller closes the result.
func OpenPlaced(ctx context.Context, st store.Store, slice fileview.Slice, baseRows int, o Options) (*Placed, error) {
	if slice.Base == nil {
		return nil, nil
	}
	l, err := openLogs(ctx, st, slice, o)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(l.blocks, func(b *block) bool { return !b.HasPositionsIn(slice.Base.Instant) }) {
		l.Close()
		return nil, nil
	}
	p := &Placed{Folded: &Folded{logs: l}, logged: make([]uint64, (baseRows+63)/64)}
	if err := p.place(baseRows); err != nil {
		l.Close()
		return nil, err
	}
	l.charge(p.bytes() + int64(12*len(p.logged)))
	return p, nil
}

// place lets the last entry for each row survive, and numbers the survivors by row.
func (p *Placed) place(baseRows int) error {
	positions := make([][]int32, len(p.blocks))
	for i, b := range p.blocks {
		rows, err := b.AppendPositions(nil)
		if err == nil && len(rows) > 0 && int(rows[len(rows)-1]) >= baseRows {
			err = fmt.Errorf("%w: it changes a row that the base file lacks", logfile.ErrDamaged)
		}
		if err != nil {
			return b.file.Blame(err)
		}
		for _, row := range rows {
			p.logged[row/64] |= 1 << (row % 64)
		}
		positions[i] = rows
	}
	p.before = make([]int32, len(p.logged)+1)
	for i, word := range p.logged {
		p.before[i+1] = p.before[i] + int32(bits.OnesCount64(word))
	}
	p.survivors = make([]survivor, p.before[len(p.logged)])
	for block, rows := range positions {
		deleted := p.blocks[block].Type == logfile.DeleteBlock
		for n, row := range rows {
			i, _ := p.At(row)
			p.survivors[i] = survivor{place: place{int32(block), int32(n)}, deleted: deleted}
		}
	}
	return nil
}

// At returns the survivor that beats a row of the base file.
func (p *Placed) At(row int32) (i int, ok bool) {
	word, bit := p.logged[row/64], uint64(1)<<(row%64)
	return int(p.before[row/64]) + bits.OnesCount64(word&(bit-1)), word&bit != 0
}

// ReadOrderings reads the values of some distinct survivors that are no deletes, and reorders those.
func (p *Placed) ReadOrderings(ctx context.Context, survivors []int32) error {
	if p.Rule.err != nil {
		return p.Rule.err
	}
	byPlace := func(a, b int32) int { return comparePlaces(p.survivors[a].place, p.survivors[b].place) }
	slices.SortFunc(survivors, byPlace)
	places := make([]place, len(survivors))
	for n, i := range survivors {
		places[n] = p.survivors[i].place
	}
	var e entry
	reader := &rowReader{ctx: ctx, mem: memory.DefaultAllocator, want: p.Rule.judged, buffer: p.buffer}
	reader.visit = func(batch arrow.RecordBatch) error {
		rows, err := p.Rule.rowsOf(batch)
		for row := 0; row < int(batch.NumRows()) && err == nil; row++ {
			e.place, e.ordering = p.survivors[survivors[0]].place, rows.ordering(e.ordering, row)
			p.replace(int(survivors[0]), e)
			survivors = survivors[1:]
		}
		return err
	}
	return p.readPlaces(reader, places)
}
