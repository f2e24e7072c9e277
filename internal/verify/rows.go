package verify

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/bloom"
	"github.com/weirlake/weir/internal/hudi/keys"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/hudi/schema"
)

// checkRows reads every row in the table's schema, and holds its meta columns
// against its values, the file's place and the file's key index.
func (b baseFile) checkRows(ctx context.Context, p *props.Properties, all *arrow.Schema) error {
	index, err := b.newIndexCheck()
	if err != nil {
		return err
	}
	if rows := b.Footer().NumRows; b.file.Rows != 0 && b.file.Rows != rows {
		return fmt.Errorf("the file has %d rows, but its commit says %d", rows, b.file.Rows)
	}
	// Without a generator, for a table that Weir can only read, keys and paths are taken as stored.
	generator, _ := keys.NewGenerator(p, all)
	err = b.eachBatch(ctx, all, func(batch arrow.RecordBatch, firstRow int64) (err error) {
		err = cmp.Or(checkMeta(b.file, b.file.Instant, batch, firstRow), index.add(textColumn(batch, schema.RecordKey)))
		if err != nil || generator == nil {
			return err
		}
		if firstRow == 0 {
			// Settle's refusal is about writing. Ours is CheckStored's below.
			if settled, err := generator.Settle(batch); err == nil {
				generator = settled
			} else if !b.ours && generator.NeedsSample() {
				generator = nil
				return nil
			}
		}
		return cmp.Or(generator.CheckStored(batch), checkPartition(b.file, generator, batch, firstRow))
	})
	if err != nil {
		return err
	}
	return index.checkRange(b)
}

func textColumn(batch arrow.RecordBatch, name string) *array.String {
	return batch.Column(batch.Schema().FieldIndices(name)[0]).(*array.String)
}

// checkMeta takes the latest time that a row of the file can have.
func checkMeta(f fileview.File, latest string, batch arrow.RecordBatch, firstRow int64) error {
	for _, rule := range []struct {
		column, want string
		holds        func(string) bool
	}{
		{schema.CommitTime, "an instant up to the file's", func(v string) bool {
			return v != "" && v <= latest
		}},
		{schema.CommitSeqno, "a sequence number", func(v string) bool { return v != "" }},
		{schema.RecordKey, "a key", func(v string) bool { return v != "" }},
		{schema.PartitionPath, "the file's partition", func(v string) bool { return v == f.Partition }},
		{schema.FileName, "the file's name", func(v string) bool { return v == f.Name || f.IsLog() }},
	} {
		column := textColumn(batch, rule.column)
		for row := range column.Len() {
			if column.IsNull(row) || !rule.holds(column.Value(row)) {
				return fmt.Errorf("row %d: %s is %q, not %s",
					firstRow+int64(row), rule.column, column.ValueStr(row), rule.want)
			}
		}
	}
	return nil
}

func checkPartition(f fileview.File, generator *keys.Generator, batch arrow.RecordBatch, firstRow int64) error {
	paths, ofRow, err := generator.Partitions(batch, firstRow)
	if err != nil {
		return err
	}
	for i, path := range paths {
		if path != f.Partition {
			row := max(slices.Index(ofRow, int32(i)), 0)
			return fmt.Errorf("row %d belongs in partition %q", firstRow+int64(row), path)
		}
	}
	return nil
}

// indexCheck holds a file's keys against its bloom filter and key range.
type indexCheck struct {
	filter   *bloom.Filter
	min, max []byte // as the footer has them
	// low and high are the true range.
	low, high []byte
	key       []byte
}

func (b baseFile) newIndexCheck() (_ *indexCheck, err error) {
	c := &indexCheck{min: []byte(b.Value(bloom.MinKey)), max: []byte(b.Value(bloom.MaxKey))}
	if text := b.Value(bloom.FooterKey); text != "" {
		c.filter, err = bloom.Parse(b.Value(bloom.TypeKey), text)
	} else if b.ours {
		err = errors.New("the footer has no bloom filter")
	}
	return c, err
}

func (c *indexCheck) add(column *array.String) error {
	for row := range column.Len() {
		c.key = append(c.key[:0], column.Value(row)...)
		if c.filter != nil && !c.filter.MayContain(c.key) {
			return fmt.Errorf("the bloom filter lacks key %q", c.key)
		}
		if len(c.max) > 0 && !bloom.InRange(c.key, c.min, c.max) {
			return fmt.Errorf("the key range, %q to %q, lacks key %q", c.min, c.max, c.key)
		}
		if c.low == nil || bloom.CompareUTF16(c.key, c.low) < 0 {
			c.low = bytes.Clone(c.key)
		}
		if bloom.CompareUTF16(c.key, c.high) > 0 {
			c.high = bytes.Clone(c.key)
		}
	}
	return nil
}

// checkRange asks our files for the exact range, since a wider one keeps a deleted
// key. The range in the list of live files is wider by design.
func (c *indexCheck) checkRange(b baseFile) error {
	if listed := b.file.Keys; listed.Known() && c.low != nil {
		for _, key := range [][]byte{c.low, c.high} {
			if !bloom.InRange(key, []byte(listed.Min), []byte(listed.Max)) {
				return fmt.Errorf("the list of live files gives keys from %q to %q, which lacks %q",
					listed.Min, listed.Max, key)
			}
		}
	}
	if b.ours && (!bytes.Equal(c.min, c.low) || !bytes.Equal(c.max, c.high)) {
		return fmt.Errorf("the key range is %q to %q, but the keys run from %q to %q", c.min, c.max, c.low, c.high)
	}
	return nil
}
