package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/weirlake/weir/internal/textual"
)

// typeText gives the text files their schemas. A column has one type in all.
func (in *Input) typeText(ctx context.Context) error {
	known := in.knownTypes()
	err := in.eachFile(ctx, func(ctx context.Context, f *file) error {
		if !f.isText() || in.canSkipSurvey(f, known) {
			return nil
		}
		return f.use(ctx, func(r io.ReaderAt) error { return in.survey(ctx, f, r) })
	})
	if err != nil {
		return err
	}
	var all, members textual.Survey
	for _, f := range in.files {
		f.survey = in.byColumn(&f.survey)
		if all.Merge(&f.survey); f.isJSON() {
			members.Merge(&f.survey)
		}
	}
	types, err := in.chooseTypes(&all, known)
	if err != nil {
		return err
	}
	for _, f := range in.files {
		if f.isJSON() {
			f.schema = schemaOf(members.Names(), types)
		} else if f.isText() {
			f.schema = schemaOf(f.header.columns, types)
		}
		if err := in.chooseStyles(f, types, known); err != nil {
			return &Error{File: f.name, Err: err}
		}
	}
	return nil
}

// byColumn joins the surveys of the names that mean one column.
func (in *Input) byColumn(names *textual.Survey) (columns textual.Survey) {
	for _, name := range names.Names() {
		if column := in.names.column(name); column != "" {
			columns.Member(column).Merge(names.Member(name))
		}
	}
	return columns
}

func (in *Input) knownTypes() map[string]arrow.DataType {
	known := map[string]arrow.DataType{deleteFlag: arrow.FixedWidthTypes.Boolean}
	for _, f := range slices.Concat(fieldsOf(in.options.Table), fieldsOf(in.options.Schema)) {
		known[f.Name] = f.Type
	}
	for _, f := range fieldsOf(in.options.Schema) {
		known[in.names.column(f.Name)] = f.Type
	}
	return known
}

func fieldsOf(s *arrow.Schema) []arrow.Field {
	if s == nil {
		return nil
	}
	return s.Fields()
}

// canSkipSurvey is true of CSV whose types are known and whose first rows are
// plainly spelled. A later value with two readings is then an error.
func (in *Input) canSkipSurvey(f *file, known map[string]arrow.DataType) bool {
	return !f.isJSON() && !slices.ContainsFunc(f.header.columns, func(column string) bool {
		return column != "" && (known[column] == nil || known[column].ID() != arrow.STRING && f.survey.Member(column).Unclear())
	})
}

// survey looks at every value of a file.
func (in *Input) survey(ctx context.Context, f *file, r io.ReaderAt) error {
	type result struct {
		survey textual.Survey
		err    error
		done   chan struct{}
	}
	results := make(chan *result, f.workers)
	jobs, ctx := errgroup.WithContext(ctx)
	jobs.Go(func() error {
		defer close(results)
		return f.eachChunk(r, func(c chunk) error {
			next := &result{done: make(chan struct{})}
			select {
			case results <- next:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
			jobs.Go(func() error {
				defer close(next.done)
				defer c.release()
				next.err = in.surveyChunk(f, c, &next.survey)
				return nil
			})
			return ctx.Err()
		})
	})
	jobs.Go(func() error {
		for next := range results {
			if <-next.done; next.err != nil {
				return next.err
			}
			f.survey.Merge(&next.survey)
		}
		return nil
	})
	return jobs.Wait()
}

func (in *Input) surveyChunk(f *file, c chunk, into *textual.Survey) error {
	if err := c.checkEncoding(f.dialect.newline); err != nil {
		return err
	}
	if f.isJSON() {
		var surveyor textual.JSONSurveyor
		return c.eachLine(f.dialect.newline, func(line string) error { return surveyor.Add(into, line) })
	}
	columns := make([]*textual.Survey, len(f.header.columns))
	for i, name := range f.header.columns {
		if name != "" {
			columns[i] = into.Member(name)
		}
	}
	at := textual.Place{Separator: f.dialect.separator}
	return f.header.eachRow(c, func(r *records) error {
		at.Line = r.line
		for i, column := range columns {
			if column != nil && !column.Settled() && !in.isNull(r.fields[i]) {
				column.AddText(r.fields[i].text, &at)
			}
		}
		return nil
	})
}

func (in *Input) chooseTypes(all *textual.Survey, known map[string]arrow.DataType) (map[string]arrow.DataType, error) {
	types, inferred, sampled := map[string]arrow.DataType{}, false, false
	for _, column := range all.Names() {
		survey, guessed := all.Member(column), known[column] == nil
		t := survey.Type(known[column], in.style)
		// A float is no key or directory name, and 1.10 there is not 1.1.
		if guessed && arrow.IsFloating(t.ID()) && slices.Contains(columnsOf(in.options.Key, in.options.PartitionBy), column) {
			t = arrow.BinaryTypes.String
		}
		if guessed && t.ID() == arrow.STRING && survey.HasValues() && slices.Contains(in.options.OrderBy, column) {
			return nil, fmt.Errorf("the ordering column %q is not all numbers or all times, and as text 9 would come after 10: "+
				"give it its type, or the type string to compare it so", column)
		}
		types[column], inferred, sampled = t, inferred || guessed, sampled || survey.HasValues()
	}
	// The types would be a guess that the table keeps for good.
	if in.options.Table == nil && inferred && !sampled && !slices.ContainsFunc(in.files, (*file).isColumnar) {
		return nil, &Error{File: in.files[0].name, Err: errors.New("no row shows the types of a new table's columns: add rows, or set the type of each")}
	}
	for _, f := range fieldsOf(in.options.Schema) {
		if types[in.names.column(f.Name)] == nil {
			return nil, fmt.Errorf("the schema has a column %q, which no CSV or JSON file has", f.Name)
		}
	}
	return types, nil
}

// chooseStyles goes by a file's own values, since another file may come from
// another country: its 1,5 must not turn this one's 1.234 into 1234.
func (in *Input) chooseStyles(f *file, types, known map[string]arrow.DataType) error {
	f.styles = map[string]textual.Style{}
	for _, column := range f.survey.Names() {
		style, err := f.survey.Member(column).Style(in.style, types[column], known[column] == nil)
		if unclear := (*textual.UnclearError)(nil); errors.As(err, &unclear) {
			return atLine(unclear.Line, fmt.Errorf("column %q: %w", column, err))
		}
		f.styles[column] = style
	}
	f.survey = textual.Survey{}
	return nil
}

func schemaOf(columns []string, types map[string]arrow.DataType) *arrow.Schema {
	var fields []arrow.Field
	for _, column := range columns {
		if column != "" {
			fields = append(fields, arrow.Field{Name: column, Type: types[column], Nullable: true})
		}
	}
	return arrow.NewSchema(fields, nil)
}
