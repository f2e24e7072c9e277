package plan

import (
	"context"
	"slices"

	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/write/internal/segment"
	"github.com/weirlake/weir/write/internal/verdict"
)

// router sends each segment's rows to their row groups, in input order.
//
// A row group reads a segment directly if the segment is in memory, or if over half
// of its rows go to that row group. Otherwise its rows are copied out first, so that
// a task does not load a whole spilled segment for a few rows.
type router struct {
	builder *builder
	fillers []filler
	staging spill.Staging
	copier  copier
	// stackAt is the place of each insert that has several layers.
	stackAt map[int32]routed

	// These are of the segment in hand.
	verdicts []verdict.Verdict // by row
	pending  []routed
}

// routed is a placement in a row group, whose batch is not set yet.
type routed struct {
	to        *RowGroup
	placement Placement
}

func newRouter(b *builder) *router {
	r := &router{builder: b, stackAt: map[int32]routed{}}
	r.copier = copier{env: b.env, rows: b.request.Rows, scratch: b.request.Scratch, staging: &r.staging}
	return r
}

func (r *router) footprint() int64 {
	rows, verdicts := r.builder.request.Rows, r.builder.request.Verdicts
	bytes := PlacementBytes * (min(rows.Rows, segment.MaxRows) + int64(verdicts.Stacks.Load()))
	spilled := func(s *segment.Segment) bool { return s.Batch != nil && s.Batch.LoadBytes() > 0 }
	if len(verdicts.Fetched) > 0 || slices.ContainsFunc(rows.ByID, spilled) {
		bytes += r.copier.footprint()
	}
	return bytes
}

func (r *router) route(ctx context.Context) (err error) {
	b := r.builder
	b.plan.StoredPerByte, err = b.measureCompression(ctx)
	if err != nil {
		return err
	}
	verdicts := b.request.Verdicts
	if err := b.addEditedGroups(); err != nil {
		return err
	}
	r.fillers = b.newFillers()
	r.staging.Begin(b.plan.placements)
	if err := verdicts.EachRowlessDrop(r.drop); err != nil {
		return err
	}
	for _, seg := range slices.Concat(b.request.Rows.InOrder, verdicts.Fetched) {
		if err := r.routeSegment(ctx, seg); err != nil {
			return err
		}
	}
	if err := r.copier.flush(ctx); err != nil {
		return err
	}
	return r.staging.End()
}

func (r *router) routeSegment(ctx context.Context, seg *segment.Segment) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err := r.findPlaces(seg); err != nil {
		return err
	}
	r.dispatch(seg)
	if r.copier.full() {
		return r.copier.flush(ctx)
	}
	return nil
}

func (r *router) drop(v verdict.Verdict) {
	if v.OldRow < 0 { // the merge finds it among the dropped keys
		return
	}
	g := r.builder.rewrites[v.Group].rowGroupOf(int(v.OldRow))
	g.Dropped++
	Placement{Position: v.OldRow - int32(g.Lo)}.addTo(&r.staging, g)
}

// findPlaces turns a segment's verdicts into pending placements.
func (r *router) findPlaces(seg *segment.Segment) error {
	all := r.builder.request.Verdicts
	r.pending = r.pending[:0]
	if all.AllInserts && seg.OnePartition {
		r.insert(seg, 0, seg.Rows, seg.PartitionOf(0))
		return nil
	}
	r.verdicts = append(r.verdicts[:0], make([]verdict.Verdict, seg.Rows)...)
	err := all.Each(seg, func(v verdict.Verdict) {
		if v.Kind == verdict.Drop {
			r.drop(v)
		} else {
			r.verdicts[v.Row] = v
		}
	})

	for row := 0; row < seg.Rows; {
		v, end := &r.verdicts[row], row+1
		switch {
		case v.Kind == verdict.Replace:
			r.replace(v, seg.Sizes.Of(v.Row))
		case v.Kind == verdict.Insert && v.Stack != 0:
			r.insertLayer(v, seg.Sizes.Of(v.Row))
		case v.Kind == verdict.Insert:
			for end < seg.Rows && isPlainInsert(&r.verdicts[end], v.Partition) {
				end++
			}
			r.insert(seg, row, end, v.Partition)
		}
		row = end
	}
	return err
}

func isPlainInsert(v *verdict.Verdict, partition int32) bool {
	return v.Kind == verdict.Insert && v.Stack == 0 && v.Partition == partition
}

func (r *router) replace(v *verdict.Verdict, rowBytes int64) {
	g := r.builder.rewrites[v.Group].rowGroupOf(int(v.OldRow))
	g.NewBytes += rowBytes
	if v.Layer == 0 {
		g.Replaced++
	}
	p := Placement{Position: v.OldRow - int32(g.Lo), Lo: v.Row, N: 1, Layer: v.Layer}
	r.pending = append(r.pending, routed{g, p})
}

// insert appends rows [lo, hi) of a segment to a partition.
func (r *router) insert(seg *segment.Segment, lo, hi int, partition int32) {
	for lo < hi {
		alike := min(hi, seg.Sizes.AlikeUntil(int32(lo))) - lo
		g, position, n := r.builder.appendRows(&r.fillers[partition], alike, seg.Sizes.Of(int32(lo)))
		r.pending = append(r.pending, routed{g, Placement{Position: int32(position), Lo: int32(lo), N: int32(n)}})
		lo += n
	}
}

// insertLayer sends all layers of an insert to where the first of them went.
func (r *router) insertLayer(v *verdict.Verdict, rowBytes int64) {
	at, placed := r.stackAt[v.Stack]
	if !placed {
		g, position, _ := r.builder.appendRows(&r.fillers[v.Partition], 1, rowBytes)
		at = routed{g, Placement{Position: int32(position), N: 1}}
		r.stackAt[v.Stack] = at
	}
	at.placement.Lo, at.placement.Layer = v.Row, v.Layer
	r.pending = append(r.pending, at)
}

// dispatch spools the pending placements, or leaves them to the copier.
func (r *router) dispatch(seg *segment.Segment) {
	if len(r.pending) == 0 {
		return
	}
	inMemory := seg.Batch.LoadBytes() == 0
	var majority *RowGroup
	if !inMemory {
		majority = r.majority(seg)
	}
	for _, next := range r.pending {
		g, p := next.to, next.placement
		if !inMemory && g != majority {
			r.copier.add(seg.Batch, g, p)
			continue
		}
		g.Batches, p.Batch = appendOnce(g.Batches, seg.Batch)
		p.addTo(&r.staging, g)
	}
}

// appendOnce appends a batch unless it is the last already, and returns its place.
func appendOnce(batches []*spill.Batch, batch *spill.Batch) ([]*spill.Batch, int32) {
	if len(batches) == 0 || batches[len(batches)-1] != batch {
		batches = append(batches, batch)
	}
	return batches, int32(len(batches) - 1)
}

// majority returns the row group that takes over half of a segment's rows, or nil.
// It is Boyer and Moore's vote.
func (r *router) majority(seg *segment.Segment) *RowGroup {
	var leader *RowGroup
	var lead, rows int32
	for _, next := range r.pending {
		if next.to == leader {
			lead += next.placement.N
			continue
		}
		lead -= next.placement.N
		if lead < 0 {
			leader, lead = next.to, -lead
		}
	}
	for _, next := range r.pending {
		if next.to == leader {
			rows += next.placement.N
		}
	}
	if 2*int(rows) <= seg.Rows {
		return nil
	}
	return leader
}
