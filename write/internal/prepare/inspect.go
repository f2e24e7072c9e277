package prepare

import (
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/write/internal/layout"
	"github.com/weirlake/weir/write/internal/segment"
	"github.com/weirlake/weir/write/internal/work"
)

// Describe checks a request of one stream without reading it. It returns the form
// in which Run would hold the rows, and the columns that it would read, with the
// delete flag among them.
func Describe(r *Request) (rows *layout.Rows, columns *arrow.Schema, err error) {
	rows, streams, err := r.openStreams()
	if err != nil {
		return nil, nil, err
	}
	fields := streams[0].columns.Fields()
	if !streams[0].columns.HasField(deleteFlag.Name) {
		fields = append(fields, deleteFlag)
	}
	return rows, arrow.NewSchema(fields, nil), nil
}

// Inspect checks and keys the rows of a request's one stream as Run does, but holds
// none. It converts them to columns that Describe gave for a like stream, and passes
// them to visit with the size that they had before. It returns their partitions.
func Inspect(
	ctx context.Context, env *work.Env, r *Request, columns *arrow.Schema, visit func(k *Keyed, rawBytes int64) error,
) ([]string, error) {
	_, streams, err := r.openStreams()
	if err != nil {
		return nil, err
	}
	s := streams[0]
	if err := s.readAs(columns); err != nil {
		return nil, fmt.Errorf("the schema that the job began with needs every input's columns: %w", err)
	}
	var partitions segment.Partitions
	vectors := make([]encode.Vector, len(s.table.Ordering))
	err = cutSegments(ctx, env.Budget, s.reader, func(raw rawSegment) error {
		defer spill.Release(raw.slices)
		k, err := s.key(env.Allocator, raw, vectors)
		if err != nil {
			return err
		}
		defer k.release()
		partitions.Add(k.paths...)
		return visit(k, raw.bytes)
	})
	return partitions.Paths(), err
}

// readAs makes the stream give other columns, with nulls in those that it lacks. That
// is right only where a null means the same as a missing column.
func (s *stream) readAs(columns *arrow.Schema) (err error) {
	input := s.reader.Schema()
	for _, f := range columns.Fields() {
		steers := f.Name == deleteFlag.Name || f.Name == keepList.Name
		if !input.HasField(f.Name) && !s.partial && !steers {
			return errs.BadInput("column %q is missing from the input", f.Name)
		}
	}
	options := s.conformOptions()
	options.FillMissing = true
	s.columns = columns
	s.conformer, err = arrowutil.NewConformer(input, columns, options)
	return err
}
