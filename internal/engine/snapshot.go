package engine

import (
	"context"
	"errors"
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
	if err := t.options.Retention.Check(); err != nil {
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

// OwnSchema is the Avro schema of Weir's last commit, or else the one that the table
// was created with. It has the attributes that other engines drop from Schema.
func (s *Snapshot) OwnSchema() string { return s.facts.OwnSchema }

// Version is an opaque name for the table's files and schema. It is never "".
func (s *Snapshot) Version() string { return s.timeline.Version() }

// Instant is the greatest time of a commit, or the time given to AsOf.
func (s *Snapshot) Instant() string {
	if s.asOf != "" {
		return s.asOf
	}
	return s.timeline.Latest()
}

// IsNew reports whether the table has had no commit but its first, which Weir leaves empty.
func (s *Snapshot) IsNew() bool { return len(s.timeline.Commits()) <= 1 }

// Checkpoint returns the last value committed under a name.
func (s *Snapshot) Checkpoint(name string) (string, bool) {
	value, ok := s.facts.Checkpoints[name]
	return value, ok
}

// Checkpoints returns every checkpoint, by name.
func (s *Snapshot) Checkpoints() map[string]string { return maps.Clone(s.facts.Checkpoints) }

// Slices returns the live slice of each file group, by partition and id. Nil
// partitions are all of them. The files of an old snapshot may have been cleaned.
func (s *Snapshot) Slices(ctx context.Context, partitions []string) ([]fileview.Slice, error) {
	if s.asOf == "" {
		return s.table.view.Slices(ctx, s.timeline, partitions)
	}
	past, err := s.table.view.AsOf(ctx, s.timeline, s.asOf, partitions)
	if err == nil && slices.ContainsFunc(past, func(slice fileview.Slice) bool { return len(slice.Logs) > 0 }) {
		err = s.checkLogsFrom(s.asOf)
	}
	return past, err
}

// Files returns the base files of Slices.
func (s *Snapshot) Files(ctx context.Context, partitions []string) ([]fileview.File, error) {
	live, err := s.Slices(ctx, partitions)
	return fileview.BaseFiles(live), err
}

// Clustering reports whether a group is in another engine's pending clustering plan.
func (s *Snapshot) Clustering(g fileview.Group) bool { return s.facts.Clustering[g] }

// Compacting reports whether a group is in a pending compaction plan.
func (s *Snapshot) Compacting(g fileview.Group) bool { return s.facts.Compacting[g] != "" }
