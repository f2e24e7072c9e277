package write

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/weirlake/weir/internal/columnar"
	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/memory"
)

// move puts rows [lo, lo+n) of one of a cell's parcels at a position of the
// cell. With n = 0 it drops the row there.
type move struct{ position, parcel, lo, n int32 }

func (m move) addTo(s *spill.Staging, c *cell) {
	c.moves++
	record{m.position, m.parcel, m.lo, m.n}.addTo(s, c.id)
}

func byPosition(a, b move) int { return cmp.Compare(a.position, b.position) }

// moveBytes is what one move takes on its way through a task.
const moveBytes = 96

// router sends each segment's rows to their cells, in input order.
//
// A cell borrows a segment that is in memory, or that it mostly takes. Its
// rows of other segments are copied out, a run of segments at a time, so that
// a task never loads much more than it writes.
type router struct {
	*Plan
	rewrites []*task // by old file
	fillers  []filler
	staging  spill.Staging
	verdicts []verdict // by row of the segment in hand

	pending  []cellMove // of the segment in hand
	run      []*spill.Parcel
	runMoves map[*cell][]move // whose parcels index run
	runBytes int64
}

type cellMove struct {
	*cell
	move
}

func newRouter(p *Plan) *router {
	return &router{Plan: p, rewrites: make([]*task, len(p.files)), fillers: p.newFillers(), runMoves: map[*cell][]move{}}
}

func (r *router) runLimit() int64 { return min(max(r.Budget.Total()/6, segmentBytes), 256<<20) }

func (r *router) footprint() int64 {
	bytes := moveBytes * min(r.rows, segmentRows)
	if slices.ContainsFunc(r.segments, func(s *segment) bool { return s.parcel != nil && s.parcel.LoadBytes() > 0 }) {
		bytes += 2*r.runLimit() + 2*segmentBytes
	}
	return bytes
}

func (r *router) taskOf(f *oldFile) *task {
	if r.rewrites[f.index] == nil {
		r.rewrites[f.index] = r.rewrite(f)
	}
	return r.rewrites[f.index]
}

func (r *router) route(ctx context.Context) error {
	if err := r.measureCompression(ctx); err != nil {
		return err
	}
	for _, f := range r.files {
		if f.edited.Load() {
			r.taskOf(f)
		}
	}
	r.staging.Begin(r.moves)
	for _, seg := range r.ordered {
		err := cmp.Or(context.Cause(ctx), r.findMoves(seg))
		if r.dispatch(seg); err == nil && r.runBytes >= r.runLimit() {
			err = r.recutRun(ctx)
		}
		if err != nil {
			return err
		}
	}
	if err := r.recutRun(ctx); err != nil {
		return err
	}
	return r.staging.End()
}

// findMoves turns a segment's verdicts into pending moves.
func (r *router) findMoves(seg *segment) error {
	r.pending, r.verdicts = r.pending[:0], append(r.verdicts[:0], make([]verdict, seg.rows)...)
	err := r.eachVerdict(seg, func(v verdict) {
		if v.kind != dropRow {
			r.verdicts[v.row] = v
			return
		}
		c := cellOf(r.rewrites[v.target].cells, int(v.oldRow))
		c.dropped++
		move{position: v.oldRow - int32(c.lo)}.addTo(&r.staging, c)
	})

	rowBytes := seg.rowBytes()
	for row := 0; row < seg.rows; {
		v, end := r.verdicts[row], row+1
		switch v.kind {
		case replaceRow:
			c := cellOf(r.rewrites[v.target].cells, int(v.oldRow))
			c.replaced, c.newBytes = c.replaced+1, c.newBytes+rowBytes
			r.pending = append(r.pending, cellMove{c, move{position: v.oldRow - int32(c.lo), lo: int32(row), n: 1}})
		case insertRow:
			for end < seg.rows && r.verdicts[end].kind == insertRow && r.verdicts[end].target == v.target {
				end++
			}
			for row < end {
				c, position, n := r.place(&r.fillers[v.target], end-row, rowBytes)
				r.pending = append(r.pending, cellMove{c, move{position: int32(position), lo: int32(row), n: int32(n)}})
				row += n
			}
		}
		row = end
	}
	return err
}

// dispatch lends the segment to cells, or adds their moves to the run.
func (r *router) dispatch(seg *segment) {
	if len(r.pending) == 0 {
		return
	}
	resident, majority, inRun := seg.parcel.LoadBytes() == 0, r.majority(seg), false
	for _, m := range r.pending {
		c := m.cell
		if resident || c == majority {
			if len(c.parcels) == 0 || c.parcels[len(c.parcels)-1] != seg.parcel {
				c.parcels = append(c.parcels, seg.parcel)
			}
			m.parcel = int32(len(c.parcels) - 1)
			m.addTo(&r.staging, c)
			continue
		}
		if !inRun {
			inRun, r.run, r.runBytes = true, append(r.run, seg.parcel), r.runBytes+seg.parcel.LoadBytes()
		}
		m.parcel = int32(len(r.run) - 1)
		r.runMoves[c] = append(r.runMoves[c], m.move)
		r.runBytes += moveBytes / 2
	}
}

// majority returns the cell that takes over half of a segment's rows, or nil.
func (r *router) majority(seg *segment) (leader *cell) {
	var lead, rows int32
	for _, m := range r.pending {
		if m.cell == leader {
			lead += m.n
		} else if lead -= m.n; lead < 0 {
			leader, lead = m.cell, -lead
		}
	}
	for _, m := range r.pending {
		if m.cell == leader {
			rows += m.n
		}
	}
	if 2*int(rows) <= seg.rows {
		return nil
	}
	return leader
}

// recutRun copies each cell's rows out of the run, into a parcel of its own.
func (r *router) recutRun(ctx context.Context) error {
	batches, err := loadParcels(ctx, r.lane, r.run)
	if err != nil {
		return err
	}
	defer spill.Release(batches)
	cells := slices.Collect(maps.Keys(r.runMoves))
	err = runJobs(ctx, r.lane, urgent, len(cells), func(_ *cpu.Worker, i int) error {
		c, moves := cells[i], r.runMoves[cells[i]]
		slices.SortFunc(moves, byPosition)
		spans := make([]columnar.Span, len(moves))
		for i, m := range moves {
			spans[i] = m.span()
		}
		batch, err := columnar.Gather(memory.OffHeap, r.layout.stashed, batches, spans)
		if err != nil {
			return err
		}
		defer batch.Release()
		parcel, err := r.stash.Spill(batch, r.scratch)
		c.parcels = append(c.parcels, parcel)
		return err
	})
	if err != nil {
		return err
	}
	for c, moves := range r.runMoves {
		r.addRecutMoves(c, moves)
	}
	clear(r.runMoves)
	r.run, r.runBytes = r.run[:0], 0
	return nil
}

// addRecutMoves spools moves whose rows now follow each other in the cell's
// last parcel, joining those whose positions do too.
func (r *router) addRecutMoves(c *cell, moves []move) {
	joined := move{position: moves[0].position, parcel: int32(len(c.parcels) - 1)}
	for _, m := range moves {
		if m.position != joined.position+joined.n {
			joined.addTo(&r.staging, c)
			joined = move{position: m.position, parcel: joined.parcel, lo: joined.lo + joined.n}
		}
		joined.n += m.n
	}
	joined.addTo(&r.staging, c)
}

func (m move) span() columnar.Span { return columnar.Span{Batch: m.parcel, Lo: m.lo, Hi: m.lo + m.n} }
