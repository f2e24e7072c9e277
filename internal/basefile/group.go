package basefile

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"golang.org/x/sync/errgroup"

	"github.com/weirlake/weir/internal/arrowutil"
)

const (
	// BatchBytes is the size that Rows aims at for a batch.
	BatchBytes = 1 << 20
	// probeRows is the first batch where an encoding may hide the size of the rows.
	probeRows = 64
)

// groupDecoder decodes some columns of one row group, in the types that they are stored in.
type groupDecoder struct {
	mem    memory.Allocator
	staged *stagedFile
	// A column is in one of these two.
	columns []*pqarrow.ColumnReader
	flat    []*flatColumn
	schema  *arrow.Schema
	// hasInt96 means that the columns decode to other types than the schema's.
	hasInt96 bool
	workers  int

	rowsLeft   int64
	batchBytes int64
	mostRows   int64 // of a batch
	// The size of a row by the footer, and in the last batch.
	footerBytes, seenBytes int64
	probe                  bool
	// order has the largest column first, so that no worker is left alone with it at the end.
	order []int
}

// openGroup starts on some top-level fields of a row group that has rows. The caller closes it.
func (r *Reader) openGroup(
	ctx context.Context, mem memory.Allocator, group int, fields []int,
) (_ *groupDecoder, err error) {
	defer Recover(&err)
	stored, err := r.Schema()
	if err != nil {
		return nil, err
	}
	rows := r.footer.RowGroups[group].NumRows
	d := &groupDecoder{mem: mem, workers: r.workers, rowsLeft: rows, batchBytes: BatchBytes, mostRows: rows}
	d.hasInt96 = r.decoded != r.footer.Schema
	chosen := make([]arrow.Field, len(fields))
	for i, field := range fields {
		chosen[i] = stored.Field(field)
	}
	d.schema = arrow.NewSchema(chosen, nil)
	d.order = r.largestFirst(group, fields)

	leaves := r.leavesOf(fields)
	for _, leaf := range leaves {
		chunk := r.footer.RowGroups[group].Columns[leaf].MetaData
		isText := parquet.Type(chunk.Type) == parquet.Types.ByteArray
		leastBytes := int64(max(4, r.decoded.Column(leaf).TypeLength()))
		d.footerBytes += max(chunk.TotalUncompressedSize, chunk.NumValues*leastBytes) / rows
		d.probe = d.probe || isText && chunk.TotalUncompressedSize > BatchBytes/rows
	}
	d.staged = new(stagedFile)
	watched := *r
	watched.source = watchedSource{r.source, d.staged}
	d.flat, d.columns = make([]*flatColumn, len(fields)), make([]*pqarrow.ColumnReader, len(fields))
	var others []int
	for i, field := range fields {
		d.flat[i] = watched.openFlat(group, field, chosen[i].Type)
		if d.flat[i] == nil {
			others = append(others, field)
		}
	}
	if len(others) == 0 {
		return d, nil
	}
	return d, d.staged.cause(d.openOthers(ctx, &watched, group, others))
}

// openOthers gives the fields that have no flat decoder to arrow-go.
func (d *groupDecoder) openOthers(ctx context.Context, r *Reader, group int, fields []int) error {
	leaves := r.leavesOf(fields)
	file, err := r.stage(d.staged, group, leaves)
	if err != nil {
		return err
	}
	reader, err := pqarrow.NewFileReader(file, pqarrow.ArrowReadProperties{PreAllocBinaryData: true}, d.mem)
	if err != nil {
		return err
	}
	columns, _, err := reader.GetFieldReaders(ctx, leaves, []int{0})
	if err != nil {
		return err
	}
	whole := len(columns) == len(fields)
	for i := range d.columns {
		if d.flat[i] == nil && len(columns) > 0 {
			d.columns[i], columns = columns[0], columns[1:]
		}
	}
	if !whole {
		d.close()
		return damaged("a column has no values")
	}
	return nil
}

func (d *groupDecoder) close() {
	for i, column := range d.columns {
		if column != nil {
			column.Release()
		} else if d.flat[i] != nil {
			d.flat[i].close()
		}
	}
	d.columns = nil
}

