package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirlake/weir/internal/names"
	"github.com/weirlake/weir/internal/textual"
	"github.com/weirlake/weir/source/kafka/internal/connect"
	"github.com/weirlake/weir/source/kafka/internal/debezium"
	"github.com/weirlake/weir/table"
)

// widening ends a session at a message that needs more of the table.
type widening struct{ layout layout }

func (*widening) Error() string { return "a message needs new columns" }

// notTheMessage marks a failure that says nothing of the message at hand.
type notTheMessage struct{ error }

// sample is a message that needs a wider layout, and those fetched with it.
type sample struct {
	records []*kgo.Record
	state   debezium.State // before the first
}

func (s sample) firstAlone() sample { return sample{s.records[:1], s.state} }

// widen returns a *widening whose layout holds the sample's first message, or what
// is wrong with that message. The others only refine the types that it has to infer.
func (d *decoder) widen(ctx context.Context, declared *connect.Columns, s sample) error {
	base, err := d.declare(ctx, declared, s.records[0])
	if err != nil {
		return err
	}
	alone, err := d.fit(ctx, base, s.firstAlone())
	if err != nil {
		// A new table may need a column that only the others have. Asking them once
		// keeps a run of bad messages from taking quadratic time.
		if d.session.stored != nil || d.sampled {
			return err
		}
		d.sampled = true
	}
	if all, err := d.fit(ctx, base, s); err == nil {
		return &widening{all}
	}
	if err != nil {
		return err
	}
	return &widening{alone}
}

// declare adds to the layout what a message states of itself.
func (d *decoder) declare(ctx context.Context, declared *connect.Columns, record *kgo.Record) (layout, error) {
	l := d.layout
	if declared != nil {
		l, _ = l.with(declared.Fields)
		for _, f := range declared.Fields {
			if declared.Column(f.Name).Schema.Type == "string" {
				continue
			}
			if err := d.checkOrdering(f); err != nil { // a number that no table's type holds
				return l, err
			}
		}
	}
	events, ok := d.reader.(*debezium.Reader)
	if !ok {
		return l, nil
	}
	if l.ordersByLog() {
		l, _ = l.with([]arrow.Field{{Name: PositionColumn, Type: arrow.BinaryTypes.String}})
	}
	if len(l.config.Key) == 0 {
		var err error
		l.config.Key, err = events.KeyFields(ctx, record)
		if err != nil {
			return l, err
		}
	}
	return l, l.suitsEvents()
}

// checkOrdering refuses a type that the stream picked, if it would order rows as text.
func (d *decoder) checkOrdering(picked arrow.Field) error {
	known, ok := d.layout.index().Find(picked.Name)
	if ok && known.Type.ID() != arrow.NULL || picked.Name == PositionColumn {
		return nil
	}
	alone := layout{fields: []arrow.Field{picked}}
	return textual.CheckOrdering(alone.paths(d.layout.config.OrderBy), picked)
}

// fit adds the columns that a sample has, and proves the result on its first message.
func (d *decoder) fit(ctx context.Context, base layout, s sample) (layout, error) {
	l, err := d.infer(ctx, base, s)
	if err != nil {
		return l, err
	}
	for _, name := range slices.Concat(l.config.Key, l.config.OrderBy) {
		if len(l.paths([]string{name})) == 0 {
			return l, fmt.Errorf("the message has no %q, which is to key or order the table", name)
		}
	}
	proof, err := d.session.newDecoder(l)
	if err != nil {
		return l, err
	}
	change, err := proof.reader.Read(ctx, s.records[0], s.state)
	if err != nil {
		return l, err
	}
	if err := proof.append(change); err != nil {
		return l, err
	}
	row := proof.rows.Batch()
	defer row.Release()
	err = d.session.stream.dryRun(ctx, l, row)
	switch {
	case d.session.columnsChanged():
		return l, &notTheMessage{errRestart}
	case err != nil && !errors.Is(err, table.ErrBadInput):
		return l, &notTheMessage{err}
	}
	return l, err
}

// dryRun asks the table, which may not exist yet, whether it would take a row.
func (s *stream) dryRun(ctx context.Context, l layout, row arrow.RecordBatch) error {
	rows, err := array.NewRecordReader(row.Schema(), []arrow.RecordBatch{row})
	if err != nil {
		return err
	}
	defer rows.Release()
	upsert := func(t *table.Table) (*table.Result, error) {
		return t.Upsert(ctx, rows, &table.WriteOptions{DryRun: true})
	}
	if s.table == nil {
		_, err = table.Write(ctx, s.url, l.schema(), l.config, s.options.Table, upsert)
	} else {
		_, err = upsert(s.table)
	}
	return err
}

// warnOfNewColumns tells of the one change to rows for which Debezium sends no events.
func (s *session) warnOfNewColumns(wider layout) {
	added := wider.fields[len(s.layout.fields):]
	if s.stream.options.Debezium != nil && s.stored != nil && len(added) > 0 {
		s.stream.log.Warn("stored rows have null in new columns; if a default or a rename filled them in the "+
			"database, have Debezium take an incremental snapshot", "columns", names.Of(added))
	}
}
