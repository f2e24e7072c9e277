package files

import (
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/textual"
)

// glanceBytes of rows show whether a CSV file is plainly spelled.
const glanceBytes = 64 << 10

func (f *file) isText() bool     { return f.dialect.newline != 0 }
func (f *file) isColumnar() bool { return !f.isText() }
func (f *file) isJSON() bool     { return f.isText() && f.dialect.separator == 0 }

// identifyText tells JSON Lines from CSV, and finds the latter's header.
func (in *Input) identifyText(f *file, r io.ReaderAt) error {
	text, err := f.text(r)
	if err != nil {
		return err
	}
	buffer := chunkBuffers.Get().(*[]byte)
	defer chunkBuffers.Put(buffer)
	var ended bool
	if *buffer, ended, err = fill((*buffer)[:0], text, chunkBytes); err != nil {
		return err
	}
	sample := textual.View(*buffer)
	start, extension := strings.TrimSpace(sample), path.Ext(strings.TrimSuffix(strings.ToLower(f.name), ".gz"))
	if f.empty = start == "" && ended; f.empty {
		return nil
	}
	if err := refuseFormat(start, extension); err != nil {
		return err
	}
	f.dialect.newline = newlineOf(start)
	f.split = func(_ context.Context, r io.ReaderAt, start func(part) error) error { return in.splitText(f, r, start) }
	if strings.HasPrefix(start, "{") && extension != ".csv" || strings.Contains(extension, "json") {
		return nil
	}
	if f.header, err = in.findHeader(sample, f.dialect.newline); err != nil {
		return err
	}
	if !ended && f.header.bytes == len(sample) {
		return errors.New("the header has over 1 MiB")
	}
	f.dialect = f.header.dialect
	rows := sample[f.header.bytes:min(len(sample), f.header.bytes+glanceBytes)]
	if !ended || f.header.bytes+len(rows) < len(sample) {
		rows = rows[:f.dialect.wholeRecords(rows)]
	}
	return in.surveyChunk(f, chunk{text: rows, line: f.header.lines + 1}, &f.survey)
}

func refuseFormat(start, extension string) error {
	firstLine, _, _ := strings.Cut(start, "\n")
	switch {
	case strings.HasPrefix(start, "PK\x03\x04"):
		return errors.New("this is a workbook or a zip archive: save it as CSV, or unpack it")
	case strings.Contains(firstLine, "\x00"), extension == ".parquet", extension == ".arrow":
		return errors.New("the file is not Parquet, Arrow, CSV or JSON Lines; for UTF-16 without a byte order mark, set the encoding")
	case extension != ".csv" && (strings.HasPrefix(start, "[{") || strings.TrimSpace(firstLine) == "["):
		return errors.New("this is a JSON array, and each row must be an object on a line of its own: convert it with jq -c '.[]'")
	case strings.TrimSpace(firstLine) == "{":
		return errors.New("this JSON is indented, and each row must be an object on a line of its own: convert it with jq -c '.'")
	}
	return nil
}

// newlineOf knows the lone carriage return of Excel's "Macintosh" format.
func newlineOf(text string) byte {
	if i := strings.IndexAny(text, "\r\n"); i >= 0 && !strings.HasPrefix(strings.TrimLeft(text[i:], "\r"), "\n") {
		return '\r'
	}
	return '\n'
}

func (in *Input) splitText(f *file, r io.ReaderAt, start func(part) error) error {
	return f.eachChunk(r, func(c chunk) error {
		return start(func(emit func(arrow.RecordBatch) error) error {
			batch, err := in.parse(f, c)
			if c.release(); err != nil {
				return err
			}
			return emit(batch)
		})
	})
}

func (in *Input) parse(f *file, c chunk) (arrow.RecordBatch, error) {
	if err := c.checkEncoding(f.dialect.newline); err != nil {
		return nil, err
	}
	rows, err := textual.NewRows(arrowmemory.DefaultAllocator, f.schema, textual.RowOptions{
		Style: func(column string) textual.Style { return f.styles[column] }, Column: in.names.column,
	})
	if err != nil {
		return nil, err
	}
	defer rows.Release()
	required := in.requiredColumns(f.schema)
	require := func(err error) error {
		for i := 0; i < len(required) && err == nil; i++ {
			err = rows.Require(required[i])
		}
		return err
	}
	if f.isJSON() {
		err = c.eachLine(f.dialect.newline, func(line string) error { return require(rows.AppendJSON(line)) })
	} else {
		reserve(rows, &f.header, c)
		err = f.header.eachRow(c, func(r *records) error { return require(in.appendRow(rows, &f.header, r.fields)) })
	}
	if err != nil {
		return nil, err
	}
	return rows.Batch(), nil
}

// requiredColumns lets an error name a line, where the table would name a row.
// A part of a composite key may be null.
func (in *Input) requiredColumns(schema *arrow.Schema) (required []int) {
	names := in.options.OrderBy
	if len(in.options.Key) == 1 {
		names = slices.Concat(names, in.options.Key)
	}
	for _, name := range names {
		required = append(required, schema.FieldIndices(name)...)
	}
	return required
}

// reserve sizes the columns from a chunk's first rows, to spare their regrowth.
func reserve(rows *textual.Rows, h *header, c chunk) {
	const sampleRows = 32
	r, bytes, sampled := records{dialect: h.dialect, rest: c.text}, make([]int, len(h.columns)), 0
	for ; sampled < sampleRows && r.rest != "" && r.read() == nil; sampled++ {
		for i, f := range r.fields[:min(len(r.fields), len(bytes))] {
			bytes[i] += len(f.text)
		}
	}
	// A row has a separator for each field, however many lines are blank.
	count, column := min(c.lines, len(c.text)/len(bytes))+1, 0
	for i, name := range h.columns {
		if name != "" {
			likely := bytes[i] * len(c.text) / (len(c.text) - len(r.rest) + 1)
			rows.Reserve(column, count, likely+likely/8) // one byte short would double the buffer
			column++
		}
	}
}

func (in *Input) appendRow(rows *textual.Rows, h *header, fields []field) error {
	column := 0
	for i, name := range h.columns {
		if name == "" {
			continue
		}
		if f := fields[i]; in.isNull(f) {
			rows.AppendNull(column)
		} else {
			if f.quoted && !in.options.Verbatim {
				f.text = textual.Unguard(f.text)
			}
			if err := rows.AppendText(column, f.text); err != nil {
				return err
			}
		}
		column++
	}
	return nil
}

func (in *Input) isNull(f field) bool {
	return !f.quoted && (f.text == "" || slices.Contains(in.options.Null, f.text))
}
