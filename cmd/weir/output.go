package main

import (
	"bufio"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/weirlake/weir/internal/textual"
)

// rowGroupBytes bounds what Parquet output holds in memory.
const rowGroupBytes = 16 << 20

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
		w, err := pqarrow.NewFileWriter(schema, out, parquetSettings(schema), pqarrow.DefaultWriterProps())
		return &parquetWriter{file: w}, err
	case "jsonl":
		return textual.NewJSONWriter(out), nil
	}
	return textual.NewCSVWriter(out, schema, o.verbatim), nil
}

// parquetSettings keep dictionaries for text. For numbers, arrow-go's take most of
// the time and many times the memory of the values. A small one gives up early on a
// column of distinct values. The fastest zstd is as quick as arrow-go's Snappy.
func parquetSettings(schema *arrow.Schema) *parquet.WriterProperties {
	settings := []parquet.WriterProperty{
		parquet.WithCompression(compress.Codecs.Zstd), parquet.WithCompressionLevel(1),
		parquet.WithDictionaryDefault(false), parquet.WithDictionaryPageSizeLimit(64 << 10),
		parquet.WithDataPageSize(128 << 10),
	}
	for _, field := range schema.Fields() {
		if field.Type.ID() == arrow.STRING {
			settings = append(settings, parquet.WithDictionaryFor(field.Name, true))
		}
	}
	return parquet.NewWriterProperties(settings...)
}

// parquetWriter gathers a scan's small batches into row groups. It encodes one
// column at a time, since every open encoder holds a dictionary and a page.
type parquetWriter struct {
	file      *pqarrow.FileWriter
	held      []arrow.RecordBatch
	heldBytes int64
}

func (w *parquetWriter) Write(batch arrow.RecordBatch) error {
	if batch.NumRows() == 0 {
		return nil
	}
	batch.Retain()
	w.held = append(w.held, batch)
	for _, column := range batch.Columns() {
		w.heldBytes += int64(column.Data().SizeInBytes())
	}
	if w.heldBytes < rowGroupBytes {
		return nil
	}
	return w.flush()
}

func (w *parquetWriter) flush() error {
	if len(w.held) == 0 {
		return nil
	}
	group := array.NewTableFromRecords(w.held[0].Schema(), w.held)
	defer group.Release()
	for _, batch := range w.held {
		batch.Release()
	}
	w.held = nil
	w.heldBytes = 0
	return w.file.WriteTable(group, group.NumRows())
}

func (w *parquetWriter) Close() error {
	if err := w.flush(); err != nil {
		return err
	}
	return w.file.Close()
}
