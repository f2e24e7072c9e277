package fileview

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"sync"

	"github.com/weirlake/weir/timeline"
)

// View finds live files. It lists a partition once, and from then on follows
// the bodies of new commits. It is safe for concurrent use.
type View struct {
	log    *timeline.Journal
	lister Lister

	mu sync.Mutex
	// live holds the files of known partitions at the timeline at. Its slices are never changed.
	at   *timeline.Timeline
	live map[string][]File
	// whole says that a partition missing from live has no files.
	whole bool
}

// NewView returns a view that knows nothing yet.
func NewView(log *timeline.Journal, lister Lister) *View { return &View{log: log, lister: lister} }

// Files returns the live files of t, sorted. Nil partitions are all of them.
func (v *View) Files(ctx context.Context, t *timeline.Timeline, partitions []string) ([]File, error) {
	if t.Latest() == "" {
		return nil, nil
	}
	if err := v.advance(ctx, t); err != nil {
		return nil, err
	}
	files, missing := v.lookUp(t, partitions)
	if missing != nil && len(missing) == 0 {
		return files, nil
	}
	found, err := v.AsOf(ctx, t, t.Latest(), missing)
	if err != nil {
		return nil, err
	}
	listed := BaseFiles(found)
	v.learn(t, missing, listed)
	files = append(files, listed...)
	slices.SortFunc(files, Compare)
	return files, nil
}

// HasFiles reports whether a partition is known to hold files.
func (v *View) HasFiles(partition string) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return len(v.live[partition]) > 0
}

// lookUp returns the files it knows, and the partitions it does not: nil for all.
func (v *View) lookUp(t *timeline.Timeline, partitions []string) (files []File, missing []string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.at != t || partitions == nil && !v.whole {
		return nil, partitions
	}
	if partitions == nil {
		partitions = slices.Collect(maps.Keys(v.live))
	}
	missing = []string{}
	for _, partition := range distinct(partitions) {
		known, ok := v.live[partition]
		if files = append(files, known...); !ok && !v.whole {
			missing = append(missing, partition)
		}
	}
	return files, missing
}

func (v *View) learn(t *timeline.Timeline, partitions []string, files []File) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.at != t {
		return
	}
	v.whole = v.whole || partitions == nil
	for _, partition := range partitions {
		v.live[partition] = nil
	}
	maps.Copy(v.live, byPartition(files))
}

func byPartition(files []File) map[string][]File {
	split := map[string][]File{}
	for _, f := range files {
		split[f.Partition] = append(split[f.Partition], f)
	}
	return split
}

// advance moves the view to t, or starts afresh. It stays where it is if t is behind.
func (v *View) advance(ctx context.Context, t *timeline.Timeline) error {
	v.mu.Lock()
	from := v.at
	v.mu.Unlock()
	var bodies []*timeline.CommitBody
	follows := false
	if from != nil {
		if from == t || t.Ledger().Time < from.Ledger().Time {
			return nil
		}
		var commits []timeline.Instant
		if commits, follows = t.CommitsSince(from); follows {
			var err error
			if bodies, err = v.log.ReadCommits(ctx, t, commits); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			follows = err == nil
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.at != from {
		return nil
	}
	if v.at = t; follows {
		v.apply(bodies)
	} else {
		v.live, v.whole = map[string][]File{}, false
	}
	return nil
}

func (v *View) apply(commits []*timeline.CommitBody) {
	changed, written := map[Group]bool{}, byPartition(WrittenBy(commits))
	for _, commit := range commits {
		for g := range commit.Groups() {
			changed[g] = true
			if written[g.Partition] == nil {
				written[g.Partition] = []File{}
			}
		}
	}
	for partition, files := range written {
		known, ok := v.live[partition]
		if !ok && !v.whole {
			continue
		}
		for _, f := range known {
			if !changed[f.Group()] {
				files = append(files, f)
			}
		}
		slices.SortFunc(files, Compare)
		v.live[partition] = files
	}
}
