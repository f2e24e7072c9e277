package write

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/columnar"
	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/internal/schema"
	"github.com/weirlake/weir/internal/spill"
)

// heldRowBytes is what planning adds to the cost of holding one row.
const heldRowBytes = 16

// preparer turns the segments of one stream into stashed rows and spooled keys.
type preparer struct {
	*Layout
	stream, streams int
	conformer       *columnar.Conformer
	// conformed is the table's schema, or the part of it that a delete reads.
	// The delete flag comes last if only the stream has it.
	conformed *arrow.Schema
	ordered   bool
}

func newPreparers(l *Layout, op Operation, streams []array.RecordReader) ([]*preparer, error) {
	preparers := make([]*preparer, len(streams))
	for i, stream := range streams {
		p := &preparer{Layout: l, stream: i, streams: len(streams)}
		if err := p.expect(op, stream.Schema()); err != nil {
			return nil, inStream(err, i, len(streams))
		}
		preparers[i] = p
	}
	return preparers, nil
}

func (p *preparer) expect(op Operation, input *arrow.Schema) (err error) {
	p.conformed, p.ordered = p.Schema.Arrow(), len(p.orderingLeaves) > 0
	switch {
	case op == Delete:
		if p.conformed, p.ordered, err = p.deleteSchema(input); err != nil {
			return err
		}
	case input.HasField(schema.IsDeleted) && !p.conformed.HasField(schema.IsDeleted):
		flag := arrow.Field{Name: schema.IsDeleted, Type: arrow.FixedWidthTypes.Boolean, Nullable: true}
		p.conformed = arrow.NewSchema(append(p.conformed.Fields(), flag), nil)
	}
	p.conformer, err = columnar.NewConformer(input, p.conformed, columnar.ConformOptions{IgnoreExtra: op == Delete})
	return err
}

func (p *preparer) prepare(w *cpu.Worker, in *Input, seg *segment, raw rawSegment) error {
	batch, err := p.conform(in, raw)
	if err != nil {
		return err
	}
	defer batch.Release()
	keys, err := p.Keys.RecordKeys(in.Allocator, batch, seg.firstRow)
	if err != nil {
		return err
	}
	defer keys.Release()
	if p.ordered {
		if err := p.Keys.CheckOrdering(batch, seg.firstRow); err != nil {
			return err
		}
	}
	partitionOf, err := p.partitions(in, batch, seg.firstRow)
	if err != nil {
		return err
	}

	if in.operation == Insert {
		seg.partitionOf = partitionOf
	}
	if err := p.spoolKeys(w, in, seg, batch, keys, partitionOf); err != nil || in.operation == Delete {
		return err
	}
	return p.stashRows(in, seg, batch, keys)
}

// conform joins the slices into one batch of the table's types.
func (p *preparer) conform(in *Input, raw rawSegment) (arrow.RecordBatch, error) {
	var batches []arrow.RecordBatch
	var spans []columnar.Span
	defer func() { spill.Release(batches) }()
	row := raw.firstRow
	for i, slice := range raw.slices {
		batch, err := p.conformer.Conform(in.Allocator, slice, row)
		if err != nil || len(raw.slices) == 1 {
			return batch, err
		}
		batches, spans = append(batches, batch), append(spans, columnar.Span{Batch: int32(i), Hi: int32(batch.NumRows())})
		row += batch.NumRows()
	}
	return columnar.Gather(in.Allocator, p.conformed, batches, spans)
}

func (p *preparer) partitions(in *Input, batch arrow.RecordBatch, firstRow int64) (func(row int) int32, error) {
	if in.operation == Delete && !in.scoped {
		return func(int) int32 { return noPartition }, nil
	}
	paths, ofRow, err := p.Keys.Partitions(batch, firstRow)
	if err != nil {
		return nil, err
	}
	ids := in.identify(paths)
	if ofRow == nil {
		return func(int) int32 { return ids[0] }, nil
	}
	return func(row int) int32 { return ids[ofRow[row]] }, nil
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

// spoolKeys checks the rows' keys, and spools them unless they are inserted.
func (p *preparer) spoolKeys(w *cpu.Worker, in *Input, seg *segment, batch arrow.RecordBatch, keys *array.String, partitionOf func(int) int32) error {
	s := keyScratchOf(w, p.Layout)
	var ordering []*encode.Leaf
	if p.ordered {
		ordering = p.orderingLeaves
	}
	rows := encode.SelectAll([]arrow.RecordBatch{batch})
	for i, leaf := range ordering {
		s.values[i].Reset(leaf)
		if err := sourceOf(rows, p.conformed, leaf).AppendRows(&s.values[i], 0, seg.rows); err != nil {
			return err
		}
	}
	flags := deleteFlags(batch)
	data, offsets := keys.Data().Buffers()[2].Bytes(), keys.ValueOffsets()

	s.staging.Begin(in.keys)
	e := keyEntry{holder: seg.id}
	for row := range seg.rows {
		s.ordering = s.ordering[:0]
		for i, leaf := range ordering {
			s.ordering = leaf.AppendSortable(s.ordering, s.values[i].Value(row))
		}
		e.row, e.partition, e.key, e.ordering = int32(row), partitionOf(row), data[offsets[row]:offsets[row+1]], s.ordering
		e.deletes = in.operation == Delete || flags != nil && flags.IsValid(row) && flags.Value(row)
		switch {
		case max(len(e.key), len(e.ordering)) > maxKeyBytes:
			return fmt.Errorf("row %d: the key or the ordering value has over %d bytes", seg.firstRow+int64(row), maxKeyBytes)
		case in.operation != Insert:
			e.hash = in.hash(e.key, e.partition)
			e.addTo(&s.staging)
		case e.deletes:
			return fmt.Errorf("row %d: %s is set, and an insert cannot delete: upsert instead", seg.firstRow+int64(row), schema.IsDeleted)
		}
	}
	return s.staging.End()
}

func deleteFlags(batch arrow.RecordBatch) (flags *array.Boolean) {
	for _, i := range batch.Schema().FieldIndices(schema.IsDeleted) {
		flags, _ = batch.Column(i).(*array.Boolean)
	}
	return flags
}

func (p *preparer) stashRows(in *Input, seg *segment, batch arrow.RecordBatch, keys *array.String) (err error) {
	columns := slices.Clone(batch.Columns()[:p.Schema.Arrow().NumFields()])
	if p.stashedKey == len(columns) {
		columns = append(columns, keys)
	}
	stashed := array.NewRecordBatch(p.stashed, columns, batch.NumRows())
	defer stashed.Release()
	seg.bytes = columnar.BatchBytes(stashed, 0, seg.rows)
	charge := 2*seg.bytes + heldRowBytes*int64(seg.rows) // on the heap, so double
	if in.operation == Insert {
		seg.parcel = in.stash.Keep(stashed, charge)
		return nil
	}
	seg.parcel, err = in.stash.Put(stashed, charge)
	return err
}
