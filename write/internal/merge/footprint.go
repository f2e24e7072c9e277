package merge

import (
	"github.com/weirlake/weir/internal/keyindex"
	"github.com/weirlake/weir/write/internal/index"
	"github.com/weirlake/weir/write/internal/oldfile"
	"github.com/weirlake/weir/write/internal/plan"
)

// These are on the heap, and include the garbage collector's headroom.
const (
	// chunkBytes is what one chunk costs in jobs, indexes and footer entries, and
	// pageBytes what one page does.
	chunkBytes = 4 << 10
	pageBytes  = 1 << 10
	// filterRowBytes is a key's part of the bloom filter in all its forms: decoded,
	// in base64, and within the old and the new footer.
	filterRowBytes = 16
	// decodedMetaBytes is the size of a decoded row's meta columns.
	decodedMetaBytes = 128
)

// estimate is the most memory that a task holds, by the old footer and the plan.
type estimate struct {
	fixed     int64
	rowGroups []int64
	// window is the part for the row groups in flight. If the budget allows, it has
	// room for any two neighbours, so that one is built while the other is written.
	window int64
}

// Footprint implements Sink.
func (b *BaseFiles) Footprint(t *plan.Task) int64 {
	e := b.estimate(t)
	return e.fixed + e.window
}

func (b *BaseFiles) estimate(t *plan.Task) estimate {
	leaves := int64(len(b.Plan.Layout.Table.Parquet.Leaves))
	e := estimate{fixed: b.Env.Store.Traits().UploadBytes}
	e.fixed += filterRowBytes * int64(t.Rows)
	e.fixed += chunkBytes * leaves * int64(len(t.RowGroups)+1)
	e.fixed += pageBytes * t.DecodedBytes() / int64(b.Sizes.Encoding.PageBytes)
	if t.KeyIndex || (t.Old != nil && t.Old.HasKeyIndex) {
		e.fixed += keyindex.RowBytes * int64(t.Rows)
	}
	e.fixed += index.OverlayFootprint(t.Slice)
	if t.Old != nil && b.Opener.Kept(t.Slice.Group) == nil {
		e.fixed += 2*t.Old.MetadataBytes + oldfile.Tail(t.Old.File.Size).Length
	}

	var one, two, previous int64
	for _, g := range t.RowGroups {
		bytes := b.incomingFootprint(g) + b.oldFootprint(t.Old, g) + loggedFootprint(t, g)
		e.rowGroups = append(e.rowGroups, bytes)
		one = max(one, bytes)
		two = max(two, previous+bytes)
		previous = bytes
	}
	e.window = two
	if e.fixed+two > b.Env.Budget.Total()/2 {
		e.window = one
	}
	if len(t.Slice.Logs) > 0 { // for the rows that only they have
		e.window = max(e.window, 2*min(plan.LogBytes(t.Slice), b.Sizes.RowGroupBytes))
	}
	return e
}

// loggedFootprint is the memory for a row group's share of the logs' rows, and for the
// pages that they change.
func loggedFootprint(t *plan.Task, g *plan.RowGroup) int64 {
	if len(t.Slice.Logs) == 0 || g.OldRows() == 0 {
		return 0
	}
	return 2*plan.LogBytes(t.Slice)*int64(g.OldRows())/int64(t.Old.Rows) + t.Old.RangeOf(g.First, g.End).Length
}

// incomingFootprint is the memory for a row group's new rows, decoded and encoded.
func (b *BaseFiles) incomingFootprint(g *plan.RowGroup) int64 {
	// The sample that StoredPerByte comes from can flatter the rest.
	storedPerByte := min(1.25*b.Plan.StoredPerByte, plan.MaxStoredPerByte)
	bytes := plan.PlacementBytes*int64(max(g.Placements, g.Replaced)) + int64(float64(g.NewBytes)*storedPerByte)
	if held := b.Plan.Layout; held.Masked() { // each column may have edits of its own
		bytes += plan.PlacementBytes / 2 * int64(held.MaskColumn*(g.Replaced+g.Appended))
	}
	for _, batch := range g.Batches {
		bytes += batch.LoadBytes()
	}
	return bytes
}

// oldFootprint is the memory for reading a row group's old rows and encoding them anew.
func (b *BaseFiles) oldFootprint(old *oldfile.Shape, g *plan.RowGroup) (bytes int64) {
	if g.OldRows() == 0 {
		return 0
	}
	stored, encoding := old.RangeOf(g.First, g.End).Length, b.Sizes.Encoding
	if b.Env.Remote() {
		bytes = min(stored, max(g.OldBytes, oldfile.StreamBytes))
	}
	switch {
	case old.NeedsDecoding || !g.Whole:
		decoded := g.OldBytes + decodedMetaBytes*int64(g.OldRows())
		return bytes + oldfile.DecoderBytes + decoded + min(decoded, 2*stored)
	case old.RowGroups[g.First].Codec != encoding.Codec:
		return bytes + 2*g.OldBytes
	case g.Placements == 0:
		return bytes
	default:
		// An edit touches one page of each column, or all pages of a dictionary's.
		editBytes := int64(len(b.Plan.Layout.Table.Parquet.Leaves) * encoding.PageBytes)
		touched := min(stored, stored/4+int64(g.Replaced+g.Dropped+1)*editBytes)
		return bytes + touched + touched/8
	}
}
