// Package clean deletes the file versions that no reader needs any more.
package clean

import (
	"context"
	"path"
	"slices"
	"time"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/upkeep"
	"github.com/weirlake/weir/timeline"
)

// Policy says how long a replaced file stays: until both limits have passed.
type Policy struct {
	// Commits must follow the commit that replaced the file.
	Commits int
	Age     time.Duration
	// Now is the present, and Completed the moment a commit completed, by one clock.
	Now       time.Time
	Completed func(timeline.Instant) time.Time
	// Pin learns the earliest commit that the limits retain. It returns an earlier one
	// whose files must stay all the same, or "".
	Pin func(ctx context.Context, t *timeline.Timeline, retain string) (string, error)
}

// bounds returns the time of the earliest commit to retain, or "", and what
// that will be when every commit so far is old enough.
func (p Policy) bounds(t *timeline.Timeline) (retain, eventually string) {
	commits := t.Commits()
	ledger := t.Ledger()
	timeOf := func(i int) string {
		if i < len(commits) {
			return commits[i].Time
		}
		return t.JustAfterLatest()
	}
	last := len(commits) - p.Commits
	if pending := t.Pending(timeline.Commit); len(pending) > 0 {
		// A pending write reads the versions that were live when it began.
		for last >= 0 && timeOf(last) >= pending[0].Time {
			last--
		}
	}
	if last < 0 || len(commits) == 0 {
		return "", ""
	}
	old := func(moment time.Time) bool { return p.Age == 0 || p.Now.Sub(moment) >= p.Age }
	if ledger.Ageing != "" && old(ledger.AgeingSince) {
		retain = min(ledger.Ageing, timeOf(last))
	}
	// Archived commits are taken to be older than the first active one.
	for i := 0; i <= last && old(p.Completed(commits[max(i-1, 0)])); i++ {
		retain = max(retain, timeOf(i))
	}
	return retain, timeOf(last)
}

func savepoints(t *timeline.Timeline) []string {
	var times []string
	for _, in := range t.Of(timeline.Savepoint) {
		times = append(times, in.Time)
	}
	return times
}

// released reports whether a savepoint that the last clean honoured is gone.
func released(t *timeline.Timeline) bool {
	saved := savepoints(t)
	return slices.ContainsFunc(t.Ledger().Spared, func(time string) bool { return !slices.Contains(saved, time) })
}

// partitions returns those changed by the commits that have passed out of
// retention since the last clean, or nil if all must be searched.
func partitions(ctx context.Context, table upkeep.Table, t *timeline.Timeline, retain string) ([]string, error) {
	examined := t.Ledger().Examined
	if examined == "" || examined < t.Start() || released(t) {
		return nil, nil
	}
	commits := t.CommitsWhere(func(time string) bool { return examined <= time && time < retain })
	bodies, err := table.Journal.ReadCommits(ctx, t, commits)
	if err != nil {
		return nil, err
	}
	changed := []string{}
	for _, body := range bodies {
		for g := range body.Groups() {
			changed = append(changed, g.Partition)
		}
	}
	return changed, nil
}

// obsolete returns the files that no commit from retain on can see, savepointed
// ones aside, and the partitions that hold nothing else.
func obsolete(
	ctx context.Context, table upkeep.Table, t *timeline.Timeline, retain string,
) (doomed []fileview.File, emptied []string, err error) {
	changed, err := partitions(ctx, table, t, retain)
	if err != nil {
		return nil, nil, err
	}
	replaced, err := fileview.Replaced(ctx, table.Journal, t)
	if err != nil {
		return nil, nil, err
	}
	saved, err := savedFiles(ctx, table, t)
	if err != nil {
		return nil, nil, err
	}
	stored, err := table.Stored(ctx, changed)
	if err != nil {
		return nil, nil, err
	}
	doomed, err = unseenFrom(ctx, table, retain, t, stored, replaced)
	if err != nil {
		return nil, nil, err
	}
	doomed = slices.DeleteFunc(doomed, func(f fileview.File) bool { return saved[f.Path()] })
	losses := map[string]int{}
	for _, f := range doomed {
		losses[f.Partition]++
	}
	for _, files := range fileview.ByPartition(stored) {
		if partition := files[0].Partition; losses[partition] == len(files) && partition != "" {
			emptied = append(emptied, partition)
		}
	}
	return doomed, emptied, nil
}

// unseenFrom picks, from sorted files, those that no commit from retain on can see.
// A slice goes as a whole, once a later base file is old enough to stand in for it.
func unseenFrom(
	ctx context.Context, table upkeep.Table, retain string, t *timeline.Timeline,
	files []fileview.File, replaced map[fileview.Group]string,
) ([]fileview.File, error) {
	var unseen, committed []fileview.File
	for _, f := range files {
		if f.Void(t) {
			unseen = append(unseen, f)
		} else if t.Committed(f.Instant) {
			committed = append(committed, f)
		}
	}
	versions, err := table.View.Versions(ctx, t, committed)
	superseded := map[fileview.Group]bool{}
	for _, slice := range slices.Backward(versions) {
		if slice.Instant() >= retain {
			continue
		}
		replacedAt, isReplaced := replaced[slice.Group]
		if superseded[slice.Group] || (isReplaced && replacedAt < retain) {
			unseen = append(unseen, slice.Files()...)
		}
		if slice.Base != nil {
			superseded[slice.Group] = true
		}
	}
	return unseen, err
}

// savedFiles returns the path of every file in a savepoint.
func savedFiles(ctx context.Context, table upkeep.Table, t *timeline.Timeline) (map[string]bool, error) {
	saved := map[string]bool{}
	for _, in := range t.Of(timeline.Savepoint) {
		body, err := timeline.ReadBody[timeline.SavepointBody](ctx, table.Journal, t, in)
		if err != nil {
			return nil, err
		}
		for partition, files := range body.Partitions {
			for _, name := range files.Files {
				saved[path.Join(partition, name)] = true
			}
		}
	}
	return saved, nil
}
