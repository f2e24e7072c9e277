package metatable

import (
	"context"
	"fmt"
	"slices"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/timeline"
)

// checkOrder makes a write start again, with a new time, if a commit that began after it
// and has ended would overrule its records. Logs apply in the order of their instants' times.
func (c *Change) checkOrder(ctx context.Context, now *timeline.Timeline) error {
	// A compaction's rows and keys are all in the metadata table already.
	if len(c.delta.Written) == 0 || c.delta.Operation == timeline.OpCompact {
		return nil
	}
	later := now.CommitsWhere(func(time string) bool { return time > c.delta.Instant })
	bodies, err := c.Journal.ReadCommits(ctx, now, later)
	if err != nil {
		return err
	}
	p := now.Properties()
	if p.HasIndex(props.PartitionStatsIndex) && slices.ContainsFunc(bodies, c.narrowsOurPartition) {
		return fmt.Errorf("%w: another engine has since set the bounds of a partition anew", timeline.ErrConflict)
	}
	inserts := slices.ContainsFunc(c.delta.Written, func(w fileview.Written) bool { return w.Inserted > 0 })
	if p.HasIndex(props.RecordIndex) && inserts && addAndRemoveKeys(bodies) {
		return fmt.Errorf("%w: one of its keys may have come and gone since", timeline.ErrConflict)
	}
	return nil
}

// narrowsOurPartition reports whether a commit may have replaced the bounds that the change widens.
func (c *Change) narrowsOurPartition(b *timeline.CommitBody) bool {
	return !b.ByWeir() && slices.ContainsFunc(c.delta.Written, func(w fileview.Written) bool {
		return len(b.Written[w.File.Partition])+len(b.Replaced[w.File.Partition]) > 0
	})
}

func addAndRemoveKeys(bodies []*timeline.CommitBody) bool {
	var added, removed bool
	for _, body := range bodies {
		removed = removed || len(body.Replaced) > 0
		for _, stats := range body.Written {
			for _, stat := range stats {
				added = added || stat.Inserted > 0
				removed = removed || stat.Deleted > 0
			}
		}
	}
	return added && removed
}
