package ops

import (
	"errors"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/hudi/keys"
	"github.com/weirlake/weir/internal/hudi/schema"
)

// This file has what the option DeleteMissing adds to an upsert. The join in
// package write finds the missing keys.

// checkDeleteMissing refuses the uses that would delete rows by accident.
func (op Operation) checkDeleteMissing(options Options) error {
	switch {
	case !options.DeleteMissing && len(options.Unchanged) > 0:
		return errors.New("option Unchanged needs DeleteMissing")
	case options.DeleteMissing && (!op.merges || op.reading != readFirst):
		return errors.New("option DeleteMissing is for upserts only")
	case options.DeleteMissing && options.OnBadRow != nil:
		return errors.New("missing keys cannot be deleted while bad rows are left out, " +
			"since the stored versions of those rows would be deleted too")
	}
	return nil
}

// openUnchanged gives the streams of unchanged keys the table's names and
// partition columns, as the input's own streams have them.
func (r *run) openUnchanged(in *input, columns *schema.Schema) []array.RecordReader {
	streams := make([]array.RecordReader, len(r.options.Unchanged))
	for i, stream := range r.options.Unchanged {
		tellKey(stream, in.boundTo)
		streams[i] = arrowutil.Renamed(stream, columns.StoredNames(stream.Schema(), schema.Rules{}))
		in.releases = append(in.releases, streams[i].Release)
	}
	streams, release := keys.Derive(r.table.Writer.Allocator, in.boundTo.Properties, columns.Arrow(), streams)
	in.releases = append(in.releases, release)
	return streams
}

// refuseEmpty keeps an export that failed, or a wrong filter, from emptying the table.
func (r *run) refuseEmpty(in *input) error {
	if r.options.DeleteMissing && in.prepared.Rows() == 0 { // which counts the unchanged keys too
		return errs.BadInput("the input is empty, so deleting the keys that it lacks would empty the table: " +
			"overwrite the table if you mean that")
	}
	return nil
}
