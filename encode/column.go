package encode

import (
	"context"
	"errors"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/format"
	"golang.org/x/sync/errgroup"

	"github.com/weirlake/weir/internal/cpu"
)

// Column says where the values of one leaf of a new row group come from.
type Column struct {
	// The old rows are in Old, or else decoded into Decoded.
	Old     *Chunk
	Decoded Source
	New     Source
	// Change replaces the row group's, from which it may differ only in the rows
	// that it replaces.
	Change *Change
	// Everywhere means that the old rows take the value of New, a Constant, too.
	Everywhere bool
	// Stable means that a replacement has the value of the row it replaces.
	Stable bool
	// Unique spares the search for repeated values.
	Unique bool
	// SameAs is the index of an earlier leaf with the same type and values, if
	// it is not zero. That chunk is written twice.
	SameAs int
}

const (
	// partPages is the number of pages in one job, where a chunk can be split.
	partPages = 8
	// settledRows are enough to judge a chunk's encoding by.
	settledRows = 4096
)

// columnBuild makes one chunk.
type columnBuild struct {
	Options
	Column
	leaf   *Leaf
	lane   *cpu.Lane
	round  int64
	change Change
	// firstAppended is the number of the first appended value in New.
	firstAppended int
}

func (b *columnBuild) build(ctx context.Context) (chunk *Chunk, err error) {
	var pieces []piece
	var direct format.Encoding
	// This job comes first in its round, because others follow from it.
	err = b.lane.Do(ctx, cpu.Priority{Round: b.round, Weight: 1 << 62}, func(w *cpu.Worker) (err error) {
		defer cpu.Local[editor](w).forget()
		if value, ok := b.New.(Constant); ok && (b.Everywhere || b.change.OldRows == 0) {
			chunk, err = b.editor(w, format.RLEDictionary, false).buildConstant(value, b.change.Rows())
			return err
		}
		pieces = b.cutPieces(b.Column, b.change, b.firstAppended)
		chunk, direct, err = b.buildWhole(w, pieces)
		if chunk != nil || err != nil {
			return err
		}
		if n, _ := partLength(pieces, b.reuses(direct)); n == len(pieces) {
			parts := make([]*Chunk, 1)
			parts[0], err = b.buildPart(w, pieces, direct)
			chunk, err = b.joinParts(parts, direct, err)
		}
		return err
	})
	if err == nil && chunk == nil {
		chunk, err = b.buildInParts(ctx, pieces, direct)
	}
	return chunk, b.leaf.wrap(err)
}

// editable reports whether the old pages can stay. A small chunk is built anew
// each time it doubles, as its encoding was chosen from few values.
func (b *columnBuild) editable() bool {
	rows := b.change.OldRows
	outgrown := rows < settledRows && bits.Len(uint(rows+b.change.Appended)) > bits.Len(uint(rows))
	return b.Old != nil && b.Old.codec == b.Codec && !b.Old.unbounded && !outgrown
}

// editor returns an editor that builds anew, or one that keeps the old format.
func (b *columnBuild) editor(w *cpu.Worker, encoding format.Encoding, reuseOld bool) *editor {
	f := chunkFormat{b.leaf, b.Codec, encoding, encoding == format.DeltaBinaryPacked}
	// A small chunk says little about how its values will compress.
	if reuseOld && b.change.OldRows >= settledRows {
		f.packed = b.Old.packed
	}
	return editorFor(w, b.Options, b.Column, f, reuseOld)
}

// buildWhole makes a chunk that is untouched or has a dictionary, whose pages
// depend on each other. For any other it returns only the encoding to use.
func (b *columnBuild) buildWhole(w *cpu.Worker, pieces []piece) (chunk *Chunk, direct format.Encoding, err error) {
	if b.editable() {
		switch {
		case !slices.ContainsFunc(pieces, func(p piece) bool { return p.touched() }):
			return b.Old, direct, nil
		case !b.Old.indexed():
			return nil, b.Old.encoding, nil
		}
		chunk, err = b.editor(w, format.RLEDictionary, true).editIndexed(pieces)
		if !errors.Is(err, errNoDictionary) {
			return chunk, direct, err
		}
	}

	e := b.editor(w, format.Plain, false)
	direct, entries, err := e.chooseEncoding(pieces, b.change.Rows())
	if err != nil || entries == 0 {
		return nil, direct, err
	}
	e = b.editor(w, format.RLEDictionary, false)
	e.own.rehash(entries)
	if err = e.edit(pieces); err == nil {
		chunk, err = e.finish(true)
	} else if errors.Is(err, errNoDictionary) {
		err = nil
	}
	return chunk, direct, err
}

// reuses reports whether a chunk of a direct encoding keeps old pages.
func (b *columnBuild) reuses(encoding format.Encoding) bool {
	return b.editable() && b.Old.encoding == encoding
}

// buildInParts makes a chunk without a dictionary, a few pages to a job, so
// that one heavy column uses every core.
func (b *columnBuild) buildInParts(ctx context.Context, pieces []piece, encoding format.Encoding) (*Chunk, error) {
	parts := make([]*Chunk, len(pieces)/partPages+1)
	var jobs errgroup.Group
	for i := 0; len(pieces) > 0; i++ {
		n, weight := partLength(pieces, b.reuses(encoding))
		own := pieces[:n]
		pieces = pieces[n:]
		jobs.Go(func() error {
			return b.lane.Do(ctx, cpu.Priority{Round: b.round, Weight: weight}, func(w *cpu.Worker) (err error) {
				parts[i], err = b.buildPart(w, own, encoding)
				return err
			})
		})
	}
	return b.joinParts(parts, encoding, jobs.Wait())
}

func (b *columnBuild) buildPart(w *cpu.Worker, pieces []piece, encoding format.Encoding) (*Chunk, error) {
	e := b.editor(w, encoding, b.reuses(encoding))
	defer e.forget()
	if err := e.edit(pieces); err != nil {
		return nil, err
	}
	return e.finish(false)
}

// joinParts makes one chunk of the parts that are not nil, or frees them if err is set.
func (b *columnBuild) joinParts(parts []*Chunk, encoding format.Encoding, err error) (*Chunk, error) {
	chunk := &Chunk{chunkFormat: chunkFormat{leaf: b.leaf, codec: b.Codec, encoding: encoding}}
	if b.reuses(encoding) {
		chunk.totals = b.Old.totals
	}
	for _, part := range parts {
		if part != nil {
			chunk.join(part)
		}
	}
	if err != nil {
		chunk.release()
		return nil, err
	}
	return chunk, nil
}

// partLength takes pieces until partPages of them need work.
func partLength(pieces []piece, reuseOld bool) (n int, weight int64) {
	for busy := 0; n < len(pieces) && busy < partPages; n++ {
		if !reuseOld || pieces[n].touched() {
			busy++
			weight += pieces[n].bytes
		}
	}
	return n, weight
}
