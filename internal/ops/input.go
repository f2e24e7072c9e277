package ops

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/hudi/keys"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/write"
)

// ErrSchemaChanged means that the input was read for columns or settings that
// the table no longer has.
var ErrSchemaChanged = errors.New("another writer changed the table during this write")

// input is streams of rows, bound to the columns and settings that the table had
// when they were opened.
type input struct {
	request write.Request
	// boundTo is the table as it was then.
	boundTo State
	// schemas are those of the streams, with the names that the caller gave.
	schemas []*arrow.Schema
	// prepared is nil until the streams have been read.
	prepared *write.Input
	// releases free the readers that were put in front of the caller's.
	releases []func()
}

// openInput works out the schema and the layout in which streams will be stored.
// It reads no row. The caller closes the result.
func (r *run) openInput(ctx context.Context, state State, streams []array.RecordReader) (*input, error) {
	in := &input{boundTo: state}
	for _, stream := range streams {
		tellKey(stream, state)
		in.schemas = append(in.schemas, stream.Schema())
	}
	evolved, storedNames, err := r.schemaFor(ctx, state, in.schemas)
	if err != nil {
		return nil, err
	}
	streams = in.underStoredNames(streams, storedNames)
	if err := r.table.checkUUIDKeys(ctx, state, streams); err != nil {
		in.close()
		return nil, err
	}
	if r.op.generatesKeys {
		streams, err = r.withGeneratedKeys(in, streams)
		if err != nil {
			in.close()
			return nil, err
		}
	}
	if r.options.OnBadRow != nil {
		streams = r.withoutBadRows(ctx, in, streams)
	}
	streams, release := keys.Derive(r.table.Writer.Allocator, state.Properties, state.Schema.Arrow(), streams)
	in.releases = append(in.releases, release)
	in.request = write.Request{Traits: r.op.rows, Streams: streams, Partial: r.options.Partial, Meter: r.meter}
	in.request.DeleteMissing = r.options.DeleteMissing
	in.request.Alive = r.openUnchanged(in, evolved)
	in.request.Layout, err = r.table.Layout(ctx, state, evolved)
	if err != nil {
		in.close()
		return nil, err
	}
	return in, nil
}

// tellKey names the key to a reader of package structs, which cuts times to
// microseconds and must not do so in a key.
func tellKey(stream array.RecordReader, state State) {
	if converter, ok := stream.(interface{ SetKey(fields []string) }); ok {
		converter.SetKey(state.Properties.KeyFields)
	}
}

// schema returns the table's columns once the input is committed.
func (in *input) schema() *schema.Schema { return in.request.Layout.Schema }

// prepare reads the input to its end.
func (r *run) prepare(ctx context.Context, state State, in *input) (err error) {
	in.request.IntoEmpty = state.Snapshot == nil || state.Snapshot.IsNew()
	in.prepared, err = r.table.Writer.Prepare(ctx, &in.request)
	if err != nil {
		return err
	}
	r.clock.lap(ctx, "prepare", &r.outcome.Stages.Prepare)
	if err := r.refuseEmpty(in); err != nil {
		return err
	}
	if state.Snapshot == nil {
		// An attempt checks this too, but by then the table would exist.
		return in.checkNesting(ctx, state, in.prepared.Partitions())
	}
	return nil
}

// stillFitting returns the schema to commit on a state. It fails if the input
// would now be stored or keyed in another way than when it was opened.
func (r *run) stillFitting(ctx context.Context, in *input, state State) (*schema.Schema, error) {
	if state.Snapshot == in.boundTo.Snapshot {
		return in.schema(), nil
	}
	if !state.Properties.SameLayout(in.boundTo.Properties) {
		return nil, fmt.Errorf("%w: it has other settings now: send the rows again", ErrSchemaChanged)
	}
	evolved, _, err := r.schemaFor(ctx, state, in.schemas)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrSchemaChanged, err)
	}
	if !evolved.SameColumns(in.schema()) {
		return nil, fmt.Errorf("%w: it has other columns now: send the rows again", ErrSchemaChanged)
	}
	return evolved, nil
}

// checkNesting refuses a partition inside another, which readers would miss.
func (in *input) checkNesting(ctx context.Context, state State, partitions []string) error {
	if !in.request.Layout.Keys.MayNest() {
		return nil
	}
	files, err := state.files(ctx)
	if err != nil {
		return err
	}
	all := append([]string(nil), partitions...)
	for _, f := range files {
		all = append(all, f.Partition)
	}
	return keys.CheckNesting(all)
}

func (in *input) close() {
	if in.prepared != nil {
		in.prepared.Close()
	}
	for _, release := range in.releases {
		release()
	}
}
