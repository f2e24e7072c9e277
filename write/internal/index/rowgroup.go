package index

import (
	"context"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/internal/hudi/ordering"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/write/internal/keyed"
	"github.com/weirlake/weir/write/internal/layout"
)

// ordered reports whether the search needs ordering values: to compare them with the
// input's, or with those of logs that may have lost.
func (s *fileSearch) ordered() bool {
	return s.probe.ordered || (s.logs != nil && s.logs.placed == nil)
}

// leaves returns the columns that a search reads: the record key, and then the
// ordering fields if they are wanted.
func (s *fileSearch) leaves() []*encode.Leaf {
	leaves := []*encode.Leaf{s.index.Table.RecordKeyLeaf()}
	if s.ordered() {
		for _, f := range s.index.Table.Ordering {
			leaves = append(leaves, f.Leaf)
		}
	}
	return leaves
}

func (s *fileSearch) keyRanges(rowGroups ...int) []encode.Range {
	return s.rangesOf(s.leaves(), rowGroups...)
}

func (s *fileSearch) rangesOf(leaves []*encode.Leaf, rowGroups ...int) (ranges []encode.Range) {
	for _, field := range s.index.Table.FieldsOf(leaves).Fields() {
		for _, rowGroup := range rowGroups {
			ranges = append(ranges, s.open.Footer.FieldRanges(rowGroup, field.Name)...)
		}
	}
	return ranges
}

// scratch is what a worker reuses from one search to the next.
type scratch struct {
	keys, field encode.Vector
	ordering    ordering.Value
	readers     []encode.ChunkReader
	hashes      []uint64
	passed      []int32
}

// rowGroupSearch searches one row group, on one worker.
type rowGroupSearch struct {
	file    *fileSearch
	number  int
	scratch *scratch
	staging *spill.Staging
	// columns read the search's leaves, and firstRow is their first row's place in the file.
	columns  []encode.Reader
	firstRow int
	// fingerprints are filled in, from firstRow on, unless they are nil.
	fingerprints []uint32
}

func (s *fileSearch) searchRowGroup(ctx context.Context, rowGroup int) (err error) {
	ranges := s.keyRanges(rowGroup)
	if s.zones != nil && s.index.Env.Remote() && !s.shape.NeedsDecoding {
		ranges, err = s.zoneRanges(rowGroup)
		if err != nil {
			return err
		}
	}
	unload, err := s.open.Load(ranges...)
	if err != nil {
		return err
	}
	defer unload()
	return s.index.Env.Lane.Do(ctx, cpu.Urgent, func(w *cpu.Worker) (err error) {
		g := &rowGroupSearch{file: s, number: rowGroup, firstRow: s.shape.FirstRowOf(rowGroup)}
		g.scratch = cpu.Local[scratch](w)
		g.staging = cpu.Local[spill.Staging](w).Begin(s.found)
		if slices.ContainsFunc(s.leaves(), func(l *encode.Leaf) bool { return !s.open.Footer.Has(l) }) {
			err = g.searchDecoded(ctx)
		} else {
			err = g.searchPages(w)
		}
		return errors.Join(err, g.staging.End())
	})
}

// searchPages reads only the key pages whose bounds and fingerprints meet the
// input, and only the ordering pages with a likely match.
func (g *rowGroupSearch) searchPages(w *cpu.Worker) error {
	s, leaves := g.file, g.file.leaves()
	if len(g.scratch.readers) < len(leaves) {
		g.scratch.readers = make([]encode.ChunkReader, len(leaves))
	}
	var pages []encode.PageInfo
	for i, leaf := range leaves {
		chunk, err := s.open.Footer.Chunk(g.number, leaf)
		if err != nil {
			return err
		}
		g.columns = append(g.columns, g.scratch.readers[i].Open(w, chunk))
		if i == 0 {
			pages = chunk.Pages()
		}
	}
	cached := s.open.Fingerprints.Of(g.number)
	needed := slices.DeleteFunc(slices.Clone(pages), func(page encode.PageInfo) bool {
		if !s.zones.Meet(g.firstRow+page.Lo, g.firstRow+page.Hi) || !s.probe.mayMeet(page.Bounds) {
			return true
		}
		return cached != nil && !s.probe.mayHaveAny(cached[page.Lo:page.Hi], s.hasher.Scope(s.partition))
	})
	// Where bounds spare few pages, the rest are worth reading for their fingerprints.
	if 2*len(needed) > len(pages) {
		g.fingerprints = s.learn(g.number)
	}
	if g.fingerprints != nil {
		needed = pages
	}
	for _, page := range needed {
		if err := g.searchRows(page.Lo, page.Hi); err != nil {
			return err
		}
	}
	return nil
}

