package kafka

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/jsonlite"

	"github.com/weirlake/weir/internal/names"
	"github.com/weirlake/weir/internal/textual"
	"github.com/weirlake/weir/source/kafka/internal/connect"
)

// infer adds the fields of a sample's rows to a layout, with types that hold their values.
func (d *decoder) infer(ctx context.Context, base layout, s sample) (layout, error) {
	reader, err := d.session.newMessageReader(base)
	if err != nil {
		return base, err
	}
	first, err := reader.Read(ctx, s.records[0], s.state)
	if err != nil {
		return base, err
	}
	if first.Columns != nil && len(first.Columns.Fields) > 0 {
		return base, nil // which has the declared types already
	}
	var survey textual.Survey
	var surveyor textual.JSONSurveyor
	if err := surveyor.Add(&survey, textual.View(first.Row)); err != nil {
		return base, err
	}
	key := names.Given(base.keyColumns())
	for _, record := range s.records[1:] {
		change, err := reader.Read(ctx, record, s.state)
		if err == nil && hasKey(change.Row, key) {
			_ = surveyor.Add(&survey, textual.View(change.Row)) // a bad row is refused when its turn comes
		}
	}
	return d.withSurveyed(base, &survey)
}

// hasKey keeps what could be no row of the table from shaping it.
func hasKey(row []byte, key *names.Index) bool {
	object, err := jsonlite.Parse(textual.View(row))
	if err != nil || object.Kind() != jsonlite.Object {
		return false
	}
	for name, value := range object.Object {
		if _, inKey := key.Find(name); inKey && !connect.IsNull(value) {
			return true
		}
	}
	return false
}

func (d *decoder) withSurveyed(base layout, survey *textual.Survey) (layout, error) {
	index, key := base.index(), names.Given(base.keyColumns())
	var fields []arrow.Field
	spelled := map[string]bool{} // so that two spellings of a name make one column
	for _, name := range survey.Names() {
		if spelled[names.Fold(name)] {
			continue
		}
		spelled[names.Fold(name)] = true
		known, _ := index.Find(name)
		_, inKey := key.Find(name)
		f := arrow.Field{Name: name, Type: survey.Member(name).Type(known.Type, textual.Style{Key: inKey})}
		if err := d.checkOrdering(f); err != nil {
			return base, err
		}
		fields = append(fields, f)
	}
	l, _ := base.with(fields)
	return l, nil
}
