package files

import (
	"context"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/textual"
)

// decoded is what a part makes of some rows. Its batch has the layout's read
// columns. It lies on the Go heap, so it may be dropped unreleased after an error.
type decoded struct {
	batch arrow.RecordBatch
	// The rest is for text. Rows count from the batch's first.
	bad   []BadRow
	lines []lineMark
}

// startFunc starts a part that decodes rows.
type startFunc = func(part[decoded]) error

func (in *Input) stream(ctx context.Context, index int) array.RecordReader {
	l := in.plan.layouts[index]
	return arrowutil.ReaderOf(l.padded, func(emit func(arrow.RecordBatch) error) error {
		consume := func(rows decoded) error {
			defer rows.batch.Release()
			if err := in.count(index, rows); err != nil || rows.batch.NumRows() == 0 {
				return err
			}
			batch, err := l.complete(rows.batch)
			if err != nil {
				return err
			}
			return emit(batch)
		}
		err := l.use(ctx, func(r io.ReaderAt) error { return l.decode(ctx, counting{r, &in.read}, consume) })
		if err != nil {
			return inFile(l.name, err)
		}
		return in.tally.endStream()
	})
}

func (l *layout) decode(ctx context.Context, r io.ReaderAt, consume func(decoded) error) error {
	if l.isText() {
		return l.decodeText(ctx, r, consume)
	}
	return inOrder(ctx, l.workers, func(ctx context.Context, start startFunc) error {
		switch l.format {
		case parquetFile:
			return l.splitParquet(ctx, r, start)
		case arrowFile:
			return l.splitArrowFile(r, start)
		}
		return l.splitArrowStream(r, start)
	}, consume)
}

// complete returns a batch with the values of the directories, and with nulls for
// the columns of later files.
func (l *layout) complete(read arrow.RecordBatch) (arrow.RecordBatch, error) {
	length := int(read.NumRows())
	columns := slices.Clone(read.Columns())
	if len(l.constants) > 0 {
		constants, err := l.constantColumns(length)
		if err != nil {
			return nil, err
		}
		defer constants.Release()
		columns = append(columns, constants.Columns()...)
	}
	for i := range l.padded.NumFields() {
		if i < len(columns) && columns[i].DataType().ID() != arrow.NULL {
			continue
		}
		nulls := array.MakeArrayOfNull(arrowmemory.DefaultAllocator, l.padded.Field(i).Type, length)
		defer nulls.Release()
		if i < len(columns) {
			columns[i] = nulls
		} else {
			columns = append(columns, nulls)
		}
	}
	return array.NewRecordBatch(l.padded, columns, int64(length)), nil
}

func (l *layout) constantColumns(length int) (arrow.RecordBatch, error) {
	rows, err := l.newRows(l.constants, textual.RowOptions{})
	if err != nil {
		return nil, err
	}
	row := make([]textual.Field, len(l.constants))
	for i, s := range l.constants {
		row[i] = s.constant
	}
	for range length {
		if err := rows.AppendFields(row); err != nil {
			return nil, err
		}
	}
	return rows.Batch(), nil
}

// newRows makes a parser for some columns of text, under their unique names.
func (l *layout) newRows(sources []source, options textual.RowOptions) (*textual.Rows, error) {
	fields := make([]arrow.Field, len(sources))
	for i, s := range sources {
		fields[i] = arrow.Field{Name: s.name, Type: s.dataType, Nullable: true, Metadata: s.given.Metadata}
		if s.required {
			options.Required = append(options.Required, s.name)
		}
	}
	options.Style = func(name string) textual.Style { return l.styles[name] }
	return textual.NewRows(arrowmemory.DefaultAllocator, arrow.NewSchema(fields, nil), options)
}
