package merge

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"golang.org/x/sync/errgroup"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/write/internal/layout"
	"github.com/weirlake/weir/write/internal/oldfile"
	"github.com/weirlake/weir/write/internal/plan"
)

// A stack is the layers of one new row, the winner first.
type stack []plan.Placement

// stacksOf groups sorted placements by row, and leaves out the drops.
func stacksOf(placements []plan.Placement) []stack {
	placements = slices.DeleteFunc(placements, plan.Placement.Drops)
	if slices.ContainsFunc(placements, func(p plan.Placement) bool { return p.N > 1 }) {
		placements = singleRows(placements)
	}
	stacks := make([]stack, 0, len(placements))
	for len(placements) > 0 {
		n := 1
		for n < len(placements) && placements[n].Position == placements[0].Position {
			n++
		}
		stacks = append(stacks, placements[:n])
		placements = placements[n:]
	}
	return stacks
}

// logBlock makes one block of whole rows, with every column of a base file.
type logBlock struct {
	log     *logMerge
	planned *plan.RowGroup
	batches []arrow.RecordBatch
	stacks  []stack
	// firstRow is the number of rows that the log has before it.
	firstRow int

	// stored has the table's columns of the rows that keep values, and storedAt the
	// place there of each such stack's.
	stored   []arrow.RecordBatch
	storedAt map[int]arrowutil.Span

	job errgroup.Group
	// encoded is in buffer, unless it outgrew that.
	buffer, encoded []byte
}

// newLogBlock retains the batches until release.
func newLogBlock(l *logMerge, g *plan.RowGroup, batches []arrow.RecordBatch, stacks []stack) *logBlock {
	for _, batch := range batches {
		batch.Retain()
	}
	return &logBlock{log: l, planned: g, batches: batches, stacks: stacks, firstRow: l.rows}
}

func (b *logBlock) release() {
	_ = b.job.Wait() // the writer has reported it, unless another error came first
	spill.Release(b.batches)
	spill.Release(b.stored)
	memory.Free(b.buffer)
}

func (b *logBlock) encode(w *cpu.Worker) error {
	l, table := b.log, b.log.held.Table
	rows, err := b.assemble()
	if err != nil {
		return err
	}
	defer rows.Release()
	if err := l.summarize(rows, cpu.Local[encode.Vector](w)); err != nil {
		return err
	}
	encoder, err := table.LogSchema()
	if err != nil {
		return err
	}
	origin := l.origin(len(b.stacks))
	for i, s := range b.stacks {
		origin.Positions[i] = int32(b.planned.Lo) + s[0].Position
	}
	// Avro takes at most a quarter more than Arrow, for its unions and long numbers.
	b.buffer = memory.Alloc(2*len(table.Schema.Avro()) + int(arrowutil.BatchBytes(rows, 0, len(b.stacks)))*5/4)
	b.encoded, err = encoder.AppendRows(b.buffer[:0], origin, rows)
	return err
}

// layerThatSets returns a stack's first layer with a value for a held column, or -1.
func (b *logBlock) layerThatSets(s stack, column int) int {
	held := b.log.held
	switch column {
	case layout.Absent:
		return -1
	case held.ColumnOf[layout.RecordKey]:
		return 0
	}
	return slices.IndexFunc(s, func(p plan.Placement) bool {
		return !held.MaskOf(b.batches[p.Batch], int(p.Lo)).Keeps(column)
	})
}

// fetchStored reads the stored rows whose values some stacks keep.
func (b *logBlock) fetchStored(ctx context.Context) error {
	l, held := b.log, b.log.held
	if !held.Masked() {
		return nil
	}
	var partial []int
	var keys []string
	for i, s := range b.stacks {
		keeps := func(column int) bool { return b.layerThatSets(s, column) < 0 }
		if slices.ContainsFunc(held.ColumnOf[layout.MetaColumns:], keeps) {
			stored := b.batches[s[0].Batch].Column(held.ColumnOf[layout.RecordKey]).(*array.String)
			partial = append(partial, i)
			keys = append(keys, stored.Value(int(s[0].Lo)))
		}
	}
	if len(keys) == 0 {
		return nil
	}
	batches, spans, err := oldfile.Fetch(ctx, l.sink.Env, held.Table, l.task.Slice, held.Table.Schema.Arrow(), keys)
	if err != nil {
		return err
	}
	b.stored, b.storedAt = batches, make(map[int]arrowutil.Span, len(partial))
	for n, i := range partial {
		b.storedAt[i] = spans[n]
	}
	return nil
}

