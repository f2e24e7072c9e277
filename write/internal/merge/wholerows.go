package merge

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/write/internal/layout"
	"github.com/weirlake/weir/write/internal/oldfile"
	"github.com/weirlake/weir/write/internal/plan"
)

// A stack is the layers of one new row, the winner first.
type stack []plan.Placement

// stacksOf groups sorted placements by row, and leaves out the drops.
func stacksOf(placements []plan.Placement) []stack {
	placements = slices.DeleteFunc(singleRows(placements), plan.Placement.Drops)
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

// wholeRows makes the rows of one block, with every column of a base file.
type wholeRows struct {
	log     *logMerge
	batches []arrow.RecordBatch
	stacks  []stack

	// stored has the table's columns of the rows that keep values, and storedAt the
	// place there of each such stack's.
	stored   []arrow.RecordBatch
	storedAt map[int]arrowutil.Span
}

// layerThatSets returns a stack's first layer with a value for a held column, or -1.
func (w *wholeRows) layerThatSets(s stack, column int) int {
	held := w.log.held
	switch {
	case column == layout.Absent:
		return -1
	case !held.Masked() || column == held.ColumnOf[layout.RecordKey]:
		return 0
	}
	return slices.IndexFunc(s, func(p plan.Placement) bool {
		return !held.MaskOf(w.batches[p.Batch], int(p.Lo)).Keeps(column)
	})
}

// fetchStored reads the stored rows whose values some stacks keep.
func (w *wholeRows) fetchStored(ctx context.Context) error {
	l, held := w.log, w.log.held
	if !held.Masked() {
		return nil
	}
	var partial []int
	var keys []string
	for i, s := range w.stacks {
		keeps := func(column int) bool { return w.layerThatSets(s, column) < 0 }
		if slices.ContainsFunc(held.ColumnOf[layout.MetaColumns:], keeps) {
			stored := w.batches[s[0].Batch].Column(held.ColumnOf[layout.RecordKey]).(*array.String)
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
	w.stored, w.storedAt = batches, make(map[int]arrowutil.Span, len(partial))
	for n, i := range partial {
		w.storedAt[i] = spans[n]
	}
	return nil
}

// assemble returns the rows. The caller releases them.
func (w *wholeRows) assemble() (arrow.RecordBatch, error) {
	fields := w.log.held.Table.Schema.WithMeta()
	columns := make([]arrow.Array, fields.NumFields())
	for i := range columns {
		column, err := w.column(i)
		if err != nil {
			return nil, err
		}
		defer column.Release()
		columns[i] = column
	}
	return array.NewRecordBatch(fields, columns, int64(len(w.stacks))), nil
}

func (w *wholeRows) column(field int) (arrow.Array, error) {
	l := w.log
	switch file := l.out.File; field {
	case layout.CommitTime:
		return w.texts(file.Instant, false), nil
	case layout.Seqno:
		return w.texts(fmt.Sprintf("%s_%d_", file.Instant, l.task.Number), true), nil
	case layout.PartitionPath:
		return w.texts(file.Partition, false), nil
	case layout.FileName:
		return w.texts(file.ID, false), nil // as Spark has it in a log
	}

	column := l.held.ColumnOf[field]
	var sources []arrow.Array
	if column != layout.Absent {
		for _, batch := range w.batches {
			sources = append(sources, batch.Column(column))
		}
	}
	firstStored := int32(len(sources))
	if field >= layout.MetaColumns {
		for _, batch := range w.stored {
			sources = append(sources, batch.Column(field-layout.MetaColumns))
		}
	}
	spans := make([]arrowutil.Span, len(w.stacks))
	for i, s := range w.stacks {
		if layer := w.layerThatSets(s, column); layer >= 0 {
			spans[i] = s[layer].Span()
		} else {
			spans[i] = w.storedAt[i]
			spans[i].Batch += firstStored
		}
	}
	return gatherColumn(l.held.Table.Schema.WithMeta().Field(field), sources, spans)
}

// texts returns a text for each row, followed by the row's sequence number if it counts.
func (w *wholeRows) texts(text string, counts bool) arrow.Array {
	const mostDigits = 10
	b := array.NewStringBuilder(memory.OffHeap)
	defer b.Release()
	b.Reserve(len(w.stacks))
	b.ReserveData(len(w.stacks) * (len(text) + mostDigits))
	value := []byte(text)
	for i := range w.stacks {
		if counts {
			value = strconv.AppendInt(value[:len(text)], int64(w.log.seqno+i), 10)
		}
		b.BinaryBuilder.Append(value)
	}
	return b.NewArray()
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
