package files

import (
	"bytes"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/errs"
)

// arrowContinuation starts every message of an Arrow stream.
const arrowContinuation = "\xff\xff\xff\xff"

func (f *file) arrowFileSchema(r io.ReaderAt) (*arrow.Schema, error) {
	if err := checkFileSchema(r, f.size); err != nil {
		return nil, err
	}
	reader, err := ipc.NewFileReader(io.NewSectionReader(r, 0, f.size), f.ipcOptions()...)
	if err != nil {
		return nil, err
	}
	return reader.Schema(), reader.Close()
}

func (l *layout) splitArrowFile(r io.ReaderAt, start startFunc) error {
	reader, err := ipc.NewFileReader(io.NewSectionReader(r, 0, l.size), l.ipcOptions()...)
	if err != nil {
		return err
	}
	for i := range reader.NumRecords() {
		err := start(func(emit func(decoded) error) error {
			batch, err := reader.RecordBatchAt(i)
			if err != nil {
				return err
			}
			defer batch.Release()
			return l.emitArrow(batch, emit)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// emitArrow checks offsets, which an IPC reader takes on trust, and emits the columns that are read.
func (l *layout) emitArrow(batch arrow.RecordBatch, emit func(decoded) error) error {
	fields := make([]arrow.Field, len(l.read))
	columns := make([]arrow.Array, len(l.read))
	for i, s := range l.read {
		fields[i] = l.own.Field(i)
		columns[i] = batch.Column(s.position)
		mendNulls(columns[i].Data())
	}
	kept := array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, batch.NumRows())
	if err := array.ValidateRecordFull(kept); err != nil {
		return errs.BadInput("the file is damaged: %w", err)
	}
	return emit(decoded{batch: kept})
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

func (f *file) arrowStreamSchema(r io.ReaderAt) (*arrow.Schema, error) {
	content, err := f.content(r)
	if err != nil {
		return nil, err
	}
	var message bytes.Buffer
	if err := checkStreamSchema(io.TeeReader(content, &message)); err != nil {
		return nil, err
	}
	reader, err := ipc.NewReader(&message, f.ipcOptions()...)
	if err != nil {
		return nil, err
	}
	defer reader.Release()
	return reader.Schema(), nil
}

func (l *layout) splitArrowStream(r io.ReaderAt, start startFunc) error {
	return start(func(emit func(decoded) error) error {
		content, err := l.content(r)
		if err != nil {
			return err
		}
		reader, err := ipc.NewReader(mustGoOn{content}, l.ipcOptions()...)
		if err != nil {
			return err
		}
		defer reader.Release()
		for reader.Next() {
			if err := l.emitArrow(reader.RecordBatch(), emit); err != nil {
				return err
			}
		}
		if err := reader.Err(); err != nil {
			return err
		}
		// Reading to the end also makes gzip verify its trailer.
		extra, err := io.Copy(io.Discard, content)
		if err == nil && extra > 0 {
			return errs.BadInput("%d bytes follow the end of the Arrow stream", extra)
		}
		return err
	})
}

// mustGoOn refuses to end. A whole stream has an end marker, at which its reader
// stops; one without was cut short, as when the program that wrote it failed.
type mustGoOn struct{ io.Reader }

func (m mustGoOn) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	if errors.Is(err, io.EOF) {
		return n, errs.BadInput("the Arrow stream has no end marker: it is cut short, or its writer was not closed")
	}
	return n, err
}
