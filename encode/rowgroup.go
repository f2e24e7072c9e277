package encode

import (
	"context"
	"slices"

	"github.com/weirlake/weir/internal/cpu"
)

// Options shape the chunks of a file. Sizes are before compression.
type Options struct {
	Codec           Codec
	PageBytes       int
	DictionaryBytes int
}

// RowGroup is a row group whose chunks are being built in parallel.
type RowGroup struct {
	rows    int
	columns []*pendingChunk
}

type pendingChunk struct {
	done  chan struct{}
	chunk *Chunk
	err   error
	// lastUse is the last column that is written from this chunk.
	lastUse int
}

// StartRowGroup applies a change that leaves at least one row to the columns,
// one for each leaf. The caller must call Release, and keep the columns'
// sources alive until then.
func StartRowGroup(
	ctx context.Context, lane *cpu.Lane, s *Schema, o Options, change Change, columns []Column,
) *RowGroup {
	g := &RowGroup{rows: change.Rows(), columns: make([]*pendingChunk, len(columns))}
	round := lane.NextRound()
	stable, replaced := change.withoutReplacements(), change.Replaced()
	for i, col := range columns {
		if col.SameAs != 0 {
			g.columns[i] = g.columns[col.SameAs]
			g.columns[i].lastUse = i
			continue
		}
		b := &columnBuild{
			Options: o, Column: col, leaf: s.Leaves[i],
			lane: lane, round: round, change: change, firstAppended: replaced,
		}
		if _, ok := col.New.(Counter); ok {
			b.PageBytes *= counterPages
		}
		if col.Stable {
			b.change = stable
		} else if col.Change != nil {
			b.change, b.firstAppended = *col.Change, col.Change.Replaced()
		}
		pending := &pendingChunk{done: make(chan struct{}), lastUse: i}
		g.columns[i] = pending
		go func() {
			defer close(pending.done)
			pending.chunk, pending.err = b.build(ctx)
		}()
	}
	return g
}

// Chunk waits for a column's chunk.
func (g *RowGroup) Chunk(column int) (*Chunk, error) {
	pending := g.columns[column]
	<-pending.done
	return pending.chunk, pending.err
}

// Copied reports whether a column that has been built consists of old pages alone.
func (g *RowGroup) Copied(column int) bool {
	chunk, err := g.Chunk(column)
	isNew := func(p page) bool { return p.encoded != nil }
	return err == nil && !isNew(chunk.dictionary) && !slices.ContainsFunc(chunk.pages, isNew)
}

// Release waits for the work in flight and frees its results.
func (g *RowGroup) Release() {
	for i := range g.columns {
		if chunk, err := g.Chunk(i); err == nil {
			chunk.release()
		}
	}
}
