package fold

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/basefile"
	"github.com/weirlake/weir/internal/hudi/logfile"
)

// place is a row of a block, by their numbers.
type place struct{ block, row int32 }

func comparePlaces(a, b place) int {
	return cmp.Or(cmp.Compare(a.block, b.block), cmp.Compare(a.row, b.row))
}

// rowReader reads rows of blocks as batches of one schema, in the order in which
// they are asked for. A batch may have rows of several blocks.
type rowReader struct {
	ctx    context.Context
	mem    memory.Allocator
	want   *arrow.Schema
	buffer int
	// visit must retain a batch to keep it.
	visit func(arrow.RecordBatch) error

	decoding  *logfile.RowSchema
	decoder   *logfile.Decoder
	conformer *arrowutil.Conformer
}

// read takes some ascending rows of a block, nil being all. The last are passed on by flush.
func (r *rowReader) read(b *block, rows []int32) error {
	if err := r.ctx.Err(); err != nil {
		return err
	}
	if b.parquet != nil {
		return b.file.Blame(r.readParquet(b.parquet, rows))
	}
	return b.file.Blame(r.readAvro(b, rows))
}

func (r *rowReader) readAvro(b *block, rows []int32) error {
	if err := r.decode(b.rows); err != nil {
		return err
	}
	all, row := rows == nil, int32(-1)
	err := b.EachRecord(r.buffer, func(record []byte) error {
		row++
		if !all {
			if len(rows) == 0 || rows[0] != row {
				return nil
			}
			rows = rows[1:]
		}
		if r.decoder.Bytes() >= basefile.BatchBytes {
			if err := r.flush(); err != nil {
				return err
			}
		}
		return r.decoder.Add(record)
	})
	if err == nil && len(rows) > 0 {
		return fmt.Errorf("%w: a block has fewer rows than positions", logfile.ErrDamaged)
	}
	return err
}

// decode makes sure of a decoder for rows of a schema.
func (r *rowReader) decode(stored *logfile.RowSchema) error {
	if r.decoding == stored {
		return nil
	}
	err := r.flush()
	if err != nil {
		return err
	}
	r.decoding, r.decoder = stored, stored.NewDecoder(r.want)
	options := arrowutil.ConformOptions{FillMissing: true, IgnoreExtra: true, Stored: true}
	r.conformer, err = arrowutil.NewConformer(r.decoder.Schema(), r.want, options)
	return err
}

func (r *rowReader) flush() error {
	if r.decoder == nil || r.decoder.Bytes() == 0 {
		return nil
	}
	stored := r.decoder.Batch(r.mem)
	defer stored.Release()
	batch, err := r.conformer.Conform(r.mem, stored, 0)
	if err != nil {
		return err
	}
	defer batch.Release()
	return cmp.Or(r.visit(batch), r.ctx.Err())
}

func (r *rowReader) readParquet(file *basefile.Reader, rows []int32) error {
	if err := r.flush(); err != nil {
		return err
	}
	file = file.Tuned(1, int64(r.buffer), r.want)
	var first int64 // of the row group
	for group, meta := range file.Footer().RowGroups {
		inGroup := rows[:sort.Search(len(rows), func(i int) bool { return int64(rows[i]) >= first+meta.NumRows })]
		if rows == nil || len(inGroup) > 0 {
			if err := r.readGroup(file, group, first, inGroup); err != nil {
				return err
			}
		}
		rows, first = rows[len(inGroup):], first+meta.NumRows
	}
	return nil
}

// readGroup reads some rows, nil being all, of a row group that begins at a row of its file.
func (r *rowReader) readGroup(file *basefile.Reader, group int, first int64, rows []int32) (err error) {
	if rows != nil {
		file, err = file.Window(r.want, group, int64(rows[0])-first, int64(rows[len(rows)-1])+1-first)
		if err != nil {
			return err
		}
		first = int64(rows[0])
	}
	batches, err := file.Rows(r.ctx, r.mem, r.want, []int{group})
	if err != nil {
		return err
	}
	defer batches.Release()
	for err == nil && batches.Next() {
		batch := batches.RecordBatch()
		if rows == nil {
			err = r.visit(batch)
			continue
		}
		var spans []arrowutil.Span
		for ; len(rows) > 0 && int64(rows[0]) < first+batch.NumRows(); rows = rows[1:] {
			row := rows[0] - int32(first)
			spans = arrowutil.AppendSpan(spans, arrowutil.Span{Lo: row, Hi: row + 1})
		}
		first += batch.NumRows()
		err = r.visitSome(batch, spans)
	}
	return cmp.Or(err, batches.Err())
}

