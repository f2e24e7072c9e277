package fold

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/zeebo/xxh3"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/basefile"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/logfile"
	"github.com/weirlake/weir/internal/hudi/ordering"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/store"
)

// Changes is what a slice's logs do to its base file: they hide some of its rows,
// and have rows of their own. It holds no keys, and is safe for concurrent use.
type Changes struct {
	*logs
	base     *block // nil if the slice has none
	baseRows int64
	hidden   []uint64 // a bit for each row of the base file
	// whole has the ascending rows of each block that are rows of the table as they are.
	whole [][]int32
	// blended are the rows that a partial one tops. The base file is the last block.
	blended []stack
}

// Resolve works out the changes to a base file, which is nil if the slice has none.
// The caller closes them.
func Resolve(
	ctx context.Context, st store.Store, slice fileview.Slice, base *basefile.Reader, o Options,
) (*Changes, error) {
	c, err := openChanges(ctx, st, slice, base, o)
	if err != nil {
		return nil, err
	}
	if c.hasPositions() {
		err = c.byPosition()
	} else {
		err = c.byKey(ctx)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	c.charge(c.bytes())
	return c, nil
}

func openChanges(
	ctx context.Context, st store.Store, slice fileview.Slice, base *basefile.Reader, o Options,
) (*Changes, error) {
	c := new(Changes)
	if base != nil {
		c.base, c.baseRows = &block{file: *slice.Base, parquet: base}, base.Footer().NumRows
	}
	if c.baseRows > math.MaxInt32 {
		return nil, fmt.Errorf("%w: logs on %s, which has over 2^31 rows", props.ErrUnsupported, slice.Base.Path())
	}
	var err error
	c.logs, err = openLogs(ctx, st, slice, o)
	if err != nil {
		return nil, err
	}
	c.hidden, c.whole = make([]uint64, (c.baseRows+63)/64), make([][]int32, len(c.blocks))
	return c, nil
}

func (c *Changes) bytes() int64 {
	const stackBytes = 48
	bytes := 8*len(c.hidden) + stackBytes*len(c.blended)
	for _, rows := range c.whole {
		bytes += 4 * cap(rows)
	}
	return int64(bytes)
}

// hide reports whether the row of the base file was visible until now.
func (c *Changes) hide(position int32) bool {
	word, bit := &c.hidden[position/64], uint64(1)<<(position%64)
	visible := *word&bit == 0
	*word |= bit
	return visible
}

func (c *Changes) hasPositions() bool {
	lacksThem := func(b *block) bool { return !b.HasPositionsIn(c.base.file.Instant) }
	return c.base != nil && !slices.ContainsFunc(c.blocks, lacksThem)
}

// byPosition reads no key. Weir logs only winners, so a position's last entry survives.
func (c *Changes) byPosition() (err error) {
	var positions []int32
	for i, b := range slices.Backward(c.blocks) {
		positions, err = b.AppendPositions(positions[:0])
		if err == nil && len(positions) > 0 && int64(positions[len(positions)-1]) >= c.baseRows {
			err = fmt.Errorf("%w: it changes a row that the base file lacks", logfile.ErrDamaged)
		}
		if err != nil {
			return b.file.Blame(err)
		}
		survivors := positions[:0]
		for row, position := range positions {
			if c.hide(position) {
				survivors = append(survivors, int32(row))
			}
		}
		if b.Type != logfile.DeleteBlock {
			c.whole[i] = slices.Clone(survivors)
		}
	}
	return nil
}

// A share is the keys whose hash leaves a remainder when divided by a power of two.
type share struct{ divisor, remainder uint64 }

// byKey folds all keys at once if they fit, and otherwise a share of them at a time.
func (c *Changes) byKey(ctx context.Context) error {
	for shares := []share{{divisor: 1}}; len(shares) > 0; shares = shares[1:] {
		s := shares[0]
		keep := func(key []byte) bool {
			inShare := s.divisor == 1 || (xxh3.Hash(key)>>32)%s.divisor == s.remainder
			return inShare && (c.Keep == nil || c.Keep(key))
		}
		limit := allowance(c.Budget)
		if s.divisor > math.MaxUint32 { // hashes no longer tell these keys apart
			limit = math.MaxInt64
		}
		f, err := c.fold(ctx, keep, limit)
		if errors.Is(err, errTooMany) {
			shares = append(shares, share{2 * s.divisor, s.remainder}, share{2 * s.divisor, s.remainder + s.divisor})
			continue
		}
		if err != nil {
			return err
		}
		if err := c.meetBase(ctx, f); err != nil {
			return err
		}
	}
	for _, rows := range c.whole {
		slices.Sort(rows)
	}
	if c.base != nil {
		c.blocks = append(c.blocks, c.base)
	}
	// Neighbours then need the same pages of the base file.
	slices.SortFunc(c.blended, func(a, b stack) int { return comparePlaces(a[len(a)-1], b[len(b)-1]) })
	return nil
}

// meetBase lets each survivor meet its row in the base file, if it has one.
func (c *Changes) meetBase(ctx context.Context, f *Folded) error {
	met := make([]bool, f.Len())
	var position int32
	var value ordering.Value
	reader := &rowReader{ctx: ctx, mem: memory.DefaultAllocator, want: c.Rule.judged, buffer: c.buffer}
	reader.visit = func(batch arrow.RecordBatch) error {
		rows, err := c.Rule.rowsOf(batch)
		for row := 0; row < int(batch.NumRows()) && err == nil; row, position = row+1, position+1 {
			i, logged := f.Find(rows.key(row))
			if !logged || met[i] {
				continue
			}
			met[i], value = true, rows.ordering(value, row)
			if f.Beats(i, value) {
				c.hide(position)
				c.show(f, i, place{int32(len(c.blocks)), position})
			}
		}
		return err
	}
	if c.base != nil && f.Len() > 0 {
		if err := reader.read(c.base, nil); err != nil {
			return err
		}
	}
	for i := range met {
		if !met[i] {
			c.show(f, i)
		}
	}
	return nil
}

// show makes a survivor a row of the table, unless it is a delete.
func (c *Changes) show(f *Folded, i int, baseRow ...place) {
	switch s := f.survivors[i]; {
	case s.deleted:
	case c.blocks[s.block].partial():
		c.blended = append(c.blended, append(f.stackOf(i), baseRow...))
	default:
		c.whole[s.block] = append(c.whole[s.block], s.row)
	}
}

// HidesAny reports whether the logs may hide one of rows [from, to) of the base file.
func (c *Changes) HidesAny(from, to int64) bool {
	return slices.ContainsFunc(c.hidden[from/64:(to+63)/64], func(word uint64) bool { return word != 0 })
}

// AppendVisible appends the spans of so many rows of the base file, from first on, that
// are still rows of the table. The spans count from first.
func (c *Changes) AppendVisible(spans []arrowutil.Span, first, rows int64) []arrowutil.Span {
	from, end := first, first+rows
	for word := first / 64; word*64 < end; word++ {
		for hidden := c.hidden[word]; hidden != 0; hidden &= hidden - 1 {
			position := min(word*64+int64(bits.TrailingZeros64(hidden)), end)
			if position > from {
				spans = append(spans, arrowutil.Span{Lo: int32(from - first), Hi: int32(position - first)})
			}
			from = max(from, position+1)
		}
	}
	if from < end {
		spans = append(spans, arrowutil.Span{Lo: int32(from - first), Hi: int32(rows)})
	}
	return spans
}

// Footprint estimates the memory that EachBatch needs.
func (c *Changes) Footprint() int64 {
	bytes := int64(c.buffer) + 4*basefile.BatchBytes
	if len(c.blended) > 0 {
		bytes += allowance(c.Budget)
	}
	return bytes
}

// EachBatch passes the logs' rows in the canonical schema want. Those of blocks from before
// an instant may be left out. visit must retain a batch to keep it.
func (c *Changes) EachBatch(
	ctx context.Context, mem memory.Allocator, want *arrow.Schema, from string, visit func(arrow.RecordBatch) error,
) error {
	reader := &rowReader{ctx: ctx, mem: mem, want: want, buffer: c.buffer, visit: visit}
	for i, rows := range c.whole {
		if len(rows) == 0 || c.blocks[i].Header[logfile.InstantTime] < from {
			continue
		}
		if err := reader.read(c.blocks[i], rows); err != nil {
			return err
		}
	}
	err := reader.flush()
	for stacks := range slices.Chunk(c.blended, c.blendedAtOnce()) {
		if err != nil {
			break
		}
		var batch arrow.RecordBatch
		batch, err = c.assemble(ctx, mem, want, stacks)
		if err == nil {
			err = cmp.Or(visit(batch), ctx.Err())
			batch.Release()
		}
	}
	return err
}

// blendedAtOnce is how many merged rows fit the allowance, along with the rows that they are made of.
func (c *Changes) blendedAtOnce() int {
	if len(c.blended) == 0 {
		return 1
	}
	const copies = 4
	rowBytes := int64(8 * c.Rule.table.NumFields())
	var widest int64
	for _, b := range c.blocks {
		if b.parquet == nil {
			widest = max(widest, b.file.Size/max(b.file.Rows, int64(len(c.blended))))
			continue
		}
		for _, group := range b.parquet.Footer().RowGroups {
			widest = max(widest, group.TotalByteSize/max(group.NumRows, 1))
		}
	}
	return int(max(1, allowance(c.Budget)/(copies*(rowBytes+widest))))
}