// searchDecoded reads another writer's file.
func (g *rowGroupSearch) searchDecoded(ctx context.Context) error {
	s, leaves := g.file, g.file.leaves()
	fields := s.index.Table.FieldsOf(leaves)
	batches, err := s.open.Decode(ctx, s.index.Env.Allocator, fields, []int{g.number})
	if err != nil {
		return err
	}
	defer batches.Release()
	g.fingerprints = s.learn(g.number)
	for batches.Next() {
		batch := batches.RecordBatch()
		selection, rows := encode.SelectAll([]arrow.RecordBatch{batch}), int(batch.NumRows())
		g.columns = g.columns[:0]
		for _, leaf := range leaves {
			g.columns = append(g.columns, layout.SourceOf(selection, fields, leaf))
		}
		if err := g.searchRows(0, rows); err != nil {
			return err
		}
		g.firstRow += rows
		if g.fingerprints != nil {
			g.fingerprints = g.fingerprints[rows:]
		}
	}
	return batches.Err()
}

// searchRows spools the keys among rows [lo, hi) of the columns that pass the probe.
func (g *rowGroupSearch) searchRows(lo, hi int) error {
	s, keys := g.file, &g.scratch.keys
	if err := s.index.Table.ReadKeys(keys, g.columns[0], lo, hi); err != nil {
		return err
	}
	hashes := slices.Grow(g.scratch.hashes[:0], hi-lo)[:hi-lo]
	g.scratch.hashes = hashes
	for i := range hashes {
		hashes[i] = s.hasher.Bare(keys.Value(i))
	}
	if g.fingerprints != nil {
		for i, bare := range hashes {
			g.fingerprints[lo+i] = uint32(bare)
		}
	}
	scope := s.hasher.Scope(s.partition)
	g.scratch.passed = s.probe.sift(g.scratch.passed, hashes, scope)
	for _, i := range g.scratch.passed {
		if err := g.take(keys.Value(int(i)), hashes[i]+scope, lo+int(i)); err != nil {
			return err
		}
	}
	return nil
}

// take spools a row that has passed the probe, or sets it aside if the logs have its key.
func (g *rowGroupSearch) take(key []byte, hash uint64, row int) (err error) {
	s, inFile := g.file, int32(g.firstRow+row)
	survivor, logged := s.logs.find(key, inFile)
	var value ordering.Value
	if s.probe.ordered || (logged && s.ordered()) {
		value, err = g.readOrdering(row)
		if err != nil {
			return err
		}
	}
	switch {
	case logged:
		s.logs.meet(g.number, inFile, survivor, key, value)
	case s.found != nil:
		e := s.entry(key, hash, inFile, value)
		e.AddTo(g.staging)
	}
	return nil
}

func (s *fileSearch) entry(key []byte, hash uint64, row int32, value ordering.Value) keyed.Entry {
	return keyed.Entry{
		Hash: hash, Holder: s.number, Row: row, Partition: s.partition,
		Key: beyondLimit(key), Ordering: beyondLimit(value),
	}
}

// beyondLimit cuts what another writer stored to one byte more than the input may
// have, which settles any comparison with the input.
func beyondLimit(b []byte) []byte { return b[:min(len(b), keyed.MaxBytes+1)] }

// readOrdering returns no value for a row with a null in an ordering field.
func (g *rowGroupSearch) readOrdering(row int) (ordering.Value, error) {
	value, field := g.scratch.ordering[:0], &g.scratch.field
	for i, column := range g.columns[1:] {
		f := g.file.index.Table.Ordering[i]
		field.Reset(f.Leaf)
		if err := column.AppendRows(field, row, row+1); err != nil {
			return nil, err
		}
		if field.Len() == 0 {
			return nil, nil
		}
		value = f.Kind.Append(value, field.Value(0))
	}
	g.scratch.ordering = value
	return value, nil
}
