package table

import (
	"context"

	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/ops"
	"github.com/weirlake/weir/where"
)

// DeleteWhere removes the rows that match a filter, in one commit. If another writer
// changes which rows match before that commit, the filter is evaluated again.
func (t *Table) DeleteWhere(ctx context.Context, filter *where.Filter, opts *WriteOptions) (*Result, error) {
	return t.runWhere(ctx, ops.DeleteWhere(filter), opts)
}

// UpdateWhere sets columns in the rows that match a filter, in one commit, and is
// evaluated again as DeleteWhere is. A value is written as in a filter, and nil is
// null. A key cannot be set, and an ordering value cannot be lowered.
func (t *Table) UpdateWhere(
	ctx context.Context, filter *where.Filter, set map[string]any, opts *WriteOptions,
) (*Result, error) {
	return t.runWhere(ctx, ops.UpdateWhere(filter, set), opts)
}

func (t *Table) runWhere(ctx context.Context, op ops.Operation, opts *WriteOptions) (*Result, error) {
	if opts != nil && opts.OnBadRow != nil {
		return nil, errs.BadInput("option OnBadRow is for writes that bring rows")
	}
	return t.run(ctx, op, opts)
}
