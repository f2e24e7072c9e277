package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/timeline"
)

// maxReads bounds the snapshots that are lost to archival while being read.
const maxReads = 5

// Snapshot is a table at one moment. It is safe for concurrent use.
type Snapshot struct {
	table    *Table
	timeline *timeline.Timeline
	facts    *timeline.Facts
	// asOf is set for a snapshot of the past, which is for reading only.
	asOf string
}

// Snapshot reads the table as it is now.
func (t *Table) Snapshot(ctx context.Context) (*Snapshot, error) {
	if err := t.options.Retention.check(); err != nil {
		return nil, err
	}
	for reads := 1; ; reads++ {
		tl, err := t.load(ctx)
		if err != nil {
			return nil, err
		}
		if err := tl.Properties().Readable(); err != nil {
			return nil, err
		}
		s, err := t.snapshotOf(ctx, tl)
		if err == nil {
			t.last.Store(s)
			return s, nil
		}
		if !errors.Is(err, fs.ErrNotExist) || reads == maxReads {
			return nil, err
		}
	}
}

func (t *Table) snapshotOf(ctx context.Context, tl *timeline.Timeline) (*Snapshot, error) {
	facts, err := t.journal.Facts(ctx, tl)
	if err != nil {
		return nil, err
	}
	return &Snapshot{table: t, timeline: tl, facts: facts}, nil
}

// Properties are the table's settings.
func (s *Snapshot) Properties() *props.Properties { return s.timeline.Properties() }

// Schema is the table's Avro schema, or "" if it has none yet.
func (s *Snapshot) Schema() string { return s.facts.Schema }

// Instant is the greatest time of a commit, or the time given to AsOf.
func (s *Snapshot) Instant() string {
	if s.asOf != "" {
		return s.asOf
	}
	return s.timeline.Latest()
}

// Checkpoint returns the last value committed under a name.
func (s *Snapshot) Checkpoint(name string) (string, bool) {
	value, ok := s.facts.Checkpoints[name]
	return value, ok
}

// Checkpoints returns every checkpoint, by name.
func (s *Snapshot) Checkpoints() map[string]string { return maps.Clone(s.facts.Checkpoints) }

// Slices returns the live slice of each file group, by partition and id. Nil
// partitions are all of them. It returns ErrGone if the snapshot is too old to be listed.
func (s *Snapshot) Slices(ctx context.Context, partitions []string) ([]fileview.Slice, error) {
	if s.asOf != "" {
		return s.table.view.AsOf(ctx, s.timeline, s.asOf, partitions)
	}
	files, err := s.table.view.Files(ctx, s.timeline, partitions)
	return fileview.Slices(files), err
}

// Files returns the base files of Slices.
func (s *Snapshot) Files(ctx context.Context, partitions []string) ([]fileview.File, error) {
	live, err := s.Slices(ctx, partitions)
	return fileview.BaseFiles(live), err
}

// Clustering reports whether a file is in a pending clustering plan.
func (s *Snapshot) Clustering(f fileview.File) bool { return s.facts.Clustering[f.Group()] }

// CheckFiles lists storage afresh, and fails if a live file that an active
// commit wrote is missing or has another size. A listing alone would show the
// version before it.
func (s *Snapshot) CheckFiles(ctx context.Context) error {
	if s.timeline.Latest() == "" {
		return nil
	}
	bodies, err := s.table.journal.ReadCommits(ctx, s.timeline, s.timeline.Commits())
	if err != nil {
		return err
	}
	found, err := s.table.view.AsOf(ctx, s.timeline, s.timeline.Latest(), nil)
	if err != nil {
		return err
	}
	listed := fileview.BaseFiles(found)
	for _, f := range fileview.WrittenBy(bodies) {
		if i, found := slices.BinarySearchFunc(listed, f, fileview.Compare); !found {
			return fmt.Errorf("%s was committed but is missing", f.Path())
		} else if listed[i].Size != f.Size {
			return fmt.Errorf("%s was committed with %d bytes but has %d", f.Path(), f.Size, listed[i].Size)
		}
	}
	return nil
}
