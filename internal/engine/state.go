package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/timeline"
)

// Tombstones is the kind of state file that remembers deletes.
const Tombstones = "tombstones"

// features are the names in a ledger's Requires that this release can honour. A
// kind of state file that is among them is required from its first commit on.
var features = []string{Tombstones}

// StateChange is what a commit does to Weir's own files.
type StateChange = timeline.StateChange

// refuseFeatures returns ErrUnsupported if a later release has used a feature that this one lacks.
func refuseFeatures(ledger timeline.Ledger) error {
	for _, name := range ledger.Requires {
		if !slices.Contains(features, name) {
			return fmt.Errorf("%w: writers need the feature %q, which this version of Weir lacks; upgrade Weir",
				ErrUnsupported, name)
		}
	}
	return nil
}

// requireFeatures notes in the ledger the features that its state files stand for.
func requireFeatures(ledger *timeline.Ledger) {
	for _, f := range ledger.State {
		if slices.Contains(features, f.Kind) && !slices.Contains(ledger.Requires, f.Kind) {
			ledger.Requires = append(slices.Clone(ledger.Requires), f.Kind)
		}
	}
}

// State returns the state files of a kind, oldest first. A snapshot of the past has none.
func (s *Snapshot) State(kind string) []fileview.StateFile {
	return slices.DeleteFunc(s.facts.State(), func(f fileview.StateFile) bool { return f.Kind != kind })
}

// NewState names a state file. The caller stores it, and adds it to its Change
// with its Size. Otherwise it is deleted. NewState is safe for concurrent use.
func (x *Txn) NewState(ctx context.Context, kind string) (fileview.StateFile, error) {
	if _, err := x.begin(ctx, nil); err != nil {
		return fileview.StateFile{}, err
	}
	return x.newState(kind), nil
}

func (x *Txn) newState(kind string) fileview.StateFile {
	return x.write.NewState(kind, cmp.Or(x.token, "0"))
}

// rivalState returns the state files that are live now and were not in the
// snapshot, apart from those that the engine keeps for itself.
func (x *Txn) rivalState(now *timeline.Facts) []fileview.StateFile {
	before := x.snapshot.facts.State()
	return slices.DeleteFunc(now.State(), func(f fileview.StateFile) bool {
		known := slices.ContainsFunc(before, func(old fileview.StateFile) bool { return old.Name == f.Name })
		return known || f.Kind == fileview.RunKind
	})
}
