package write

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/hudi/keys"
)

// KeepColumn is the input column that lists, for each row, the columns whose
// stored values stay.
const KeepColumn = "_weir_keep"

// masks has, for each row, a bit for each stashed column. It is set where the
// row keeps the value that it finds.
type masks struct {
	bits   []byte
	stride int
}

func (s *stashed) newMasks(rows int) masks {
	stride := int(bitutil.BytesForBits(int64(s.mask)))
	return masks{make([]byte, rows*stride), stride}
}

func (m masks) of(row int) []byte { return m.bits[row*m.stride:][:m.stride] }

func (m masks) array(mem arrowmemory.Allocator) arrow.Array {
	b := array.NewBinaryBuilder(mem, arrow.BinaryTypes.Binary)
	defer b.Release()
	for mask := range slices.Chunk(m.bits, m.stride) {
		b.Append(mask)
	}
	return b.NewArray()
}

// mask finds what each row of a conformed batch keeps.
func (p *preparer) mask(batch arrow.RecordBatch, firstRow int64) (masks, error) {
	rows := int(batch.NumRows())
	m := p.stashed.newMasks(rows)
	for column, f := range p.stashed.schema.Fields()[:p.stashed.mask] {
		found := batch.Schema().FieldIndices(f.Name)
		if !p.Partial || column == p.stashed.columnOf[recordKeyColumn] || len(found) > 0 && batch.Column(found[0]).NullN() == 0 {
			continue
		}
		for row := range rows {
			if len(found) == 0 || batch.Column(found[0]).IsNull(row) {
				bitutil.SetBit(m.of(row), column)
			}
		}
	}
	for _, i := range batch.Schema().FieldIndices(KeepColumn) {
		if err := p.maskListed(m, batch.Column(i).(*array.List), firstRow); err != nil {
			return m, err
		}
	}
	return m, nil
}

func (p *preparer) maskListed(m masks, lists *array.List, firstRow int64) error {
	names := lists.ListValues().(*array.String)
	for row := range lists.Len() {
		for i, end := lists.ValueOffsets(row); i < end && lists.IsValid(row); i++ {
			name := names.Value(int(i))
			found := p.Schema.WithMeta().FieldIndices(name)
			if len(found) == 0 || found[0] < metaColumns {
				return badRow(firstRow+int64(row), []string{KeepColumn}, "the table has no column %q to keep", name)
			}
			for _, column := range p.keptWith[found[0]] {
				bitutil.SetBit(m.of(row), column)
			}
		}
	}
	return nil
}

// flagsOf tells from a row's mask whether it keeps values, and its partition.
func (p *preparer) flagsOf(mask []byte, row int64) (flags keyFlags, err error) {
	if p.lacksColumns || slices.ContainsFunc(mask, func(b byte) bool { return b != 0 }) {
		flags |= keepsValues
	}
	kept := 0
	for _, column := range p.partitionColumns {
		if column == absent || bitutil.BitIsSet(mask, column) {
			kept++
		}
	}
	switch {
	case kept == 0 || p.Keys.PartitionInKey():
		return flags, nil
	case p.withinPartition():
		return 0, badRow(row, p.Keys.PartitionColumns(),
			"it leaves a partition field (%s) unset: keys are per partition, so it cannot be found without them",
			strings.Join(p.Keys.PartitionColumns(), ", "))
	case kept == len(p.partitionColumns):
		return flags | keepsPartition, nil
	}
	return 0, badRow(row, nil, "it sets only some of the partition fields %s: set all of them, or none",
		strings.Join(p.Keys.PartitionColumns(), ", "))
}

// keptWith lists, for each field of a base file, the stashed columns that stay
// when a row keeps it: its own, and the partition periods derived from it.
func (l *Layout) keptWith(form *stashed) [][]int {
	kept := make([][]int, len(form.columnOf))
	for i, f := range l.Schema.WithMeta().Fields() {
		for _, name := range append(keys.DerivedFrom(l.properties, f.Name), f.Name) {
			kept[i] = append(kept[i], form.schema.FieldIndices(name)...)
		}
	}
	return kept
}
