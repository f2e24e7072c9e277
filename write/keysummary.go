package write

import (
	"cmp"
	"context"
	"slices"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/internal/engine"
	"github.com/weirlake/weir/internal/hudi/bloom"
)

const (
	// keysPerJob and keysPerRead cut a pass over a cell's keys.
	keysPerJob  = 1 << 15
	keysPerRead = 1 << 10
)

// keySummary is the bloom filter and key range in a file's footer.
type keySummary struct {
	// The old filter is kept as it is, or extended, or rebuilt from all keys.
	kept    []byte
	filter  *bloom.Filter
	rebuilt bool
	bounds  encode.Bounds // in UTF-16 order
}

// begin chooses how to make the filter. A delete rebuilds it, so that it does
// not go on attesting to the deleted key.
func (k *keySummary) begin(old *openFile, out *engine.Written) {
	if old != nil && old.Ours() && out.Deleted == 0 {
		if out.Inserted == 0 {
			k.kept = old.Value(bloom.FooterKey)
			return
		}
		if k.filter = filterOf(old.File); k.filter != nil && k.filter.HasRoom(int(out.Inserted)) {
			return
		}
	}
	k.filter, k.rebuilt = bloom.New(int(out.Rows)), true
}

func (k *keySummary) widen(key []byte) {
	if k.bounds.Min == nil || bloom.CompareUTF16(key, k.bounds.Min) < 0 {
		k.bounds.Min = append(k.bounds.Min[:0], key...)
	}
	if k.bounds.Max == nil || bloom.CompareUTF16(key, k.bounds.Max) > 0 {
		k.bounds.Max = append(k.bounds.Max[:0], key...)
	}
}

func (k *keySummary) footer() []encode.KeyValue {
	if k.filter != nil {
		k.kept = k.filter.AppendBase64(nil)
	}
	entries := []encode.KeyValue{{Key: bloom.TypeKey, Value: []byte(bloom.TypeSimple)}, {Key: bloom.FooterKey, Value: k.kept}}
	if k.bounds.Min == nil {
		return entries
	}
	return append(entries, encode.KeyValue{Key: bloom.MinKey, Value: k.bounds.Min}, encode.KeyValue{Key: bloom.MaxKey, Value: k.bounds.Max})
}

// addToFilter adds the cell's appended keys, and its old ones in a rebuild.
func (c *cellMerge) addToFilter(ctx context.Context, p cpu.Priority) error {
	lo, hi := c.change.OldRows, c.change.OldRows+c.change.Appended
	if c.keys.rebuilt {
		lo = 0
	}
	return runJobs(ctx, c.lane, p, ceilDiv(hi-lo, keysPerJob), func(w *cpu.Worker, i int) error {
		adder := c.keys.filter.Adder()
		defer adder.Flush()
		return c.eachKey(w, lo+i*keysPerJob, min(hi, lo+(i+1)*keysPerJob), adder.Add)
	})
}

// widenKeyRange takes the cell's range from its statistics, or from its keys
// where those are shortened or sort otherwise in UTF-16.
func (c *cellMerge) widenKeyRange(ctx context.Context) error {
	chunk, err := c.group.Chunk(recordKeyColumn)
	if err != nil {
		return err
	}
	if b := chunk.Bounds(); b.Exact() && sortsAlike(b) {
		c.keys.widen(b.Min)
		c.keys.widen(b.Max)
		return nil
	}
	return c.lane.Do(ctx, urgent, func(w *cpu.Worker) error {
		return c.eachKey(w, 0, c.change.OldRows+c.change.Appended, c.keys.widen)
	})
}

// eachKey visits the keys at the cell's positions [lo, hi) that are not dropped.
func (c *cellMerge) eachKey(w *cpu.Worker, lo, hi int, visit func(key []byte)) error {
	scratch, column, oldRows := keyScratchOf(w, c.plan.layout), c.columns[recordKeyColumn], c.change.OldRows
	old := encode.Reader(column.Decoded)
	if column.Old != nil {
		old = scratch.readers[0].Open(w, column.Old)
	}
	first, _ := slices.BinarySearchFunc(c.change.Edits, int32(lo), func(e encode.Edit, row int32) int { return cmp.Compare(e.Row, row) })
	for edits := c.change.Edits[first:]; lo < hi; {
		from, shift, end := old, 0, min(hi, lo+keysPerRead, oldRows)
		if lo >= oldRows {
			from, shift, end = column.New, c.cell.replaced-oldRows, min(hi, lo+keysPerRead)
		}
		if err := readKeys(&scratch.keys, c.plan.layout, from, lo+shift, end+shift); err != nil {
			return err
		}
		for i := 0; lo < end; i, lo = i+1, lo+1 {
			if len(edits) > 0 && int(edits[0].Row) == lo {
				dropped := edits[0].Drop
				if edits = edits[1:]; dropped {
					continue
				}
			}
			visit(scratch.keys.Value(i))
		}
	}
	return nil
}
