package textual

import (
	"fmt"
	"io"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

const flushBytes = 128 << 10

// Writer writes batches as lines of text.
type Writer struct {
	out     io.Writer
	line    func(arrow.RecordBatch) (formatter, error)
	pending []byte
}

// NewJSONWriter writes one object a line.
func NewJSONWriter(out io.Writer) *Writer {
	return &Writer{out: out, line: func(batch arrow.RecordBatch) (formatter, error) {
		return objectFormatter(batch.Schema().Fields(), batch.Columns())
	}}
}

// NewCSVWriter writes a header and rows. Null is an empty field, and an empty
// value is "". Unless verbatim, text that a spreadsheet would run is guarded.
func NewCSVWriter(out io.Writer, schema *arrow.Schema, verbatim bool) *Writer {
	w := &Writer{out: out}
	w.line = func(batch arrow.RecordBatch) (formatter, error) { return csvLine(batch, verbatim) }
	for i, field := range schema.Fields() {
		if i > 0 {
			w.pending = append(w.pending, ',')
		}
		w.pending = appendField(w.pending, field.Name, verbatim)
	}
	w.pending = append(w.pending, '\n')
	return w
}

// Write adds a batch's rows.
func (w *Writer) Write(batch arrow.RecordBatch) error {
	line, err := w.line(batch)
	for row := 0; err == nil && row < int(batch.NumRows()); row++ {
		w.pending = append(line(w.pending, row), '\n')
		if len(w.pending) >= flushBytes {
			err = w.flush()
		}
	}
	return err
}

// Close writes what is pending.
func (w *Writer) Close() error { return w.flush() }

func (w *Writer) flush() error {
	_, err := w.out.Write(w.pending)
	w.pending = w.pending[:0]
	return err
}

func csvLine(batch arrow.RecordBatch, verbatim bool) (_ formatter, err error) {
	columns := batch.Columns()
	fields := make([]formatter, len(columns))
	for i, column := range columns {
		fields[i], err = csvFormatter(column, verbatim)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", batch.ColumnName(i), err)
		}
	}
	return func(dst []byte, row int) []byte {
		for i, field := range fields {
			if i > 0 {
				dst = append(dst, ',')
			}
			if columns[i].IsValid(row) {
				dst = field(dst, row)
			}
		}
		return dst
	}, nil
}

func csvFormatter(column arrow.Array, verbatim bool) (formatter, error) {
	spell := jsonFormatter
	switch a := column.(type) {
	case *array.String:
		return func(dst []byte, row int) []byte { return appendField(dst, a.Value(row), verbatim) }, nil
	case *array.Binary:
		spell = plainFormatter
	case *array.Struct, array.ListLike:
	default:
		return plainFormatter(column)
	}
	format, err := spell(column)
	var scratch []byte
	return func(dst []byte, row int) []byte {
		scratch = format(scratch[:0], row)
		return appendField(dst, View(scratch), verbatim)
	}, err
}

// needsQuotes holds every separator that a reader or a spreadsheet may assume.
var needsQuotes = [256]bool{',': true, ';': true, '\t': true, '|': true, '"': true, '\r': true, '\n': true}

func appendField(dst []byte, text string, verbatim bool) []byte {
	guard := !verbatim && isFormula(text)
	quote := guard || text == "" || text[0] == ' ' || text[len(text)-1] == ' '
	for i := 0; i < len(text) && !quote; i++ {
		quote = needsQuotes[text[i]]
	}
	if !quote {
		return append(dst, text...)
	}
	dst = append(dst, '"')
	if guard {
		dst = append(dst, '\'')
	}
	for {
		before, after, found := strings.Cut(text, `"`)
		dst = append(append(dst, before...), '"')
		if !found {
			return dst
		}
		dst = append(dst, '"')
		text = after
	}
}

// isFormula looks past apostrophes, so that the guard can always be undone.
func isFormula(text string) bool {
	text = strings.TrimLeft(text, "'")
	return text != "" && strings.IndexByte("=+-@\t\r", text[0]) >= 0
}

// Unguard removes the apostrophe that a CSV writer put before a formula.
func Unguard(text string) string {
	if strings.HasPrefix(text, "'") && isFormula(text) {
		return text[1:]
	}
	return text
}
