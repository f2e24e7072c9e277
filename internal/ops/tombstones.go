package ops

import (
	"context"
	"fmt"

	"github.com/weirlake/weir/internal/engine"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/write"
)

// tombstones returns the files that remember the table's deletes.
func (s State) tombstones() []fileview.StateFile {
	if s.Snapshot == nil {
		return nil
	}
	return s.Snapshot.State(engine.Tombstones)
}

// tombstones returns those that the attempt's rows must not be older than.
func (a *attempt) tombstones() []fileview.StateFile {
	if a.run.op.overwrites {
		return nil
	}
	return a.state.tombstones()
}

// TombstoneNamer names the files of tombstones that a transaction writes.
func TombstoneNamer(txn *engine.Txn) write.TombstoneNamer {
	return func(ctx context.Context) (fileview.StateFile, error) { return txn.NewState(ctx, engine.Tombstones) }
}

// leaveTombstones adds the input's deletes to the change, once its files are written.
func (a *attempt) leaveTombstones(ctx context.Context, located *write.Located) error {
	change, err := located.WriteTombstones(ctx, TombstoneNamer(a.txn))
	if err != nil {
		return err
	}
	if len(change.Added) == 0 && len(a.change.Written) > 0 { // they are not worth a commit of their own
		change.Retired = located.ExpiredTombstones()
	}
	a.changeTombstones(change)
	if a.run.op.overwrites {
		return nil
	}
	a.change.RivalState = func(ctx context.Context, added []fileview.StateFile) error {
		late, err := located.MadeLateBy(ctx, added)
		if err == nil && late {
			return fmt.Errorf("%w: another writer deleted one of these keys", engine.ErrConflict)
		}
		return err
	}
	return nil
}

func (a *attempt) changeTombstones(change write.TombstoneChange) {
	a.change.State.Added = append(a.change.State.Added, change.Added...)
	a.change.State.Retired = append(a.change.State.Retired, change.Retired...)
}
