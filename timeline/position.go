package timeline

import (
	"fmt"
	"hash/fnv"
	"slices"
)

// Position says which commits something derived from the timeline includes, so
// that it can catch up later.
type Position struct {
	// Commits are the times of all commits that were active, in order. The newest
	// alone would not do: another engine can commit at an earlier time.
	Commits []string `json:"commits"`
	// Pending are the times of the writes that were under way.
	Pending []string `json:"pending,omitempty"`
}

// Position includes every commit of t.
func (t *Timeline) Position() Position {
	var p Position
	for _, in := range t.Of(Commit) {
		if in.State == Completed {
			p.Commits = append(p.Commits, in.Time)
		} else {
			p.Pending = append(p.Pending, in.Time)
		}
	}
	return p
}

// With returns the position that also includes a commit.
func (p Position) With(commit string) Position {
	at, _ := slices.BinarySearch(p.Commits, commit)
	return Position{
		Commits: slices.Insert(slices.Clone(p.Commits), at, commit),
		Pending: slices.DeleteFunc(slices.Clone(p.Pending), func(time string) bool { return time == commit }),
	}
}

// Horizon is the time from which commits may be missing from p.
func (p Position) Horizon() string {
	if len(p.Commits) == 0 {
		return ""
	}
	newest := p.Commits[len(p.Commits)-1]
	if len(p.Pending) > 0 {
		return min(newest, p.Pending[0])
	}
	return newest
}

// CommitsAfter returns the commits that p lacks, by time. It reports false if
// those are not the whole difference: one of p's has been undone, or one that p
// lacks may have been archived.
func (t *Timeline) CommitsAfter(p Position) ([]Instant, bool) {
	if len(p.Commits) == 0 || p.Commits[len(p.Commits)-1] < t.start {
		return nil, false
	}
	undone := slices.ContainsFunc(p.Commits, func(time string) bool { return !t.Committed(time) })
	archivedUnseen := slices.ContainsFunc(p.Pending, func(time string) bool {
		_, active := t.writes[time]
		return !active && t.Committed(time)
	})
	added := t.CommitsWhere(func(time string) bool {
		_, included := slices.BinarySearch(p.Commits, time)
		return !included
	})
	return added, !undone && !archivedUnseen
}

// Version is an opaque name for the table's files and schema. Any engine's commit
// or restore changes it. Weir's cleaning and archival do not.
func (t *Timeline) Version() string {
	hash := fnv.New64a()
	for _, in := range t.commits[max(0, len(t.commits)-keptCommits):] {
		_, _ = hash.Write([]byte(in.Time)) // a hash cannot fail
	}
	// A long write can complete with a time before all of those.
	lastCompletion := ""
	for _, in := range t.commits {
		lastCompletion = max(lastCompletion, in.Completion)
	}
	return fmt.Sprintf("%s-%s-%d-%x", t.Latest(), lastCompletion, t.last.Commits, hash.Sum64())
}
