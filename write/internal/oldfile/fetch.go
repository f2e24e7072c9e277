package oldfile

import (
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/internal/scan"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/write/internal/layout"
	"github.com/weirlake/weir/write/internal/work"
)

// FetchBytes is reserved for the result of Fetch. The scan behind it charges the budget itself.
const FetchBytes = 16 << 20

// Fetch reads some fields of the rows that a slice has for some keys, with its logs
// applied. It returns a span for each key, in batches that start with those fields.
// The caller releases them.
func Fetch(
	ctx context.Context, env *work.Env, table *layout.Table, slice fileview.Slice, fields *arrow.Schema, keys []string,
) (batches []arrow.RecordBatch, spans []arrowutil.Span, err error) {
	if !fields.HasField(schema.RecordKey) {
		fields = arrow.NewSchema(append(fields.Fields(), table.Schema.WithMeta().Field(layout.RecordKey)), nil)
	}
	options := scan.Options{
		Allocator: env.Allocator, Budget: env.Budget, Workers: env.Lane.Workers(), Rule: table.Rule, Keys: keys,
	}
	rows, err := scan.New(ctx, env.Store, []fileview.Slice{slice}, fields, options)
	if err != nil {
		return nil, nil, err
	}
	defer rows.Release()

	found := make(map[string]arrowutil.Span, len(keys))
	keyColumn := fields.FieldIndices(schema.RecordKey)[0]
	for rows.Next() {
		batch := rows.RecordBatch()
		batch.Retain()
		stored := batch.Column(keyColumn).(*array.String)
		for row := range int32(stored.Len()) {
			key := stored.Value(int(row))
			if _, repeats := found[key]; !repeats { // the first copy of a key is the one that a write keeps
				found[key] = arrowutil.Span{Batch: int32(len(batches)), Lo: row, Hi: row + 1}
			}
		}
		batches = append(batches, batch)
	}
	err = rows.Err()
	for _, key := range keys {
		span, ok := found[key]
		if !ok && err == nil {
			err = fmt.Errorf("file group %s lacks a row that the look-up found in it", slice.ID)
		}
		spans = append(spans, span)
	}
	if err != nil {
		spill.Release(batches)
		return nil, nil, err
	}
	return batches, spans, nil
}