func (r *rowReader) visitSome(batch arrow.RecordBatch, spans []arrowutil.Span) error {
	if len(spans) == 0 {
		return nil
	}
	some, err := arrowutil.Gather(r.mem, r.want, []arrow.RecordBatch{batch}, spans)
	if err != nil {
		return err
	}
	defer some.Release()
	return r.visit(some)
}

// A stack is the rows that make up one merged row, the winner first. Each column
// comes from the first that has it.
type stack []place

// assemble returns a row for each stack. The caller releases the batch.
func (l *logs) assemble(
	ctx context.Context, mem memory.Allocator, want *arrow.Schema, stacks []stack,
) (arrow.RecordBatch, error) {
	places := slices.Concat(stacks...)
	slices.SortFunc(places, comparePlaces)
	places = slices.Compact(places)
	var batches []arrow.RecordBatch
	defer func() {
		for _, batch := range batches {
			batch.Release()
		}
	}()
	found := make([]arrowutil.Span, 0, len(places)) // of each place
	reader := &rowReader{ctx: ctx, mem: mem, want: nullable(want), buffer: l.buffer}
	reader.visit = func(batch arrow.RecordBatch) error {
		for row := range int32(batch.NumRows()) {
			found = append(found, arrowutil.Span{Batch: int32(len(batches)), Lo: row, Hi: row + 1})
		}
		batch.Retain()
		batches = append(batches, batch)
		return nil
	}
	if err := l.readPlaces(reader, places); err != nil {
		return nil, err
	}
	spansOf := func(choose func(stack) place) (spans []arrowutil.Span) {
		for _, s := range stacks {
			i, _ := slices.BinarySearchFunc(places, choose(s), comparePlaces)
			spans = arrowutil.AppendSpan(spans, found[i])
		}
		return spans
	}
	if !l.Partial() {
		return arrowutil.Gather(mem, want, batches, spansOf(func(s stack) place { return s[0] }))
	}
	columns := make([]arrow.Array, want.NumFields())
	for i, field := range want.Fields() {
		column := l.columnNumber(field.Name)
		spans := spansOf(func(s stack) place { return s[max(l.supplier(s, column), 0)] })
		gathered, err := gatherColumn(mem, batches, field, i, spans)
		if err != nil {
			return nil, err
		}
		defer gathered.Release()
		columns[i] = gathered.Column(0)
	}
	return array.NewRecordBatch(want, columns, int64(len(stacks))), nil
}

// readPlaces takes sorted places.
func (l *logs) readPlaces(reader *rowReader, places []place) error {
	var rows []int32
	for i, p := range places {
		rows = append(rows, p.row)
		if i+1 < len(places) && places[i+1].block == p.block {
			continue
		}
		if err := reader.read(l.blocks[p.block], rows); err != nil {
			return err
		}
		rows = rows[:0]
	}
	return reader.flush()
}

// columnNumber is a column's bit in block.lacks, or -1 if the table has no such column.
func (l *logs) columnNumber(name string) int {
	if found := l.Rule.table.FieldIndices(name); len(found) > 0 {
		return found[0]
	}
	return -1
}

// supplier returns which row of a stack gives a column, or -1 if all lack it.
func (l *logs) supplier(s stack, column int) int {
	return slices.IndexFunc(s, func(p place) bool {
		b := l.blocks[p.block]
		return !b.partial() || (column >= 0 && !b.lacks.Keeps(column))
	})
}

// gatherColumn is Gather for one column, as a batch of its own.
func gatherColumn(
	mem memory.Allocator, batches []arrow.RecordBatch, field arrow.Field, column int, spans []arrowutil.Span,
) (arrow.RecordBatch, error) {
	alone := arrow.NewSchema([]arrow.Field{field}, nil)
	narrowed := make([]arrow.RecordBatch, len(batches))
	for i, batch := range batches {
		narrowed[i] = array.NewRecordBatch(alone, []arrow.Array{batch.Column(column)}, batch.NumRows())
		defer narrowed[i].Release()
	}
	return arrowutil.Gather(mem, alone, narrowed, spans)
}
