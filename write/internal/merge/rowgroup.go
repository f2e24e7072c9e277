package merge

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/write/internal/layout"
	"github.com/weirlake/weir/write/internal/plan"
	"github.com/weirlake/weir/write/internal/segment"
)

// rowGroupMerge builds one row group.
type rowGroupMerge struct {
	file    *fileMerge
	planned *plan.RowGroup
	// added are survivors of the logs to append, in a row group that the plan lacks.
	added     []int32
	footprint int64

	change  encode.Change
	columns []encode.Column
	// firstRow is the row group's place in the new file.
	firstRow int

	batches   []arrow.RecordBatch // the new rows, and then any decoded old ones
	unload    func()
	building  *encode.RowGroup // nil if no row is left
	filtering errgroup.Group   // adds keys to the bloom filter
}

// start sets the row group's jobs going. The caller releases it, even on an error.
func (g *rowGroupMerge) start(ctx context.Context) (err error) {
	m, planned := g.file, g.planned
	g.batches, err = segment.Load(ctx, m.lane, planned.Batches)
	if err != nil {
		return err
	}
	if planned.OldRows() > 0 && !planned.Split {
		g.unload, err = m.old.Load(m.task.Old.RangeOf(planned.First, planned.End))
		if err != nil {
			return err
		}
	}
	err = m.lane.Do(ctx, cpu.Urgent, func(*cpu.Worker) error {
		if err := g.readPlacements(); err != nil {
			return err
		}
		if err := g.applyLogs(ctx); err != nil {
			return err
		}
		return g.attachOld(ctx)
	})
	if err != nil || g.change.Rows() == 0 {
		return err
	}
	g.firstRow = int(m.out.Rows)
	m.out.Rows += int64(g.change.Rows())
	g.building = encode.StartRowGroup(ctx, m.lane, m.table.Parquet, m.sink.Sizes.Encoding, g.change, g.columns)
	if m.keys.filter != nil {
		priority := cpu.Priority{Round: m.lane.NextRound()}
		g.filtering.Go(func() error { return g.addToFilter(ctx, priority) })
	}
	return nil
}

// attachOld gives each column its old chunk or, failing that, its decoded rows.
func (g *rowGroupMerge) attachOld(ctx context.Context) (err error) {
	if g.planned.OldRows() == 0 {
		return nil
	}
	m := g.file
	var toDecode []*encode.Column
	var leaves []*encode.Leaf
	for i, leaf := range m.table.Parquet.Leaves {
		col := &g.columns[i]
		switch {
		case col.Everywhere || col.SameAs != 0: // the old values play no part
		case g.planned.Whole && m.old.Footer.Has(m.table.OldLeaves[i]):
			col.Old, err = m.old.Footer.Chunk(g.planned.First, m.table.OldLeaves[i])
			if err != nil {
				return err
			}
		default:
			toDecode = append(toDecode, col)
			leaves = append(leaves, leaf)
		}
	}
	if len(leaves) == 0 {
		return nil
	}
	fields := m.table.FieldsOf(leaves)
	stored, convertTo := m.table.ToDecode(fields)
	decoded, err := m.decoder.read(ctx, m.old, m.task.Old, g.planned, stored)
	if err == nil && convertTo != nil {
		err = convert(decoded, convertTo, int64(g.planned.Lo))
	}
	g.batches = append(slices.Clip(g.batches), decoded...)
	rows := encode.SelectAll(decoded)
	for i, col := range toDecode {
		col.Decoded = layout.SourceOf(rows, fields, leaves[i])
	}
	return err
}

// write waits for the row group, and appends it to the file.
func (g *rowGroupMerge) write(ctx context.Context, file *encode.Writer) error {
	if g.building == nil {
		return nil
	}
	if err := file.Write(g.building); err != nil {
		return err
	}
	if err := g.filtering.Wait(); err != nil {
		return err
	}
	for i := layout.MetaColumns; i < len(g.columns); i++ {
		copiedWhole := g.columns[i].SameAs != 0 || g.building.Copied(i)
		g.file.changed = g.file.changed || !copiedWhole
	}
	fingerprints, err := g.carryFingerprints(ctx)
	if err != nil {
		return err
	}
	g.file.fingerprints = append(g.file.fingerprints, fingerprints)
	return g.widenKeyRange(ctx)
}

// release waits for the row group's jobs, and frees what they read.
func (g *rowGroupMerge) release() {
	if g.building != nil {
		g.building.Release()
	}
	_ = g.filtering.Wait() // write has reported it, unless another error came first
	if g.unload != nil {
		g.unload()
	}
	spill.Release(g.batches)
}
