package prepare

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/hudi/keys"
	"github.com/weirlake/weir/internal/hudi/ordering"
	"github.com/weirlake/weir/write/internal/keyed"
	"github.com/weirlake/weir/write/internal/layout"
)

// masker finds the stored values that the rows of a stream keep.
type masker struct {
	rows *layout.Rows
	// partial means that a null keeps the stored value.
	partial bool
	// allPartial means that the table has columns which the held rows lack.
	allPartial bool
	// partitionColumns are the places of the partition fields in held rows.
	partitionColumns []int
	required         []layout.RequiredColumn
	// keptWith has, for each field of a base file, the held columns that stay when
	// a row lists it: its own, and the partition periods derived from it. It is nil
	// if the stream has no such lists.
	keptWith [][]int
}

func newMasker(rows *layout.Rows, partial, hasLists bool) *masker {
	table := rows.Table
	m := &masker{rows: rows, partial: partial, required: rows.Required()}
	m.allPartial = slices.Contains(rows.ColumnOf[layout.MetaColumns:], layout.Absent)
	for _, name := range layout.TopLevel(table.Keys.PartitionColumns()) {
		field := table.Schema.WithMeta().FieldIndices(name)[0]
		m.partitionColumns = append(m.partitionColumns, rows.ColumnOf[field])
	}
	if !hasLists {
		return m
	}
	m.keptWith = make([][]int, len(rows.ColumnOf))
	for i, f := range table.Schema.WithMeta().Fields() {
		for _, name := range append(keys.DerivedFrom(table.Properties, f.Name), f.Name) {
			m.keptWith[i] = append(m.keptWith[i], rows.Schema.FieldIndices(name)...)
		}
	}
	return m
}

// batchMasks is what the rows of one batch keep.
type batchMasks struct {
	masker   *masker
	masks    layout.Masks
	firstRow int64
	// lacksRequired means that the batch lacks a required column.
	lacksRequired bool
	// doubtful are the required columns that some row may keep or leave null.
	doubtful []requiredValues
}

type requiredValues struct {
	name   string
	column int
	values arrow.Array
}

func (m *masker) mask(batch arrow.RecordBatch, firstRow int64) (*batchMasks, error) {
	b := &batchMasks{masker: m, masks: m.rows.NewMasks(int(batch.NumRows())), firstRow: firstRow}
	for column, f := range m.rows.Schema.Fields()[:m.rows.MaskColumn] {
		if column != m.rows.ColumnOf[layout.RecordKey] {
			b.keepUnset(batch, column, f.Name)
		}
	}
	if lists, ok := columnNamed(batch, layout.KeepColumn).(*array.List); ok {
		if err := b.keepListed(lists); err != nil {
			return nil, err
		}
	}
	for _, r := range m.required {
		values := columnNamed(batch, r.Name)
		if values == nil {
			b.lacksRequired = true
		} else if values.NullN() > 0 || m.keptWith != nil {
			b.doubtful = append(b.doubtful, requiredValues{r.Name, r.Column, values})
		}
	}
	return b, nil
}

// columnNamed returns nil if the batch lacks the column.
func columnNamed(batch arrow.RecordBatch, name string) arrow.Array {
	if found := batch.Schema().FieldIndices(name); len(found) > 0 {
		return batch.Column(found[0])
	}
	return nil
}

// keepUnset marks a column in the rows that bring no value for it.
func (b *batchMasks) keepUnset(batch arrow.RecordBatch, column int, name string) {
	values := columnNamed(batch, name)
	keepsAll := values == nil && keepsLacking(name, b.masker.partial)
	keepsNulls := values != nil && b.masker.partial && values.NullN() > 0
	if !keepsAll && !keepsNulls {
		return
	}
	for row := range int(batch.NumRows()) {
		if keepsAll || values.IsNull(row) {
			b.masks.Of(row).Keep(column)
		}
	}
}

// keepListed marks the columns that each row names.
func (b *batchMasks) keepListed(lists *array.List) error {
	names := lists.ListValues().(*array.String)
	table := b.masker.rows.Table.Schema
	for row := range lists.Len() {
		for i, end := lists.ValueOffsets(row); i < end && lists.IsValid(row); i++ {
			name := names.Value(int(i))
			kept, ok := table.Names().Find(name)
			if !ok {
				return b.badRow(row, []string{layout.KeepColumn}, "the table has no column %q to keep", name)
			}
			for _, column := range b.masker.keptWith[table.WithMeta().FieldIndices(kept.Name)[0]] {
				b.masks.Of(row).Keep(column)
			}
		}
	}
	return nil
}

// flagsOf tells from a row's mask what it keeps. The row must not be a delete.
func (b *batchMasks) flagsOf(row int) (keyed.Flags, error) {
	mask := b.masks.Of(row)
	flags, err := b.requiredFlag(row, mask)
	if err != nil {
		return 0, err
	}
	if b.masker.allPartial || mask.KeepsAny() {
		flags |= keyed.Partial
	}
	partitionFlag, err := b.partitionFlag(row, mask)
	return flags | partitionFlag, err
}

func (b *batchMasks) requiredFlag(row int, mask ordering.Mask) (keyed.Flags, error) {
	keepsNull, keepsValue := b.lacksRequired, false
	for _, r := range b.doubtful {
		isNull, keeps := r.values.IsNull(row), mask.Keeps(r.column)
		if isNull && !keeps {
			return 0, b.badRow(row, []string{r.name}, "null in a required column")
		}
		keepsNull = keepsNull || isNull
		keepsValue = keepsValue || (keeps && !isNull)
	}
	if keepsNull && !keepsValue {
		return keyed.NeedsStored, nil
	}
	return 0, nil
}

func (b *batchMasks) partitionFlag(row int, mask ordering.Mask) (keyed.Flags, error) {
	kept := 0
	for _, column := range b.masker.partitionColumns {
		if column == layout.Absent || mask.Keeps(column) {
			kept++
		}
	}
	table := b.masker.rows.Table
	if kept == 0 || table.Keys.PartitionInKey() {
		return 0, nil
	}
	if kept == len(b.masker.partitionColumns) && !table.Scoped() {
		return keyed.KeepsPartition, nil
	}
	fields := table.Keys.PartitionColumns()
	if table.Scoped() {
		return 0, b.badRow(row, fields, "it leaves a partition field (%s) unset: "+
			"keys are per partition, so it cannot be found without them", strings.Join(fields, ", "))
	}
	return 0, b.badRow(row, nil,
		"it sets only some of the partition fields %s: set all of them, or none", strings.Join(fields, ", "))
}

func (b *batchMasks) badRow(row int, suspects []string, format string, args ...any) error {
	return badRow(b.firstRow+int64(row), suspects, format, args...)
}
