package files

import (
	"context"
	"io"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	parquetfile "github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

const (
	batchBytes = 2 << 20
	batchRows  = 1 << 15
	// remoteBuffers is shared by the open columns of a row group in an object store.
	remoteBuffers = 8 << 20
)

func (f *file) openParquet(r io.ReaderAt) (*pqarrow.FileReader, error) {
	// Page buffers stay on the Go heap: arrow-go frees them by finalizer.
	settings := parquet.NewReaderProperties(arrowmemory.DefaultAllocator)
	settings.BufferedStreamEnabled = true
	settings.MaxCompressedPageSize, settings.MaxUncompressedPageSize = math.MaxInt32, math.MaxInt32
	pf, err := parquetfile.NewParquetReader(io.NewSectionReader(r, 0, f.size), parquetfile.WithReadProps(settings))
	if err != nil {
		return nil, err
	}
	footer := pf.MetaData()
	footer.WriterVersion() // cached on first use, which must not be concurrent
	if f.remote {
		settings.BufferSize += remoteBuffers / int64(footer.NumColumns()+1)
	}
	rows := int64(batchRows)
	for _, group := range footer.RowGroups {
		if group.NumRows > 0 {
			rows = min(rows, 1+batchBytes/(1+group.TotalByteSize/group.NumRows))
		}
	}
	return pqarrow.NewFileReader(pf, pqarrow.ArrowReadProperties{
		BatchSize: rows,
		// With few row groups, only their columns can be decoded side by side.
		Parallel:           pf.NumRowGroups() < f.workers,
		PreAllocBinaryData: claimsLittle(footer, rows),
	}, arrowmemory.DefaultAllocator)
}

// claimsLittle reports whether a batch's buffers can be sized from the footer,
// which a damaged file could make ask for all memory.
func claimsLittle(footer *metadata.FileMetaData, rows int64) bool {
	for _, group := range footer.RowGroups {
		var claimed float64
		for _, column := range group.Columns {
			if column.MetaData != nil {
				claimed += math.Abs(float64(column.MetaData.TotalUncompressedSize))
			}
		}
		if group.NumRows > 0 && claimed*float64(rows)/float64(group.NumRows) > 4*batchBytes {
			return false
		}
	}
	return true
}

func (f *file) parquetSchema(r io.ReaderAt) (*arrow.Schema, error) {
	reader, err := f.openParquet(r)
	if err != nil {
		return nil, err
	}
	return reader.Schema()
}

func (f *file) splitParquet(ctx context.Context, r io.ReaderAt, start func(part) error) error {
	reader, err := f.openParquet(r)
	if err != nil {
		return err
	}
	for group := range reader.ParquetReader().NumRowGroups() {
		if reader.ParquetReader().MetaData().RowGroups[group].NumRows == 0 {
			continue
		}
		err := start(func(emit func(arrow.RecordBatch) error) error {
			rows, err := reader.GetRecordReader(ctx, nil, []int{group})
			if err != nil {
				return err
			}
			return emitAll(rows, emit)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func emitAll(rows array.RecordReader, emit func(arrow.RecordBatch) error) error {
	defer rows.Release()
	for rows.Next() {
		batch := rows.RecordBatch()
		batch.Retain()
		if err := emit(batch); err != nil {
			return err
		}
	}
	return rows.Err()
}

func (f *file) arrowFileSchema(r io.ReaderAt) (*arrow.Schema, error) {
	reader, err := ipc.NewFileReader(io.NewSectionReader(r, 0, f.size))
	if err != nil {
		return nil, err
	}
	return reader.Schema(), reader.Close()
}

func (f *file) splitArrowFile(_ context.Context, r io.ReaderAt, start func(part) error) error {
	reader, err := ipc.NewFileReader(io.NewSectionReader(r, 0, f.size))
	if err != nil {
		return err
	}
	for i := range reader.NumRecords() {
		err := start(func(emit func(arrow.RecordBatch) error) error {
			batch, err := reader.RecordBatchAt(i)
			if err != nil {
				return err
			}
			return emitValid(batch, emit)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// emitValid checks offsets, which an IPC reader takes on trust.
func emitValid(batch arrow.RecordBatch, emit func(arrow.RecordBatch) error) error {
	for _, column := range batch.Columns() {
		mendNulls(column.Data())
	}
	if err := array.ValidateRecordFull(batch); err != nil {
		batch.Release()
		return err
	}
	return emit(batch)
}

// mendNulls gives arrays of the null type the empty buffer that arrow-go's
// validation demands and its IPC reader leaves out.
func mendNulls(data arrow.ArrayData) {
	if own, ok := data.(*array.Data); ok && data.DataType().ID() == arrow.NULL {
		own.Reset(arrow.Null, data.Len(), []*arrowmemory.Buffer{nil}, nil, data.Len(), 0)
	}
	for _, child := range data.Children() {
		mendNulls(child)
	}
}

func (f *file) openArrowStream(r io.ReaderAt) (*ipc.Reader, error) {
	content, err := f.content(r)
	if err != nil {
		return nil, err
	}
	return ipc.NewReader(content)
}

func (f *file) arrowStreamSchema(r io.ReaderAt) (*arrow.Schema, error) {
	reader, err := f.openArrowStream(r)
	if err != nil {
		return nil, err
	}
	defer reader.Release()
	return reader.Schema(), nil
}

func (f *file) splitArrowStream(_ context.Context, r io.ReaderAt, start func(part) error) error {
	return start(func(emit func(arrow.RecordBatch) error) error {
		reader, err := f.openArrowStream(r)
		if err != nil {
			return err
		}
		return emitAll(reader, func(batch arrow.RecordBatch) error { return emitValid(batch, emit) })
	})
}
