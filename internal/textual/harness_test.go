package textual_test

import (
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/textual"
)

func schemaOf(t testing.TB, text string) *arrow.Schema {
	t.Helper()
	fields, err := textual.ParseFields(text)
	if err != nil {
		t.Fatal(err)
	}
	return arrow.NewSchema(fields, nil)
}

func newRows(t testing.TB, schema *arrow.Schema, options textual.RowOptions) *textual.Rows {
	t.Helper()
	mem := memory.NewCheckedAllocator(memory.DefaultAllocator)
	t.Cleanup(func() { mem.AssertSize(t, 0) })
	rows, err := textual.NewRows(mem, schema, options)
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

// takeJSON returns the rows so far as JSON Lines, without the last line end.
func takeJSON(t testing.TB, rows *textual.Rows) string {
	t.Helper()
	batch := rows.Batch()
	defer batch.Release()
	if err := array.ValidateRecordFull(batch); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	w := textual.NewJSONWriter(&out)
	if err := w.Write(batch); err != nil {
		t.Fatal(err)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return strings.TrimSuffix(out.String(), "\n")
}

// parseValue reads one field into a column, and returns it as JSON.
func parseValue(t testing.TB, field arrow.Field, style textual.Style, text string) (string, error) {
	t.Helper()
	field.Name = "v"
	options := textual.RowOptions{Style: func(string) textual.Style { return style }}
	rows := newRows(t, arrow.NewSchema([]arrow.Field{field}, nil), options)
	if err := rows.AppendFields([]textual.Field{{Text: text}}); err != nil {
		return "", err
	}
	return strings.TrimSuffix(strings.TrimPrefix(takeJSON(t, rows), `{"v":`), "}"), nil
}

func fieldOf(t testing.TB, typeName string) arrow.Field { return schemaOf(t, "v:"+typeName).Field(0) }

// surveyOf looks at the values of a column of a file that commas part.
func surveyOf(values ...string) *textual.Survey {
	s := new(textual.Survey)
	for i, text := range values {
		s.AddText(text, &textual.Place{Line: i + 1, Separator: ','})
	}
	return s
}
