// Package metatable keeps Hudi's metadata table true. That is a merge-on-read
// table in .hoodie/metadata, from which other engines take a table's files, their
// statistics and the places of its keys. They trust it, so a stale one gives
// wrong rows and no error.
//
// It has no protocol of its own here. Its logs and instants are steps of the data
// table's decisions, so they count exactly when the change that they describe does.
// Each of its partitions, called an index here, is either kept true or dropped.
package metatable

import (
	"fmt"
	"log/slog"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/timeline"
)

// Dir holds the metadata table.
const Dir = props.Dir + "/metadata"

// Keeper keeps the metadata table of one table, if it has one. It is safe for concurrent use.
type Keeper struct {
	Journal *timeline.Journal
	View    *fileview.View
	Budget  *memory.Budget
	TempDir string
	Logger  *slog.Logger
	// Repairing says that the files which a commit replaces are lost, so no clean will meet them.
	Repairing bool
}

func (k *Keeper) store() store.Store { return k.Journal.Store() }

// inForce reports whether other engines use the table's metadata table.
func inForce(t *timeline.Timeline) bool { return t.Properties().HasIndex(props.FilesIndex) }

// unusable is the error for a metadata table that Weir cannot keep true.
func unusable(format string, args ...any) error {
	return fmt.Errorf("%w: its metadata table is damaged or of an unknown form (%w); "+
		"`weir adopt` drops it, and Spark's next write builds it anew",
		props.ErrUnsupported, fmt.Errorf(format, args...))
}
