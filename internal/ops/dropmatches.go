package ops

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/predicate"
	"github.com/weirlake/weir/where"
	"github.com/weirlake/weir/write"
)

// dropMatches deletes the rows that match a filter by their places in the base files,
// which spares reading every key twice. keyPaths are the columns of a delete.
func (a *attempt) dropMatches(ctx context.Context, filter *where.Filter, keyPaths []string) (err error) {
	columns := a.state.Schema.WithMeta()
	a.dropping, err = predicate.Bind(filter, columns)
	if err != nil {
		return err
	}
	live, err := a.state.slices(ctx, nil)
	if err != nil {
		return err
	}
	noRows, err := array.NewRecordReader(wholeColumns(columns, keyPaths, nil), nil)
	if err != nil {
		return err
	}
	defer noRows.Release()
	if err := a.prepare(ctx, noRows); err != nil {
		return err
	}
	a.change.Rivals = func(ctx context.Context, written []fileview.Slice) error {
		return a.checkNoMatch(ctx, a.inScope(written, a.dropping), a.dropping)
	}
	return a.mergeInto(ctx, a.inScope(live, a.dropping))
}

// locate decides what becomes of the input's rows, and of the stored ones.
func (a *attempt) locate(ctx context.Context, slices []fileview.Slice) (*write.Located, error) {
	if a.dropping != nil {
		return a.input.prepared.DropMatches(ctx, slices, a.dropping)
	}
	return a.input.prepared.Locate(ctx, slices, a.tombstones())
}
