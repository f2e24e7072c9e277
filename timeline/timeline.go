package timeline

import (
	"cmp"
	"slices"

	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/store"
)

// Timeline is the active timeline at one point in the sequence of decisions.
// It never changes, and callers must not change the slices it returns.
type Timeline struct {
	props   *props.Properties
	entries []store.Entry
	last    *Decision
	// finished says that nothing of last remains to be carried out.
	finished bool

	instants []Instant
	commits  []Instant
	writes   map[string]State
	// leftovers are the files of instants that were archived or undone: not yet
	// removed, or put late by a writer that had been paused.
	leftovers []string
	// Files from before start count as committed.
	start string
	// Every write at or before horizon, pending or not, is known.
	horizon string
	// partial says that decisions were made while the directory was listed. The
	// commits are exact, but other instants may be missing.
	partial bool
}

func newTimeline(p *props.Properties, entries []store.Entry, last *Decision) *Timeline {
	t := &Timeline{props: p, entries: entries, last: last, writes: map[string]State{}}
	t.groupFiles()
	for _, in := range t.instants {
		if in.Action.Writes() {
			t.writes[in.Time] = in.State
			if in.State == Completed {
				t.commits = append(t.commits, in)
			}
		}
	}
	t.horizon = t.Latest()
	// Hudi can archive past a savepoint and leave that one commit behind.
	for _, in := range t.commits {
		t.start = in.Time
		if _, saved := t.Find(Savepoint, in.Time); !saved {
			break
		}
	}
	t.start = max(t.start, last.Floor)
	return t
}

// groupFiles gathers the files of each instant; the furthest state counts.
func (t *Timeline) groupFiles() {
	type key struct {
		time   string
		action Action
	}
	positions := make(map[key]int, len(t.entries)/2)
	t.instants = make([]Instant, 0, len(t.entries)/2)
	for _, entry := range t.entries {
		in, ok := parseInstant(entry.Name)
		if !ok || entry.Dir {
			continue
		}
		undone := in.State == Completed && in.Action.Writes() && t.Dead(in.Time)
		if undone || (in.Action.archivable() && in.Time < t.last.Floor) {
			t.leftovers = append(t.leftovers, entry.Name)
			continue
		}
		k := key{in.Time, family(in.Action)}
		i, seen := positions[k]
		if !seen {
			i = len(t.instants)
			positions[k] = i
			t.instants = append(t.instants, in)
		}
		files := append(t.instants[i].files, entry.Name)
		if in.State >= t.instants[i].State {
			t.instants[i] = in
			t.instants[i].Modified = entry.Modified
		}
		t.instants[i].files = files
	}
	slices.SortFunc(t.instants, func(a, b Instant) int {
		return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Action, b.Action))
	})
}

// family joins the actions between which one write can move.
func family(a Action) Action {
	if a.Writes() {
		return Commit
	}
	return a
}

// Properties are the table's settings, read along with the timeline.
func (t *Timeline) Properties() *props.Properties { return t.props }

// Ledger is what the last decision handed on.
func (t *Timeline) Ledger() Ledger { return t.last.Ledger }

// Instants returns every active instant, by time.
func (t *Timeline) Instants() []Instant { return t.instants }

// Commits returns the completed writes, by time.
func (t *Timeline) Commits() []Instant { return t.commits }

// CommitsWhere returns the completed writes whose times match, by time.
func (t *Timeline) CommitsWhere(match func(time string) bool) []Instant {
	return slices.DeleteFunc(slices.Clone(t.commits), func(in Instant) bool { return !match(in.Time) })
}

// Select returns the instants that match, by time.
func (t *Timeline) Select(match func(Instant) bool) []Instant {
	var found []Instant
	for _, in := range t.instants {
		if match(in) {
			found = append(found, in)
		}
	}
	return found
}

// Of returns the instants of an action, in any state. Commit stands for every write.
func (t *Timeline) Of(a Action) []Instant {
	return t.Select(func(in Instant) bool { return family(in.Action) == a })
}

// Pending is Of without the completed instants.
func (t *Timeline) Pending(a Action) []Instant {
	return slices.DeleteFunc(t.Of(a), func(in Instant) bool { return in.State == Completed })
}

// Find returns the instant of an action at a time. Commit stands for every write.
func (t *Timeline) Find(a Action, time string) (Instant, bool) {
	i, _ := slices.BinarySearchFunc(t.instants, time, byTime)
	for ; i < len(t.instants) && t.instants[i].Time == time; i++ {
		if family(t.instants[i].Action) == a {
			return t.instants[i], true
		}
	}
	return Instant{}, false
}

func byTime(in Instant, time string) int { return cmp.Compare(in.Time, time) }

// Latest is the greatest time of a commit, or "" if there is none.
func (t *Timeline) Latest() string {
	if len(t.commits) == 0 {
		return ""
	}
	return t.commits[len(t.commits)-1].Time
}

// JustAfterLatest is the first time after Latest that no write of Weir's can have.
func (t *Timeline) JustAfterLatest() string {
	next, err := timeAfter(t.Latest(), "", forDecision)
	if err != nil {
		return t.Latest()
	}
	return next
}

// Start is the time before which commits may have been archived.
func (t *Timeline) Start() string { return t.start }

// Committed reports whether the files of an instant are part of the table.
func (t *Timeline) Committed(time string) bool {
	if state, active := t.writes[time]; active {
		return state == Completed
	}
	return time < t.start && !t.Dead(time)
}

// Dead reports whether a write was rolled back or undone, and so can never commit.
func (t *Timeline) Dead(time string) bool { return t.last.Dead.contains(time) }

// Restoring reports whether another engine has begun a restore and not ended it.
func (t *Timeline) Restoring() bool { return t.finished && !t.partial && len(t.Pending(Restore)) > 0 }

// commitsSince returns the commits that old lacks, by time. It reports false if
// those are not the whole difference: old has a commit that t lacks, or one
// that old lacks may have been archived.
func (t *Timeline) commitsSince(old *Timeline) ([]Instant, bool) {
	added := t.CommitsWhere(func(time string) bool { return !old.Committed(time) })
	if _, active := t.writes[old.horizon]; !active && (old.horizon != "" || t.last.Floor != "") {
		return added, false
	}
	for time, state := range old.writes {
		if _, active := t.writes[time]; state != Completed && !active && t.Committed(time) {
			return added, false
		}
	}
	return added, t.Keeps(old)
}

// Keeps reports whether every commit of old is still part of the table.
func (t *Timeline) Keeps(old *Timeline) bool {
	return !slices.ContainsFunc(old.commits, func(in Instant) bool { return !t.Committed(in.Time) })
}

// KnownBefore reports whether old has every commit of t that is before a time.
func (t *Timeline) KnownBefore(old *Timeline, time string) bool {
	if added, whole := t.commitsSince(old); whole {
		return len(added) == 0 || added[0].Time >= time
	}
	pending := old.Pending(Commit)
	return time <= old.horizon && (len(pending) == 0 || time <= pending[0].Time)
}

// lastTime is the greatest time in use, requested or completed.
func (t *Timeline) lastTime() string {
	last := t.last.Time
	for _, in := range t.instants {
		last = max(last, in.Time, in.Completion)
	}
	return last
}

func (t *Timeline) path(name string) string { return t.props.TimelineDir() + "/" + name }

func (t *Timeline) paths(names []string) []string {
	paths := make([]string, len(names))
	for i, name := range names {
		paths[i] = t.path(name)
	}
	return paths
}
