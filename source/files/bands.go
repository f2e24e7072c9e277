package files

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"os"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/basefile"
)

// readInBands reads a row group whose columns cannot all be open at once: each
// holds a dictionary and a page, some 4 MiB. So one band of columns at a time is
// decoded to a temporary file, in small batches, and rows are put together from those.
func readInBands(
	ctx context.Context, reader *basefile.Reader, group int, fields [][]int, tempDir string,
	visit func(arrow.RecordBatch) error,
) (err error) {
	temp, remove, err := tempFile(tempDir)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, remove()) }()

	const leastBatchBytes = 32 << 10
	bandBatchBytes := max(2*batchBytes/int64(len(fields)), leastBatchBytes)
	bands := make([]*band, len(fields))
	var rowBytes int64
	for i := range bands {
		bands[i], err = spillBand(temp, func(write func(arrow.RecordBatch) error) error {
			return reader.Batches(ctx, group, fields[i], bandBatchBytes, write)
		})
		if err != nil {
			return err
		}
		defer bands[i].batches.Release()
		rowBytes += bands[i].rowBytes
	}
	for left := reader.Footer().RowGroups[group].NumRows; left > 0; {
		rows := min(left, max(batchBytes/rowBytes, 1))
		left -= rows
		batch, err := joinBands(bands, rows)
		if err != nil {
			return err
		}
		err = visit(batch)
		batch.Release()
		if err != nil {
			return err
		}
	}
	return nil
}

// band is some decoded columns of a row group in a temporary file.
type band struct {
	batches *ipc.Reader
	// rowBytes is the size of a row in the batch that has the largest rows.
	rowBytes int64
	// The current batch has rows, of which some are taken.
	rows, taken int64
}

// spillBand appends the batches that decode gives, of which there must be one at least.
func spillBand(temp *os.File, decode func(write func(arrow.RecordBatch) error) error) (*band, error) {
	start, err := temp.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil, err
	}
	b := &band{rowBytes: 1}
	buffered := bufio.NewWriterSize(temp, 64<<10)
	writer := ipc.NewWriter(buffered)
	err = decode(func(batch arrow.RecordBatch) error {
		rows := batch.NumRows()
		b.rowBytes = max(b.rowBytes, arrowutil.BatchBytes(batch, 0, int(rows))/rows)
		return writer.Write(batch)
	})
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(writer.Close(), buffered.Flush()); err != nil {
		return nil, err
	}
	end, err := temp.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil, err
	}
	b.batches, err = ipc.NewReader(io.NewSectionReader(temp, start, end-start))
	return b, err
}

func joinBands(bands []*band, rows int64) (arrow.RecordBatch, error) {
	var fields []arrow.Field
	var columns []arrow.Array
	for _, b := range bands {
		taken, err := b.take(rows)
		if err != nil {
			return nil, err
		}
		fields = append(fields, b.batches.Schema().Fields()...)
		columns = append(columns, taken...)
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, rows), nil
}

// take returns the next rows of each column. They lie on the Go heap, and need no release.
func (b *band) take(rows int64) ([]arrow.Array, error) {
	pieces := make([][]arrow.Array, b.batches.Schema().NumFields())
	for rows > 0 {
		if b.taken == b.rows {
			if !b.batches.Next() {
				return nil, cmp.Or(b.batches.Err(), io.ErrUnexpectedEOF)
			}
			b.rows = b.batches.RecordBatch().NumRows()
			b.taken = 0
		}
		count := min(rows, b.rows-b.taken)
		for i, column := range b.batches.RecordBatch().Columns() {
			pieces[i] = append(pieces[i], array.NewSlice(column, b.taken, b.taken+count))
		}
		b.taken += count
		rows -= count
	}
	columns := make([]arrow.Array, len(pieces))
	for i := range columns {
		var err error
		columns[i], err = array.Concatenate(pieces[i], arrowmemory.DefaultAllocator)
		if err != nil {
			return nil, err
		}
	}
	return columns, nil
}