// assemble returns the rows. The caller releases them.
func (b *logBlock) assemble() (arrow.RecordBatch, error) {
	l, held := b.log, b.log.held
	spans := make([]arrowutil.Span, len(b.stacks))
	for i, s := range b.stacks {
		spans[i] = s[0].Span()
	}
	winners, err := arrowutil.Gather(memory.OffHeap, held.Schema, b.batches, spans)
	if err != nil {
		return nil, err
	}
	defer winners.Release()

	fields := held.Table.Schema.WithMeta()
	file := &l.out.File // a copy would read the size, which grows meanwhile
	columns := make([]arrow.Array, fields.NumFields())
	for i := range columns {
		switch {
		case i == layout.CommitTime:
			columns[i] = b.texts(file.Instant, false)
		case i == layout.Seqno:
			columns[i] = b.texts(fmt.Sprintf("%s_%d_", file.Instant, l.task.Number), true)
		case i == layout.PartitionPath:
			columns[i] = b.texts(file.Partition, false)
		case i == layout.FileName:
			columns[i] = b.texts(file.ID, false) // as Spark has it in a log
		case i == layout.RecordKey || !held.Masked():
			columns[i] = winners.Column(held.ColumnOf[i])
			columns[i].Retain()
		default:
			columns[i], err = b.blend(i)
		}
		if err != nil {
			return nil, err
		}
		defer columns[i].Release()
	}
	return array.NewRecordBatch(fields, columns, int64(len(b.stacks))), nil
}

// blend takes each row's value of a field from the first layer that sets it, or else from the stored row.
func (b *logBlock) blend(field int) (arrow.Array, error) {
	l := b.log
	column := l.held.ColumnOf[field]
	var sources []arrow.Array
	if column != layout.Absent {
		for _, batch := range b.batches {
			sources = append(sources, batch.Column(column))
		}
	}
	firstStored := int32(len(sources))
	for _, batch := range b.stored {
		sources = append(sources, batch.Column(field-layout.MetaColumns))
	}
	spans := make([]arrowutil.Span, len(b.stacks))
	for i, s := range b.stacks {
		if layer := b.layerThatSets(s, column); layer >= 0 {
			spans[i] = s[layer].Span()
		} else {
			spans[i] = b.storedAt[i]
			spans[i].Batch += firstStored
		}
	}
	return gatherColumn(l.held.Table.Schema.WithMeta().Field(field), sources, spans)
}

// texts returns a text for each row, followed by the row's sequence number if it counts.
func (b *logBlock) texts(text string, counts bool) arrow.Array {
	const mostDigits = 10
	builder := array.NewStringBuilder(memory.OffHeap)
	defer builder.Release()
	builder.Reserve(len(b.stacks))
	builder.ReserveData(len(b.stacks) * (len(text) + mostDigits))
	value := []byte(text)
	for i := range b.stacks {
		if counts {
			value = strconv.AppendInt(value[:len(text)], int64(b.firstRow+i), 10)
		}
		builder.BinaryBuilder.Append(value)
	}
	return builder.NewArray()
}

// gatherColumn is arrowutil.Gather for single columns.
func gatherColumn(f arrow.Field, sources []arrow.Array, spans []arrowutil.Span) (arrow.Array, error) {
	one := arrow.NewSchema([]arrow.Field{f}, nil)
	batches := make([]arrow.RecordBatch, len(sources))
	for i, source := range sources {
		batches[i] = array.NewRecordBatch(one, []arrow.Array{source}, int64(source.Len()))
		defer batches[i].Release()
	}
	gathered, err := arrowutil.Gather(memory.OffHeap, one, batches, spans)
	if err != nil {
		return nil, err
	}
	defer gathered.Release()
	gathered.Column(0).Retain()
	return gathered.Column(0), nil
}
