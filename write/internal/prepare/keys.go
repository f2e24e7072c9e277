package prepare

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/hudi/ordering"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/write/internal/layout"
)

// Keyed is some rows in the table's types, with what places and orders each.
type Keyed struct {
	Batch arrow.RecordBatch

	keys       *array.String
	keyBytes   []byte
	keyOffsets []int32
	// paths is empty for deletes that may be in any partition. pathOfRow is nil
	// unless there are several paths.
	paths     []string
	pathOfRow []int32
	fields    []layout.OrderingField // those that were read
	values    []encode.Vector        // for each of them
	// valueOfRow has each row's place in the vectors, or -1 for a delete by key alone.
	// It is nil if there is no such delete.
	valueOfRow []int32
}

func (k *Keyed) setKeys(keys *array.String) {
	k.keys = keys
	k.keyBytes, k.keyOffsets = keys.Data().Buffers()[2].Bytes(), keys.ValueOffsets()
}

// Key returns a row's record key.
func (k *Keyed) Key(row int) []byte { return k.keyBytes[k.keyOffsets[row]:k.keyOffsets[row+1]] }

// Partition returns a row's partition path.
func (k *Keyed) Partition(row int) string {
	if k.pathOfRow == nil {
		return k.paths[0]
	}
	return k.paths[k.pathOfRow[row]]
}

// AppendOrdering appends a row's ordering value.
func (k *Keyed) AppendOrdering(v ordering.Value, row int) ordering.Value {
	if k.lacksOrdering(row) {
		return v
	}
	if k.valueOfRow != nil {
		row = int(k.valueOfRow[row])
	}
	for i := range k.fields {
		v = k.fields[i].Kind.Append(v, k.values[i].Value(row))
	}
	return v
}

func (k *Keyed) lacksOrdering(row int) bool { return k.valueOfRow != nil && k.valueOfRow[row] < 0 }

func (k *Keyed) release() {
	k.Batch.Release()
	if k.keys != nil {
		k.keys.Release()
	}
}

// conform joins a segment's slices into one batch of the table's types.
func (s *stream) conform(mem arrowmemory.Allocator, raw rawSegment) (arrow.RecordBatch, error) {
	if len(raw.slices) == 1 {
		return s.conformer.Conform(mem, raw.slices[0], raw.firstRow)
	}
	var batches []arrow.RecordBatch
	var spans []arrowutil.Span
	defer func() { spill.Release(batches) }()
	row := raw.firstRow
	for i, slice := range raw.slices {
		batch, err := s.conformer.Conform(mem, slice, row)
		if err != nil {
			return nil, err
		}
		batches = append(batches, batch)
		spans = append(spans, arrowutil.Span{Batch: int32(i), Hi: int32(batch.NumRows())})
		row += batch.NumRows()
	}
	return arrowutil.Gather(mem, s.columns, batches, spans)
}

// key converts a segment, and finds its keys, partitions and ordering values. The
// latter go into vectors, one for each field. The caller releases the result.
func (s *stream) key(mem arrowmemory.Allocator, raw rawSegment, vectors []encode.Vector) (_ *Keyed, err error) {
	batch, err := s.conform(mem, raw)
	if err != nil {
		return nil, err
	}
	k := &Keyed{Batch: batch, values: vectors}
	defer func() {
		if err != nil {
			k.release()
		}
	}()
	keys, err := s.table.Keys.RecordKeys(mem, batch, raw.firstRow)
	if err != nil {
		return nil, err
	}
	k.setKeys(keys)
	if err := s.readOrdering(k, raw.firstRow); err != nil {
		return nil, err
	}
	if err := s.findPartitions(mem, k, raw.firstRow); err != nil {
		return nil, err
	}
	return k, nil
}

func (s *stream) readOrdering(k *Keyed, firstRow int64) error {
	if !s.ordered {
		return nil
	}
	spans, count, err := s.orderedRows(k)
	if err != nil {
		return err
	}
	for _, span := range spans {
		rows := k.Batch.NewSlice(int64(span.Lo), int64(span.Hi))
		err := s.table.Keys.CheckOrdering(rows, firstRow+int64(span.Lo))
		rows.Release()
		if err != nil {
			return err
		}
	}
	// Rows that are not looked up need their values only if those can be too long.
	if !s.traits.LooksUp && !s.orderingCanBeLong() {
		return nil
	}
	k.fields = s.table.Ordering
	rows := encode.NewSelection([]arrow.RecordBatch{k.Batch}, spans)
	for i, f := range k.fields {
		k.values[i].Reset(f.Leaf)
		source := layout.SourceOf(rows, k.Batch.Schema(), f.Leaf)
		if err := source.AppendRows(&k.values[i], 0, count); err != nil {
			return err
		}
	}
	return nil
}

func (s *stream) orderingCanBeLong() bool {
	return slices.ContainsFunc(s.table.Ordering, func(f layout.OrderingField) bool { return f.Kind.VariesInLength() })
}

// orderedRows returns the rows that must have an ordering value, and their number. In
// an upsert, a row with the delete flag and a null there deletes by key alone.
func (s *stream) orderedRows(k *Keyed) (spans []arrowutil.Span, count int, err error) {
	rows, deleted := int(k.Batch.NumRows()), deleteFlags(k.Batch)
	var withNulls []arrowutil.Column
	for _, path := range s.table.Properties.OrderingFields {
		column, err := arrowutil.Leaf(k.Batch, path)
		if err != nil {
			return nil, 0, err
		}
		if column.HasNulls() {
			withNulls = append(withNulls, column)
		}
	}
	if deleted == nil || len(withNulls) == 0 || !s.traits.updates() {
		return []arrowutil.Span{{Hi: int32(rows)}}, rows, nil
	}
	k.valueOfRow = make([]int32, rows)
	for row := range rows {
		isNull := func(c arrowutil.Column) bool { return c.IsNull(row) }
		if deleted.IsValid(row) && deleted.Value(row) && slices.ContainsFunc(withNulls, isNull) {
			k.valueOfRow[row] = -1
			continue
		}
		k.valueOfRow[row] = int32(count)
		spans = arrowutil.AppendSpan(spans, arrowutil.Span{Lo: int32(row), Hi: int32(row) + 1})
		count++
	}
	return spans, count, nil
}

func (s *stream) findPartitions(mem arrowmemory.Allocator, k *Keyed, firstRow int64) (err error) {
	if !s.traits.StoresRows && !s.table.Scoped() {
		return nil
	}
	batch := k.Batch
	names := layout.TopLevel(s.table.Keys.PartitionColumns())
	if slices.ContainsFunc(names, func(name string) bool { return !s.columns.HasField(name) }) {
		// A row whose key is new has nulls in the columns that it lacks.
		withNulls := s.table.Rows(func(name string) bool { return slices.Contains(names, name) }, false)
		batch = withNulls.Assemble(mem, batch, k.keys, layout.Masks{})
		defer batch.Release()
	}
	k.paths, k.pathOfRow, err = s.table.Keys.Partitions(batch, firstRow)
	return err
}
