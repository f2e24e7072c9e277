package merge

import (
	"cmp"
	"context"
	"slices"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/internal/hudi/bloom"
	"github.com/weirlake/weir/internal/keyindex"
	"github.com/weirlake/weir/write/internal/keyed"
	"github.com/weirlake/weir/write/internal/layout"
	"github.com/weirlake/weir/write/internal/oldfile"
	"github.com/weirlake/weir/write/internal/work"
)

// keysPerJob and keysPerRead cut a pass over a row group's keys.
const (
	keysPerJob  = 1 << 15
	keysPerRead = 1 << 10
)

// keySummary is the bloom filter and the key range in a file's footer.
type keySummary struct {
	// The old filter is kept as it is, or extended, or rebuilt from all keys.
	kept    []byte
	filter  *bloom.Filter
	rebuilt bool
	bounds  encode.Bounds // in UTF-16 order
}

// keyCounts are the keys that a file will have at most, and those that it gains and loses.
type keyCounts struct{ rows, inserted, deleted int64 }

// begin chooses how to make the filter. A delete rebuilds it, so that it does
// not go on attesting to the deleted key.
func (k *keySummary) begin(old *oldfile.File, keys keyCounts, mustRebuild bool) {
	if !mustRebuild && old != nil && old.Footer.Ours() && keys.deleted == 0 {
		if keys.inserted == 0 {
			k.kept = old.Footer.Value(bloom.FooterKey)
			return
		}
		k.filter = oldfile.BloomFilter(old.Footer)
		if k.filter != nil && k.filter.HasRoom(int(keys.inserted)) {
			return
		}
	}
	k.filter, k.rebuilt = bloom.New(int(keys.rows)), true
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
	filter := k.kept
	if k.filter != nil {
		filter = k.filter.AppendBase64(nil)
	}
	entries := []encode.KeyValue{
		{Key: bloom.TypeKey, Value: []byte(bloom.TypeSimple)},
		{Key: bloom.FooterKey, Value: filter},
	}
	if k.bounds.Min == nil {
		return entries
	}
	return append(entries,
		encode.KeyValue{Key: bloom.MinKey, Value: k.bounds.Min},
		encode.KeyValue{Key: bloom.MaxKey, Value: k.bounds.Max})
}

// addToFilter adds the row group's appended keys, and its old ones in a rebuild. It
// also hashes them for the key index.
func (g *rowGroupMerge) addToFilter(ctx context.Context, p cpu.Priority) error {
	keys := &g.file.keys
	lo, hi := g.change.OldRows, g.change.OldRows+g.change.Appended
	if keys.rebuilt {
		lo = 0
	}
	return work.RunJobs(ctx, g.file.lane, p, work.CeilDiv(hi-lo, keysPerJob), func(w *cpu.Worker, i int) error {
		adder := keys.filter.Adder()
		defer adder.Flush()
		first, end := lo+i*keysPerJob, min(hi, lo+(i+1)*keysPerJob)
		if g.file.indexer.hashes == nil {
			return g.eachKey(w, first, end, adder.Add)
		}
		hashes := g.file.indexer.hashes[g.rowAt(first):][:0]
		return g.eachKey(w, first, end, func(key []byte) {
			adder.Add(key)
			hashes = append(hashes, keyindex.Hash(key))
		})
	})
}

// rowAt returns the number of rows that the new file has before one of the row group's positions.
func (g *rowGroupMerge) rowAt(position int) int {
	row := g.firstRow + position
	for _, edit := range g.change.Edits {
		if edit.Drop && int(edit.Row) < position {
			row--
		}
	}
	return row
}

// widenKeyRange takes the row group's range from its statistics, or from its keys
// where those are shortened or sort otherwise in UTF-16.
func (g *rowGroupMerge) widenKeyRange(ctx context.Context) error {
	keys := &g.file.keys
	chunk, err := g.building.Chunk(layout.RecordKey)
	if err != nil {
		return err
	}
	g.file.indexer.watch(chunk)
	if b := chunk.Bounds(); b.Exact() && oldfile.SortsAlike(b) {
		keys.widen(b.Min)
		keys.widen(b.Max)
		return nil
	}
	return g.file.lane.Do(ctx, cpu.Urgent, func(w *cpu.Worker) error {
		return g.eachKey(w, 0, g.change.OldRows+g.change.Appended, keys.widen)
	})
}

// carryFingerprints applies the change to the old fingerprints, if those are cached.
func (g *rowGroupMerge) carryFingerprints(ctx context.Context) ([]uint32, error) {
	if !g.planned.Whole {
		return nil, nil
	}
	old := g.file.old.Fingerprints.Of(g.planned.First)
	if old == nil || (g.change.Appended == 0 && g.change.Rows() == len(old)) {
		return old, nil
	}
	carried := make([]uint32, 0, g.change.Rows())
	next := 0
	for _, edit := range g.change.Edits {
		if edit.Drop {
			carried = append(carried, old[next:edit.Row]...)
			next = int(edit.Row) + 1
		}
	}
	carried = append(carried, old[next:]...)
	hasher := keyed.Hasher{Seed: g.file.sink.Opener.Cache.Seed}
	err := g.file.lane.Do(ctx, cpu.Urgent, func(w *cpu.Worker) error {
		return g.eachKey(w, len(old), len(old)+g.change.Appended, func(key []byte) {
			carried = append(carried, uint32(hasher.Bare(key)))
		})
	})
	return carried, err
}

// keyScratch is what a worker reuses from one pass over keys to the next.
type keyScratch struct {
	keys   encode.Vector
	reader encode.ChunkReader
}

// eachKey visits the keys at the row group's positions [lo, hi) that are not dropped.
func (g *rowGroupMerge) eachKey(w *cpu.Worker, lo, hi int, visit func(key []byte)) error {
	scratch, column := cpu.Local[keyScratch](w), g.columns[layout.RecordKey]
	old := encode.Reader(column.Decoded)
	if column.Old != nil {
		old = scratch.reader.Open(w, column.Old)
	}
	oldRows, edits := g.change.OldRows, g.change.Edits
	byRow := func(e encode.Edit, row int) int { return cmp.Compare(int(e.Row), row) }
	first, _ := slices.BinarySearchFunc(edits, lo, byRow)
	edits = edits[first:]
	shift := g.change.Replaced() - oldRows // New has the replacements first
	for lo < hi {
		var err error
		end := min(hi, lo+keysPerRead)
		if lo < oldRows { // a replacement has the old row's key
			end = min(end, oldRows)
			err = g.file.table.ReadKeys(&scratch.keys, old, lo, end)
		} else {
			err = g.file.table.ReadKeys(&scratch.keys, column.New, lo+shift, end+shift)
		}
		if err != nil {
			return err
		}
		for i := range end - lo {
			dropped := false
			if len(edits) > 0 && int(edits[0].Row) == lo+i {
				dropped, edits = edits[0].Drop, edits[1:]
			}
			if !dropped {
				visit(scratch.keys.Value(i))
			}
		}
		lo = end
	}
	return nil
}
