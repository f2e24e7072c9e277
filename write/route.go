package write

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/memory"
)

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

	// layeredAt is the place of each insert that is made of several rows.
	layeredAt map[int32]cellMove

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
	return &router{Plan: p, rewrites: make([]*task, len(p.files)), fillers: p.newFillers(),
		layeredAt: map[int32]cellMove{}, runMoves: map[*cell][]move{}}
}

func (r *router) runLimit() int64 { return min(max(r.Budget.Total()/6, segmentBytes), 256<<20) }

func (r *router) footprint() int64 {
	bytes := moveBytes * (min(r.rows, segmentRows) + int64(r.layered.Load()))
	if len(r.fetched) > 0 || slices.ContainsFunc(r.segments, func(s *segment) bool { return s.parcel != nil && s.parcel.LoadBytes() > 0 }) {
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
	for _, seg := range slices.Concat(r.ordered, r.fetched) {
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
	if r.pending = r.pending[:0]; r.allInserted && seg.onePartition {
		r.insertRows(seg, 0, seg.rows, seg.partitionOf(0))
		return nil
	}
	r.verdicts = append(r.verdicts[:0], make([]verdict, seg.rows)...)
	err := r.eachVerdict(seg, func(v verdict) {
		if v.kind != dropRow {
			r.verdicts[v.row] = v
			return
		}
		c := r.rewrites[v.target].cellOf(int(v.old))
		c.dropped++
		move{position: v.old - int32(c.lo)}.addTo(&r.staging, c)
	})

	for row := 0; row < seg.rows; {
		v, end, rowBytes := r.verdicts[row], row+1, seg.rowBytes(int32(row))
		switch {
		case v.kind == replaceRow:
			c := r.rewrites[v.target].cellOf(int(v.old))
			if c.newBytes += rowBytes; v.layer == 0 {
				c.replaced++
			}
			r.pending = append(r.pending, cellMove{c, move{position: v.old - int32(c.lo), lo: int32(row), n: 1, layer: v.layer}})
		case v.kind == insertRow && v.old != 0:
			r.pending = append(r.pending, r.placeLayer(v, rowBytes))
		case v.kind == insertRow:
			for end < seg.rows && r.verdicts[end] == (verdict{row: int32(end), kind: insertRow, target: v.target}) {
				end++
			}
			r.insertRows(seg, row, end, v.target)
		}
		row = end
	}
	return err
}

func (r *router) insertRows(seg *segment, lo, hi int, partition int32) {
	for lo < hi {
		c, position, n := r.place(&r.fillers[partition], min(hi, seg.alikeUntil(int32(lo)))-lo, seg.rowBytes(int32(lo)))
		r.pending = append(r.pending, cellMove{c, move{position: int32(position), lo: int32(lo), n: int32(n)}})
		lo += n
	}
}

// placeLayer sends all layers of an insert to where the first one went.
func (r *router) placeLayer(v verdict, rowBytes int64) cellMove {
	m, placed := r.layeredAt[v.old]
	if !placed {
		c, position, _ := r.place(&r.fillers[v.target], 1, rowBytes)
		m = cellMove{c, move{position: int32(position), n: 1}}
		r.layeredAt[v.old] = m
	}
	m.move.lo, m.layer = v.row, v.layer
	return m
}

// dispatch lends the segment to cells, or adds their moves to the run.
func (r *router) dispatch(seg *segment) {
	if len(r.pending) == 0 {
		return
	}
	resident, inRun := seg.parcel.LoadBytes() == 0, false
	var majority *cell
	if !resident {
		majority = r.majority(seg)
	}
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
		copy(moves, sortMoves(moves, c.oldRows()+c.appended))
		spans := make([]arrowutil.Span, len(moves))
		for i, m := range moves {
			spans[i] = m.span()
		}
		batch, err := arrowutil.Gather(memory.OffHeap, r.stashed.schema, batches, spans)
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
	joined := moves[0]
	joined.parcel, joined.lo = int32(len(c.parcels)-1), 0
	for _, m := range moves[1:] {
		if m.position == joined.position+joined.n && m.layer == 0 && joined.layer == 0 {
			joined.n += m.n
			continue
		}
		joined.addTo(&r.staging, c)
		m.parcel, m.lo = joined.parcel, joined.lo+joined.n
		joined = m
	}
	joined.addTo(&r.staging, c)
}