// each passes the batches in turn, and releases each one when visit returns.
func (d *groupDecoder) each(ctx context.Context, visit func(arrow.RecordBatch) error) error {
	for d.rowsLeft > 0 {
		if err := ctx.Err(); err != nil {
			return err
		}
		rows := d.nextRows()
		batch, err := d.read(rows)
		if err != nil {
			return err
		}
		d.rowsLeft -= rows
		d.seenBytes = max(arrowutil.BatchBytes(batch, 0, int(rows))/rows, 1)
		err = visit(batch)
		batch.Release()
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *groupDecoder) nextRows() int64 {
	rows := d.batchBytes / max(d.footerBytes, d.seenBytes, 4)
	if d.probe && d.seenBytes == 0 {
		rows = min(rows, probeRows)
	}
	return min(max(rows, 1), d.mostRows, d.rowsLeft)
}

func (d *groupDecoder) read(rows int64) (arrow.RecordBatch, error) {
	arrays := make([]arrow.Array, len(d.columns))
	defer func() {
		for _, a := range arrays {
			if a != nil {
				a.Release()
			}
		}
	}()
	var taken atomic.Int64
	work := func() (err error) {
		for err == nil {
			turn := int(taken.Add(1)) - 1
			if turn >= len(arrays) {
				break
			}
			i := d.order[turn]
			arrays[i], err = d.readColumn(i, rows)
		}
		return err
	}
	var helpers errgroup.Group
	for range min(d.workers, len(arrays)) - 1 {
		helpers.Go(work)
	}
	if err := d.staged.cause(cmp.Or(work(), helpers.Wait())); err != nil {
		return nil, err
	}
	return array.NewRecordBatch(d.schema, arrays, rows), nil
}

func (d *groupDecoder) readColumn(i int, rows int64) (_ arrow.Array, err error) {
	defer Recover(&err)
	field := d.schema.Field(i)
	if flat := d.flat[i]; flat != nil {
		values, err := flat.read(d.mem, int(rows))
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", field.Name, err)
		}
		return values, nil
	}
	chunks, err := d.columns[i].NextBatch(rows)
	if err != nil {
		return nil, damaged("column %q: %w", field.Name, err)
	}
	defer chunks.Release()
	if len(chunks.Chunks()) != 1 || int64(chunks.Len()) != rows {
		return nil, damaged("column %q cannot be read to the end of its row group", field.Name)
	}
	values := chunks.Chunk(0)
	if !d.hasInt96 || arrow.TypeEqual(values.DataType(), field.Type) {
		values.Retain()
		return values, nil
	}
	data, err := restoreTimes(d.mem, values.Data(), field.Type)
	if err != nil {
		return nil, fmt.Errorf("column %q: %w", field.Name, err)
	}
	defer data.Release()
	return array.MakeFromData(data), nil
}

// largestFirst returns the places in a list of fields, by their size in a row group.
func (r *Reader) largestFirst(group int, fields []int) []int {
	order, bytes := make([]int, len(fields)), make([]int64, len(fields))
	for i, field := range fields {
		order[i] = i
		for _, leaf := range r.leaves[field] {
			bytes[i] += r.footer.RowGroups[group].Columns[leaf].MetaData.TotalUncompressedSize
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(bytes[b], bytes[a]) })
	return order
}

// widestRow is the size of a row that had the longest value of every dictionary.
func (r *Reader) widestRow(group int, leaves []int) (bytes int64) {
	rowGroup := r.footer.RowGroups[group]
	for _, leaf := range leaves {
		chunk := rowGroup.Columns[leaf].MetaData
		mayBeLarge := chunk.TotalUncompressedSize > BatchBytes/max(chunk.NumValues, 1)
		if parquet.Type(chunk.Type) == parquet.Types.ByteArray && mayBeLarge {
			bytes += longestInDictionary(r.openPages(group, leaf)) * (chunk.NumValues / rowGroup.NumRows)
		}
	}
	return bytes
}

// longestInDictionary leaves damage to be reported when the chunk is decoded.
func longestInDictionary(pages *pageStream) (longest int64) {
	const lengthBytes = 4
	if pages.readHeader() != nil || pages.header.Type != dictionaryPage {
		return 0
	}
	values, err := pages.unpackedBody()
	for err == nil && len(values) >= lengthBytes {
		length := min(int64(binary.LittleEndian.Uint32(values)), int64(len(values)-lengthBytes))
		longest = max(longest, length)
		values = values[lengthBytes+length:]
	}
	return longest
}
