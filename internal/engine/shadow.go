package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/timeline"
)

// pending is what the writes that have not ended are doing.
type pending struct {
	// files are those that they have announced.
	files map[fileview.Group][]fileview.File
	// unannounced are the times of those whose markers Weir does not read.
	unannounced []string
	// shared says that one is a distributed job.
	shared bool
}

// pendingWrites looks at every pending write but compactions and the one at a time.
// It makes no storage call if there is none.
func (t *Table) pendingWrites(ctx context.Context, tl *timeline.Timeline, except string) (p pending, err error) {
	others := slices.DeleteFunc(tl.Pending(timeline.Commit), func(in timeline.Instant) bool {
		return in.Time == except || in.Action.Compacts()
	})
	if len(others) == 0 {
		return p, nil
	}
	traces, err := t.journal.Traces(ctx)
	p.files = map[fileview.Group][]fileview.File{}
	for _, in := range others {
		trace := traces[in.Time]
		p.shared = p.shared || trace.Shared
		if trace.Unread {
			p.unannounced = append(p.unannounced, in.Time)
		}
		for _, marked := range trace.Marked {
			if f, ok := fileview.ParsePath(marked); ok {
				p.files[f.Group()] = append(p.files[f.Group()], f)
			}
		}
	}
	return p, err
}

// Shadowed reports whether a group must get a base file and no log, because an
// earlier attempt found another write's uncommitted base file in it.
func (x *Txn) Shadowed(g fileview.Group) bool { return x.shadowed[g] }

// checkShadows returns ErrConflict if Spark would not see one of the write's logs.
//
// To Spark a base file opens a slice even while it is uncommitted. Later logs belong
// to that slice, and are ignored with it. A newer base file ends that.
func (x *Txn) checkShadows(ctx context.Context, now *timeline.Timeline, facts *timeline.Facts) error {
	if len(x.logged) == 0 {
		return nil
	}
	others, err := x.table.pendingWrites(ctx, now, x.write.Time)
	if err != nil {
		return err
	}
	if err := x.addUnannounced(ctx, others); err != nil {
		return err
	}
	for g, start := range x.logged {
		for _, f := range others.files[g] {
			if !f.IsLog() && f.Instant > max(start, facts.Compacting[g]) {
				x.shadowed[g] = true
				err = fmt.Errorf("%w: write %s has an uncommitted base file in file group %s",
					ErrConflict, f.Instant, g.ID)
			}
		}
	}
	return err
}

// addUnannounced searches the partitions that get logs for the files of writes with unread markers.
func (x *Txn) addUnannounced(ctx context.Context, others pending) error {
	if len(others.unannounced) == 0 {
		return nil
	}
	var partitions []string
	for g := range x.logged {
		partitions = append(partitions, g.Partition)
	}
	stored, err := x.table.forUpkeep().Stored(ctx, partitions)
	for _, f := range stored {
		if slices.Contains(others.unannounced, f.Instant) {
			others.files[f.Group()] = append(others.files[f.Group()], f)
		}
	}
	return err
}
