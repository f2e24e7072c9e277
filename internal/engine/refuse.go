package engine

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/weirlake/weir/internal/fanout"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/timeline"
)

// A feature shows by the files in a directory.
type feature struct{ dir, name string }

var storedFeatures = []feature{
	{props.SchemaHistoryDir, "schema-on-read, under which columns can be renamed"},
	{props.Dir + "/.bucket_index", "a bucket index"},
}

// A bucket index starts each file id with a bucket number of eight digits. One
// random id in 43 starts with eight digits too, but only one in 430,000 with a
// number as small as some bucket of every such table has.
var (
	bucketID    = regexp.MustCompile(`^\d{8}-`)
	lowBucketID = regexp.MustCompile(`^0000\d{4}-`)
)

// CheckWritable returns an ErrUnsupported that names the reason, if Weir cannot
// write the table correctly. It only reads. Commit checks again.
func (s *Snapshot) CheckWritable(ctx context.Context) error {
	if s.asOf != "" {
		return errors.New("a snapshot of the past cannot be written to")
	}
	if err := s.table.refuseTimeline(ctx, s.timeline, s.facts); err != nil {
		return err
	}
	if !s.table.vetted.Load() || s.facts.Foreign {
		return s.table.refuseStored(ctx)
	}
	return nil
}

// Recover publishes the commit of a writer that died after deciding it. Write
// does so by itself. A replay that skips Write, because it finds its work done,
// must call Recover, so that it does not succeed before every engine sees the work.
func (s *Snapshot) Recover(ctx context.Context) error {
	_, err := s.table.journal.Finish(ctx, s.timeline)
	return err
}

func (t *Table) refuseStored(ctx context.Context) error {
	err := fanout.Each(storedFeatures, func(_ int, f feature) error {
		entries, err := t.store.Walk(ctx, f.dir)
		if err == nil && len(entries) > 0 {
			return fmt.Errorf("%w: %s (there are files in %s)", ErrUnsupported, f.name, f.dir)
		}
		return err
	})
	t.vetted.Store(err == nil)
	return err
}

// refuseSettings is the part of the check that needs no storage call. It guards every decision.
func refuseSettings(tl *timeline.Timeline) error {
	if err := refuseFeatures(tl.Ledger()); err != nil {
		return err
	}
	return tl.Properties().Writable()
}

func (t *Table) refuseTimeline(ctx context.Context, tl *timeline.Timeline, facts *timeline.Facts) error {
	if err := refuseSettings(tl); err != nil {
		return err
	}
	return t.refuseHistory(ctx, tl, facts)
}

func (t *Table) refuseHistory(ctx context.Context, tl *timeline.Timeline, facts *timeline.Facts) error {
	if tl.Restoring() {
		return fmt.Errorf("%w: a restore is pending; finish it with the engine that began it", ErrUnsupported)
	}
	if len(tl.Pending("indexing")) > 0 && len(tl.Properties().MetadataPartitions()) > 0 {
		return fmt.Errorf("%w: an index of its metadata table is being built; let that job end", ErrUnsupported)
	}
	if !facts.Foreign {
		return nil
	}
	bodies, err := t.journal.ReadCommits(ctx, tl, tl.Commits())
	if err != nil {
		return err
	}
	files := fileview.WrittenBy(bodies)
	low := slices.IndexFunc(files, func(f fileview.File) bool { return lowBucketID.MatchString(f.ID) })
	someUnbucketed := slices.ContainsFunc(files, func(f fileview.File) bool { return !bucketID.MatchString(f.ID) })
	if low >= 0 && !someUnbucketed {
		return fmt.Errorf("%w: a bucket index (file ids such as %s start with a bucket number)",
			ErrUnsupported, files[low].ID)
	}
	return nil
}
