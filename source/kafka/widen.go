package kafka

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirlake/weir/internal/textual"
)

var errNewColumns = fmt.Errorf("the event has a new column: %w", textual.ErrUnknownColumn)

// widen returns a layout that holds the first record, or what is wrong with that
// record. The others only refine the types that it has to infer.
func (d *decoder) widen(ctx context.Context, records []*kgo.Record) (layout, error) {
	ctx = context.WithoutCancel(ctx) // or a good message would look bad
	base, err := d.declare(records[0])
	if err != nil {
		return base, err
	}
	alone, err := d.fit(ctx, base, records[:1])
	if err != nil {
		// A new table may need a column that only the others have. Asking them once
		// keeps a run of bad messages from taking quadratic time.
		if !d.creating || d.sampled {
			return alone, err
		}
		d.sampled = true
	}
	if all, err := d.fit(ctx, base, records); err == nil {
		return all, nil
	}
	return alone, err
}

// declare adds to the layout what the event, which was the last one read, states of itself.
func (d *decoder) declare(r *kgo.Record) (l layout, err error) {
	if l = d.layout; d.changes == nil {
		return l, nil
	}
	if l, _ = l.with(d.changes.columns.fields); l.ordersByLog() {
		l, _ = l.with([]arrow.Field{{Name: PositionColumn, Type: stringType}})
	}
	if len(l.config.Key) == 0 {
		if l.config.Key, err = d.changes.keyFields(r); err != nil {
			return l, err
		}
	}
	return l, l.suitsChanges()
}

// fit adds the columns that the records have, and proves the result on the first.
func (d *decoder) fit(ctx context.Context, base layout, records []*kgo.Record) (layout, error) {
	l, err := d.infer(base, records)
	if err != nil {
		return l, err
	}
	proof, err := d.newDecoder(l)
	if err != nil {
		return l, err
	}
	if _, err := proof.append(records[0]); err != nil {
		return l, err
	}
	rows, err := proof.parser.take()
	if err != nil {
		return l, err
	}
	defer rows.Release()
	if d.table != nil && try(ctx, d.layout, nil) != nil {
		return l, nil // a table that Weir would not create has no trial
	}
	return l, try(ctx, l, rows)
}

func (d *decoder) infer(base layout, records []*kgo.Record) (layout, error) {
	reader, err := d.newDecoder(base)
	if err != nil {
		return base, err
	}
	n := inference{layout: base}
	row, err := reader.row(records[0])
	if err == nil {
		err = n.add(row)
	}
	if err != nil {
		return base, err
	}
	for _, r := range records[1:] {
		if row, err := reader.row(r); err == nil {
			n.addIfKeyed(row)
		}
	}
	return n.result(), nil
}

// inference finds the types of the fields that rows have.
type inference struct {
	layout
	stripper
	survey   textual.Survey
	surveyor textual.JSONSurveyor
}

func (n *inference) add(row []byte) error {
	return n.surveyor.Add(&n.survey, textual.View(n.withoutNulls(row)))
}

// addIfKeyed ignores what could be no row of the table.
func (n *inference) addIfKeyed(row []byte) {
	n.withoutNulls(row)
	if slices.ContainsFunc(n.members, func(m member) bool { return m.value != null && n.isKey(m.name) }) {
		_ = n.add(row) // the row is refused when its turn comes
	}
}

func (n *inference) result() layout {
	known := map[string]arrow.DataType{}
	for _, f := range n.fields {
		known[f.Name] = f.Type
	}
	var fields []arrow.Field
	for _, name := range n.survey.Names() {
		fields = append(fields, arrow.Field{Name: name, Type: n.survey.Member(name).Type(known[name], textual.Style{})})
	}
	l, _ := n.with(fields)
	return l
}
