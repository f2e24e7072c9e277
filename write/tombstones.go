package write

import (
	"context"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/write/internal/tombstone"
)

// TombstoneChange is the files of tombstones that a write has Added, and those that
// it has Retired.
type TombstoneChange = tombstone.Change

// TombstoneNamer names a new file of tombstones.
type TombstoneNamer = tombstone.Namer

func (in *Input) openTombstones(ctx context.Context, files []fileview.StateFile) (*tombstone.Set, error) {
	expiry := in.request.Layout.table.Properties.TombstoneExpiry()
	return tombstone.Open(ctx, in.env, files, in.writer.Now(), expiry)
}

// WriteTombstones stores the tombstones that the input's deletes leave, if any.
func (l *Located) WriteTombstones(ctx context.Context, name TombstoneNamer) (TombstoneChange, error) {
	if l.additions == nil {
		return TombstoneChange{}, nil
	}
	return l.tombstones.Write(ctx, l.additions, l.scratch, name)
}

// ExpiredTombstones returns the files in which every tombstone has expired.
func (l *Located) ExpiredTombstones() []fileview.StateFile {
	if l.tombstones == nil {
		return nil
	}
	return l.tombstones.Expired()
}

// MadeLateBy reports whether tombstones that other writers have added since Locate
// make a row of the input late.
func (l *Located) MadeLateBy(ctx context.Context, files []fileview.StateFile) (bool, error) {
	if l.tombstones == nil || len(files) == 0 {
		return false, nil
	}
	if err := l.input.prepared.SpoolDeferred(ctx); err != nil {
		return false, err
	}
	added, err := l.input.openTombstones(ctx, files)
	if err != nil {
		return false, err
	}
	defer added.Close()
	prepared := l.input.prepared
	digester := tombstone.NewDigester(l.input.request.Layout.table, prepared.Rows.Partitions.Paths())
	query := tombstone.Query{Keys: prepared.Keys, Digester: digester, Scratch: l.scratch}
	return added.MakesLate(ctx, query, l.tombstones)
}
