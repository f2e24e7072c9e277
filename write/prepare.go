package write

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/internal/spill"
)

// preparation is one segment on its way into the input.
type preparation struct {
	*preparer
	in  *Input
	seg *segment

	batch       arrow.RecordBatch // conformed
	keys        *array.String
	masks       masks
	partitionOf func(row int) int32
	regrouping  regrouping
}

func (p *preparation) run(w *cpu.Worker, raw rawSegment) (err error) {
	if p.batch, err = p.conform(raw); err != nil {
		return err
	}
	defer p.batch.Release()
	if p.KeepsMeta {
		return p.stashStored()
	}
	if p.keys, err = p.Keys.RecordKeys(p.in.Allocator, p.batch, p.seg.firstRow); err != nil {
		return err
	}
	defer p.keys.Release()
	if p.ordered {
		if err := p.Keys.CheckOrdering(p.batch, p.seg.firstRow); err != nil {
			return err
		}
	}

	var mask arrow.Array
	if p.stashed.mask != absent {
		if p.masks, err = p.mask(p.batch, p.seg.firstRow); err != nil {
			return err
		}
		mask = p.masks.array(p.in.Allocator)
		defer mask.Release()
	}
	paths, pathOfRow, err := p.findPartitions()
	if err != nil {
		return err
	}
	if p.StoresRows {
		p.regrouping = regroup(paths, pathOfRow)
	}
	if err := p.spoolKeys(keyScratchOf(w, p.Layout)); err != nil || !p.StoresRows {
		return err
	}
	return p.stash(mask)
}

// conform joins the slices into one batch of the table's types.
func (p *preparation) conform(raw rawSegment) (arrow.RecordBatch, error) {
	var batches []arrow.RecordBatch
	var spans []arrowutil.Span
	defer func() { spill.Release(batches) }()
	row := raw.firstRow
	for i, slice := range raw.slices {
		batch, err := p.conformer.Conform(p.in.Allocator, slice, row)
		if err != nil || len(raw.slices) == 1 {
			return batch, err
		}
		batches, spans = append(batches, batch), append(spans, arrowutil.Span{Batch: int32(i), Hi: int32(batch.NumRows())})
		row += batch.NumRows()
	}
	return arrowutil.Gather(p.in.Allocator, p.conformed, batches, spans)
}

// findPartitions sets partitionOf. It returns the number of the batch's own
// paths and, if there are several, each row's index among them.
func (p *preparation) findPartitions() (int, []int32, error) {
	if !p.StoresRows && !p.in.scoped {
		p.partitionOf = func(int) int32 { return noPartition }
		return 0, nil, nil
	}
	batch := p.batch
	if names := topLevel(p.Keys.PartitionColumns()); slices.ContainsFunc(names, func(name string) bool { return !p.conformed.HasField(name) }) {
		// A new key of a partial update has nulls there.
		batch = p.stashedFor(func(name string) bool { return slices.Contains(names, name) }, false).assemble(p.in.Allocator, batch, p.keys, nil)
		defer batch.Release()
	}
	paths, ofRow, err := p.Keys.Partitions(batch, p.seg.firstRow)
	if err != nil {
		return 0, nil, err
	}
	ids := p.in.identify(paths)
	p.seg.onePartition = ofRow == nil
	if p.partitionOf = func(int) int32 { return ids[0] }; ofRow != nil {
		p.partitionOf = func(row int) int32 { return ids[ofRow[row]] }
	}
	return len(paths), ofRow, nil
}

// keyScratch is one worker's state for spooling keys.
type keyScratch struct {
	staging  spill.Staging
	keys     encode.Vector
	values   []encode.Vector // one for each ordering field
	readers  []encode.ChunkReader
	ordering []byte
}

func keyScratchOf(w *cpu.Worker, l *Layout) *keyScratch {
	s := cpu.Local[keyScratch](w)
	if n := len(l.orderingLeaves) + 1; len(s.readers) < n {
		s.values, s.readers = make([]encode.Vector, n), make([]encode.ChunkReader, n)
	}
	return s
}

