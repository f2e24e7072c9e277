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
		facts, err := t.log.Facts(ctx, tl)
		if err == nil {
			s := &Snapshot{table: t, timeline: tl, facts: facts}
			t.last.Store(s)
			return s, nil
		}
		if !errors.Is(err, fs.ErrNotExist) || reads == maxReads {
			return nil, err
		}
	}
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

// Files returns the live base files, by partition and id. Nil partitions are
// all of them. It returns ErrGone if the snapshot is too old to be listed.
func (s *Snapshot) Files(ctx context.Context, partitions []string) ([]fileview.File, error) {
	if s.asOf != "" {
		return fileview.AsOf(ctx, s.table.log, s.timeline, s.asOf, partitions)
	}
	return s.table.view.Files(ctx, s.timeline, partitions)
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
	bodies, err := s.table.log.ReadCommits(ctx, s.timeline, s.timeline.Commits())
	if err != nil {
		return err
	}
	listed, err := fileview.AsOf(ctx, s.table.log, s.timeline, s.timeline.Latest(), nil)
	if err != nil {
		return err
	}
	for _, f := range fileview.WrittenBy(bodies) {
		if i, found := slices.BinarySearchFunc(listed, f, fileview.Compare); !found {
			return fmt.Errorf("%s was committed but is missing", f.Path())
		} else if listed[i].Size != f.Size {
			return fmt.Errorf("%s was committed with %d bytes but has %d", f.Path(), f.Size, listed[i].Size)
		}
	}
	return nil
}
