package plan

import (
	"context"
	"maps"
	"slices"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/write/internal/segment"
	"github.com/weirlake/weir/write/internal/work"
)

// copier gathers a run of spilled segments whose rows scatter. It then loads them
// once, and spills each row group's rows as a batch of their own.
type copier struct {
	env     *work.Env
	rows    *segment.Set
	scratch *spill.File
	staging *spill.Staging

	run        []*spill.Batch
	placements map[*RowGroup][]Placement // whose batches are places in run
	bytes      int64
}

func (c *copier) limit() int64 { return min(max(c.env.Budget.Total()/6, segment.MaxBytes), 256<<20) }

func (c *copier) footprint() int64 { return 2*c.limit() + 2*segment.MaxBytes }

func (c *copier) full() bool { return c.bytes >= c.limit() }

func (c *copier) add(batch *spill.Batch, g *RowGroup, p Placement) {
	if c.placements == nil {
		c.placements = map[*RowGroup][]Placement{}
	}
	before := len(c.run)
	c.run, p.Batch = appendOnce(c.run, batch)
	if len(c.run) > before {
		c.bytes += batch.LoadBytes()
	}
	c.placements[g] = append(c.placements[g], p)
	c.bytes += PlacementBytes / 2
}

func (c *copier) flush(ctx context.Context) error {
	batches, err := segment.Load(ctx, c.env.Lane, c.run)
	if err != nil {
		return err
	}
	defer spill.Release(batches)
	groups := slices.Collect(maps.Keys(c.placements))
	err = work.RunJobs(ctx, c.env.Lane, cpu.Urgent, len(groups), func(_ *cpu.Worker, i int) error {
		g, placements := groups[i], c.placements[groups[i]]
		copy(placements, sortPlacements(placements))
		spans := make([]arrowutil.Span, len(placements))
		for i, p := range placements {
			spans[i] = p.Span()
		}
		gathered, err := arrowutil.Gather(memory.OffHeap, c.rows.Layout.Schema, batches, spans)
		if err != nil {
			return err
		}
		defer gathered.Release()
		spilled, err := c.rows.Spill(gathered, c.scratch)
		g.Batches = append(g.Batches, spilled)
		return err
	})
	if err != nil {
		return err
	}
	for g, placements := range c.placements {
		c.spool(g, placements)
	}
	clear(c.placements)
	c.run, c.bytes = c.run[:0], 0
	return nil
}

// spool adds placements whose rows now follow each other in the row group's last
// batch. It joins those whose positions do too.
func (c *copier) spool(g *RowGroup, placements []Placement) {
	joined := placements[0]
	joined.Batch, joined.Lo = int32(len(g.Batches)-1), 0
	for _, p := range placements[1:] {
		if p.Position == joined.Position+joined.N && p.Layer == 0 && joined.Layer == 0 {
			joined.N += p.N
			continue
		}
		joined.addTo(c.staging, g)
		p.Batch, p.Lo = joined.Batch, joined.Lo+joined.N
		joined = p
	}
	joined.addTo(c.staging, g)
}