// spoolKeys checks the rows' keys, and spools them if they are looked up.
func (p *preparation) spoolKeys(s *keyScratch) (err error) {
	var ordering []*encode.Leaf
	// An insert needs its ordering values only if they can be too long.
	if p.ordered && (p.LooksUp || slices.ContainsFunc(p.orderingLeaves, (*encode.Leaf).VariesInLength)) {
		ordering = p.orderingLeaves
	}
	if err := p.readLeaves(s.values, ordering); err != nil {
		return err
	}
	deleted := deleteFlags(p.batch)
	data, offsets := p.keys.Data().Buffers()[2].Bytes(), p.keys.ValueOffsets()

	s.staging.Begin(p.in.keys)
	e := keyEntry{holder: p.seg.id}
	for row := range p.seg.rows {
		s.ordering = s.ordering[:0]
		for i, leaf := range ordering {
			s.ordering = leaf.AppendSortable(s.ordering, s.values[i].Value(row))
		}
		e.row, e.arrival = p.regrouping.place(row), uint16(row)
		e.partition, e.flags, e.key, e.ordering = p.partitionOf(row), 0, data[offsets[row]:offsets[row+1]], s.ordering
		if !p.StoresRows || deleted != nil && deleted.IsValid(row) && deleted.Value(row) {
			e.flags, e.mask = deletes, nil
		} else if p.masks.bits != nil {
			e.mask = p.masks.of(row)
			e.flags, err = p.flagsOf(e.mask, p.seg.firstRow+int64(row))
		}
		switch {
		case err != nil:
			return err
		case len(e.key) > maxKeyBytes:
			return badRow(p.seg.firstRow+int64(row), p.properties.KeyFields, "the key has over %d bytes", maxKeyBytes)
		case len(e.ordering) > maxKeyBytes:
			return badRow(p.seg.firstRow+int64(row), p.properties.OrderingFields, "the ordering value has over %d bytes", maxKeyBytes)
		case p.LooksUp:
			e.hash = p.in.hash(e.key, e.partition)
			e.addTo(&s.staging)
		case e.flags == deletes:
			return badRow(p.seg.firstRow+int64(row), []string{schema.IsDeleted}, "an insert cannot delete: upsert instead")
		}
	}
	return s.staging.End()
}

// readLeaves makes each vector a leaf of the batch.
func (p *preparation) readLeaves(into []encode.Vector, leaves []*encode.Leaf) error {
	rows := encode.SelectAll([]arrow.RecordBatch{p.batch})
	for i, leaf := range leaves {
		into[i].Reset(leaf)
		if err := sourceOf(rows, p.conformed, leaf).AppendRows(&into[i], 0, p.seg.rows); err != nil {
			return err
		}
	}
	return nil
}

func deleteFlags(batch arrow.RecordBatch) (flags *array.Boolean) {
	for _, i := range batch.Schema().FieldIndices(schema.IsDeleted) {
		flags, _ = batch.Column(i).(*array.Boolean)
	}
	return flags
}

func (p *preparation) stashStored() error {
	id := p.in.identify([]string{p.partition})[0]
	p.partitionOf = func(int) int32 { return id }
	return p.stash(nil)
}

func (p *preparation) stash(mask arrow.Array) (err error) {
	assembled := p.stashed.assemble(p.in.Allocator, p.batch, p.keys, mask)
	defer assembled.Release()
	batch, err := p.regrouping.apply(assembled)
	if err != nil {
		return err
	}
	defer batch.Release()
	p.seg.measure(batch)
	if p.seg.onePartition || !p.LooksUp {
		p.seg.partitionOf = p.regrouping.partitionsByPlace(p.partitionOf)
	}
	if p.neverSpills {
		p.seg.parcel = p.in.stash.Keep(batch, p.seg.charge())
		return nil
	}
	p.seg.parcel, err = p.in.stash.Put(batch, p.seg.charge())
	return err
}
