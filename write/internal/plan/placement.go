package plan

import (
	"cmp"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/spill"
)

// PlacementBytes is what one placement takes on its way through a task.
const PlacementBytes = 128

// Placement puts rows [Lo, Lo+N) of one of a row group's batches at a position of
// the row group. With N = 0 it drops the row there. Below the first layer, N is 1.
type Placement struct{ Position, Batch, Lo, N, Layer int32 }

// Drops reports whether the placement drops a row.
func (p Placement) Drops() bool { return p.N == 0 }

// Span returns the placed rows.
func (p Placement) Span() arrowutil.Span {
	return arrowutil.Span{Batch: p.Batch, Lo: p.Lo, Hi: p.Lo + p.N}
}

// addTo spools a placement. A record has room for N or the layer, which is negated.
func (p Placement) addTo(s *spill.Staging, g *RowGroup) {
	g.Placements++
	if p.Layer > 0 {
		p.N = -p.Layer
	}
	s.AddRecord(g.bucket, spill.Record{p.Position, p.Batch, p.Lo, p.N})
}

func placementOf(r spill.Record) Placement {
	if r[3] < 0 {
		return Placement{Position: r[0], Batch: r[1], Lo: r[2], N: 1, Layer: -r[3]}
	}
	return Placement{Position: r[0], Batch: r[1], Lo: r[2], N: r[3]}
}

// Placements returns those of a row group, in the order of ByPosition.
func (p *Plan) Placements(g *RowGroup) ([]Placement, error) {
	if g.Placements == 0 { // it may have no bucket
		return nil, nil
	}
	all := make([]Placement, 0, g.Placements)
	err := p.placements.EachRecord(g.bucket, func(r spill.Record) { all = append(all, placementOf(r)) })
	if err != nil {
		return nil, err
	}
	return sortPlacements(all), nil
}

// ByPosition orders placements by position, and then by layer.
func ByPosition(a, b Placement) int {
	if a.Position != b.Position {
		return cmp.Compare(a.Position, b.Position)
	}
	return cmp.Compare(a.Layer, b.Layer)
}

func sortPlacements(all []Placement) []Placement {
	return spill.Sorted(all, func(p Placement) int32 { return p.Position }, ByPosition)
}
