package ops

import (
	"context"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/hudi/schema"
)

// checkUUIDKeys refuses strings for a key that holds UUIDs as bytes. The bytes
// of a UUID's text would be another key, and its row a second one.
func (t *Table) checkUUIDKeys(ctx context.Context, state State, streams []array.RecordReader) error {
	for _, path := range state.Properties.KeyFields {
		stored, err := schema.Find(state.Schema.Arrow(), path)
		if err != nil || stored.Type.ID() != arrow.BINARY || !anyHasText(streams, path) {
			continue
		}
		sample, err := t.firstBytes(ctx, state, path)
		if err != nil {
			return err
		}
		if len(sample) == 16 && !utf8.Valid(sample) {
			return errs.BadInput("the key %q holds 16 bytes a row, as for a UUID, but the input has text: "+
				"send it as a UUID or as bytes", path)
		}
	}
	return nil
}

func anyHasText(streams []array.RecordReader, path string) bool {
	for _, stream := range streams {
		f, _ := schema.Find(stream.Schema(), path) // a stream without the key is refused later
		if dictionary, ok := f.Type.(*arrow.DictionaryType); ok {
			f.Type = dictionary.ValueType
		}
		if text, ok := f.Type.(arrow.BinaryDataType); ok && text.IsUtf8() {
			return true
		}
	}
	return false
}

// firstBytes returns one stored value of a binary field, or nil if there is no row.
func (t *Table) firstBytes(ctx context.Context, state State, path string) ([]byte, error) {
	rows, err := t.scanColumns(ctx, state, state.Schema, []string{path})
	if err != nil {
		return nil, err
	}
	defer rows.Release()
	if !rows.Next() {
		return nil, rows.Err()
	}
	column, err := arrowutil.Leaf(rows.RecordBatch(), path)
	if err != nil {
		return nil, err
	}
	return []byte(column.Values.(*array.Binary).ValueString(0)), nil
}
