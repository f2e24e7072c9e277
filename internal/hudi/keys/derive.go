package keys

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/hudi/schema"
)

// clock formats the period of a table's column.
func (d period) clock(table *arrow.Schema) (_ *clock, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("partition field %q: %w", d, err)
		}
	}()
	source, err := schema.Find(table, d.source)
	if err != nil {
		return nil, err
	}
	c := &clock{out: time.UTC}
	switch source.Type.ID() {
	case arrow.TIMESTAMP:
		c.unit = time.Microsecond
	case arrow.DATE32:
		c.unit = day
	default:
		return nil, fmt.Errorf("the column is a %s, not a timestamp or a date", source.Type)
	}
	c.output, err = outputPattern(periodFormats[d.unit])
	if err != nil {
		return nil, errors.New("the periods are hour, day, month and year")
	}
	return c, nil
}

// Derive returns the streams with the columns of the table's periods computed,
// wherever a stream has their time column. The caller still owns the streams it
// gave, and calls release when it has finished with the new ones.
func Derive(
	mem memory.Allocator, p *props.Properties, table *arrow.Schema, streams []array.RecordReader,
) (_ []array.RecordReader, release func()) {
	streams = slices.Clone(streams)
	var derivers []*deriver
	for i, stream := range streams {
		periods := slices.DeleteFunc(periodsOf(p), func(d period) bool {
			column, _, _ := strings.Cut(d.source, ".")
			return stream.Schema() == nil || !stream.Schema().HasField(column)
		})
		if len(periods) > 0 {
			d := &deriver{RecordReader: stream, mem: mem, table: table, periods: periods}
			d.schema = withPeriods(stream.Schema(), periods)
			streams[i] = d
			derivers = append(derivers, d)
		}
	}
	return streams, func() {
		for _, d := range derivers {
			d.drop()
		}
	}
}

type deriver struct {
	array.RecordReader
	mem           memory.Allocator
	table, schema *arrow.Schema
	periods       []period

	row     int64
	current arrow.RecordBatch
	err     error
}

func (d *deriver) Schema() *arrow.Schema          { return d.schema }
func (d *deriver) RecordBatch() arrow.RecordBatch { return d.current }
func (d *deriver) Record() arrow.RecordBatch      { return d.current }
func (d *deriver) Err() error                     { return cmp.Or(d.err, d.RecordReader.Err()) }

func (d *deriver) drop() {
	if d.current != nil {
		d.current.Release()
		d.current = nil
	}
}

func (d *deriver) Next() bool {
	d.drop()
	if d.err == nil && d.RecordReader.Next() {
		d.current, d.err = d.extend(d.RecordReader.RecordBatch())
	}
	return d.current != nil
}

func (d *deriver) extend(b arrow.RecordBatch) (arrow.RecordBatch, error) {
	var columns []arrow.Array
	for i, column := range b.Columns() {
		if !slices.ContainsFunc(d.periods, func(p period) bool { return p.field().Name == b.ColumnName(i) }) {
			columns = append(columns, column)
		}
	}
	for _, p := range d.periods {
		column, err := d.compute(p, b)
		if err != nil {
			return nil, err
		}
		defer column.Release()
		columns = append(columns, column)
	}
	d.row += b.NumRows()
	if b.Schema() != d.RecordReader.Schema() {
		return array.NewRecordBatch(withPeriods(b.Schema(), d.periods), columns, b.NumRows()), nil
	}
	return array.NewRecordBatch(d.schema, columns, b.NumRows()), nil
}

func (d *deriver) compute(p period, b arrow.RecordBatch) (arrow.Array, error) {
	c, err := p.clock(d.table)
	if err != nil {
		return nil, err
	}
	source, err := schema.Project(d.table, []string{p.source})
	if err != nil {
		return nil, err
	}
	conformer, err := arrowutil.NewConformer(b.Schema(), source, arrowutil.ConformOptions{IgnoreExtra: true})
	if err != nil {
		return nil, err
	}
	b, err = conformer.Conform(d.mem, b, d.row)
	if err != nil {
		return nil, err
	}
	defer b.Release()
	times, err := arrowutil.Leaf(b, p.source)
	if err != nil {
		return nil, err
	}
	return c.texts(d.mem, times), nil
}

// texts formats each distinct period once.
func (c *clock) texts(mem memory.Allocator, times arrowutil.Column) arrow.Array {
	out, known := array.NewStringBuilder(mem), map[int64]string{}
	defer out.Release()
	out.Reserve(times.Values.Len())
	for row := range times.Values.Len() {
		if times.IsNull(row) {
			out.AppendNull()
			continue
		}
		v := integerAt(times.Values, row)
		if c.unit < time.Millisecond && v%1000 < 0 {
			v -= v%1000 + 1000 // the clock would round a time before 1970 up
		}
		span := c.period(v)
		text, ok := known[span]
		if !ok {
			text = c.timeOf(v).Format(c.output.layout)
			known[span] = text
		}
		out.Append(text)
	}
	return out.NewArray()
}
