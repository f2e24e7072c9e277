package main

import (
	"bufio"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/weirlake/weir/internal/basefile"
	"github.com/weirlake/weir/internal/textual"
)

// rowOutput writes a scan's rows in one of the formats that upsert reads.
type rowOutput struct {
	format   string
	verbatim bool
}

type batchWriter interface {
	Write(arrow.RecordBatch) error
	Close() error
}

func (o rowOutput) write(stdout io.Writer, rows array.RecordReader) error {
	out := bufio.NewWriterSize(stdout, 64<<10)
	err := o.copy(out, rows)
	// The buffer keeps the first failed write, however an encoder reported it.
	if failed := out.Flush(); failed != nil {
		return outputError(failed)
	}
	return err
}

func (o rowOutput) copy(out io.Writer, rows array.RecordReader) error {
	w, err := o.writer(out, rows.Schema())
	if err != nil {
		return err
	}
	for rows.Next() {
		if err := w.Write(rows.RecordBatch()); err != nil {
			return err
		}
	}
	// After a failure there is no footer, so that no reader takes a part for the whole.
	if err := rows.Err(); err != nil {
		return err
	}
	return w.Close()
}

func (o rowOutput) writer(out io.Writer, schema *arrow.Schema) (batchWriter, error) {
	switch o.format {
	case "arrow":
		return ipc.NewWriter(out, ipc.WithSchema(schema)), nil
	case "parquet":
		return basefile.NewExporter(out, schema)
	case "jsonl":
		return textual.NewJSONWriter(out), nil
	}
	return textual.NewCSVWriter(out, schema, o.verbatim), nil
}
