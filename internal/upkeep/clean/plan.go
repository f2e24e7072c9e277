// Package clean deletes the file versions that no reader needs any more.
package clean

import (
	"context"
	"slices"
	"time"

	"github.com/weirlake/weir/internal/fileview"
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
}

// bounds returns the time of the earliest commit to retain, or "", and what
// that will be when every commit so far is old enough.
func (p Policy) bounds(t *timeline.Timeline) (retain, eventually string) {
	commits, ledger := t.Commits(), t.Ledger()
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
func partitions(ctx context.Context, log *timeline.Journal, t *timeline.Timeline, retain string) ([]string, error) {
	examined := t.Ledger().Examined
	if examined == "" || examined < t.Start() || released(t) {
		return nil, nil
	}
	commits := slices.DeleteFunc(slices.Clone(t.Commits()), func(in timeline.Instant) bool { return in.Time < examined || in.Time >= retain })
	bodies, err := log.ReadCommits(ctx, t, commits)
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

// obsolete returns the files that no commit from retain on can see, savepointed ones aside.
func obsolete(ctx context.Context, log *timeline.Journal, t *timeline.Timeline, retain string) ([]fileview.File, error) {
	where, err := partitions(ctx, log, t, retain)
	if err != nil {
		return nil, err
	}
	replaced, err := fileview.Replaced(ctx, log, t)
	if err != nil {
		return nil, err
	}
	spared, err := savedFiles(ctx, log, t)
	if err != nil {
		return nil, err
	}
	files, err := fileview.List(ctx, log.Store(), where)
	if err != nil {
		return nil, err
	}
	var doomed []fileview.File
	superseded := map[fileview.Group]bool{}
	for _, f := range slices.Backward(files) {
		if f.Void(t) {
			doomed = append(doomed, f)
			continue
		}
		if f.Instant >= retain || !t.Committed(f.Instant) {
			continue
		}
		by, isReplaced := replaced[f.Group()]
		if (superseded[f.Group()] || isReplaced && by < retain) && !spared[[2]string{f.Partition, f.Name}] {
			doomed = append(doomed, f)
		}
		superseded[f.Group()] = true
	}
	return doomed, nil
}

// savedFiles returns the partition and name of every file in a savepoint.
func savedFiles(ctx context.Context, log *timeline.Journal, t *timeline.Timeline) (map[[2]string]bool, error) {
	saved := map[[2]string]bool{}
	for _, in := range t.Of(timeline.Savepoint) {
		body, err := timeline.ReadBody[timeline.SavepointBody](ctx, log, t, in)
		if err != nil {
			return nil, err
		}
		for partition, files := range body.Partitions {
			for _, name := range files.Files {
				saved[[2]string{partition, name}] = true
			}
		}
	}
	return saved, nil
}
