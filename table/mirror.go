package table

import (
	"context"

	"github.com/weirlake/weir/internal/mirror"
	"github.com/weirlake/weir/internal/ops"
)

// ErrMirrorWritten means that another engine has written to the Iceberg mirror.
// That change is not in the table, and the mirror no longer shows it.
var ErrMirrorWritten = mirror.ErrForeignWrite

// SyncMirror brings the table's Iceberg mirror and its catalog entry up to date,
// and returns the mirror's location. Each write does that too, so call this after
// another engine's commit. With ErrMirrorWritten the mirror is up to date all the
// same, and later writes no longer report it.
func (t *Table) SyncMirror(ctx context.Context) (location string, err error) {
	return mirror.Location(t.store), t.mirror.Sync(ctx)
}

// result describes a write. One that commits nothing may repeat a commit whose
// writer died before it moved the mirror, so it does that now.
func (t *Table) result(ctx context.Context, outcome *ops.Outcome, opts *WriteOptions) *Result {
	dryRun := opts != nil && opts.DryRun
	if outcome.Instant != "" || dryRun || !t.engine.Last().Properties().Iceberg() {
		return resultOf(outcome)
	}
	outcome.MirrorError = t.mirror.CatchUp(ctx)
	if outcome.MirrorError != nil && t.options.Logger != nil {
		t.options.Logger.Warn("the Iceberg mirror needs attention", "error", outcome.MirrorError)
	}
	return resultOf(outcome)
}
