package basefile

import (
	"context"
	"errors"
	"io"
	"runtime"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/format"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/cpu"
)

// exportGroupBytes is the size of a row group before it is encoded. Two are held at most.
const exportGroupBytes = 8 << 20

var exportOptions = encode.Options{Codec: format.Zstd, PageBytes: 60 << 10, DictionaryBytes: 960 << 10}

// Exporter writes batches of a table's types as a plain Parquet file. It encodes
// one row group on all cores while the next is being gathered.
type Exporter struct {
	schema *encode.Schema
	file   *encode.Writer
	lane   *cpu.Lane

	gathered, encoding []arrow.RecordBatch
	gatheredBytes      int64
	group              *encode.RowGroup // of encoding
}

// NewExporter starts a file. It is whole only once Close has returned nil.
func NewExporter(out io.Writer, columns *arrow.Schema) (*Exporter, error) {
	schema, err := encode.NewSchema(columns)
	if err != nil {
		return nil, err
	}
	file, err := encode.NewWriter(newFile{out}, schema)
	if err != nil {
		return nil, err
	}
	return &Exporter{schema: schema, file: file, lane: cpu.NewQueue(runtime.GOMAXPROCS(0)).Open()}, nil
}

// newFile is the sink of a file that has no older version.
type newFile struct{ io.Writer }

func (newFile) Copy(encode.Range) error { return errors.New("an export has no pages to copy") }

// Write retains the batch for as long as it needs it.
func (e *Exporter) Write(batch arrow.RecordBatch) error {
	if batch.NumRows() == 0 {
		return nil
	}
	batch.Retain()
	e.gathered = append(e.gathered, batch)
	e.gatheredBytes += arrowutil.BatchBytes(batch, 0, int(batch.NumRows()))
	if e.gatheredBytes < exportGroupBytes {
		return nil
	}
	return e.advance()
}

// advance starts to encode the gathered rows, and writes the row group before them.
func (e *Exporter) advance() error {
	group, batches := e.group, e.encoding
	e.group, e.encoding, e.gathered, e.gatheredBytes = nil, e.gathered, nil, 0
	if len(e.encoding) > 0 {
		var change encode.Change
		for _, batch := range e.encoding {
			change.Appended += int(batch.NumRows())
		}
		rows, columns := encode.SelectAll(e.encoding), make([]encode.Column, len(e.schema.Leaves))
		for i, leaf := range e.schema.Leaves {
			columns[i].New = rows.Column(leaf, leaf.Field)
		}
		e.group = encode.StartRowGroup(context.Background(), e.lane, e.schema, exportOptions, change, columns)
	}
	if group == nil {
		return nil
	}
	err := e.file.Write(group)
	group.Release()
	for _, batch := range batches {
		batch.Release()
	}
	return err
}

// Close writes the last rows and the footer.
func (e *Exporter) Close() error {
	defer e.lane.Close()
	for e.group != nil || len(e.gathered) > 0 {
		if err := e.advance(); err != nil {
			return err
		}
	}
	_, err := e.file.Close(nil)
	return err
}
