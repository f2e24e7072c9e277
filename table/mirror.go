package table

import (
	"context"

	"github.com/weirlake/weir/internal/mirror"
)

// ErrMirrorWritten means that another engine has written to the Iceberg mirror.
// That change is not in the table, and the mirror no longer shows it.
var ErrMirrorWritten = mirror.ErrForeignWrite

// SyncMirror brings the table's Iceberg mirror and its catalog entry up to date,
// and returns the mirror's location. Each write does that too, so call this after
// another engine's commit. With ErrMirrorWritten the mirror is up to date all the
// same, and later writes no longer report it.
func (t *Table) SyncMirror(ctx context.Context) (location string, err error) {
	snapshot, err := t.engine.Snapshot(ctx)
	if err != nil {
		return "", err
	}
	if err := snapshot.Properties().CheckType(); err != nil { // another engine may have changed the type
		return "", err
	}
	return mirror.Location(t.store), t.mirror.Sync(ctx)
}
